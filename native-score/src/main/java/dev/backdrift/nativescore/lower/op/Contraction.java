package dev.backdrift.nativescore.lower.op;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.data.TypedBuffer;
import dev.backdrift.nativescore.network.BatchMatMul;
import dev.backdrift.nativescore.network.Convolution;
import dev.backdrift.nativescore.network.Dense;
import dev.backdrift.nativescore.network.LinearLayer;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.MatrixBatch;
import dev.backdrift.nativescore.network.Operation;
import dev.backdrift.nativescore.network.Select;
import dev.backdrift.nativescore.network.Softmax;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.network.Window;
import dev.backdrift.nativescore.rewrite.WeightAlgebra;
import dev.backdrift.nativescore.tensor.AxisOrder;
import dev.backdrift.nativescore.tensor.LoadBudget;
import dev.backdrift.nativescore.tensor.Shape;
import dev.backdrift.nativescore.tensor.Tensor;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A product of two tensors whose axes are aligned: first those of the result, with size 1 where an
 * operand lacks one, and then those that are summed.
 */
final class Contraction {
  private static final int SHARED = 0;
  private static final int LEFT = 1;
  private static final int RIGHT = 2;
  private static final int SUMMED = 3;

  private final Tensor x;
  private final Tensor y;
  private final Shape result;

  /** For each kind of axis, how each operand steps through all axes of that kind. */
  private final AxisOffsets[] xs = {
    AxisOffsets.UNIT, AxisOffsets.UNIT, AxisOffsets.UNIT, AxisOffsets.UNIT
  };

  private final AxisOffsets[] ys = xs.clone();

  /** The result's axes, kind by kind. */
  private final int[] order;

  private Contraction(Tensor left, Tensor right, Shape result) {
    x = left.withSeparableAxes();
    y = right.withSeparableAxes();
    this.result = result;
    order = new int[result.rank()];
    AxisOffsets[] a = x.axes();
    AxisOffsets[] b = y.axes();
    int next = 0;
    for (int kind = SHARED; kind <= SUMMED; kind++) {
      for (int axis = 0; axis < a.length; axis++) {
        // Weights that are broadcast along an axis are treated as lacking it.
        boolean leftAlone =
            b[axis].size() == 1
                || (y.hasConstantData() && b[axis].isBroadcast() && a[axis].size() > 1);
        int axisKind =
            axis >= order.length ? SUMMED : leftAlone ? LEFT : a[axis].size() == 1 ? RIGHT : SHARED;
        if (axisKind == kind) {
          xs[kind] = xs[kind].then(a[axis]);
          ys[kind] = ys[kind].then(b[axis]);
          if (kind != SUMMED) {
            order[next++] = axis;
          }
        }
      }
    }
  }

  /** Returns the product, or null if it is better done element by element. */
  static @Nullable Tensor of(Tensor x, Tensor y, Shape result) {
    int depth = x.shape().size(result.rank(), x.shape().rank());
    if (depth == 1 && result.size() == Math.max(x.shape().size(), y.shape().size())) {
      return null;
    }
    boolean swaps =
        !y.hasConstantData() && (x.hasConstantData() || (isSoftmax(y) && !isSoftmax(x)));
    Contraction product = swaps ? new Contraction(y, x, result) : new Contraction(x, y, result);
    if (product.y.hasConstantData()) {
      return product.x.hasConstantData() ? product.foldConstants() : product.lowerToLinearLayer();
    }
    int minSize = Math.min(product.xs[LEFT].size(), product.ys[RIGHT].size());
    return Math.min(minSize, depth) > 1 ? product.lowerToBatchMatMul() : null;
  }

  /** Attention is recognised with its weights on the left. */
  private static boolean isSoftmax(Tensor tensor) {
    if (tensor.hasConstantData()) {
      return false;
    }
    Operation operation = tensor.source().operation();
    return (operation instanceof Select select ? select.ifFalse().operation() : operation)
        instanceof Softmax;
  }

