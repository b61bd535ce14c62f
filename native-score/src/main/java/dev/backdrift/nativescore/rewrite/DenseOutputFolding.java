package dev.backdrift.nativescore.rewrite;

import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.MUL;
import static dev.backdrift.nativescore.network.BinaryFunction.SUB;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.Dense;
import dev.backdrift.nativescore.network.LinearLayer;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.Normalize;
import dev.backdrift.nativescore.network.Operation;
import dev.backdrift.nativescore.network.Source;
import dev.backdrift.nativescore.network.Value;
import org.jspecify.annotations.Nullable;

/** Moves what follows a layer into its weights: scales, shifts, centering and slices. */
final class DenseOutputFolding extends RewritePass {
  private static final int MAX_DEPTH = 4;
  private static final float MAX_GAIN = 1e6f;

  /** Narrower layers waste vector lanes. */
  private static final int MIN_VECTOR_CHANNELS = 16;

  private final WeightAlgebra algebra;

  DenseOutputFolding(WeightAlgebra algebra) {
    this.algebra = algebra;
  }

  @Override
  Value rewrite(Value value) {
    if (!CostModel.isInLoop(value)) {
      return value;
    }
    Operation operation = value.operation();
    Value result = null;
    if (operation instanceof Binary binary) {
      result = foldConstantOperand(binary, value.channels());
    } else if (operation instanceof Normalize norm) {
      result = foldCentering(norm);
    } else if (Graphs.selectsChannels(value)) {
      result = foldChannelSelection(value);
    }
    return result == null ? value : result;
  }

  private @Nullable Value foldConstantOperand(Binary binary, int width) {
    if (!tryCharge(binary.right().channels())) {
      return null;
    }
    float[] factors = Graphs.asScaleFactors(binary);
    if (factors != null) {
      Value spread = foldRepeatedState(binary.left(), factors, width);
      return spread != null ? spread : foldScale(binary.left(), factors, 0);
    }
    float[] addends = binary.function() == ADD ? Graphs.asConstantRow(binary.right()) : null;
    return addends != null
            && binary.left().channels() == width
            && Float.isFinite(Graphs.maxMagnitude(binary.right()))
            && hasSingleUse(binary.left())
            && binary.left().operation() instanceof LinearLayer layer
            && tryCharge(layer.bias().columns())
        ? withParameters(layer, layer.weights(), WeightAlgebra.shifted(layer.bias(), addends))
        : null;
  }

  /** Scales a dense layer, or a sum of such layers and of terms from outside the loop. */
  private @Nullable Value foldScale(Value value, float[] factors, int depth) {
    if (!value.dependence().state() && depth > 0) {
      return tryCharge(factors.length) ? value.mul(Value.constant(factors)) : null;
    }
    if (!hasSingleUse(value) || value.channels() < factors.length || depth > MAX_DEPTH) {
      return null;
    }
    if (value.operation() instanceof LinearLayer layer && tryChargeCopy(layer)) {
      return withParameters(
          layer,
          algebra.scaled(layer.weights(), factors, false),
          algebra.scaled(layer.bias(), factors, false));
    }
    if (value.operation() instanceof Binary sum
        && (sum.function() == ADD || sum.function() == SUB)
        && value.dependence().state()) {
      Value left = foldScale(sum.left(), factors, depth + 1);
      Value right = left == null ? null : foldScale(sum.right(), factors, depth + 1);
      return left == null || right == null ? null : left.apply(sum.function(), right);
    }
    return null;
  }

  /** Turns scaled repeats of a narrow state, as in Fourier features, into a dense layer. */
  private @Nullable Value foldRepeatedState(Value value, float[] factors, int width) {
    Binary product = Graphs.matchBinary(value, MUL);
    float gain = product == null ? 1 : Graphs.asScalar(product.right());
    Value picked = product == null ? value : product.left();
    Value source = Graphs.selectsChannels(picked) ? picked.operation().inputs().getFirst() : picked;
    if (!(source.operation() instanceof Source.State)
        || !(Math.abs(gain) < MAX_GAIN)
        || source.channels() > Math.min(MIN_VECTOR_CHANNELS, width / 2)
        || !tryCharge((long) source.channels() * width)) {
      return null;
    }
    AxisOffsets columns =
        Graphs.selectsChannels(picked)
            ? Graphs.selectedChannels(picked)
            : AxisOffsets.contiguous(picked.channels());
    float[] weights = new float[source.channels() * width];
    for (int column = 0; column < width; column++) {
      weights[columns.at(column % picked.channels()) * width + column] =
          gain * factors[column % factors.length];
    }
    return source.dense(Matrix.of(source.channels(), width, weights));
  }

  private @Nullable Value foldCentering(Normalize norm) {
    if (norm.centered()
        && norm.groupWidth() == norm.input().channels()
        && hasSingleUse(norm.input())
        && norm.input().operation() instanceof Dense dense
        && tryChargeCopy(dense)) {
      return withParameters(
              dense, algebra.centered(dense.weights()), algebra.centered(dense.bias()))
          .rmsNorm(norm.groupWidth(), norm.epsilon());
    }
    return null;
  }

  private @Nullable Value foldChannelSelection(Value value) {
    Value input = value.operation().inputs().getFirst();
    if (!(input.operation() instanceof Dense dense)
        || !isReadOnce(input)
        || (value.channels() < MIN_VECTOR_CHANNELS && !hasSingleUse(input))
        || !tryCharge((dense.weights().rows() + 1L) * value.channels())) {
      return null;
    }
    AxisOffsets kept = Graphs.selectedChannels(value);
    return withParameters(
        dense,
        WeightAlgebra.selectColumns(dense.weights(), kept),
        WeightAlgebra.selectColumns(dense.bias(), kept));
  }

  private boolean tryChargeCopy(LinearLayer layer) {
    return tryCharge(WeightAlgebra.size(layer.weights()));
  }

  private static Value withParameters(LinearLayer layer, Matrix weights, Matrix bias) {
    return Value.of(layer.with(layer.input(), weights, bias));
  }
}
