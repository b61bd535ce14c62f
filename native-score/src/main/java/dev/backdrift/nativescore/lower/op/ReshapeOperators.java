package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.BATCH_SIZE;
import static dev.backdrift.nativescore.data.Unsupported.MIXES_ROWS;
import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireAtMost;
import static dev.backdrift.nativescore.data.Unsupported.requireEqual;

import dev.backdrift.nativescore.tensor.Shape;
import dev.backdrift.nativescore.tensor.SymbolicSize;
import dev.backdrift.nativescore.tensor.Tensor;
import java.util.Arrays;

/** Operators that change only the shape. */
final class ReshapeOperators {
  private ReshapeOperators() {}

  static Tensor reshape(NodeCall call) {
    Shape source = call.input(0).shape();
    SymbolicSize[] sizes = call.readSizes(1);
    int[] dims = new int[sizes.length];
    int batchAxis = Shape.NO_BATCH;
    int inferredAxis = -1;
    for (int axis = 0; axis < dims.length; axis++) {
      dims[axis] = sizes[axis].perRow();
      boolean copied = dims[axis] == 0 && call.node().integer("allowzero", 0) == 0;
      if (copied) {
        dims[axis] = source.dim(source.resolveAxis(axis));
      } else if (dims[axis] == -1 && inferredAxis < 0) {
        dims[axis] = 1;
        inferredAxis = axis;
      }
      if (copied ? source.isBatchAxis(axis) : sizes[axis].dependsOnBatch()) {
        require(batchAxis == Shape.NO_BATCH, BATCH_SIZE);
        batchAxis = axis;
      }
    }
    boolean batchUnresolved = source.hasBatch() && batchAxis == Shape.NO_BATCH;
    if (batchUnresolved && call.fixedRows() > 0) {
      return call.input(0).reshape(withFixedBatch(source, dims, inferredAxis, call.fixedRows()));
    }
    // In view(cameras, -1, width) after a concatenation, the leading size counts whole batches.
    boolean countsBatches =
        batchUnresolved
            && inferredAxis > 0
            && source.size() > source.rowStride()
            && Shape.of(dims).size(0, inferredAxis) == source.size() / source.rowStride();
    if (batchUnresolved
        && !countsBatches
        && source.isBatchAxis(0)
        && dims.length > 0
        && inferredAxis != 0
        && dims[0] > 0) {
      throw new TracedBatchException(
          inferredAxis < 0 ? Shape.of(dims).size() / Math.max(1, source.size()) : dims[0]);
    }
    inferDimension(dims, inferredAxis, source.size());
    return call.input(0).reshape(source.reshaped(dims, batchUnresolved ? inferredAxis : batchAxis));
  }

  static Tensor flatten(NodeCall call) {
    Shape source = call.input(0).shape();
    long given = call.node().integer("axis", 1);
    int axis = given == source.rank() ? source.rank() : source.resolveAxis(given);
    int[] dims = {source.size(0, axis), source.size(axis, source.rank())};
    int batchAxis = !source.hasBatch() ? Shape.NO_BATCH : source.batchAxis() < axis ? 0 : 1;
    return call.input(0).reshape(source.reshaped(dims, batchAxis));
  }

  static Tensor squeeze(NodeCall call) {
    Shape shape = call.input(0).shape();
    double[] axes = call.readList("axes", 1);
    require(axes.length > 0 || !call.has(1), "input axes must be omitted or non-empty");
    boolean[] mask = toAxisMask(axes, shape.rank());
    for (int axis = shape.rank() - 1; axis >= 0; axis--) {
      if (axes.length == 0 ? shape.isUnit(axis) : mask[axis]) {
        requireEqual("the size of squeezed axis " + axis, shape.dim(axis), 1);
        shape = shape.splice(axis, axis + 1);
      }
    }
    return call.input(0).reshape(shape);
  }

  static Tensor unsqueeze(NodeCall call) {
    Shape shape = call.input(0).shape();
    double[] axes = call.readList("axes", 1);
    boolean[] mask = toAxisMask(axes, shape.rank() + axes.length);
    for (int axis = 0; axis < mask.length; axis++) {
      if (mask[axis]) {
        shape = shape.splice(axis, axis, 1);
      }
    }
    return call.input(0).reshape(shape);
  }

  /** Returns which axes a list names. */
  static boolean[] toAxisMask(double[] axes, int rank) {
    Shape any = Shape.of(new int[rank]);
    boolean[] mask = new boolean[rank];
    for (double given : axes) {
      int axis = any.resolveAxis((long) given);
      require(!mask[axis], "axes must be distinct, got axis %d twice", axis);
      mask[axis] = true;
    }
    return mask;
  }

  /** Reads an input as a shape to broadcast to. */
  static Shape readTargetShape(NodeCall call, int index) {
    SymbolicSize[] sizes = call.readSizes(index);
    int[] dims = new int[sizes.length];
    int batchAxis = Shape.NO_BATCH;
    for (int axis = 0; axis < dims.length; axis++) {
      dims[axis] = sizes[axis].perRow();
      if (sizes[axis].dependsOnBatch()) {
        require(batchAxis == Shape.NO_BATCH && dims[axis] > 0, BATCH_SIZE);
        batchAxis = axis;
      }
    }
    boolean hasLiteralBatch =
        call.fixedRows() > 0 && dims.length > 0 && dims[0] == call.fixedRows();
    if (batchAxis == Shape.NO_BATCH && hasLiteralBatch) {
      dims[0] = 1;
      batchAxis = 0;
    }
    return new Shape(dims, batchAxis, batchAxis == Shape.NO_BATCH ? 1 : dims[batchAxis]);
  }

  /** Locates the batch axis, by its stride, in a shape with a literal batch size. */
  private static Shape withFixedBatch(Shape source, int[] dims, int inferredAxis, long rows) {
    requireAtMost(
        "the fixed batch size", (double) rows, Shape.MAX_SIZE / Math.max(1, source.size()));
    inferDimension(dims, inferredAxis, (int) rows * source.size());
    Shape fullShape = Shape.of(dims);
    int batchAxis = dims.length - 1;
    while (batchAxis >= 0 && fullShape.size(batchAxis, dims.length) <= source.rowStride()) {
      batchAxis--;
    }
    require(batchAxis >= 0 && dims[batchAxis] % rows == 0, MIXES_ROWS);
    int[] perRow = Arrays.copyOf(dims, dims.length);
    perRow[batchAxis] /= (int) rows;
    return source.reshaped(perRow, batchAxis);
  }

  private static void inferDimension(int[] dims, int inferredAxis, int size) {
    if (inferredAxis >= 0) {
      int rest = Shape.of(dims).size();
      require(rest > 0, "dimension -1 cannot be inferred beside a dimension of 0");
      dims[inferredAxis] = size / rest;
    }
  }
}
