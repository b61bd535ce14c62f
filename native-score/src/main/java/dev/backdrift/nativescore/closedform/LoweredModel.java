package dev.backdrift.nativescore.closedform;

import dev.backdrift.nativescore.NativeModels;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.sampler.ClosedFormModel;
import dev.backdrift.sampler.data.RowSource;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.util.List;
import java.util.function.DoubleUnaryOperator;
import java.util.function.LongFunction;

/** A closed form whose clean estimate is a network for the native engine. */
record LoweredModel(ScoreModel compiled, LongFunction<RowSource> data) implements ClosedFormModel {
  /** The most values in a closed form's own matrices. */
  static final int MAX_VALUES = 1 << 26;

  LoweredModel(Value estimate, List<Integer> shape, LongFunction<RowSource> data) {
    this(NativeModels.compile(estimate, new Signature(shape, false, false, List.of())), data);
  }

  /** One number for each time, as a function of its alpha-bar. */
  static Value ofAlphaBar(DoubleUnaryOperator function) {
    return Value.ofTime(1, time -> new float[] {(float) function.applyAsDouble(time.alphaBar())});
  }

  @Override
  public RowSource data(long seed) {
    return data.apply(seed);
  }

  @Override
  public Signature signature() {
    return compiled.signature();
  }

  @Override
  public Prepared prepare(List<Time> times) {
    return compiled.prepare(times);
  }

  @Override
  public int preferredRows() {
    return compiled.preferredRows();
  }

  @Override
  public void close() {
    compiled.close();
  }
}
