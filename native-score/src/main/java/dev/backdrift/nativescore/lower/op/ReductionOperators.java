package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireAtMost;
import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.DIV;
import static dev.backdrift.nativescore.network.BinaryFunction.EQUAL;
import static dev.backdrift.nativescore.network.BinaryFunction.MAX;
import static dev.backdrift.nativescore.network.BinaryFunction.MIN;
import static dev.backdrift.nativescore.network.BinaryFunction.MUL;
import static dev.backdrift.nativescore.network.BinaryFunction.SUB;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.BinaryFunction;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.tensor.AxisPartition;
import dev.backdrift.nativescore.tensor.AxisReductions;
import dev.backdrift.nativescore.tensor.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntUnaryOperator;

/** Operators that combine the elements along some axes of a row. */
final class ReductionOperators {
  private static final int MAX_FACTORS = 16;

  private static final int MIN_UNFUSED_GROUPS = 1024;

  private ReductionOperators() {}

  static Tensor reduce(NodeCall call) {
    Tensor x = call.input(0);
    double[] given = call.readList("axes", 1);
    boolean[] axes = ReshapeOperators.toAxisMask(given, x.shape().rank());
    if (given.length == 0 && call.node().integer("noop_with_empty_axes", 0) == 0) {
      Arrays.fill(axes, true);
    }
    Tensor result =
        switch (call.node().operator()) {
          case "ReduceSum" -> reduceAxes(x, axes, ADD);
          case "ReduceProd" -> reduceAxes(x, axes, MUL);
          case "ReduceMax" -> reduceAxes(x, axes, MAX);
          case "ReduceMin" -> reduceAxes(x, axes, MIN);
          case "ReduceMean" -> mean(call.floatInput(), axes);
          case "ReduceL1" -> reduceAxes(x.apply(UnaryFunction.ABS), axes, ADD);
          case "ReduceL2" ->
              reduceAxes(call.floatInput().apply(MUL, x), axes, ADD).apply(UnaryFunction.SQRT);
          case "ReduceSumSquare" -> reduceAxes(x.apply(MUL, x), axes, ADD);
          case "ReduceLogSumExp" -> logSumExp(call.floatInput(), axes);
          default ->
              throw new IllegalStateException(call.node().operator() + " is not a reduction");
        };
    boolean squeezes = call.node().integer("keepdims", 1) == 0;
    for (int axis = axes.length - 1; axis >= 0 && squeezes; axis--) {
      result = axes[axis] ? result.reshapeAxes(axis, axis + 1) : result;
    }
    return result;
  }

  /** Lowers ArgMax if {@code extremum} is MAX, and ArgMin if it is MIN. */
  static Tensor findExtremeIndex(NodeCall call, BinaryFunction extremum) {
    Tensor x = call.input(0);
    int axis = x.shape().resolveNonBatchAxis(call.node().integer("axis", 0));
    int size = x.shape().dim(axis);
    boolean[] axes = x.shape().maskAxes(axis, axis + 1);
    boolean selectsLast = call.node().integer("select_last_index", 0) != 0;
    Tensor indices = ConstantOperators.arange(call, size, axes.length - axis - 1);
    Tensor candidates =
        x.apply(EQUAL, reduceAxes(x, axes, extremum))
            .select(indices, indices.scalar(selectsLast ? 0 : size - 1));
    Tensor result = reduceAxes(candidates, axes, selectsLast ? MAX : MIN);
    return call.node().integer("keepdims", 1) == 0 ? result.reshapeAxes(axis, axis + 1) : result;
  }

  static Tensor softmax(NodeCall call, boolean logarithm) {
    Tensor x = call.floatInput();
    boolean flattens = call.opset() < 13;
    int axis = x.shape().resolveAxis(call.node().integer("axis", flattens ? 1 : -1));
    boolean[] axes = x.shape().maskAxes(axis, flattens ? x.shape().rank() : axis + 1);
    if (logarithm) {
      Tensor shifted = x.apply(SUB, reduceAxes(x, axes, MAX));
      Tensor total = reduceAxes(shifted.apply(UnaryFunction.EXP), axes, ADD);
      return shifted.apply(SUB, total.apply(UnaryFunction.LOG));
    }
    return softmax(x, axes);
  }

