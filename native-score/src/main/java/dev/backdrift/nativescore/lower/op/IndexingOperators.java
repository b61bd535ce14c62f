package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.MIXES_ROWS;
import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireAtMost;
import static dev.backdrift.nativescore.data.Unsupported.requireEqual;
import static dev.backdrift.nativescore.data.Unsupported.requireInRange;
import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.EQUAL;
import static dev.backdrift.nativescore.network.BinaryFunction.LESS;
import static dev.backdrift.nativescore.network.BinaryFunction.MUL;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.network.Dependence;
import dev.backdrift.nativescore.network.Lookup;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.tensor.AxisReductions;
import dev.backdrift.nativescore.tensor.Concatenation;
import dev.backdrift.nativescore.tensor.IntegerRange;
import dev.backdrift.nativescore.tensor.Shape;
import dev.backdrift.nativescore.tensor.Tensor;
import java.util.Arrays;
import java.util.List;

/** Operators that gather or scatter elements by a tensor of indices. */
final class IndexingOperators {
  /** A gather from computed data compares each index with every element along the axis. */
  private static final int MAX_COMPARISONS = 1 << 24;

  private static final int MAX_UPDATES = 16;

  private IndexingOperators() {}

  static Tensor gather(NodeCall call, Tensor data, Tensor indices, long requestedAxis) {
    require(indices.type().isIntegral(), "indices must be an integer type, got %s", indices.type());
    int axis = data.shape().resolveNonBatchAxis(requestedAxis);
    Shape result = data.shape().splice(axis, axis + 1, indices.shape());
    if (indices.hasConstantData()) {
      // A constant that is repeated for each row is the same for each.
      double[] given = indices.reshape(Shape.of(indices.shape().size())).toDoubles();
      return data.gather(axis, resolveIndices(call, given, data.shape().dim(axis))).reshape(result);
    }
    require(result.size() > 0, "indices computed at run time require a non-empty result");
    if (data.isConstant()) {
      return lookUp(call, data, indices, axis, allowsNegative(indices));
    }
    Shape shape = data.shape();
    Shape groups =
        Shape.of(shape.size(0, axis), shape.dim(axis), shape.size(axis + 1, shape.rank()));
    return selectElements(
            call, data.reshape(groups), indices.reshape(Shape.of(1, indices.shape().size(), 1)), 1)
        .reshape(result);
  }

  /** A negative index counts from the end; but a negative label is an error, and kept as one. */
  private static boolean allowsNegative(Tensor indices) {
    if (indices.hasConstantData()) {
      return true;
    }
    Dependence dependence = indices.source().dependence();
    return dependence.time() || dependence.state();
  }

  /** Gathers from a constant table at computed indices. */
  private static Tensor lookUp(
      NodeCall call, Tensor data, Tensor indices, int axis, boolean wraps) {
    Shape result = data.shape().splice(axis, axis + 1, indices.shape());
    Tensor rows = data.permuted(data.shape().permutationToFront(axis));
    int count = rows.shape().dim(0);
    require(count > 0, "axis %d of data must not be empty", axis);
    Tensor table = rows.reshape(Shape.of(count, rows.shape().size() / count)).withSeparableAxes();
    Matrix matrix =
        table.toMatrix(table.axes()[0], table.axes()[1].startingAt(table.offsets().start()));
    Value index = Rearrange.regrouped(indices.toRowMajorValue(), 1);
    Lookup lookup = new Lookup(index, matrix, wraps);
    Value found = Value.of(lookup);
    call.lookups().add(lookup);
    int inner = data.shape().size(axis + 1, data.shape().rank());
    AxisOffsets view =
        AxisOffsets.strided(matrix.columns() / inner, inner)
            .then(AxisOffsets.strided(index.positions(), matrix.columns()))
            .then(AxisOffsets.contiguous(inner));
    return data.withContent(found, result, view);
  }

