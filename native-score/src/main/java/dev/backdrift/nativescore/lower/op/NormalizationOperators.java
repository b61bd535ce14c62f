package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.MIXES_ROWS;
import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.DIV;
import static dev.backdrift.nativescore.network.BinaryFunction.MAX;
import static dev.backdrift.nativescore.network.BinaryFunction.MUL;
import static dev.backdrift.nativescore.network.BinaryFunction.SUB;

import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.tensor.AxisReductions;
import dev.backdrift.nativescore.tensor.Shape;
import dev.backdrift.nativescore.tensor.Tensor;

/** The normalisation operators. */
final class NormalizationOperators {
  private NormalizationOperators() {}

  static Tensor layerNorm(NodeCall call, boolean centered) {
    Shape shape = call.floatInput().shape();
    int axis = shape.resolveAxis(call.node().integer("axis", -1));
    Tensor scaled = normalize(call, axis, 1, centered).apply(MUL, call.input(1));
    return centered && call.has(2) ? scaled.apply(ADD, call.input(2)) : scaled;
  }

  static Tensor instanceNorm(NodeCall call) {
    return applyChannelAffine(
        call, normalize(call, call.floatInput().shape().resolveAxis(2), 1, true));
  }

  static Tensor groupNorm(NodeCall call) {
    int channels = call.floatInput().shape().dim(call.floatInput().shape().resolveAxis(1));
    long groups = call.node().integer("num_groups");
    require(
        groups > 0 && channels % groups == 0,
        "num_groups must be a positive divisor of the channel count %d, got %d",
        channels,
        groups);
    Tensor result = normalize(call, 1, (int) groups, true);
    if (call.opset() >= 21 || groups == channels) {
      return applyChannelAffine(call, result);
    }
    // Before opset 21, the scale and the shift have one number for each group.
    Shape groupShape = Shape.of((int) groups, 1);
    Shape shape = result.shape();
    return result
        .reshapeAxes(1, shape.rank(), (int) groups, shape.size(1, shape.rank()) / (int) groups)
        .apply(MUL, call.input(1).reshape(groupShape))
        .apply(ADD, call.input(2).reshape(groupShape))
        .reshape(shape);
  }

  static Tensor batchNorm(NodeCall call) {
    require(
        call.node().integer("training_mode", 0) == 0 && call.node().outputs().size() == 1,
        MIXES_ROWS + "; export in eval mode");
    Tensor deviation =
        readChannelVector(call, 4).apply(ADD, epsilon(call)).apply(UnaryFunction.SQRT);
    return call.floatInput()
        .apply(SUB, readChannelVector(call, 3))
        .apply(MUL, readChannelVector(call, 1).apply(DIV, deviation))
        .apply(ADD, readChannelVector(call, 2));
  }

  /** Divides by the Euclidean norm, or the sum of magnitudes, along an axis. */
  static Tensor lpNorm(NodeCall call) {
    Tensor x = call.floatInput();
    int axis = x.shape().resolveAxis(call.node().integer("axis", -1));
    boolean[] axes = x.shape().maskAxes(axis, axis + 1);
    long p = call.node().integer("p", 2);
    require(p == 1 || p == 2, "p must be 1 or 2, got " + p);
    Tensor norm =
        p == 1
            ? new AxisReductions(x.apply(UnaryFunction.ABS), axes).reduce(ADD)
            : new AxisReductions(x.apply(MUL, x), axes).reduce(ADD).apply(UnaryFunction.SQRT);
    return x.apply(DIV, norm.apply(MAX, Float.MIN_NORMAL));
  }

  private static Tensor normalize(NodeCall call, int axis, int groups, boolean centered) {
    Shape shape = call.floatInput().shape();
    require(shape.batchAxis() < axis, MIXES_ROWS);
    require(
        TensorType.DOUBLE.code() != call.node().integer("stash_type", 1),
        "stash_type must be FLOAT, got DOUBLE");
    int run = shape.size(axis, shape.rank()) / groups;
    Tensor grouped = call.floatInput().reshapeAxes(axis, shape.rank(), groups, run);
    return new AxisReductions(grouped, grouped.shape().maskAxes(axis + 1, axis + 2))
        .normalize(epsilon(call), centered)
        .reshape(shape);
  }

  private static Tensor applyChannelAffine(NodeCall call, Tensor normalized) {
    return normalized.apply(MUL, readChannelVector(call, 1)).apply(ADD, readChannelVector(call, 2));
  }

  /** Shapes an input with a number for each channel so that it broadcasts along axis 1. */
  private static Tensor readChannelVector(NodeCall call, int index) {
    Shape shape = call.floatInput().shape();
    Tensor vector = call.input(index);
    int count = shape.dim(shape.resolveNonBatchAxis(1));
    require(
        !vector.shape().hasBatch() && vector.shape().size() == count,
        "input %d must have %d elements and no batch axis, got %s",
        index,
        count,
        vector.shape());
    return vector.reshape(Shape.of().withRank(shape.rank()).withDim(1, count));
  }

  private static float epsilon(NodeCall call) {
    return call.node().real("epsilon", 1e-5f);
  }
}
