package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.MIXES_ROWS;
import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireInRange;
import static dev.backdrift.nativescore.data.Unsupported.requirePresent;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.network.Window;
import dev.backdrift.nativescore.tensor.Shape;
import dev.backdrift.nativescore.tensor.Tensor;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A tensor of shape [images, channels, length] or [images, channels, height, width], as a value
 * with the channels last. Padding, flips and nearest resizing stay in the axes.
 *
 * @param axes the position of each image, row and column; a sequence has one row
 */
record ImageTensor(Tensor tensor, Value value, List<AxisOffsets> axes) {

  static ImageTensor of(Tensor input, boolean gapsAllowed) {
    Shape shape = input.shape();
    requireInRange("the rank of input 0", shape.rank(), 3, 4);
    require(shape.batchAxis() <= 0, MIXES_ROWS);
    Tensor x = (shape.rank() == 3 ? input.reshapeAxes(2, 2, 1) : input).withSeparableAxes();
    AxisOffsets[] axes = x.axes();
    int channels = axes[1].size();
    int start = x.offsets().start();
    AxisOffsets pixelOffsets = axes[0].then(axes[2]).then(axes[3]);
    if (!x.hasConstantData()
        && axes[1].isContiguous()
        && !axes[0].hasGaps()
        && (gapsAllowed || !pixelOffsets.hasGaps())) {
      for (int pitch : new int[] {x.channels(), channels}) {
        int first = start % pitch;
        if (pixelOffsets.strideGcd() % pitch == 0
            && first + channels <= pitch
            && x.source().width() % pitch == 0) {
          return new ImageTensor(
              input,
              Rearrange.regrouped(x.source(), pitch).slice(first, first + channels),
              List.of(
                  axes[0].reweighted(pitch, 1, 0).startingAt(start / pitch),
                  axes[2].reweighted(pitch, 1, 0),
                  axes[3].reweighted(pitch, 1, 0)));
        }
      }
    }
    int width = axes[3].size();
    return new ImageTensor(
        input,
        x.toValue(pixelOffsets, axes[1].startingAt(start)),
        List.of(
            AxisOffsets.strided(axes[0].size(), axes[2].size() * width),
            AxisOffsets.strided(axes[2].size(), width),
            AxisOffsets.contiguous(width)));
  }

  /** Returns the height (direction 0) or the width (1). */
  int size(int direction) {
    return axes.get(1 + direction).size();
  }

  /** Returns taps from the row or column that each output's each tap reads. */
  Window.Taps createTaps(int direction, int[] indices, int count, @Nullable Matrix weights) {
    AxisOffsets sources = axes.get(1 + direction).gather(indices);
    String reason = "the window must include an input element, but covers only padding";
    return new Window.Taps(requirePresent(sources, reason), count, weights);
  }

  Window createWindow(Window.Taps vertical, Window.Taps horizontal) {
    return new Window(axes.getFirst(), vertical, horizontal);
  }

  /** Returns a value with a position for each of a window's outputs, as a tensor. */
  Tensor toTensor(Value result, Window window) {
    return toTensor(result, window.vertical().outputs(), window.horizontal().outputs());
  }

  Tensor toTensor(Value result, int height, int width) {
    int pixels = height * width;
    int channels = result.channels();
    AxisOffsets view =
        AxisOffsets.strided(axes.getFirst().size(), pixels * channels)
            .then(AxisOffsets.contiguous(channels))
            .then(AxisOffsets.strided(pixels, channels));
    return tensor.withContent(result, shape(channels, height, width), view);
  }

  Shape shape(int channels, int height, int width) {
    Shape shape = tensor.shape();
    return shape.rank() == 3
        ? shape.splice(1, 3, channels, width)
        : shape.splice(1, 4, channels, height, width);
  }
}
