package dev.backdrift.nativescore.tensor;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Value;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;

/** Which factors of a tensor's index become a value's positions, and which its channels. */
public record AxisPartition(AxisOrder positions, AxisOrder channels) {
  /** Up to here, a result of operands that have one position has one position too. */
  static final int MAX_FLAT_SIZE = 4096;

  /** Fewer channels waste vector lanes. */
  public static final int MIN_VECTOR_CHANNELS = 8;

  /** Keeps the order and the channels that a computed tensor has in memory. */
  public static AxisPartition matchLayout(Tensor reference, AxisOrder factors) {
    AxisOrder sorted = factors.sortLike(reference.offsets());
    AxisOrder repeats = sorted.filterBroadcast(List.of(reference.offsets()));
    AxisOrder channels =
        sorted.without(repeats).filterStrideBelow(reference.offsets(), reference.channels());
    return new AxisPartition(sorted.without(channels), channels);
  }

  /** Aligns operands of one shape, and leaves out what all of them broadcast. */
  static AxisPartition of(List<Tensor> operands) {
    Tensor reference = chooseReference(operands);
    List<AxisOffsets> views = new ArrayList<>(List.of(reference.offsets()));
    boolean flat = true;
    for (Tensor operand : operands) {
      views.add(operand.offsets());
      flat &= operand.hasConstantData() || operand.source().positions() == 1;
    }
    AxisOrder all = AxisOrder.factorize(views, reference.channels());
    AxisOrder factors = all.without(all.filterBroadcast(views));
    if (!reference.hasConstantData()
        && factors.filterBroadcast(List.of(reference.offsets())).size() == 1) {
      return matchLayout(reference, factors);
    }
    return rowMajor(factors, flat);
  }

  /** Keeps the order of the index. */
  static AxisPartition rowMajor(AxisOrder factors, boolean flat) {
    AxisOrder channels =
        flat && factors.size() <= MAX_FLAT_SIZE
            ? factors
            : factors.suffixOfSize(MIN_VECTOR_CHANNELS);
    return new AxisPartition(factors.without(channels), channels);
  }

  /** The operand that would cost most to rearrange decides; then one that is already shaped. */
  static Tensor chooseReference(List<Tensor> operands) {
    return Collections.max(operands, Comparator.comparingLong(AxisPartition::estimateCopyCost));
  }

  private static long estimateCopyCost(Tensor operand) {
    if (operand.hasConstantData()) {
      return 0;
    }
    Value source = operand.source();
    return 4L * operand.offsets().removeBroadcasts()[0].size()
        + (source.dependence().state() ? 2 : 0)
        + (source.positions() > 1 ? 1 : 0);
  }

  /** Returns every element of a tensor in this arrangement. */
  public Value toValue(Tensor tensor) {
    AxisOffsets view = tensor.offsets();
    return tensor.toValue(positions.reorder(view), channels.reorder(view).startingAt(view.start()));
  }

  /** As {@link #toValue}, but with one position, or one channel, where the tensor broadcasts it. */
  Value toBroadcastOperand(Tensor tensor) {
    AxisOffsets view = tensor.offsets();
    return tensor.toValue(
        collapseBroadcast(positions.reorder(view)),
        collapseBroadcast(channels.reorder(view)).startingAt(view.start()));
  }

  /** Returns the view of a value that is in this arrangement. */
  public AxisOffsets view() {
    return positions.then(channels).view();
  }

  private static AxisOffsets collapseBroadcast(AxisOffsets axis) {
    return axis.isBroadcast() ? AxisOffsets.UNIT : axis;
  }
}
