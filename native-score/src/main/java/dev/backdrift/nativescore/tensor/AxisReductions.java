package dev.backdrift.nativescore.tensor;

import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.MIN;
import static dev.backdrift.nativescore.network.BinaryFunction.MUL;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.BinaryFunction;
import dev.backdrift.nativescore.network.GroupMoments;
import dev.backdrift.nativescore.network.Normalize;
import dev.backdrift.nativescore.network.Resample;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.network.Window;
import java.util.List;

/** Reductions, softmaxes and norms over any axes, in the input's layout where possible. */
public final class AxisReductions {
  private final Tensor x;
  private final boolean[] axes;
  private final AxisPartition inputLayout;
  private final AxisOrder allFactors;
  private final AxisOrder reducedFactors;

  /** Takes a tensor that is not empty, and the axes that a group runs along. */
  public AxisReductions(Tensor input, boolean[] axes) {
    this.axes = axes;
    x = input.withSeparableAxes();
    AxisOffsets mask =
        x.withView(reducedShape(), AxisOffsets.contiguous(reducedShape().size()))
            .broadcastTo(x.shape())
            .offsets();
    AxisOrder factors = AxisOrder.factorize(List.of(x.offsets(), mask), x.channels());
    inputLayout =
        x.hasConstantData()
            ? AxisPartition.rowMajor(factors, true)
            : AxisPartition.matchLayout(x, factors);
    allFactors = inputLayout.positions().then(inputLayout.channels());
    reducedFactors = allFactors.filterBroadcast(List.of(mask));
  }

  /** Returns the elements in one group. */
  public int groupSize() {
    return reducedFactors.size();
  }

  /** Takes each group's sum, largest or smallest, and leaves the axes with size 1. */
  public Tensor reduce(BinaryFunction function) {
    AxisOrder kept = allFactors.without(reducedFactors);
    if (x.hasConstantData()) {
      ConstantTensor totals =
          ConstantTensor.reduce(kept.then(reducedFactors).flatten(x), function, groupSize());
      return x.withContent(totals, reducedShape(), keptView(kept));
    }
    IntegerRange range = x.range();
    if (function == ADD && x.type().isIntegral()) {
      require(
          range.maxMagnitude() * groupSize() <= IntegerRange.MAX_EXACT || range.low() >= 0,
          "a sum of signed integers may reach %.0f, above float32's exact limit of 2^24",
          range.maxMagnitude() * groupSize());
      range =
          range.apply(MUL, new IntegerRange(groupSize(), groupSize(), true)).requireFits(x.type());
    }
    AxisOrder tail = allFactors.suffixWithin(kept);
    AxisOrder channels =
        tail.size() >= AxisPartition.MIN_VECTOR_CHANNELS ? tail : inputLayout.channels();
    AxisOrder positions = allFactors.without(channels);
    AxisOrder pooled =
        positions.without(channels.size() >= AxisPartition.MIN_VECTOR_CHANNELS ? kept : allFactors);
    AxisOrder inner = reducedFactors.without(pooled);
    AxisOrder outer = positions.without(reducedFactors);
    AxisOrder rowFactors = positions.without(inner);
    AxisOrder columnFactors = channels.without(reducedFactors).then(inner);

    Value value = new AxisPartition(rowFactors, columnFactors).toValue(x);
    value = function == MIN ? value.apply(UnaryFunction.NEG) : value;
    if (pooled.size() > 1) {
      AxisOffsets positionOffsets = rowFactors.view();
      Window.Taps taps = new Window.Taps(pooled.reorder(positionOffsets), pooled.size(), null);
      Resample.Mode mode = function == ADD ? Resample.Mode.SUM : Resample.Mode.LARGEST;
      Window window = new Window(outer.reorder(positionOffsets), Window.Taps.NONE, taps);
      value = Value.of(new Resample(value, window, mode, null));
    }
    if (inner.size() > 1) {
      value = function == ADD ? value.sum(inner.size()) : value.max(inner.size());
    }
    value = function == MIN ? value.apply(UnaryFunction.NEG) : value;
    return x.withContent(
        value, range, reducedShape(), keptView(outer.then(channels.without(reducedFactors))));
  }

  /** Takes the softmax of each group. */
  public Tensor softmax() {
    AxisPartition grouped = groupedLayout();
    return x.withContent(grouped.toValue(x).softmax(groupSize()), x.shape(), grouped.view());
  }

  /** Gives each group a mean square of 1, after taking off its mean if it is to be centered. */
  public Tensor normalize(float epsilon, boolean centered) {
    AxisOrder kept = allFactors.without(reducedFactors);
    int channels = inputLayout.channels().size();
    int group = inputLayout.channels().suffixWithin(reducedFactors).size();
    boolean acrossPositions =
        inputLayout.positions().size() > 1
            && inputLayout.positions().without(reducedFactors).size() == 1
            && group * kept.size() == channels;
    // Over everything, a few odd channels are better taken as one long group.
    if (centered
        && acrossPositions
        && (kept.size() > 1 || channels % AxisPartition.MIN_VECTOR_CHANNELS == 0)) {
      Value value = inputLayout.toValue(x);
      Value moments = Value.of(new GroupMoments(value, group, epsilon));
      Value result =
          value.add(moments.slice(0, channels)).mul(moments.slice(channels, 2 * channels));
      return x.withContent(result, x.shape(), inputLayout.view());
    }
    AxisPartition grouped = groupedLayout();
    Value result = Value.of(new Normalize(grouped.toValue(x), groupSize(), epsilon, centered));
    return x.withContent(result, x.shape(), grouped.view());
  }

  /** Returns the arrangement nearest to the tensor's own in which each group is contiguous. */
  private AxisPartition groupedLayout() {
    boolean inside =
        inputLayout.positions().without(reducedFactors).size() == inputLayout.positions().size();
    AxisOrder channels =
        inside
            ? inputLayout.channels().without(reducedFactors).then(reducedFactors)
            : reducedFactors;
    return new AxisPartition(allFactors.without(channels), channels);
  }

  /** Returns the view, under the reduced shape, of results that are stored in this order. */
  private static AxisOffsets keptView(AxisOrder kept) {
    return kept.view().removeBroadcasts()[0];
  }

  private Shape reducedShape() {
    Shape result = x.shape();
    for (int axis = 0; axis < axes.length; axis++) {
      result = axes[axis] ? result.withDim(result.resolveNonBatchAxis(axis), 1) : result;
    }
    return result;
  }
}
