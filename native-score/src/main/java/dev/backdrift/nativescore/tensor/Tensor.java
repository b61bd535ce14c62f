package dev.backdrift.nativescore.tensor;

import static dev.backdrift.nativescore.data.Unsupported.BATCH_SIZE;
import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireEqual;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.data.MatrixView;
import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.data.TypedBuffer;
import dev.backdrift.nativescore.network.BinaryFunction;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Source;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A tensor of the graph as one row sees it. Immutable. */
public final class Tensor {
  private final LoadBudget budget;
  private final Shape shape;
  private final TensorType type;
  private final Content content;

  /**
   * The offset of each element in the content, in row-major order. Meaningless if there is none.
   */
  private final AxisOffsets offsets;

  sealed interface Content permits ConstantTensor, Computed {}

  record Computed(Value value, IntegerRange range) implements Content {}

  private Tensor(
      LoadBudget budget, Shape shape, TensorType type, Content content, AxisOffsets offsets) {
    require(
        shape.size() == offsets.size() || shape.size() == 0,
        "shape %s does not match the element count %d",
        shape,
        offsets.size());
    this.budget = budget;
    this.shape = shape;
    this.type = type;
    this.content = content;
    this.offsets = offsets;
  }

  /** Returns a constant with these elements in order. */
  public static Tensor of(LoadBudget budget, Shape shape, TensorType type, TypedBuffer numbers) {
    return new Tensor(
        budget, shape, type, new ConstantTensor(numbers, null), rowMajorOffsets(shape));
  }

  /** Returns sizes, each a number plus a slope for each row of the batch. */
  public static Tensor sizes(LoadBudget budget, Shape shape, double[] numbers, double[] slopes) {
    ConstantTensor content = ConstantTensor.of(numbers, slopes);
    return new Tensor(budget, shape, TensorType.INT64, content, rowMajorOffsets(shape));
  }

  /** Returns a value whose row has the elements in order. */
  public static Tensor of(
      LoadBudget budget, Shape shape, TensorType type, Value value, IntegerRange range) {
    return new Tensor(budget, shape, type, new Computed(value, range), rowMajorOffsets(shape));
  }

  private static AxisOffsets rowMajorOffsets(Shape shape) {
    return AxisOffsets.contiguous(Math.max(1, shape.size()));
  }

  public LoadBudget budget() {
    return budget;
  }

  public Shape shape() {
    return shape;
  }

  public TensorType type() {
    return type;
  }

  /** Returns the offset of each element in the {@link #source}, in row-major order. */
  public AxisOffsets offsets() {
    return offsets;
  }

  public boolean hasConstantData() {
    return content instanceof ConstantTensor;
  }

  /** Returns whether all rows share this tensor and it is constant. */
  public boolean isConstant() {
    return hasConstantData() && !shape.hasBatch();
  }

  /** Returns the value that a computed tensor views. */
  public Value source() {
    return ((Computed) content).value;
  }

  /** Returns the channels of the {@link #source}, or 1 for constants. */
  public int channels() {
    return hasConstantData() ? 1 : source().channels();
  }

  ConstantTensor constantData() {
    require(
        hasConstantData(),
        "the input of shape %s must be constant, but is computed at run time",
        shape);
    return (ConstantTensor) content;
  }

  /** Returns what the elements can be, if they are integers. */
  public IntegerRange range() {
    if (!type.isIntegral()) {
      return IntegerRange.ANY;
    }
    if (content instanceof Computed computed) {
      return offsets.hasGaps() ? computed.range.union(IntegerRange.within(0)) : computed.range;
    }
    budget.charge(offsets.removeBroadcasts()[0].size() / 4);
    return constantData().range(offsets);
  }

  /** Returns the elements of a constant. */
  public double[] toDoubles() {
    require(!shape.hasBatch(), BATCH_SIZE);
    budget.charge(4L * shape.size());
    return shape.size() == 0 ? new double[0] : constantData().read(offsets, 0, shape.size());
  }

  /** Returns the only element of a constant. */
  public double toDouble() {
    requireEqual("the element count of a scalar input", shape.size(), 1);
    return toDoubles()[0];
  }

  /** Returns one constant element, which may grow with the batch. */
  public SymbolicSize symbolicElement(int index) {
    return constantData().at(offsets.at(index));
  }

  /** Returns a number of this tensor's type. */
  public Tensor scalar(double number) {
    return of(budget, Shape.of(), type, TypedBuffer.of(new double[] {type.convert(number)}));
  }

