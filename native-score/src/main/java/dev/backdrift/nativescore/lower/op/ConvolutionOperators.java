package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireEqual;
import static dev.backdrift.nativescore.network.BinaryFunction.EQUAL;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Convolution;
import dev.backdrift.nativescore.network.Dense;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Resample;
import dev.backdrift.nativescore.network.Source;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.network.Window;
import dev.backdrift.nativescore.tensor.Shape;
import dev.backdrift.nativescore.tensor.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Convolutions, plain and transposed, and pooling. */
final class ConvolutionOperators {
  /** A group with fewer outputs wastes vector lanes, so it is merged with its neighbours. */
  private static final int MIN_GROUP_OUTPUTS = 16;

  private ConvolutionOperators() {}

  static Tensor convolve(NodeCall call, boolean transposed) {
    ImageTensor images = ImageTensor.of(call.floatInput(), true);
    Tensor stored = call.input(1);
    Shape shape = stored.shape();
    require(stored.isConstant(), "input W must be constant");
    require(
        shape.rank() == call.floatInput().shape().rank() && shape.size() > 0,
        "input W must be non-empty and have the rank of X");
    int[] kernel = Arrays.copyOfRange(shape.dims(), 2, shape.rank());
    require(
        !call.node().has("kernel_shape")
            || Arrays.equals(kernel, call.readIntegers("kernel_shape", kernel.length, 1, 1)),
        "kernel_shape must equal the spatial dimensions of W, %s",
        Arrays.toString(kernel));
    List<WindowGeometry> geometries = WindowGeometry.of(call, images, kernel, transposed);
    long groups = call.node().integer("group", 1);
    int channels = images.value().channels();
    require(
        groups > 0 && shape.dim(0) % groups == 0,
        "group must be a positive divisor of %d, got %d",
        shape.dim(0),
        groups);
    requireEqual(
        "the channel count of X", channels, transposed ? shape.dim(0) : groups * shape.dim(1));

    // As [group, output, tap, input].
    Tensor weights =
        stored
            .reshapeAxes(2, shape.rank(), shape.size(2, shape.rank()))
            .reshapeAxes(0, 1, (int) groups, shape.dim(0) / (int) groups)
            .permuted(transposed ? new int[] {0, 2, 3, 1} : new int[] {0, 1, 3, 2});
    int outputs = weights.shape().size(0, 2);
    Tensor bias = call.has(2) ? call.input(2) : stored.scalar(0).broadcastTo(Shape.of(outputs));
    require(bias.isConstant(), "input B must be constant");
    bias = bias.reshape(Shape.of(outputs));
    if (transposed
        && groups == 1
        && geometries.stream().allMatch(WindowGeometry::isNonOverlapping)) {
      return lowerNonOverlappingTranspose(images, weights, bias, geometries);
    }
    BandedConvolution banded = new BandedConvolution(geometries.get(0), geometries.get(1), weights);
    int blockSize =
        groups == 1 && !transposed && weights.shape().dim(2) > 1 ? banded.chooseBlockSize() : 1;
    if (blockSize > 1) {
      return lowerBanded(call, images, banded, blockSize, bias);
    }
    Window window = createWindow(call, images, geometries, transposed, null);
    Matrix biases = bias.toMatrix(AxisOffsets.UNIT, bias.offsets());
    Value result;
    if (groups > 1 && groups == channels) {
      AxisOffsets repeated =
          AxisOffsets.contiguous(channels).then(AxisOffsets.strided(outputs / channels, 0));
      Value input =
          Rearrange.of(
              images.value(), AxisOffsets.strided(images.value().positions(), channels), repeated);
      result =
          Value.of(new Resample(input, window, Resample.Mode.FILTER, toWeightMatrix(weights)))
              .add(Value.of(new Source.Constant(biases)));
    } else if (groups == 1 && isIdentity(window, images.value())) {
      result = Value.of(new Dense(images.value(), toWeightMatrix(weights), biases));
    } else {
      weights = mergeNarrowGroups(call, weights);
      int merged = weights.shape().dim(0);
      result =
          Value.of(
              new Convolution(images.value(), window, merged, toWeightMatrix(weights), biases));
    }
    return images.toTensor(result, window);
  }

  static Tensor pool(NodeCall call, boolean largest) {
    // Explicit zeros may be the largest, which a window's padding never is.
    ImageTensor images = ImageTensor.of(call.floatInput(), !largest);
    require(call.node().has("kernel_shape"), "required attribute 'kernel_shape' is missing");
    int[] kernel = call.readIntegers("kernel_shape", call.floatInput().shape().rank() - 2, 1, 1);
    List<WindowGeometry> geometries = WindowGeometry.of(call, images, kernel, false);
    Boolean countsPadding = largest ? null : call.node().integer("count_include_pad", 0) != 0;
    Window window = createWindow(call, images, geometries, false, countsPadding);
    Resample.Mode mode = largest ? Resample.Mode.LARGEST : Resample.Mode.SUM;
    return images.toTensor(Value.of(new Resample(images.value(), window, mode, null)), window);
  }

