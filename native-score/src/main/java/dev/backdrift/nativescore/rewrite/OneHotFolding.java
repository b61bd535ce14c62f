package dev.backdrift.nativescore.rewrite;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.network.Concat;
import dev.backdrift.nativescore.network.Dense;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.Slice;
import dev.backdrift.nativescore.network.Source;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.sampler.model.OneHot;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/**
 * Turns a dense layer over one-hot codes into a sum of a few rows of its weights, if that is
 * cheaper.
 */
final class OneHotFolding extends RewritePass {
  /** In multiply-adds on vectors: taking one row alone, and what each of its inputs costs more. */
  private static final int SETUP_COST = 400;

  private static final int SPARSE_COST_FACTOR = 4;

  private final WeightAlgebra algebra;
  private final int codes;

  /** Each one-hot column's off value, or NaN. */
  private final float[] stateOffValues;

  OneHotFolding(List<OneHot> hints, int width, WeightAlgebra algebra) {
    this.algebra = algebra;
    codes = hints.size();
    stateOffValues = createNanArray(width);
    for (OneHot code : hints) {
      Objects.checkFromIndexSize(code.from(), code.count(), width);
      Arrays.fill(stateOffValues, code.from(), code.from() + code.count(), code.off());
    }
  }

  @Override
  Value rewrite(Value value) {
    if (value.positions() > 1 || !(value.operation() instanceof Dense dense)) {
      return value;
    }
    float[] offValues = findOffValues(dense.input());
    long active = codes;
    for (int i = 0; i < offValues.length; i++) {
      active += Float.isFinite(offValues[i]) ? 0 : 1;
      offValues[i] = Float.isFinite(offValues[i]) ? offValues[i] : 0;
    }
    long saved =
        (offValues.length - SPARSE_COST_FACTOR * active)
            * Math.ceilDiv(value.channels(), NativeMemory.LINE);
    if (saved < SETUP_COST + offValues.length) {
      return value;
    }
    float[] shift = algebra.product(Matrix.rowOf(offValues), dense.weights()).toArray();
    Value changes = dense.input().sub(Value.constant(offValues));
    return Value.of(
        new Dense(changes, dense.weights(), WeightAlgebra.shifted(dense.bias(), shift), true));
  }

  private float[] findOffValues(Value input) {
    if (input.operation() instanceof Concat concat) {
      float[] all = new float[input.channels()];
      int next = 0;
      for (Value part : concat.inputs()) {
        System.arraycopy(findStateOffValues(part), 0, all, next, part.channels());
        next += part.channels();
      }
      return all;
    }
    return findStateOffValues(input);
  }

  private float[] findStateOffValues(Value part) {
    int from = part.operation() instanceof Slice slice ? slice.from() : 0;
    Value source = part.operation() instanceof Slice slice ? slice.input() : part;
    return source.operation() instanceof Source.State
        ? Arrays.copyOfRange(stateOffValues, from, from + part.channels())
        : createNanArray(part.channels());
  }

  private static float[] createNanArray(int count) {
    float[] values = new float[count];
    Arrays.fill(values, Float.NaN);
    return values;
  }
}