  /** Returns a tensor of this type and range that views another value. */
  public Tensor withContent(Value value, Shape other, AxisOffsets view) {
    return withContent(value, range(), other, view);
  }

  /** Returns a tensor of this type that views another value. */
  public Tensor withContent(Value value, IntegerRange range, Shape other, AxisOffsets view) {
    budget.charge(LoadBudget.NODE_COST);
    return new Tensor(budget, other, type, new Computed(value, range), view);
  }

  Tensor withContent(ConstantTensor numbers, Shape other, AxisOffsets view) {
    return new Tensor(budget, other, type, numbers, view);
  }

  /** Changes the type, and leaves the numbers as they are. */
  public Tensor withType(TensorType other) {
    return new Tensor(budget, shape, other, content, offsets);
  }

  /** Returns a computed tensor with other bounds. */
  public Tensor withRange(IntegerRange range) {
    return withContent(source(), range, shape, offsets);
  }

  /** Returns the same elements under another shape. */
  public Tensor reshape(Shape other) {
    require(other.size() == shape.size(), "shape %s cannot be reshaped to %s", shape, other);
    return withView(other, offsets);
  }

  /** Reshapes the axes from {@code from} (inclusive) to {@code to} (exclusive) to these sizes. */
  public Tensor reshapeAxes(int from, int to, int... sizes) {
    return reshape(shape.splice(from, to, sizes));
  }

  /** Returns the elements of the content at these offsets, as a vector. */
  public Tensor toVector(AxisOffsets view) {
    return withView(Shape.of(view.size()), view);
  }

  /** Returns another view of the same content; without one, zeros. */
  public Tensor withView(Shape other, @Nullable AxisOffsets view) {
    if (view == null || other.size() == 0) {
      AxisOffsets repeated = AxisOffsets.strided(Math.max(1, other.size()), 0);
      return new Tensor(budget, other, type, scalar(0).content, repeated);
    }
    return new Tensor(budget, other, type, content, view);
  }

  /** Returns an equal tensor that has {@link #axes}, which may take a copy. */
  public Tensor withSeparableAxes() {
    if (AxisOrder.splitView(offsets, shape.dims()) != null) {
      return this;
    }
    if (hasConstantData()) {
      return withContent(
          ConstantTensor.concat(List.of(this), shape.size()), shape, rowMajorOffsets(shape));
    }
    AxisOrder factors = AxisOrder.factorize(List.of(offsets), 1);
    return withContent(
        AxisPartition.rowMajor(factors, source().positions() == 1).toValue(this),
        shape,
        rowMajorOffsets(shape));
  }

  /**
   * Returns a term of the offset for each axis of a {@link #withSeparableAxes} tensor, each from 0.
   */
  public AxisOffsets[] axes() {
    return Objects.requireNonNull(AxisOrder.splitView(offsets.startingAt(0), shape.dims()));
  }

  /** Returns the elements at the sums of two offsets, as a value. */
  public Value toValue(AxisOffsets positions, AxisOffsets channels) {
    if (!hasConstantData()) {
      return Rearrange.of(source(), positions, channels);
    }
    AxisOffsets[] compact = positions.then(channels).removeBroadcasts();
    long lowest = compact[0].minOffset();
    long span = compact[0].maxOffset() - lowest + 1;
    if (compact[0].size() >= Toeplitz.MIN_SIZE && span <= compact[0].size() / 8) {
      // The view overlaps itself, as a Toeplitz layout does, so only the span is stored.
      AxisOffsets stored = AxisOffsets.contiguous((int) span).startingAt((int) lowest);
      return Rearrange.of(
          Value.of(new Source.Constant(toMatrix(AxisOffsets.UNIT, stored))),
          positions,
          channels.startingAt(channels.start() - (int) lowest));
    }
    AxisOffsets[] view = compact[1].split(channels.size());
    if (view == null || positions.size() == 1 || compact[0].size() == compact[1].size()) {
      return Value.of(new Source.Constant(toMatrix(positions, channels)));
    }
    return Rearrange.of(
        Value.of(new Source.Constant(toMatrix(AxisOffsets.UNIT, compact[0]))), view[0], view[1]);
  }