  private static Window createWindow(
      NodeCall call,
      ImageTensor images,
      List<WindowGeometry> geometries,
      boolean transposed,
      @Nullable Boolean countsPadding) {
    List<Window.Taps> taps = new ArrayList<>();
    for (WindowGeometry geometry : geometries) {
      int[] indices = geometry.computeIndices(call.budget(), transposed);
      Matrix averageWeights =
          countsPadding == null ? null : geometry.computeAverageWeights(countsPadding);
      taps.add(images.createTaps(taps.size(), indices, geometry.kernel(), averageWeights));
    }
    return images.createWindow(taps.get(0), taps.get(1));
  }

  private static boolean isIdentity(Window window, Value input) {
    return window.taps() == 1
        && window
            .images()
            .then(window.vertical().sources())
            .then(window.horizontal().sources())
            .equals(AxisOffsets.contiguous(input.positions()));
  }

  /** Where no two inputs reach one output, each gives its block of pixels as a dense layer does. */
  private static Tensor lowerNonOverlappingTranspose(
      ImageTensor images, Tensor weights, Tensor bias, List<WindowGeometry> geometries) {
    Value input = images.value();
    int channels = input.channels();
    AxisOffsets pixels = AxisOffsets.product(images.axes()).times(channels);
    Value ordered = Rearrange.of(input, pixels, AxisOffsets.contiguous(channels));
    Tensor split = weights.withSeparableAxes();
    AxisOffsets[] axes = split.axes();
    Matrix matrix =
        split.toMatrix(axes[3].startingAt(split.offsets().start()), axes[2].then(axes[1]));
    Matrix biases =
        bias.toMatrix(
            AxisOffsets.UNIT, AxisOffsets.strided(axes[2].size(), 0).then(bias.offsets()));
    int outputs = axes[1].size();
    int block = matrix.columns();
    WindowGeometry vertical = geometries.get(0);
    WindowGeometry horizontal = geometries.get(1);
    Value result = Value.of(new Dense(ordered, matrix, biases));
    AxisOffsets view =
        AxisOffsets.product(
            List.of(
                AxisOffsets.strided(
                    images.axes().getFirst().size(), vertical.size() * horizontal.size() * block),
                AxisOffsets.contiguous(outputs),
                AxisOffsets.strided(vertical.size(), horizontal.size() * block),
                AxisOffsets.strided(vertical.kernel(), horizontal.kernel() * outputs),
                AxisOffsets.strided(horizontal.size(), block),
                AxisOffsets.strided(horizontal.kernel(), outputs)));
    return images
        .tensor()
        .withContent(result, images.shape(outputs, vertical.outputs(), horizontal.outputs()), view);
  }

  private static Tensor lowerBanded(
      NodeCall call, ImageTensor images, BandedConvolution banded, int count, Tensor bias) {
    WindowGeometry horizontal = banded.widenGeometry(count);
    Window window = createWindow(call, images, List.of(banded.vertical(), horizontal), false, null);
    Matrix biases =
        bias.toMatrix(AxisOffsets.UNIT, AxisOffsets.strided(count, 0).then(bias.offsets()));
    Matrix weights = toWeightMatrix(banded.createBandedWeights(count));
    Value blocks = Value.of(new Convolution(images.value(), window, 1, weights, biases));
    Tensor padded =
        images.toTensor(
            Rearrange.regrouped(blocks, bias.shape().size()),
            banded.vertical().outputs(),
            horizontal.outputs() * count);
    return padded.slice(padded.shape().rank() - 1, 0, banded.horizontal().outputs(), 1);
  }

  /** Merges narrow groups, with zero weights between them. */
  private static Tensor mergeNarrowGroups(NodeCall call, Tensor weights) {
    Shape shape = weights.shape();
    int groups = shape.dim(0);
    int merged = 1;
    while (merged < groups && (groups % merged != 0 || merged * shape.dim(1) < MIN_GROUP_OUTPUTS)) {
      merged++;
    }
    if (merged == 1 || merged > MIN_GROUP_OUTPUTS) {
      return weights;
    }
    Tensor diagonal =
        ConstantOperators.arange(call, merged, 4)
            .apply(EQUAL, ConstantOperators.arange(call, merged, 1));
    Tensor unflattened = weights.reshapeAxes(3, 3, 1).reshapeAxes(0, 1, groups / merged, merged);
    return diagonal
        .select(unflattened, weights.scalar(0))
        .reshapeAxes(4, 6, merged * shape.dim(3))
        .reshapeAxes(1, 3, merged * shape.dim(1));
  }

  private static Matrix toWeightMatrix(Tensor weights) {
    Tensor split = weights.withSeparableAxes();
    AxisOffsets[] axes = split.axes();
    return split.toMatrix(
        axes[2].then(axes[3]).startingAt(split.offsets().start()), axes[0].then(axes[1]));
  }
}