  /**
   * Returns indices from 0 to {@code size - 1}. A constant index out of range is refused, and a
   * computed one fails the model's call.
   */
  private static Tensor normalizeIndices(NodeCall call, Tensor indices, int size, boolean wraps) {
    require(
        indices.type().isIntegral() && indices.shape().size() > 0,
        "indices must be non-empty and of an integer type, got %s",
        indices.type());
    if (!indices.hasConstantData()) {
      return lookUp(call, ConstantOperators.arange(call, size, 0), indices, 0, wraps);
    }
    IntegerRange range = indices.range();
    requireInRange("an index", range.low(), wraps ? -size : 0, size - 1);
    requireInRange("an index", range.high(), wraps ? -size : 0, size - 1);
    return indices.apply(LESS, 0).select(indices.apply(ADD, size), indices);
  }

  /** Gathers elements along {@code axis}; the other axes of the two tensors are broadcast. */
  private static Tensor selectElements(NodeCall call, Tensor data, Tensor indices, int axis) {
    Shape shape = data.shape();
    int size = shape.dim(axis);
    Tensor matches =
        normalizeIndices(call, indices, size, allowsNegative(indices))
            .reshapeAxes(axis + 1, axis + 1, 1);
    Tensor candidates = data.withType(TensorType.FLOAT).reshapeAxes(axis, axis, 1);
    Shape pairs = Shape.broadcast(List.of(matches.shape(), candidates.shape()));
    requireAtMost(
        "the result's size times the size of the indexed axis", pairs.size(), MAX_COMPARISONS);
    // A selection, unlike a product, keeps NaN and infinity in other elements out of the sum.
    Tensor terms =
        matches
            .apply(EQUAL, ConstantOperators.arange(call, size, shape.rank() - axis - 1))
            .select(candidates, candidates.scalar(0));
    Tensor sums = new AxisReductions(terms, pairs.maskAxes(axis + 1, axis + 2)).reduce(ADD);
    return data.withContent(sums.source(), pairs.splice(axis + 1, axis + 2), sums.offsets());
  }

  static Tensor gatherElements(NodeCall call) {
    Tensor data = call.input(0);
    Tensor indices = call.input(1);
    Shape shape = indices.shape();
    int axis = data.shape().resolveNonBatchAxis(call.node().integer("axis", 0));
    requireEqual("the rank of indices", shape.rank(), data.shape().rank());
    if (shape.rank() == 1) {
      return gather(call, data, indices, axis);
    }
    require(shape.size() > 0, "indices must not be empty");
    require(
        shape.batchAxis() == data.shape().batchAxis()
            || (shape.isBatchAxis(axis) && !data.shape().hasBatch()),
        MIXES_ROWS);
    for (int other = 0; other < shape.rank(); other++) {
      if (other != axis && shape.dim(other) != data.shape().dim(other)) {
        requireInRange("a dimension of indices", shape.dim(other), 1, data.shape().dim(other));
        data = data.slice(other, 0, shape.dim(other), 1);
      }
    }
    if (!indices.hasConstantData()) {
      return selectElements(call, data, indices, axis);
    }
    int size = data.shape().dim(axis);
    int[] offsets = resolveIndices(call, indices.reshape(Shape.of(shape.size())).toDoubles(), size);
    if (data.shape().hasBatch() && !shape.sameBatch(data.shape())) {
      // The rows are interleaved differently, which is irrelevant if the indices are periodic.
      int period = data.shape().batchStride();
      require(shape.batchAxis() == 0 && shape.batchStride() % period == 0, MIXES_ROWS);
      int distance = period * shape.size(1, shape.rank());
      require(
          Arrays.equals(offsets, distance, offsets.length, offsets, 0, offsets.length - distance),
          MIXES_ROWS);
    }
    int innerSize = shape.size(axis + 1, shape.rank());
    int outerStride = shape.dim(axis) * innerSize;
    for (int i = 0; i < offsets.length; i++) {
      offsets[i] = (i / outerStride * size + offsets[i]) * innerSize + i % innerSize;
    }
    return data.withView(
        data.shape().hasBatch() ? data.shape().withDims(shape.dims()) : shape,
        data.offsets().gather(offsets));
  }

