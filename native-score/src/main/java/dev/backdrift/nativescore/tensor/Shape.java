package dev.backdrift.nativescore.tensor;

import static dev.backdrift.nativescore.data.Unsupported.MIXES_ROWS;
import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireAtMost;
import static dev.backdrift.nativescore.data.Unsupported.requireEqual;
import static dev.backdrift.nativescore.data.Unsupported.requireInRange;

import dev.backdrift.nativescore.network.Extent;
import java.util.Arrays;
import java.util.List;
import java.util.StringJoiner;

/**
 * The shape that a tensor has when the batch is one row, and the position of its batch axis.
 * Immutable.
 *
 * <p>At most one axis grows with the batch. A reshape may have merged it with its neighbours, so it
 * is laid out as {@code [size / stride, rows, stride]}.
 */
@SuppressWarnings("ArrayRecordComponent") // The array is copied in and out.
public record Shape(int[] dims, int batchAxis, int batchStride) {
  public static final int NO_BATCH = -1;
  public static final int MAX_RANK = 16;
  public static final int MAX_SIZE = Extent.MAX_WIDTH;

  public Shape {
    requireAtMost("tensor rank", dims.length, MAX_RANK);
    long bound = 1;
    for (int size : dims) {
      bound *= Math.max(size, 1);
      requireInRange("a dimension", size, 0, Integer.MAX_VALUE);
      requireAtMost("the tensor's element count", (double) bound, MAX_SIZE);
    }
    dims = dims.clone();
  }

  /** Returns the shape of a tensor that all rows share. */
  public static Shape of(int... dims) {
    return new Shape(dims, NO_BATCH, 1);
  }

  /** Returns the shape that operands broadcast to. */
  public static Shape broadcast(List<Shape> shapes) {
    Shape result = of();
    for (Shape shape : shapes) {
      int rank = Math.max(result.rank(), shape.rank());
      Shape a = result.withRank(rank);
      Shape b = shape.withRank(rank);
      int[] dims = new int[rank];
      for (int axis = 0; axis < rank; axis++) {
        boolean same = a.dims[axis] == b.dims[axis] && a.isBatchAxis(axis) == b.isBatchAxis(axis);
        require(
            same || a.isUnit(axis) || b.isUnit(axis), "shapes %s and %s cannot be broadcast", a, b);
        dims[axis] = a.isUnit(axis) ? b.dims[axis] : a.dims[axis];
      }
      require(!a.hasBatch() || !b.hasBatch() || a.sameBatch(b), MIXES_ROWS);
      result = (a.hasBatch() ? a : b).withDims(dims);
    }
    return result;
  }

  public int rank() {
    return dims.length;
  }

  public int dim(int axis) {
    return dims[axis];
  }

  @Override
  public int[] dims() {
    return dims.clone();
  }

  public int size() {
    return size(0, rank());
  }

  /** Returns the product of the sizes from one axis (inclusive) to another (exclusive). */
  public int size(int from, int to) {
    int size = 1;
    for (int axis = from; axis < to; axis++) {
      size *= dims[axis];
    }
    return size;
  }

  public boolean hasBatch() {
    return batchAxis != NO_BATCH;
  }

  public boolean isBatchAxis(int axis) {
    return axis == batchAxis;
  }

  /** Returns whether an axis has size 1 for any batch. */
  public boolean isUnit(int axis) {
    return dims[axis] == 1 && !isBatchAxis(axis);
  }

  public boolean sameBatch(Shape other) {
    return batchAxis == other.batchAxis && batchStride == other.batchStride;
  }

  /** Resolves an axis that may count from the end. */
  public int resolveAxis(long axis) {
    requireInRange("axis", (double) axis, -rank(), rank() - 1);
    return (int) (axis < 0 ? axis + rank() : axis);
  }

