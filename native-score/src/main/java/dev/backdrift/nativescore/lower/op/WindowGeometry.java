package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireAtMost;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.Window;
import dev.backdrift.nativescore.tensor.LoadBudget;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** How a kernel slides along one direction of an image. */
record WindowGeometry(
    int size, int kernel, int stride, int dilation, int padBefore, int padAfter, int outputs) {

  /** Reads the attributes of a convolution or a pooling, vertical and then horizontal. */
  static List<WindowGeometry> of(
      NodeCall call, ImageTensor images, int[] kernel, boolean transposed) {
    int rank = kernel.length;
    int[] strides = call.readIntegers("strides", rank, 1, 1);
    int[] dilations = call.readIntegers("dilations", rank, 1, 1);
    int[] pads = call.readIntegers("pads", 2 * rank, 0, 0);
    int[] outputPadding = call.readIntegers("output_padding", rank, 0, 0);
    int[] outputShape = call.readIntegers("output_shape", rank, 0, 1);
    String padding = call.node().choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER");
    boolean same = padding.equals("SAME_UPPER") || padding.equals("SAME_LOWER");

    List<WindowGeometry> geometries = new ArrayList<>();
    if (rank == 1) {
      geometries.add(new WindowGeometry(1, 1, 1, 1, 0, 0, 1));
    }
    for (int i = 0; i < rank; i++) {
      long size = images.size(geometries.size());
      long stride = strides[i];
      long dilatedKernel = (kernel[i] - 1L) * dilations[i] + 1;
      long before = padding.equals("NOTSET") ? pads[i] : 0;
      long total = padding.equals("NOTSET") ? before + pads[rank + i] : 0;
      long fullSize = (size - 1) * stride + dilatedKernel + outputPadding[i];
      boolean derived = same || (transposed && outputShape[i] > 0);
      if (derived) {
        total =
            transposed
                ? fullSize - (outputShape[i] > 0 ? outputShape[i] : size * stride)
                : (Math.ceilDiv(size, stride) - 1) * stride + dilatedKernel - size;
        require(
            total >= 0 || !transposed,
            "the output size must be at most %d, got %d",
            fullSize,
            fullSize - total);
        total = Math.max(0, total);
        before = padding.equals("SAME_UPPER") ? total / 2 : total - total / 2;
      }
      long outputs =
          transposed ? fullSize - total : Math.floorDiv(size + total - dilatedKernel, stride) + 1;
      if (call.node().integer("ceil_mode", 0) != 0
          && (size + total - dilatedKernel) % stride != 0) {
        outputs += outputs * stride < size + before ? 1 : 0;
      }
      require(
          outputs > 0 && size + total >= (transposed ? 0 : dilatedKernel),
          "spatial axis %d has no output: size %d, total padding %d, dilated kernel size %d",
          i,
          size,
          total,
          dilatedKernel);
      requireAtMost(
          "the window's output count times tap count",
          (double) Math.max(fullSize, outputs * kernel[i]),
          Window.MAX_ENTRIES);
      geometries.add(
          new WindowGeometry(
              (int) size,
              kernel[i],
              (int) stride,
              dilations[i],
              (int) before,
              (int) (total - before),
              (int) outputs));
    }
    return geometries;
  }

  /** Returns the input that each output's each tap reads, or a gap. */
  int[] computeIndices(LoadBudget budget, boolean transposed) {
    int[] indices = budget.allocateIndices((long) outputs * kernel);
    for (int output = 0; output < outputs; output++) {
      for (int tap = 0; tap < kernel; tap++) {
        int upsampledIndex = output + padBefore - tap * dilation;
        int index =
            !transposed
                ? inputIndex(output, tap)
                : upsampledIndex % stride == 0 ? upsampledIndex / stride : -1;
        indices[output * kernel + tap] = index >= 0 && index < size ? index : AxisOffsets.GAP;
      }
    }
    return indices;
  }

  /** Returns each tap's weight in an average. */
  Matrix computeAverageWeights(boolean countsPadding) {
    float[] weights = new float[outputs * kernel];
    for (int output = 0; output < outputs; output++) {
      int count = 0;
      for (int tap = 0; tap < kernel; tap++) {
        int index = inputIndex(output, tap);
        count += (countsPadding ? index < size + padAfter : index >= 0 && index < size) ? 1 : 0;
      }
      Arrays.fill(weights, output * kernel, (output + 1) * kernel, 1f / count);
    }
    return Matrix.of(outputs, kernel, weights);
  }

  /** Returns whether the kernel's windows cover the output without overlap. */
  boolean isNonOverlapping() {
    return kernel == stride && dilation == 1 && padBefore == 0 && outputs == size * stride;
  }

  /** Returns whether Winograd's method applies in this direction. */
  boolean supportsWinograd() {
    return kernel == 3 && stride == 1 && dilation == 1;
  }

  private int inputIndex(int output, int tap) {
    return output * stride - padBefore + tap * dilation;
  }
}
