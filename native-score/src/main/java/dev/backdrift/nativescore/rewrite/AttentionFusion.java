package dev.backdrift.nativescore.rewrite;

import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.EQUAL;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Attention;
import dev.backdrift.nativescore.network.BatchMatMul;
import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.MatrixBatch;
import dev.backdrift.nativescore.network.Operation;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Select;
import dev.backdrift.nativescore.network.Slice;
import dev.backdrift.nativescore.network.Softmax;
import dev.backdrift.nativescore.network.Value;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Makes one operation of a product, its scales and masks, a softmax and a second product. */
final class AttentionFusion extends RewritePass {
  private static final int MAX_DEPTH = 8;

  /** {@code keep ? scale product + bias : fill}, where the masks have the extent of the scores. */
  private record Scores(
      BatchMatMul product,
      double scale,
      @Nullable Value bias,
      @Nullable Select mask,
      double fill) {}

  @Override
  Value rewrite(Value value) {
    if (!(value.operation() instanceof BatchMatMul valueProduct)) {
      return value;
    }
    Value weights = valueProduct.left().value();
    Value guarded = matchNanGuard(weights);
    int keys = valueProduct.left().columns().size();
    if (!((guarded == null ? weights : guarded).operation() instanceof Softmax softmax)
        || softmax.groupWidth() != keys
        || weights.channels() != keys
        || !valueProduct.left().flatOffsets().equals(AxisOffsets.contiguous(weights.width()))) {
      return value;
    }
    Scores scores = matchScores(softmax.input(), 0);
    if (scores == null) {
      return value;
    }
    BatchMatMul scoreProduct = scores.product();
    AxisOffsets rows = scoreProduct.target().batch().then(scoreProduct.target().rows());
    if (!rows.equals(AxisOffsets.strided(weights.positions(), keys))
        || scoreProduct.left().rows().size() != valueProduct.left().rows().size()
        || scoreProduct.right().columns().size() != keys) {
      return value;
    }
    Affine queries = matchScale(scoreProduct.left().value());
    Affine keyScale = matchScale(scoreProduct.right().value());
    MatrixBatch values = valueProduct.right();
    Select mask = scores.mask();
    return Value.of(
        new Attention(
            toTokenMatrices(scoreProduct.left().withValue(queries.value())),
            toTokenMatrices(scoreProduct.right().withValue(keyScale.value()).transposed()),
            values.rows().isStrided() ? toTokenMatrices(values) : values.copyContiguous(),
            (float) (scores.scale() * queries.scale() * keyScale.scale()),
            scores.bias() == null
                ? null
                : toMaskMatrices(scores.bias(), false, valueProduct.left()),
            mask == null
                ? null
                : toMaskMatrices(mask.test(), mask.ifTrue().width() == 1, valueProduct.left()),
            (float) scores.fill(),
            guarded != null,
            valueProduct.target()));
  }

  /** Returns x for {@code isnan(x) ? 0 : x}, which exporters put after a masked softmax. */
  private static @Nullable Value matchNanGuard(Value value) {
    if (!(value.operation() instanceof Select select) || Graphs.asScalar(select.ifTrue()) != 0) {
      return null;
    }
    Value x = select.ifFalse();
    Binary negation = Graphs.matchBinary(select.test(), EQUAL);
    return negation != null
            && Graphs.asScalar(negation.right()) == 0
            && negation.left().operation().equals(new Binary(EQUAL, x, x))
        ? x
        : null;
  }

