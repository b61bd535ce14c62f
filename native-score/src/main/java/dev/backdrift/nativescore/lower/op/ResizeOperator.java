package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.MIXES_ROWS;
import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireEqual;
import static dev.backdrift.nativescore.data.Unsupported.requireInRange;

import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.network.Resample;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.network.Window;
import dev.backdrift.nativescore.onnx.OnnxNode;
import dev.backdrift.nativescore.tensor.IntegerRange;
import dev.backdrift.nativescore.tensor.Shape;
import dev.backdrift.nativescore.tensor.SymbolicSize;
import dev.backdrift.nativescore.tensor.Tensor;
import java.util.Arrays;

/** Nearest, linear and cubic resizing. */
final class ResizeOperator {
  private ResizeOperator() {}

  static Tensor resize(NodeCall call) {
    Tensor x = call.floatInput();
    OnnxNode node = call.node();
    node.choice("keep_aspect_ratio_policy", "stretch");
    boolean crops = ResizeAxis.getCoordinateMode(node).equals(ResizeAxis.CROP);
    ResizeAxis[] axes = readAxes(call, crops);
    String mode = node.choice("mode", "nearest", "linear", "cubic");
    if (mode.equals("nearest")) {
      for (int axis = 0; axis < axes.length; axis++) {
        if (!axes[axis].isIdentity()) {
          int[] indices = axes[axis].computeNearestIndices(call.budget(), true);
          if (!Arrays.equals(indices, axes[axis].computeNearestIndices(call.budget(), false))) {
            call.markCorrected();
          }
          x = x.gather(axis, indices);
        }
      }
    } else {
      x = interpolate(x, axes, mode.equals("cubic"));
    }
    for (int axis = 0; crops && axis < axes.length; axis++) {
      if (!axes[axis].isIdentity()) {
        call.markCorrected();
        Shape shape = Shape.of().withRank(axes.length).withDim(axis, axes[axis].outputs());
        double[] mask = axes[axis].computeExtrapolationMask(call.budget());
        Tensor fill = x.scalar(node.real("extrapolation_value", 0));
        x = call.constant(shape, TensorType.BOOL, mask).select(fill, x);
      }
    }
    return x;
  }

  private static ResizeAxis[] readAxes(NodeCall call, boolean crops) {
    OnnxNode node = call.node();
    Shape shape = call.floatInput().shape();
    double[] listedAxes = node.has("axes") ? node.numbers("axes") : null;
    boolean scaled = call.has(2) && call.input(2).shape().size() > 0;
    SymbolicSize[] given = call.readSizes(scaled ? 2 : 3);
    requireEqual(
        scaled ? "the length of scales" : "the length of sizes",
        given.length,
        listedAxes == null ? shape.rank() : listedAxes.length);
    double[] roi = crops ? call.input(1).toDoubles() : null;
    if (roi != null) {
      requireEqual("the length of roi", roi.length, 2L * given.length);
    }
    ResizeAxis[] axes = new ResizeAxis[shape.rank()];
    Arrays.setAll(axes, axis -> ResizeAxis.identity(node, shape.dim(axis)));
    for (int i = 0; i < given.length; i++) {
      int axis = listedAxes == null ? i : shape.resolveAxis((long) listedAxes[i]);
      int size = shape.dim(axis);
      double start = roi == null ? 0 : roi[i];
      double end = roi == null ? 1 : roi[given.length + i];
      require(
          Double.isFinite(start) && Double.isFinite(end),
          "roi must be finite, got %s to %s",
          start,
          end);
      boolean hasLiteralBatch =
          shape.isBatchAxis(axis) && given[i].offset() == (double) call.fixedRows() * size;
      boolean resized =
          scaled ? given[i].offset() != 1 : !hasLiteralBatch && given[i].perRow() != size;
      require(
          scaled || hasLiteralBatch || given[i].dependsOnBatch() == shape.isBatchAxis(axis),
          MIXES_ROWS);
      if (resized || start != 0 || end != 1) {
        shape.resolveNonBatchAxis(axis);
        float scale = scaled ? (float) given[i].offset() : (float) given[i].perRow() / size;
        int outputs = scaled ? (int) (scale * size) : given[i].perRow();
        requireInRange(
            "the output size of axis " + axis, outputs, 1, (long) IntegerRange.MAX_EXACT);
        axes[axis] = new ResizeAxis(node, size, outputs, scale, !scaled, start, end);
      }
    }
    return axes;
  }

  private static Tensor interpolate(Tensor x, ResizeAxis[] axes, boolean cubic) {
    requireInRange("the rank of a linear or cubic Resize", axes.length, 3, 4);
    require(
        axes[0].isIdentity() && axes[1].isIdentity(),
        "interpolation along axis 0 or 1 is not supported");
    ResizeAxis horizontal = axes[axes.length - 1];
    OnnxNode node = horizontal.node();
    ResizeAxis vertical = axes.length == 4 ? axes[2] : ResizeAxis.identity(node, 1);
    if ((vertical.isAntialiased() || horizontal.isAntialiased())
        && !vertical.isIdentity()
        && !horizontal.isIdentity()) {
      // Two passes take the sum of the tap counts for each output, and one takes their product.
      Tensor rows = resample(x, vertical, ResizeAxis.identity(node, horizontal.size()), cubic);
      return resample(rows, ResizeAxis.identity(node, vertical.outputs()), horizontal, cubic);
    }
    return resample(x, vertical, horizontal, cubic);
  }

  private static Tensor resample(
      Tensor x, ResizeAxis vertical, ResizeAxis horizontal, boolean cubic) {
    ImageTensor images = ImageTensor.of(x, true);
    Window window =
        images.createWindow(
            vertical.computeTaps(images, 0, cubic, x.budget()),
            horizontal.computeTaps(images, 1, cubic, x.budget()));
    return images.toTensor(
        Value.of(new Resample(images.value(), window, Resample.Mode.SUM, null)), window);
  }
}
