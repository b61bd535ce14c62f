package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.BATCH_SIZE;
import static dev.backdrift.nativescore.data.Unsupported.MIXES_ROWS;
import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireAtMost;
import static dev.backdrift.nativescore.data.Unsupported.requireEqual;
import static dev.backdrift.nativescore.data.Unsupported.requireInRange;
import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.LESS_OR_EQUAL;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.tensor.IntegerRange;
import dev.backdrift.nativescore.tensor.LoadBudget;
import dev.backdrift.nativescore.tensor.Shape;
import dev.backdrift.nativescore.tensor.SymbolicSize;
import dev.backdrift.nativescore.tensor.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/** Operators that move elements, mostly by editing a view. */
final class DataMovementOperators {
  private DataMovementOperators() {}

  static Tensor transpose(NodeCall call) {
    Shape shape = call.input(0).shape();
    int[] order = new int[shape.rank()];
    Arrays.setAll(order, axis -> order.length - 1 - axis);
    if (call.node().has("perm")) {
      double[] given = call.node().numbers("perm");
      int rank = ReshapeOperators.toAxisMask(given, shape.rank()).length;
      requireEqual("the length of perm", given.length, rank);
      Arrays.setAll(order, axis -> shape.resolveAxis((long) given[axis]));
    }
    return call.input(0).permuted(order);
  }

  static Tensor expand(NodeCall call) {
    Tensor input = call.input(0);
    return input.broadcastTo(
        Shape.broadcast(List.of(input.shape(), ReshapeOperators.readTargetShape(call, 1))));
  }

  static Tensor tile(NodeCall call) {
    Tensor result = call.input(0);
    Shape repeats = ReshapeOperators.readTargetShape(call, 1);
    requireEqual("the length of repeats", repeats.rank(), result.shape().rank());
    for (int axis = 0; axis < repeats.rank(); axis++) {
      if (repeats.dim(axis) != 1) {
        Shape shape = result.shape();
        Shape unflattened = shape.splice(axis, axis, 1);
        result =
            result
                .reshape(unflattened)
                .broadcastTo(unflattened.withDim(axis, repeats.dim(axis)))
                .reshape(shape.withDim(axis, (long) shape.dim(axis) * repeats.dim(axis)));
      }
      if (repeats.isBatchAxis(axis)) {
        Shape shape = result.shape();
        require(!shape.hasBatch() && shape.dim(axis) > 0, MIXES_ROWS);
        result = result.reshape(new Shape(shape.dims(), axis, shape.dim(axis)));
      }
    }
    return result;
  }

  /** Pixel shuffles, from channels to blocks of pixels or back. */
  static Tensor pixelShuffle(NodeCall call, boolean toSpace) {
    Shape shape = call.input(0).shape();
    long block = call.node().integer("blocksize");
    require(
        shape.rank() == 4 && shape.batchAxis() <= 0,
        "input 0 must have rank 4, with any batch axis first");
    requireInRange("blocksize", (double) block, 1, Short.MAX_VALUE);
    int b = (int) block;
    int c = shape.dim(1) / (toSpace ? b * b : 1);
    int h = shape.dim(2) / (toSpace ? 1 : b);
    int w = shape.dim(3) / (toSpace ? 1 : b);
    boolean channelsFirst = call.node().choice("mode", "DCR", "CRD").equals("CRD");
    Shape blocked =
        shape.splice(1, 4, channelsFirst ? Shape.of(c, b, b, h, w) : Shape.of(b, b, c, h, w));
    int[] order = channelsFirst ? new int[] {0, 1, 4, 2, 5, 3} : new int[] {0, 3, 4, 1, 5, 2};
    Tensor input = call.input(0);
    return toSpace
        ? input.reshape(blocked).permuted(order).reshapeAxes(1, 6, c, h * b, w * b)
        : input
            .reshape(blocked.permuted(order))
            .unpermuted(order)
            .reshape(shape.withDim(1, (long) c * b * b).withDim(2, h).withDim(3, w));
  }

  /** Keeps a triangle of each matrix, and zeroes the rest. */
  static Tensor trilu(NodeCall call) {
    Tensor x = call.input(0);
    Tensor rows =
        ConstantOperators.arange(call, x.shape().dim(x.shape().resolveNonBatchAxis(-2)), 1);
    Tensor columns =
        ConstantOperators.arange(call, x.shape().dim(x.shape().resolveNonBatchAxis(-1)), 0);
    Tensor diagonal =
        rows.apply(ADD, Math.clamp(call.has(1) ? call.input(1).toDouble() : 0, -0x1p40, 0x1p40));
    Tensor kept =
        call.node().integer("upper", 1) != 0
            ? diagonal.apply(LESS_OR_EQUAL, columns)
            : columns.apply(LESS_OR_EQUAL, diagonal);
    return kept.select(x, x.scalar(0));
  }