  static Tensor softmax(Tensor x, boolean[] axes) {
    AxisReductions groups = new AxisReductions(x, axes);
    if (!axes[axes.length - 1]
        && groups.groupSize() > 1
        && groups.groupSize() < AxisPartition.MIN_VECTOR_CHANNELS
        && x.shape().size() / groups.groupSize() >= MIN_UNFUSED_GROUPS) {
      // Such groups would each take a vector of their own.
      Tensor weights = x.apply(SUB, groups.reduce(MAX)).apply(UnaryFunction.EXP);
      return weights.apply(DIV, new AxisReductions(weights, axes).reduce(ADD));
    }
    return groups.groupSize() == 1 ? x.scalar(1).broadcastTo(x.shape()) : groups.softmax();
  }

  /** Pools over all axes but the batch and the channels. */
  static Tensor globalPool(NodeCall call, boolean largest) {
    Tensor x = call.floatInput();
    boolean[] axes = x.shape().maskAxes(x.shape().resolveAxis(2), x.shape().rank());
    return largest ? reduceAxes(x, axes, MAX) : mean(x, axes);
  }

  static Tensor cumulativeSum(NodeCall call) {
    Tensor x = call.input(0);
    int axis = x.shape().resolveNonBatchAxis((long) call.input(1).toDouble());
    int size = x.shape().dim(axis);
    boolean exclusive = call.node().integer("exclusive", 0) != 0;
    int direction = call.node().integer("reverse", 0) == 0 ? -1 : 1;
    // Each pass adds the sums found so far at twice the distance; indices out of range read zero.
    Tensor sums = exclusive ? shiftAxis(x, axis, direction) : x;
    for (int distance = 1; distance < size; distance *= 2) {
      sums = sums.apply(ADD, shiftAxis(sums, axis, direction * distance));
    }
    return sums;
  }

  private static Tensor shiftAxis(Tensor x, int axis, int distance) {
    int size = x.shape().dim(axis);
    IntUnaryOperator source =
        i -> i + distance < 0 || i + distance >= size ? AxisOffsets.GAP : i + distance;
    return x.gather(axis, x.budget().createIndices(size, source));
  }

  private static Tensor mean(Tensor x, boolean[] axes) {
    Tensor sum = reduceAxes(x, axes, ADD);
    return sum.apply(DIV, (double) x.shape().size() / sum.shape().size());
  }

  private static Tensor logSumExp(Tensor x, boolean[] axes) {
    Tensor largest = reduceAxes(x, axes, MAX).apply(MAX, -Float.MAX_VALUE);
    Tensor total = reduceAxes(x.apply(SUB, largest).apply(UnaryFunction.EXP), axes, ADD);
    return total.apply(UnaryFunction.LOG).apply(ADD, largest);
  }

  /** Reduces the marked axes to size 1. */
  private static Tensor reduceAxes(Tensor x, boolean[] axes, BinaryFunction function) {
    require(x.shape().size() > 0, "input 0 must not be empty");
    if (function != MUL || x.hasConstantData()) {
      return new AxisReductions(x, axes).reduce(function);
    }
    Tensor product = x;
    for (int axis = 0; axis < axes.length; axis++) {
      if (axes[axis]) {
        requireAtMost("the factor count along axis " + axis, x.shape().dim(axis), MAX_FACTORS);
        List<Tensor> factors = new ArrayList<>();
        for (int i = 0; i < x.shape().dim(axis); i++) {
          factors.add(product.slice(axis, i, 1, 1));
        }
        product = ArithmeticOperators.fold(MUL, factors);
      }
    }
    return product;
  }
}