  private @Nullable Tensor foldConstants() {
    // The product of matrices is rounded to float32; element by element it stays in double.
    if (xs[SHARED].size() > 1 || x.type() == TensorType.DOUBLE) {
      return null;
    }
    Matrix left = x.toMatrix(xs[LEFT], xs[SUMMED].startingAt(x.offsets().start()));
    Matrix right = y.toMatrix(ys[SUMMED], ys[RIGHT].startingAt(y.offsets().start()));
    long size = (long) left.rows() * right.columns();
    x.budget().charge(size + size * left.columns() / LoadBudget.NODE_COST);
    TypedBuffer numbers = new WeightAlgebra(x.budget().pool()).product(left, right).grid().buffer();
    return Tensor.of(x.budget(), result.permuted(order), x.type(), numbers).unpermuted(order);
  }

  /**
   * A dense layer, which takes its positions and its inputs in the order that they already have.
   */
  private Tensor lowerToLinearLayer() {
    AxisOrder factors = AxisOrder.factorize(List.of(xs[LEFT]), x.channels());
    AxisOrder rows = factors.without(factors.filterBroadcast(List.of(xs[LEFT]))).sortLike(xs[LEFT]);
    AxisOrder inputs =
        AxisOrder.factorize(List.of(xs[SUMMED], ys[SUMMED]), x.channels()).sortLike(xs[SUMMED]);
    Value input =
        x.toValue(
            rows.reorder(xs[LEFT]),
            xs[SHARED].then(inputs.reorder(xs[SUMMED])).startingAt(x.offsets().start()));
    Matrix weights =
        y.toMatrix(
            inputs.reorder(ys[SUMMED]), ys[SHARED].then(ys[RIGHT]).startingAt(y.offsets().start()));
    int groups = xs[SHARED].size();
    int outputs = ys[RIGHT].size();
    Matrix bias = x.scalar(0).toMatrix(AxisOffsets.UNIT, AxisOffsets.strided(weights.columns(), 0));
    LinearLayer layer =
        groups == 1
            ? new Dense(input, weights, bias)
            : new Convolution(
                input, Window.of(AxisOffsets.contiguous(input.positions())), groups, weights, bias);
    return createResult(
        layer, AxisOffsets.strided(groups, outputs), rows.view().times(weights.columns()), outputs);
  }

  private Tensor lowerToBatchMatMul() {
    MatrixBatch left = toMatrixBatch(x, xs[SHARED], xs[LEFT], xs[SUMMED]);
    MatrixBatch right = toMatrixBatch(y, ys[SHARED], ys[SUMMED], ys[RIGHT]);
    left = left.columns().isStrided() ? left : left.copyContiguous();
    right =
        right.rows().isContiguous() || right.columns().isContiguous()
            ? right
            : right.copyContiguous();

    // The result has the right operand's layout, which puts attention's heads side by side.
    int channels = right.value().channels();
    int between = right.columns().isContiguous() ? right.rows().strideGcd() : 0;
    AxisOrder batch = AxisOrder.factorize(List.of(right.batch()), channels);
    AxisOrder inner = batch.filterStrideBelow(right.batch(), between);
    AxisOrder heads = inner.filterStrideBelow(right.batch(), channels);
    int height = left.rows().size();
    int width = right.columns().size();
    int row = inner.size() * width;
    AxisOffsets matrices =
        batch
            .without(inner)
            .then(inner.without(heads))
            .then(heads)
            .view()
            .reweighted(inner.size(), height * row, width);
    AxisOffsets rows = AxisOffsets.strided(height, row);
    MatrixBatch.Target target = new MatrixBatch.Target(matrices, rows, heads.size() * width);
    return createResult(new BatchMatMul(left, right, target), matrices, rows, width);
  }

  private static MatrixBatch toMatrixBatch(
      Tensor tensor, AxisOffsets batch, AxisOffsets rows, AxisOffsets columns) {
    MatrixBatch all =
        new MatrixBatch(tensor.source(), batch.startingAt(tensor.offsets().start()), rows, columns);
    return tensor.offsets().hasGaps() ? all.copyContiguous() : all;
  }

  private Tensor createResult(
      Operation operation, AxisOffsets shared, AxisOffsets left, int width) {
    AxisOffsets view = shared.then(left).then(AxisOffsets.contiguous(width));
    return x.withContent(Value.of(operation), result.permuted(order), view).unpermuted(order);
  }
}