  static Tensor gatherNd(NodeCall call) {
    Tensor data = call.input(0);
    Tensor indices = call.input(1);
    long batchDims = call.node().integer("batch_dims", 0);
    requireInRange("batch_dims", (double) batchDims, 0, 1);
    if (batchDims == 0) {
      return gatherTuples(call, data, indices, true);
    }
    Shape shape = data.shape();
    require(
        shape.rank() > 1
            && shape.dim(0) == 1
            && shape.batchAxis() <= 0
            && shape.sameBatch(indices.shape()),
        "batch_dims 1 requires the batch as the first axis of data and indices");
    return gatherTuples(call, data.reshape(Shape.of(shape.dims()).splice(0, 1)), indices, true);
  }

  /** GatherND whose first index counts from the start of each row's own part of the batch axis. */
  static Tensor gatherWithinRow(NodeCall call, Tensor data, Tensor indices) {
    return gatherTuples(call, data.reshape(Shape.of(data.shape().dims())), indices, false);
  }

  private static Tensor gatherTuples(NodeCall call, Tensor data, Tensor indices, boolean wraps) {
    return gather(
        call, flattenIndexedAxes(data, indices), flattenIndices(call, data, indices, wraps), 0);
  }

  /** Assignment to constant indices, as in {@code embedding[:, 0::2] = sines}. */
  static Tensor scatterNd(NodeCall call) {
    call.node().choice("reduction", "none");
    Tensor data = flattenIndexedAxes(call.input(0), call.input(1));
    Tensor targetIndices = flattenIndices(call, call.input(0), call.input(1), true);
    int size = data.shape().dim(data.shape().resolveNonBatchAxis(0));
    int[] written = resolveIndices(call, targetIndices.toDoubles(), size);
    Shape updates = call.input(2).shape();
    require(
        updates.rank() >= targetIndices.shape().rank(),
        "the rank of updates must be at least %d, got %d",
        targetIndices.shape().rank(),
        updates.rank());
    Tensor listed = call.input(2).reshapeAxes(0, targetIndices.shape().rank(), written.length);
    Tensor combined = Concatenation.concat(List.of(data, listed), 0);
    int[] indices = call.budget().createIndices(size, i -> i);
    for (int i = 0; i < written.length; i++) {
      indices[written[i]] = size + i;
    }
    return combined.gather(0, indices).reshape(call.input(0).shape());
  }

  /** ScatterND whose first index counts from the start of each row's own part of the batch axis. */
  static Tensor scatterWithinRow(NodeCall call) {
    Tensor indices = call.input(1);
    require(indices.shape().sameBatch(call.input(2).shape()), MIXES_ROWS);
    Tensor firstIndices = indices.slice(indices.shape().rank() - 1, 0, 1, 1);
    require(!indices.hasConstantData() || firstIndices.range().low() >= 0, MIXES_ROWS);
    List<Tensor> rows =
        call.inputs().stream().map(input -> input.reshape(Shape.of(input.shape().dims()))).toList();
    return scatterNd(call.withArguments(rows)).reshape(call.input(0).shape());
  }

