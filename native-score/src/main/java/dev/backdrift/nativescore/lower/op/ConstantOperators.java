package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireEqual;

import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.data.TypedBuffer;
import dev.backdrift.nativescore.network.BinaryFunction;
import dev.backdrift.nativescore.onnx.OnnxNode;
import dev.backdrift.nativescore.onnx.OnnxTensor;
import dev.backdrift.nativescore.tensor.LoadBudget;
import dev.backdrift.nativescore.tensor.Shape;
import dev.backdrift.nativescore.tensor.Tensor;
import dev.backdrift.nativescore.tensor.Toeplitz;
import java.util.Arrays;
import java.util.stream.IntStream;

/** Operators that create tensors from attributes and shapes. */
public final class ConstantOperators {
  private ConstantOperators() {}

  /** Returns a view of a tensor in the model's file. */
  public static Tensor readStored(OnnxTensor tensor, LoadBudget budget) {
    IntStream dims =
        Arrays.stream(tensor.dims()).mapToInt(size -> Math.clamp(size, -1, Integer.MAX_VALUE));
    Shape shape = Shape.of(dims.toArray());
    TypedBuffer numbers = tensor.readData(shape.size());
    budget.charge(numbers.bytes().isMapped() ? 0 : shape.size());
    return Toeplitz.compressStored(Tensor.of(budget, shape, tensor.type(), numbers));
  }

  static Tensor constant(NodeCall call) {
    OnnxNode node = call.node();
    if (node.has("value_int") || node.has("value_float")) {
      boolean integral = node.has("value_int");
      double number = integral ? (double) node.integer("value_int") : node.real("value_float", 0);
      return call.constant(Shape.of(), typeOf(integral), number);
    }
    if (node.has("value_ints") || node.has("value_floats")) {
      boolean integral = node.has("value_ints");
      double[] numbers = node.numbers(integral ? "value_ints" : "value_floats");
      call.budget().charge(numbers.length);
      return call.constant(Shape.of(numbers.length), typeOf(integral), numbers);
    }
    return readStored(node.tensor("value"), call.budget());
  }

  static Tensor constantOfShape(NodeCall call) {
    Tensor fill =
        call.node().has("value")
            ? readStored(call.node().tensor("value"), call.budget())
            : call.constant(Shape.of(), TensorType.FLOAT, 0);
    return fill.reshape(Shape.of()).broadcastTo(ReshapeOperators.readTargetShape(call, 0));
  }

  /** Returns 0, 1, 2 and so on along one axis of a shape that is otherwise ones. */
  static Tensor arange(NodeCall call, int count, int trailingAxes) {
    call.budget().charge(4L * count);
    double[] numbers = IntStream.range(0, count).asDoubleStream().toArray();
    return call.constant(
        Shape.of().withRank(trailingAxes + 1).withDim(0, count), TensorType.INT64, numbers);
  }

  static Tensor createIdentityMatrix(NodeCall call) {
    Shape shape = call.input(0).shape();
    requireEqual("the rank of input 0", shape.rank(), 2);
    Tensor diagonal =
        arange(call, shape.dim(shape.resolveNonBatchAxis(0)), 1)
            .apply(BinaryFunction.ADD, (double) call.node().integer("k", 0))
            .apply(BinaryFunction.EQUAL, arange(call, shape.dim(shape.resolveNonBatchAxis(1)), 0));
    return ArithmeticOperators.cast(
        diagonal,
        call.node().has("dtype")
            ? TensorType.of(call.node().integer("dtype"))
            : call.input(0).type());
  }

  static Tensor range(NodeCall call) {
    TensorType type = call.input(0).type();
    double start = call.input(0).toDouble();
    double step = call.input(2).toDouble();
    double count = Math.ceil(type.convert(call.input(1).toDouble() - start) / step);
    require(
        Double.isFinite(count),
        "(limit - start) / delta must be finite, got %s with delta %s",
        count,
        step);
    Shape shape = Shape.of((int) Math.max(count, 0));
    call.budget().charge(4L * shape.size());
    double[] numbers = new double[shape.size()];
    Arrays.setAll(numbers, i -> type.convert(start + i * step));
    return call.constant(shape, type, numbers);
  }

  static Tensor shape(NodeCall call) {
    Shape shape = call.input(0).shape();
    int from = clampAxis(call.node().integer("start", 0), shape.rank());
    int to = Math.max(from, clampAxis(call.node().integer("end", shape.rank()), shape.rank()));
    double[] numbers = new double[to - from];
    double[] slopes = new double[to - from];
    for (int axis = from; axis < to; axis++) {
      (shape.isBatchAxis(axis) ? slopes : numbers)[axis - from] = shape.dim(axis);
    }
    return Tensor.sizes(call.budget(), Shape.of(to - from), numbers, slopes);
  }

  static Tensor size(NodeCall call) {
    Shape shape = call.input(0).shape();
    double[] size = {shape.size()};
    double[] zero = {0};
    boolean grows = shape.hasBatch();
    return Tensor.sizes(call.budget(), Shape.of(), grows ? zero : size, grows ? size : zero);
  }

  private static int clampAxis(long axis, int rank) {
    return Math.clamp(axis < 0 ? axis + rank : axis, 0, rank);
  }

  private static TensorType typeOf(boolean integral) {
    return integral ? TensorType.INT64 : TensorType.FLOAT;
  }
}
