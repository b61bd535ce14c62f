package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.BATCH_SIZE;
import static dev.backdrift.nativescore.data.Unsupported.MIXES_ROWS;
import static dev.backdrift.nativescore.data.Unsupported.refuse;
import static dev.backdrift.nativescore.data.Unsupported.require;

import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.tensor.Shape;
import dev.backdrift.nativescore.tensor.SymbolicSize;
import dev.backdrift.nativescore.tensor.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Lowers {@code x[arange(batch), index]}, with which each row reads or assigns its own elements.
 * Used for one graph.
 *
 * <p>A tensor that derives from {@code arange(batch)} is {@code offset + slope * row}. The
 * interpreter holds the offset, and this class holds the constant slope. An index whose slope is
 * the size of one row needs only the offset. Any other use is refused.
 */
public final class RowIndices {
  private final Map<Tensor, Tensor> slopes = new HashMap<>();

  /** Nonlinear functions of the row index, of which only the shape is valid. */
  private final Set<Tensor> shapeOnly = new HashSet<>();

  /** Returns whether a tensor's elements depend on the index of the row. */
  public boolean dependsOnRow(@Nullable Tensor tensor) {
    return slopes.containsKey(tensor) || shapeOnly.contains(tensor);
  }

  /** Returns the result of a node that creates or reads row indices, and null for any other. */
  public @Nullable Tensor applyOperator(NodeCall call) {
    String operator = call.node().operator();
    if (operator.equals("Range") && isBatchRange(call)) {
      Shape rows = new Shape(new int[] {1}, 0, 1);
      Tensor offset = call.input(0).reshape(rows);
      slopes.put(offset, call.input(2).reshape(rows));
      return offset;
    }
    if (slopes.isEmpty() || call.arguments().stream().noneMatch(this::dependsOnRow)) {
      return null;
    }
    if (operator.equals("Shape") || operator.equals("Size")) {
      return null;
    }
    if (operator.equals("Max") && call.arguments().size() > 1) {
      // The dynamo exporter broadcasts index tensors to the shape of their maximum.
      Tensor maximum = Operators.apply(call).getFirst();
      shapeOnly.add(maximum);
      return maximum;
    }
    require(call.arguments().stream().noneMatch(shapeOnly::contains), BATCH_SIZE);
    return switch (operator) {
      case "Identity",
          "Cast",
          "Reshape",
          "Flatten",
          "Squeeze",
          "Unsqueeze",
          "Transpose",
          "Expand" ->
          applyLinear(call, 0, 1);
      case "Slice" -> applyLinear(call, 0, 1);
      case "Add", "Sub", "Concat" -> applyLinear(call, 0, call.arguments().size());
      case "Mul" -> dependsOnRow(call.input(0)) ? applyLinear(call, 0, 1) : applyLinear(call, 1, 2);
      case "Gather", "GatherND", "ScatterND" -> indexOwnRow(call);
      default -> throw refuse(BATCH_SIZE);
    };
  }

  private static boolean isBatchRange(NodeCall call) {
    List<SymbolicSize> expected =
        List.of(new SymbolicSize(0, 0), new SymbolicSize(0, 1), new SymbolicSize(1, 0));
    return IntStream.range(0, expected.size())
        .allMatch(i -> {
          Tensor input = call.input(i);
          return input.isConstant()
              && input.shape().size() == 1
              && input.symbolicElement(0).equals(expected.get(i));
        });
  }

  /**
   * Applies an operator that is linear in the inputs from {@code from} to {@code to}, exclusive.
   */
  private Tensor applyLinear(NodeCall call, int from, int to) {
    List<@Nullable Tensor> arguments = new ArrayList<>(call.arguments());
    for (int i = 0; i < arguments.size(); i++) {
      if (i >= from && i < to) {
        Tensor input = call.input(i);
        arguments.set(i, slopes.getOrDefault(input, input.scalar(0).broadcastTo(input.shape())));
      } else {
        require(!dependsOnRow(arguments.get(i)), BATCH_SIZE);
      }
    }
    Tensor offset = Operators.apply(call).getFirst();
    Tensor slope = Operators.apply(call.withArguments(arguments)).getFirst();
    require(
        slope.hasConstantData()
            && (slope.type() == TensorType.INT64 || slope.type() == TensorType.INT32),
        BATCH_SIZE);
    slopes.put(offset, slope);
    return offset;
  }

  private Tensor indexOwnRow(NodeCall call) {
    Tensor data = call.input(0);
    Tensor indices = call.input(1);
    Shape shape = data.shape();
    require(!dependsOnRow(data) && !(call.has(2) && dependsOnRow(call.input(2))), BATCH_SIZE);
    require(
        shape.isBatchAxis(0)
            && shape.batchStride() == shape.dim(0)
            && shape.resolveAxis(call.node().integer("axis", 0)) == 0
            && call.node().integer("batch_dims", 0) == 0,
        MIXES_ROWS);
    if (call.node().operator().equals("Gather")) {
      int rank = indices.shape().rank();
      indices = indices.reshapeAxes(rank, rank, 1);
    }
    int tupleSize = indices.shape().dim(indices.shape().resolveNonBatchAxis(-1));
    double[] rowSteps =
        slopes
            .getOrDefault(call.input(1), indices)
            .reshape(Shape.of(indices.shape().size()))
            .toDoubles();
    for (int i = 0; i < rowSteps.length; i++) {
      require(rowSteps[i] == (i % tupleSize == 0 ? shape.dim(0) : 0), MIXES_ROWS);
    }
    return call.node().operator().equals("ScatterND")
        ? IndexingOperators.scatterWithinRow(call)
        : IndexingOperators.gatherWithinRow(call, data, indices);
  }
}
