package dev.backdrift.nativescore.tensor;

import static dev.backdrift.nativescore.data.Unsupported.MIXES_ROWS;
import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireEqual;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Stack;
import dev.backdrift.nativescore.network.Value;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Concatenation. The joined axis becomes the outermost of the channels or of the positions, so that
 * each part stays contiguous, and the result's view restores the axis order.
 */
public final class Concatenation {
  private Concatenation() {}

  /**
   * Joins tensors along an axis. Along the batch axis, whole batches follow each other, which is a
   * layout that {@link Shape} describes.
   */
  public static Tensor concat(List<Tensor> inputs, long requestedAxis) {
    Shape first = inputs.getFirst().shape();
    int axis = first.resolveAxis(requestedAxis);
    int[] others = first.withDim(axis, 1).dims();
    long total = 0;
    for (Tensor part : inputs) {
      Shape shape = part.shape();
      requireEqual("the rank of each input", shape.rank(), first.rank());
      require(shape.sameBatch(first), MIXES_ROWS);
      require(
          Arrays.equals(shape.withDim(axis, 1).dims(), others),
          "shapes may differ only on axis %d, got %s and %s",
          axis,
          first,
          shape);
      total += shape.dim(axis);
    }
    Shape shape = first.withDim(axis, total);
    int[] toFront = shape.permutationToFront(axis);
    List<Tensor> parts =
        inputs.stream()
            .filter(part -> part.shape().size() > 0)
            .map(part -> part.permuted(toFront).withSeparableAxes())
            .toList();
    if (parts.isEmpty()) {
      return inputs.getFirst().withView(shape, null);
    }
    Shape moved = shape.permuted(toFront);
    if (parts.stream().allMatch(Tensor::hasConstantData)) {
      ConstantTensor joined = ConstantTensor.concat(parts, shape.size());
      AxisOffsets view = AxisOffsets.contiguous(shape.size());
      return parts.getFirst().withContent(joined, moved, view).unpermuted(toFront);
    }
    return concatFirstAxis(parts, moved, axis < shape.rank() - 1).unpermuted(toFront);
  }

  private static Tensor concatFirstAxis(List<Tensor> parts, Shape shape, boolean hasInnerAxes) {
    Tensor reference = AxisPartition.chooseReference(parts);
    IntegerRange range = reference.range();
    List<AxisOffsets> views = new ArrayList<>(List.of(innerOffsets(reference)));
    boolean oneSource = true;
    for (Tensor part : parts) {
      range = range.union(part.range());
      views.add(innerOffsets(part));
      oneSource &=
          !part.hasConstantData()
              && part.source().equals(reference.source())
              && views.getLast().equals(views.getFirst());
    }
    if (oneSource) {
      return concatViews(parts, shape);
    }
    AxisOrder factors =
        AxisOrder.factorize(views, reference.channels()).sortLike(innerOffsets(reference));
    AxisOrder channels = factors.filterStrideBelow(innerOffsets(reference), reference.channels());
    AxisOrder positions = factors.without(channels);
    AxisOffsets along = reference.axes()[0];
    boolean stacks =
        along.size() > 1
            ? along.strideGcd() >= reference.channels()
            : hasInnerAxes
                && channels.size() >= AxisPartition.MIN_VECTOR_CHANNELS
                && positions.size() == 1;

    List<Value> values = new ArrayList<>();
    for (Tensor part : parts) {
      AxisOffsets axisOffsets = part.axes()[0].startingAt(part.offsets().start());
      AxisOffsets positionOffsets = positions.reorder(innerOffsets(part));
      AxisOffsets channelOffsets = channels.reorder(innerOffsets(part));
      values.add(
          stacks
              ? part.toValue(axisOffsets.then(positionOffsets), channelOffsets)
              : part.toValue(positionOffsets, axisOffsets.then(channelOffsets)));
    }
    int length = shape.dim(0);
    AxisOffsets restView = positions.then(channels).view();
    if (stacks) {
      Value stack = values.size() == 1 ? values.getFirst() : Value.of(new Stack(values));
      return reference.withContent(
          stack, range, shape, AxisOffsets.strided(length, factors.size()).then(restView));
    }
    AxisOffsets spaced = restView.reweighted(channels.size(), length * channels.size(), 1);
    AxisOffsets view = AxisOffsets.strided(length, channels.size()).then(spaced);
    return reference.withContent(Value.concat(values), range, shape, view);
  }

  /** Parts of one value, as in circular padding, need no copy. */
  private static Tensor concatViews(List<Tensor> parts, Shape shape) {
    Tensor first = parts.getFirst();
    int[] offsets = first.budget().allocateIndices(shape.dim(0));
    int next = 0;
    for (Tensor part : parts) {
      int length = part.shape().dim(0);
      AxisOffsets axisOffsets = part.axes()[0].startingAt(part.offsets().start());
      System.arraycopy(axisOffsets.offsets(0, length), 0, offsets, next, length);
      next += length;
    }
    return first.withView(shape, AxisOffsets.of(offsets).then(innerOffsets(first)));
  }

  private static AxisOffsets innerOffsets(Tensor part) {
    List<AxisOffsets> axes = Arrays.asList(part.axes());
    return AxisOffsets.product(axes.subList(1, axes.size()));
  }
}