  static Tensor slice(NodeCall call) {
    Tensor result = call.input(0);
    SymbolicSize[] starts = call.readSizes(1);
    SymbolicSize[] ends = call.readSizes(2);
    requireEqual("the length of ends", ends.length, starts.length);
    for (int i = 0; i < starts.length; i++) {
      Shape shape = result.shape();
      int axis = shape.resolveAxis(readOptionalElement(call, 3, i, i));
      long step = readOptionalElement(call, 4, i, 1);
      int size = shape.dim(axis);
      if (shape.isBatchAxis(axis)) {
        boolean toEnd =
            ends[i].offset() >= Integer.MAX_VALUE || new SymbolicSize(0, size).isAtMost(ends[i]);
        require(step == 1 && (!toEnd || ends[i].slope() >= 0), MIXES_ROWS);
        int from = clampIndex(divideByBatch(call, starts[i]), size, 0, size);
        int to = toEnd ? size : clampIndex(divideByBatch(call, ends[i]), size, 0, size);
        result = sliceAxis(result, axis, from, to - from);
      } else if (size > 0) {
        require(!starts[i].dependsOnBatch(), BATCH_SIZE);
        require(
            !ends[i].dependsOnBatch() || new SymbolicSize(size, 0).isAtMost(ends[i]), BATCH_SIZE);
        double end = ends[i].dependsOnBatch() ? size : ends[i].offset();
        require(step != 0, "steps must be nonzero, got 0");
        int stride = Math.clamp(step, -size, size);
        int from = clampIndex(starts[i].offset(), size, 0, step > 0 ? size : size - 1);
        int to = clampIndex(end, size, step > 0 ? 0 : -1, step > 0 ? size : size - 1);
        result = result.slice(axis, from, Math.max(0, Math.ceilDiv(to - from, stride)), stride);
      }
    }
    return result;
  }

  static List<Tensor> split(NodeCall call) {
    Tensor input = call.input(0);
    int axis = input.shape().resolveAxis(call.node().integer("axis", 0));
    int size = input.shape().dim(axis);
    int count = call.node().outputs().size();
    double[] given;
    if (input.shape().isBatchAxis(axis)) {
      given = readBatchSplit(call);
      require(given.length > 0 || size % count == 0, MIXES_ROWS);
    } else {
      given = call.readList("split", 1);
    }
    require(
        given.length == 0 || given.length == count,
        "the length of split must be %d, got %d",
        count,
        given.length);
    requireEqual("num_outputs", call.node().integer("num_outputs", count), count);
    List<Tensor> parts = new ArrayList<>();
    int from = 0;
    for (int i = 0; i < count; i++) {
      int length =
          given.length > 0 ? (int) given[i] : Math.min(Math.ceilDiv(size, count), size - from);
      requireInRange("a length in split", length, 0, size - from);
      parts.add(sliceAxis(input, axis, from, length));
      from += length;
    }
    requireEqual("the sum of split", from, size);
    return parts;
  }

  /** Returns the lengths of a split along the batch axis, for a batch of one row. */
  private static double[] readBatchSplit(NodeCall call) {
    Stream<SymbolicSize> lengths =
        call.has(1)
            ? Arrays.stream(call.readSizes(1))
            : Arrays.stream(call.readList("split", 1)).mapToObj(n -> new SymbolicSize(n, 0));
    return lengths.mapToDouble(length -> divideByBatch(call, length)).toArray();
  }

  /** Returns an index or a length along the batch axis, for a batch of one row. */
  private static double divideByBatch(NodeCall call, SymbolicSize size) {
    if (size.offset() == 0) {
      return size.slope();
    }
    require(!size.dependsOnBatch() && call.fixedRows() > 0, MIXES_ROWS);
    require(size.offset() % call.fixedRows() == 0, MIXES_ROWS);
    return size.offset() / call.fixedRows();
  }