  /** Applies the updates along the axis in turn, each as a selection over all of the data. */
  static Tensor scatterElements(NodeCall call) {
    boolean adds = call.node().choice("reduction", "none", "add").equals("add");
    Tensor result = call.input(0);
    Shape shape = result.shape();
    int axis = shape.resolveNonBatchAxis(call.node().integer("axis", 0));
    Tensor indices = call.input(1);
    requireEqual("the rank of indices", indices.shape().rank(), shape.rank());
    int count = indices.shape().dim(axis);
    requireAtMost("the update count along axis " + axis, count, MAX_UPDATES);
    for (Tensor input : List.of(indices, call.input(2))) {
      require(
          input.shape().sameBatch(shape)
              && Arrays.equals(input.shape().dims(), shape.withDim(axis, count).dims()),
          "indices and updates must have the shape %s, got %s",
          shape.withDim(axis, count),
          input.shape());
    }
    Tensor targets = normalizeIndices(call, indices, shape.dim(axis), allowsNegative(indices));
    Tensor positions = ConstantOperators.arange(call, shape.dim(axis), shape.rank() - axis - 1);
    for (int i = 0; i < count; i++) {
      Tensor update = call.input(2).slice(axis, i, 1, 1);
      result =
          targets
              .slice(axis, i, 1, 1)
              .apply(EQUAL, positions)
              .select(adds ? result.apply(ADD, update) : update, result);
    }
    return result;
  }

  static Tensor oneHot(NodeCall call) {
    Tensor indices = call.input(0);
    long axis = call.node().integer("axis", -1);
    require(
        axis == -1 || axis == indices.shape().rank(),
        "axis must be -1 or %d, got %d",
        indices.shape().rank(),
        axis);
    Tensor offAndOn = call.input(2).reshape(Shape.of(2));
    int depth = (int) call.input(1).toDouble();
    Shape square = Shape.of(depth, depth);
    require(depth > 0, "depth must be positive, got %d", depth);
    require(offAndOn.hasConstantData(), "input values must be constant");
    // Each row of the identity is a window on one line, with the one in its middle.
    int[] line = call.budget().allocateIndices(2L * depth - 1);
    line[depth - 1] = 1;
    Tensor stored = offAndOn.gather(0, line).apply(MUL, 1);
    AxisOffsets diagonals =
        AxisOffsets.strided(depth, -1).then(AxisOffsets.contiguous(depth)).startingAt(depth - 1);
    Tensor identity = depth == 1 ? stored.reshape(square) : stored.withView(square, diagonals);
    return gather(call, identity, indices, 0);
  }

  /** Returns the data with all axes that the indices address merged into one. */
  private static Tensor flattenIndexedAxes(Tensor data, Tensor indices) {
    int count = countIndexedAxes(data, indices);
    return data.reshapeAxes(0, count, data.shape().size(0, count));
  }

  /**
   * Converts tuples to indices into {@link #flattenIndexedAxes}.
   *
   * @param wraps whether the first index of a tuple may be negative
   */
  private static Tensor flattenIndices(NodeCall call, Tensor data, Tensor tuples, boolean wraps) {
    int count = countIndexedAxes(data, tuples);
    int last = tuples.shape().rank() - 1;
    Tensor flat = tuples.slice(last, 0, 1, 1);
    if (count > 1 || !wraps) {
      flat = normalizeIndices(call, flat, data.shape().dim(0), wraps && allowsNegative(flat));
    }
    for (int axis = 1; axis < count; axis++) {
      int size = data.shape().dim(axis);
      Tensor index = tuples.slice(last, axis, 1, 1);
      flat =
          flat.apply(MUL, size)
              .apply(ADD, normalizeIndices(call, index, size, allowsNegative(index)));
    }
    return flat.reshape(tuples.shape().splice(last, last + 1));
  }

  private static int countIndexedAxes(Tensor data, Tensor indices) {
    int count = indices.shape().dim(indices.shape().resolveNonBatchAxis(-1));
    requireInRange("the last dimension of indices", count, 1, data.shape().rank());
    return count;
  }

  private static int[] resolveIndices(NodeCall call, double[] given, int size) {
    int[] indices = call.budget().allocateIndices(given.length);
    for (int i = 0; i < indices.length; i++) {
      requireInRange("an index", given[i], -size, size - 1);
      indices[i] = Math.floorMod((int) given[i], size);
    }
    return indices;
  }
}
