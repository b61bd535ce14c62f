package dev.backdrift.nativescore.lower;

import static dev.backdrift.nativescore.lower.GraphBuilder.FLOAT;
import static dev.backdrift.nativescore.lower.GraphBuilder.INT64;
import static dev.backdrift.nativescore.lower.GraphBuilder.OPEN;
import static dev.backdrift.nativescore.lower.GraphBuilder.with;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ai.onnxruntime.OrtException;
import dev.backdrift.nativescore.NativeEngine;
import dev.backdrift.sampler.model.InputRoles;
import dev.backdrift.sampler.model.UnsupportedModelException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Resize and pooling against the specification's formulas and ONNX Runtime. */
class ResamplingTest {
  private static final String X = "sample";
  private static final String COORDINATES = "coordinate_transformation_mode";

  @TempDir Path directory;

  /** The expected index is {@code floor((a x + b) / c)}, in integers. */
  @ParameterizedTest
  @CsvSource({
    "asymmetric, floor, 14, 16, 14, 0, 16",
    "asymmetric, ceil, 6, 22, 6, 21, 22",
    "asymmetric, floor, 26, 22, 26, 0, 22",
    "half_pixel, round_prefer_ceil, 2, 41, 4, 2, 82",
    "half_pixel, round_prefer_floor, 14, 9, 28, 13, 18",
    "align_corners, floor, 15, 22, 14, 0, 21"
  })
  void nearestTakesTheExactIndex(
      String mode, String rounding, int size, int outputs, int a, int b, int c) throws IOException {
    GraphBuilder g = createGraph(1, outputs);
    float[] indices = new float[size];
    IntStream.range(0, size).forEach(i -> indices[i] = i);
    String resized =
        g.op(
            "Resize",
            g.floats(indices, 1, 1, size),
            "",
            "",
            g.integers(1, 1, outputs),
            with(COORDINATES, mode),
            with("nearest_mode", rounding));
    float[] actual = evaluate(g, g.op("Add", X, resized), new float[outputs]);
    for (int x = 0; x < outputs; x++) {
      assertThat(actual[x])
          .as("output %d", x)
          .isEqualTo((float) Math.min(size - 1, (a * x + b) / c));
    }
  }

  @ParameterizedTest
  @CsvSource({"14, 16, true", "8, 16, false"})
  void aNodeIsReportedAsCorrectedOnlyIfAnIndexChanged(int size, int outputs, boolean corrected)
      throws IOException {
    GraphBuilder g = createGraph(1, outputs);
    String input = g.floats(new float[size], 1, 1, size);
    String resized =
        g.op(
            "Resize",
            input,
            "",
            "",
            g.integers(1, 1, outputs),
            with(COORDINATES, "asymmetric"),
            with("nearest_mode", "floor"));
    Path onnx = g.write(g.op("Add", X, resized), directory);
    assertThat(NativeEngine.findCorrectedNode(onnx, InputRoles.DEFAULT).isPresent())
        .isEqualTo(corrected);
  }

  @ParameterizedTest
  @CsvSource({
    "linear, 0.25, 0.75, 10 15 20 25 30",
    "linear, 1, 0, 40 30 20 10 0",
    "linear, -0.25, 1.25, -7 5 20 35 -7",
    "nearest, 0.5, 1.5, 20 30 40 -7 -7",
    "cubic, 0.5, 1.5, 20 30 40 -7 -7"
  })
  void cropAppliesAtAnUnchangedSize(String mode, float start, float end, String expected)
      throws IOException {
    GraphBuilder g = createGraph(1, 5);
    String cropped =
        g.op(
            "Resize",
            X,
            g.floats(new float[] {start, end}, 2),
            "",
            g.integers(5),
            with("axes", new long[] {2}),
            with("mode", mode),
            with("extrapolation_value", -7f),
            with(COORDINATES, "tf_crop_and_resize"));
    float[] actual = evaluate(g, cropped, new float[] {0, 10, 20, 30, 40});
    assertThat(IntStream.range(0, 5).mapToObj(i -> actual[i]))
        .isEqualTo(Arrays.stream(expected.split(" ")).map(Float::valueOf).toList());
  }

  @Test
  void anUnknownCoordinateModeIsRefusedAtAnUnchangedSize() throws IOException {
    GraphBuilder g = createGraph(1, 5);
    String scales = g.floats(new float[] {1, 1, 1}, 3);
    Path onnx = g.write(g.op("Resize", X, "", scales, with(COORDINATES, "other")), directory);
    assertThatThrownBy(() -> ModelInputs.load(onnx))
        .isInstanceOf(UnsupportedModelException.class)
        .hasMessageContainingAll(COORDINATES, "'other'");
  }

  @ParameterizedTest
  @CsvSource({
    "linear, half_pixel, 0, 5, 4",
    "linear, pytorch_half_pixel, 1, 7, 30",
    "cubic, half_pixel, 0, 6, 7",
    "cubic, align_corners, 1, 17, 3"
  })
  void antialiasingAgreesWithOnnxRuntime(
      String mode, String coordinates, int excludeOutside, int height, int width)
      throws IOException, OrtException {
    GraphBuilder g = createGraph(2L * height * width).input("image", FLOAT, OPEN, 2, 17, 23);
    String resized =
        g.op(
            "Resize",
            "image",
            "",
            "",
            g.op(
                "Concat",
                g.op("Shape", "image", with("end", 2)),
                g.integers(height, width),
                with("axis", 0)),
            with("mode", mode),
            with(COORDINATES, coordinates),
            with("antialias", 1),
            with("exclude_outside", excludeOutside));
    OnnxRuntimeReference.assertAgrees(g.write(g.op("Flatten", resized), directory), 0);
  }

  /** Kernel 2 at dilation 3 pads by 3, of which {@code before} come first. */
  @ParameterizedTest
  @CsvSource({
    "MaxPool, SAME_UPPER, 1",
    "MaxPool, SAME_LOWER, 2",
    "AveragePool, SAME_UPPER, 1",
    "AveragePool, SAME_LOWER, 2"
  })
  void aDilatedPoolKeepsItsSizeUnderSamePadding(String operator, String padding, int before)
      throws IOException {
    GraphBuilder g = createGraph(1, 7);
    String pooled =
        g.op(
            operator,
            X,
            with("kernel_shape", new long[] {2}),
            with("dilations", new long[] {3}),
            with("auto_pad", padding));
    float[] input = {3, -1, 4, -2, 5, -9, 2};
    float[] actual = evaluate(g, pooled, input);
    for (int x = 0; x < input.length; x++) {
      var window =
          IntStream.of(x - before, x - before + 3)
              .filter(i -> i >= 0 && i < input.length)
              .mapToDouble(i -> input[i])
              .summaryStatistics();
      assertThat((double) actual[x])
          .isEqualTo(operator.equals("MaxPool") ? window.getMax() : window.getAverage());
    }
  }

  private static GraphBuilder createGraph(long... rowShape) {
    long[] dims = new long[rowShape.length + 1];
    dims[0] = OPEN;
    System.arraycopy(rowShape, 0, dims, 1, rowShape.length);
    return new GraphBuilder(19).input(X, FLOAT, dims).input("timestep", INT64);
  }

  private float[] evaluate(GraphBuilder g, String output, float[] sample) throws IOException {
    return new ModelInputs(1, 0, Map.of(X, sample)).run(g.write(output, directory));
  }
}
