package dev.backdrift.nativescore.weights;

import java.util.List;

/** A constant that executables of different shapes can share through a {@link WeightStore}. */
public interface PackedWeights extends PackedConstant {
  /** Returns a key that is equal in every lowering of one network, and reads no large matrix. */
  Key toKey();

  /**
   * Determines the packed bytes on one tier.
   *
   * @param source the key of the initializer, or of the constant that was folded from initializers
   * @param transform the layout and its parameters
   */
  record Key(Object source, List<?> transform, WeightFormat format) {}
}
