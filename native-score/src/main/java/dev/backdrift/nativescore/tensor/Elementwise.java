package dev.backdrift.nativescore.tensor;

import static dev.backdrift.nativescore.network.BinaryFunction.DIV;
import static dev.backdrift.nativescore.network.BinaryFunction.EQUAL;
import static dev.backdrift.nativescore.network.BinaryFunction.LESS;
import static dev.backdrift.nativescore.network.BinaryFunction.LESS_OR_EQUAL;
import static dev.backdrift.nativescore.network.BinaryFunction.MAX;
import static dev.backdrift.nativescore.network.BinaryFunction.SUB;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.network.BinaryFunction;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Functions of tensors, element by element. Those of constants are folded. */
public final class Elementwise {
  /**
   * A comparison of constants with more results is left to the engine, which computes it once at
   * load, shares it between layers, and keeps no intermediate values.
   */
  private static final int MAX_FOLDED_MASK = 1 << 23;

  private Elementwise() {}

  /** The elements of each constant operand that are folded, and the view of the results. */
  private record Folding(List<Tensor> operands, AxisOffsets resultView) {
    static Folding of(List<Tensor> operands, AxisPartition partition, @Nullable Toeplitz toeplitz) {
      if (toeplitz != null) {
        return new Folding(
            operands.stream().map(toeplitz::selectDiagonals).toList(), toeplitz.createView());
      }
      AxisOrder order = partition.positions().then(partition.channels());
      return new Folding(operands.stream().map(order::flatten).toList(), order.view());
    }
  }

  /** Applies a function with its parameters. */
  public static Tensor apply(Tensor x, UnaryFunction function, float alpha, float beta) {
    if (x.shape().size() == 0) {
      return x;
    }
    if (x.hasConstantData() && x.constantData().slopes() != null && function == UnaryFunction.ABS) {
      return x.apply(MAX, x.scalar(0).apply(SUB, x));
    }
    if (x.hasConstantData() && ConstantFunctions.isFoldable(function)) {
      return mapConstant(x, function, x.type());
    }
    AxisPartition partition = AxisPartition.of(List.of(x));
    IntegerRange range = x.range().apply(function).requireFits(x.type());
    Value result = partition.toBroadcastOperand(x).apply(function, alpha, beta);
    return x.withContent(result, range, x.shape(), partition.view());
  }

  /** Converts constants as a cast does. */
  public static Tensor castConstant(Tensor x, TensorType to) {
    boolean sizes =
        x.constantData().slopes() != null && to.isIntegral() && to.bytes() >= Integer.BYTES;
    boolean widens = !to.isIntegral() && !x.type().isIntegral() && to.bytes() > x.type().bytes();
    return sizes || widens || x.shape().size() == 0 ? x.withType(to) : mapConstant(x, null, to);
  }

  private static Tensor mapConstant(Tensor x, @Nullable UnaryFunction function, TensorType type) {
    Toeplitz toeplitz = Toeplitz.forOperands(List.of(x));
    AxisOffsets[] compact = x.offsets().removeBroadcasts();
    Tensor distinct = toeplitz == null ? x.toVector(compact[0]) : toeplitz.selectDiagonals(x);
    AxisOffsets view = toeplitz == null ? compact[1] : toeplitz.createView();
    return x.withType(type)
        .withContent(ConstantTensor.map(distinct, function, type), x.shape(), view);
  }

  static Tensor apply(Tensor left, BinaryFunction function, Tensor right) {
    Shape shape = Shape.broadcast(List.of(left.shape(), right.shape()));
    boolean compares = function == LESS || function == LESS_OR_EQUAL || function == EQUAL;
    Tensor typed = compares ? left.withType(TensorType.BOOL) : left;
    if (shape.size() == 0) {
      return typed.withView(shape, null);
    }
    Tensor a = left.broadcastTo(shape);
    Tensor b = right.broadcastTo(shape);
    AxisPartition partition = AxisPartition.of(List.of(a, b));
    boolean integral = left.type().isIntegral();
    if (a.hasConstantData() && b.hasConstantData()) {
      Toeplitz toeplitz = Toeplitz.forOperands(List.of(a, b));
      if (toeplitz == null && (compares || function == SUB)) {
        toeplitz = Toeplitz.forIndexDifference(a, b);
      }
      Folding folding = Folding.of(List.of(a, b), partition, toeplitz);
      Tensor first = folding.operands.getFirst();
      if (!compares
          || first.shape().size() <= MAX_FOLDED_MASK
          || left.type() == TensorType.DOUBLE) {
        ConstantTensor result =
            ConstantTensor.combine(first, function, folding.operands.getLast(), typed.type());
        return typed.withContent(result, shape, folding.resultView);
      }
    }
    IntegerRange range = IntegerRange.of(typed.type());
    if (integral) {
      range = left.range().apply(function, right.range()).requireFits(typed.type());
    }
    Value result = partition.toBroadcastOperand(a).apply(function, partition.toBroadcastOperand(b));
    return typed.withContent(
        integral && function == DIV ? result.apply(UnaryFunction.TRUNC) : result,
        range,
        shape,
        partition.view());
  }

  static Tensor select(Tensor test, Tensor ifTrue, Tensor ifFalse) {
    Shape shape = Shape.broadcast(List.of(test.shape(), ifTrue.shape(), ifFalse.shape()));
    if (shape.size() == 0) {
      return ifTrue.withView(shape, null);
    }
    List<Tensor> all =
        List.of(test.broadcastTo(shape), ifTrue.broadcastTo(shape), ifFalse.broadcastTo(shape));
    AxisPartition partition = AxisPartition.of(all);
    if (test.hasConstantData() && ifTrue.hasConstantData() && ifFalse.hasConstantData()) {
      Folding folding = Folding.of(all, partition, Toeplitz.forOperands(all));
      return ifTrue.withContent(ConstantTensor.select(folding.operands), shape, folding.resultView);
    }
    List<Value> values = all.stream().map(partition::toBroadcastOperand).toList();
    Value chosen = values.get(0).select(values.get(1), values.get(2));
    return ifTrue.withContent(
        chosen, ifTrue.range().union(ifFalse.range()), shape, partition.view());
  }
}