  /** Resolves an axis along which an operator combines or moves values. */
  public int resolveNonBatchAxis(long axis) {
    int resolved = resolveAxis(axis);
    require(!isBatchAxis(resolved), MIXES_ROWS);
    return resolved;
  }

  /** Returns other sizes, with the batch on the same axis. */
  public Shape withDims(int[] sizes) {
    return new Shape(sizes, batchAxis, batchStride);
  }

  public Shape withDim(int axis, long size) {
    int[] sizes = dims();
    sizes[axis] = Math.clamp(size, -1, Integer.MAX_VALUE);
    return withDims(sizes);
  }

  /** Replaces a range of axes, none of which grows, with the axes of another shape. */
  public Shape splice(int from, int to, Shape middle) {
    require(
        (batchAxis < from || batchAxis >= to) && !(hasBatch() && middle.hasBatch()), MIXES_ROWS);
    int shift = middle.rank() - (to - from);
    int[] sizes = Arrays.copyOf(dims, rank() + shift);
    System.arraycopy(middle.dims, 0, sizes, from, middle.rank());
    System.arraycopy(dims, to, sizes, to + shift, rank() - to);
    return middle.hasBatch()
        ? new Shape(sizes, from + middle.batchAxis, middle.batchStride)
        : new Shape(sizes, batchAxis >= to ? batchAxis + shift : batchAxis, batchStride);
  }

  /** Replaces a range of axes, none of which grows, with axes of these sizes. */
  public Shape splice(int from, int to, int... sizes) {
    return splice(from, to, of(sizes));
  }

  /** Returns a flag for each axis, set from {@code from} (inclusive) to {@code to} (exclusive). */
  public boolean[] maskAxes(int from, int to) {
    boolean[] mask = new boolean[rank()];
    Arrays.fill(mask, from, to, true);
    return mask;
  }

  /** Adds leading axes of size 1. */
  public Shape withRank(int rank) {
    int[] ones = new int[rank - rank()];
    Arrays.fill(ones, 1);
    return splice(0, 0, ones);
  }

  /** Returns the permutation that moves {@code axis} to index 0. */
  public int[] permutationToFront(int axis) {
    int[] order = new int[rank()];
    Arrays.setAll(order, i -> i == 0 ? axis : i <= axis ? i - 1 : i);
    return order;
  }

  /** Returns the axes in another order. */
  public Shape permuted(int[] order) {
    int[] sizes = new int[rank()];
    int batch = NO_BATCH;
    for (int axis = 0; axis < rank(); axis++) {
      sizes[axis] = dims[order[axis]];
      batch = isBatchAxis(order[axis]) ? axis : batch;
    }
    return new Shape(sizes, batch, batchStride);
  }

  /** Returns the same elements under other sizes, of which the given axis grows with the batch. */
  public Shape reshaped(int[] sizes, int newBatchAxis) {
    Shape target = of(sizes);
    requireEqual("the element count of the new shape", target.size(), size());
    require(hasBatch() == (newBatchAxis != NO_BATCH), MIXES_ROWS);
    if (!hasBatch()) {
      return target;
    }
    require(size() > 0, "a reshaped tensor with a batch axis must not be empty, got %s", this);
    int trailing = target.size(newBatchAxis + 1, sizes.length);
    int stride = rowStride() / trailing;
    require(rowStride() % trailing == 0 && sizes[newBatchAxis] % stride == 0, MIXES_ROWS);
    return new Shape(sizes, newBatchAxis, stride);
  }

  /** Returns the distance in memory between corresponding elements of consecutive rows. */
  public int rowStride() {
    return batchStride * size(batchAxis + 1, rank());
  }

  @Override
  public String toString() {
    StringJoiner text = new StringJoiner(", ", "[", "]");
    for (int axis = 0; axis < rank(); axis++) {
      String size = Integer.toString(dims[axis]);
      text.add(!isBatchAxis(axis) ? size : dims[axis] == 1 ? "batch" : size + " * batch");
    }
    return text.toString();
  }
}