  /**
   * Slices with step 1. Along the batch axis the range must consist of whole batches, as the parts
   * of a concatenation along that axis do.
   */
  private static Tensor sliceAxis(Tensor input, int axis, int from, int count) {
    Shape shape = input.shape();
    if (!shape.isBatchAxis(axis)) {
      return input.slice(axis, from, count, 1);
    }
    if (count == shape.dim(axis)) {
      return input;
    }
    int stride = shape.batchStride();
    require(count > 0 && from % stride == 0 && count % stride == 0, MIXES_ROWS);
    Shape batches = shape.withDim(axis, stride).splice(axis, axis, shape.dim(axis) / stride);
    return input
        .reshape(batches)
        .slice(axis, from / stride, count / stride, 1)
        .reshape(shape.withDim(axis, count));
  }

  /** Cuts an axis into a sequence, in parts of one size or of listed sizes. */
  static List<Tensor> splitToSequence(NodeCall call) {
    Tensor input = call.input(0);
    int axis = input.shape().resolveNonBatchAxis(call.node().integer("axis", 0));
    double[] lengths = call.has(1) ? call.input(1).toDoubles() : new double[] {1};
    boolean even = !call.has(1) || call.input(1).shape().rank() == 0;
    boolean squeezes = !call.has(1) && call.node().integer("keepdims", 1) == 0;
    List<Tensor> parts = new ArrayList<>();
    for (int from = 0, size = input.shape().dim(axis); from < size; ) {
      call.budget().charge(16 * LoadBudget.NODE_COST);
      require(
          even || parts.size() < lengths.length, "the sum of split must be %d, got %d", size, from);
      double length = even ? Math.min(lengths[0], size - from) : lengths[parts.size()];
      requireInRange("a length in split", length, 1, size - from);
      Tensor part = input.slice(axis, from, (int) length, 1);
      parts.add(squeezes ? part.reshapeAxes(axis, axis + 1) : part);
      from += (int) length;
    }
    return parts;
  }

  static Tensor pad(NodeCall call) {
    Tensor result = call.input(0);
    String mode = call.node().choice("mode", "constant", "edge", "wrap", "reflect");
    double[] pads = call.input(1).toDoubles();
    int count = call.has(3) ? call.input(3).shape().size() : result.shape().rank();
    requireEqual("the length of pads", pads.length, 2L * count);
    boolean filled = mode.equals("constant") && call.has(2) && call.input(2).shape().size() > 0;
    double fill = filled ? call.input(2).toDouble() : 0;
    Tensor inside = result.withType(TensorType.BOOL).scalar(1).broadcastTo(result.shape());
    for (int i = 0; i < count; i++) {
      if (pads[i] != 0 || pads[count + i] != 0) {
        int axis = result.shape().resolveNonBatchAxis(readOptionalElement(call, 3, i, i));
        int size = result.shape().dim(axis);
        requireAtMost(
            "the magnitude of pads",
            Math.max(Math.abs(pads[i]), Math.abs(pads[count + i])),
            (long) IntegerRange.MAX_EXACT);
        // Negative amounts crop, and do so first.
        int cropped = (int) Math.max(0, -pads[i]);
        int kept = size - cropped - (int) Math.max(0, -pads[count + i]);
        require(
            kept > 0, "negative pads must leave at least 1 element on axis %d, got %d", axis, kept);
        int[] indices = call.budget().allocateIndices(size + (long) (pads[i] + pads[count + i]));
        for (int at = 0; at < indices.length; at++) {
          int index = mapPaddedIndex(at - (int) Math.max(0, pads[i]), kept, mode);
          indices[at] = index == AxisOffsets.GAP ? index : cropped + index;
        }
        result = result.gather(axis, indices);
        inside = inside.gather(axis, indices);
      }
    }
    return fill == 0 ? result : inside.select(result, result.scalar(fill));
  }

  private static int mapPaddedIndex(int index, int size, String mode) {
    return switch (mode) {
      case "constant" -> index >= 0 && index < size ? index : AxisOffsets.GAP;
      case "edge" -> Math.clamp(index, 0, size - 1);
      case "wrap" -> Math.floorMod(index, size);
      default -> {
        requireInRange("an index under reflect padding", index, 1L - size, 2L * size - 2);
        yield index < size ? Math.abs(index) : 2 * size - 2 - index;
      }
    };
  }

  private static long readOptionalElement(NodeCall call, int input, int index, long defaultValue) {
    if (!call.has(input)) {
      return defaultValue;
    }
    double[] numbers = call.input(input).toDoubles();
    require(
        index < numbers.length,
        "input %d must have at least %d elements, got %d",
        input,
        index + 1,
        numbers.length);
    return (long) numbers[index];
  }

  private static int clampIndex(double given, int size, int lowest, int highest) {
    return Math.clamp((long) (given < 0 ? given + size : given), lowest, highest);
  }
}