  /** Returns the constants at the sums of two offsets, without copying them. */
  public Matrix toMatrix(AxisOffsets rows, AxisOffsets columns) {
    if (constantData().slopes() != null) {
      ConstantTensor plain = ConstantTensor.map(toVector(rows.then(columns)), null, type);
      return Matrix.of(MatrixView.rowMajor(plain.buffer(), rows.size(), columns.size()));
    }
    budget.charge((long) rows.size() * columns.size());
    return Matrix.of(new MatrixView(constantData().buffer(), rows, columns));
  }

  /** Returns the elements in row-major order, as a value of any number of channels. */
  public Value toRowMajorValue() {
    boolean flat = hasConstantData() || source().positions() == 1;
    AxisOrder factors = AxisOrder.factorize(List.of(offsets), channels());
    if (!hasConstantData() && offsets.isContiguous()) {
      return AxisPartition.matchLayout(this, factors).toValue(this);
    }
    return AxisPartition.rowMajor(factors, flat).toValue(this);
  }

  /** Repeats elements to fill a shape that this one broadcasts to. */
  public Tensor broadcastTo(Shape target) {
    if (target.size() == shape.size() || target.size() == 0) {
      return withView(target, offsets);
    }
    Tensor source = reshape(shape.withRank(target.rank())).withSeparableAxes();
    AxisOffsets[] axes = source.axes();
    for (int axis = 0; axis < axes.length; axis++) {
      axes[axis] = axes[axis].size() == 1 ? AxisOffsets.strided(target.dim(axis), 0) : axes[axis];
    }
    return source.withAxes(target, axes, 0);
  }

  /** Returns the axes in another order. */
  public Tensor permuted(int[] permutation) {
    Shape target = shape.permuted(permutation);
    boolean moves = false;
    for (int axis = 0, last = -1; axis < permutation.length; axis++) {
      if (target.dim(axis) > 1) {
        moves |= permutation[axis] < last;
        last = permutation[axis];
      }
    }
    if (!moves || shape.size() == 0) {
      return reshape(target);
    }
    Tensor source = withSeparableAxes();
    AxisOffsets[] axes = source.axes();
    AxisOffsets[] moved = new AxisOffsets[axes.length];
    Arrays.setAll(moved, axis -> axes[permutation[axis]]);
    return source.withAxes(target, moved, 0);
  }

  /** Undoes {@link #permuted}. */
  public Tensor unpermuted(int[] permutation) {
    int[] inverse = new int[permutation.length];
    for (int axis = 0; axis < permutation.length; axis++) {
      inverse[permutation[axis]] = axis;
    }
    return permuted(inverse);
  }

  /** Returns evenly spaced indices along an axis. */
  public Tensor slice(int axis, int from, int count, int step) {
    Shape target = shape.withDim(shape.resolveNonBatchAxis(axis), count);
    if (target.size() == 0) {
      return withView(target, null);
    }
    Tensor source = withSeparableAxes();
    AxisOffsets along = source.axes()[axis];
    AxisOffsets sliced = along.hasGaps() ? null : along.slice(from, count, step);
    return sliced != null
        ? source.withAxis(target, axis, sliced)
        : source.gather(axis, budget.createIndices(count, i -> from + i * step));
  }

  /** Returns any indices along an axis; a {@link AxisOffsets#GAP} gives zeros. */
  public Tensor gather(int axis, int[] indices) {
    Shape target = shape.withDim(shape.resolveNonBatchAxis(axis), indices.length);
    if (target.size() == 0 || shape.size() == 0) {
      return withView(target, null);
    }
    Tensor source = withSeparableAxes();
    AxisOffsets gathered = source.axes()[axis].gather(indices);
    return gathered == null ? withView(target, null) : source.withAxis(target, axis, gathered);
  }

  private Tensor withAxis(Shape target, int axis, AxisOffsets replacement) {
    AxisOffsets[] axes = axes();
    axes[axis] = replacement;
    return withAxes(target, axes, replacement.start());
  }

  private Tensor withAxes(Shape target, AxisOffsets[] axes, int shift) {
    return withView(
        target, AxisOffsets.product(Arrays.asList(axes)).startingAt(offsets.start() + shift));
  }

  public Tensor apply(UnaryFunction function) {
    return Elementwise.apply(this, function, 0, 0);
  }

  /** Combines elements, with broadcasting. */
  public Tensor apply(BinaryFunction function, Tensor right) {
    return Elementwise.apply(this, function, right);
  }

  public Tensor apply(BinaryFunction function, double right) {
    return apply(function, scalar(right));
  }

  public Tensor select(Tensor ifTrue, Tensor ifFalse) {
    return Elementwise.select(this, ifTrue, ifFalse);
  }
}