  private static @Nullable Scores matchScores(Value value, int depth) {
    Operation operation = value.operation();
    if (operation instanceof BatchMatMul product) {
      return new Scores(product, 1, null, null, 0);
    }
    if (depth == MAX_DEPTH) {
      return null;
    }
    Affine scaled = matchScale(value);
    if (!scaled.value().equals(value)) {
      Scores inner = matchScores(scaled.value(), depth + 1);
      double factor = scaled.scale();
      return inner == null
          ? null
          : new Scores(
              inner.product,
              inner.scale * factor,
              inner.bias == null ? null : inner.bias.mul(Value.constant((float) factor)),
              inner.mask,
              inner.fill * factor);
    }
    if (operation instanceof Select select) {
      boolean fillsTrue = select.ifTrue().width() == 1;
      Value other = fillsTrue ? select.ifFalse() : select.ifTrue();
      float fill = Graphs.asScalar(fillsTrue ? select.ifTrue() : select.ifFalse());
      Scores inner = other.extent().equals(value.extent()) ? matchScores(other, depth + 1) : null;
      return inner == null || inner.mask != null || Float.isNaN(fill)
          ? null
          : new Scores(inner.product, inner.scale, inner.bias, select, fill);
    }
    Binary sum = Graphs.matchBinary(value, ADD);
    for (int side = 0; sum != null && side < 2; side++) {
      Value term = sum.inputs().get(side);
      Value bias = sum.inputs().get(1 - side);
      Scores inner = term.extent().equals(value.extent()) ? matchScores(term, depth + 1) : null;
      if (inner != null && (inner.mask == null || inner.fill == Double.NEGATIVE_INFINITY)) {
        Value both = inner.bias == null ? bias : inner.bias.add(bias);
        return new Scores(inner.product, inner.scale, both, inner.mask, inner.fill);
      }
    }
    return null;
  }

  private static Affine matchScale(Value value) {
    Affine affine = Affine.of(value);
    boolean plain = affine.shift() == 0 && affine.scale() > 0x1p-40 && affine.scale() < 0x1p40;
    return plain ? affine : new Affine(1, value, 0);
  }

  /** Returns matrices with contiguous rows, which read through a slice to its input. */
  private static MatrixBatch toTokenMatrices(MatrixBatch matrices) {
    if (!matrices.columns().isContiguous()) {
      return matrices.copyContiguous();
    }
    int channels = matrices.value().channels();
    if (!(matrices.value().operation() instanceof Slice slice)
        || !AxisOffsets.canReweight(matrices.axes(), channels)) {
      return matrices;
    }
    AxisOffsets batch = matrices.batch().reweighted(channels, slice.input().channels(), 1);
    return new MatrixBatch(
        slice.input(),
        batch.startingAt(batch.start() + slice.from()),
        matrices.rows().reweighted(channels, slice.input().channels(), 1),
        matrices.columns().reweighted(channels, slice.input().channels(), 1));
  }

  /** Returns a mask with a row for each key, and no copy of what it broadcasts. */
  private static MatrixBatch toMaskMatrices(Value given, boolean negated, MatrixBatch weights) {
    int queries = weights.rows().size();
    int keys = weights.columns().size();
    int rows = weights.batch().size() * queries;
    Value base = given;
    AxisOffsets rowOffsets =
        AxisOffsets.strided(rows, given.positions() == 1 ? 0 : given.channels());
    AxisOffsets columnOffsets = AxisOffsets.strided(keys, given.channels() == 1 ? 0 : 1);
    if (given.operation() instanceof Rearrange view
        && !view.positions().then(view.channels()).hasGaps()
        && (given.positions() == 1 || view.positions().split(queries) != null)) {
      base = view.input();
      rowOffsets = given.positions() == 1 ? rowOffsets : view.positions();
      columnOffsets =
          given.channels() == 1
              ? columnOffsets.startingAt(view.channels().start())
              : view.channels();
    }
    base = negated ? base.apply(EQUAL, Value.constant(0)) : base;
    AxisOffsets[] split = Objects.requireNonNull(rowOffsets.split(queries));
    if (base.positions() == 1 && split[1].isStrided() && split[1].stride() == -1) {
      // A transposed Toeplitz mask: reversing its diagonals makes the queries contiguous.
      int last = base.width() - 1;
      Value reversed =
          Rearrange.of(base, AxisOffsets.UNIT, AxisOffsets.strided(last + 1, -1).startingAt(last));
      AxisOffsets keyOffsets = columnOffsets.times(-1).startingAt(last - columnOffsets.start());
      return new MatrixBatch(
          reversed, split[0].times(-1), keyOffsets, AxisOffsets.contiguous(queries));
    }
    if (split[1].isContiguous() || split[1].isBroadcast()) {
      return new MatrixBatch(base, split[0], columnOffsets, split[1]);
    }
    AxisOffsets[] batch = split[0].removeBroadcasts();
    return new MatrixBatch(
        Rearrange.of(base, batch[0].then(columnOffsets), split[1]),
        batch[1].times(keys * queries),
        AxisOffsets.strided(keys, queries),
        AxisOffsets.contiguous(queries));
  }
}
