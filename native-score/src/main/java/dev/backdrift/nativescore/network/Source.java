package dev.backdrift.nativescore.network;

import java.util.List;
import java.util.function.Function;

/** A value that reads no other. */
public sealed interface Source extends Operation {

  /** The state. */
  record State(int width) implements Source {
    @Override
    public Extent extent() {
      return Extent.of(1, width);
    }
  }

  /** The condition with this index in the signature. */
  record Condition(int index, int width) implements Source {
    @Override
    public Extent extent() {
      return Extent.of(1, width);
    }
  }

  /** A row for each step, from a pure function that any thread may call. */
  record OfTime(int width, Function<List<Double>, float[]> function) implements Source {
    @Override
    public Extent extent() {
      return Extent.of(1, width);
    }
  }

  /** The function of {@link OfTime} that reads the per-step input with this index. */
  record StepInput(int index) implements Function<List<Double>, float[]> {
    @Override
    public float[] apply(List<Double> step) {
      return new float[] {step.get(index).floatValue()};
    }
  }

  /** The same values for every sample; the matrix has a row for each position. */
  record Constant(Matrix values) implements Source {
    @Override
    public Extent extent() {
      return Extent.of(values.rows(), values.columns());
    }
  }
}
