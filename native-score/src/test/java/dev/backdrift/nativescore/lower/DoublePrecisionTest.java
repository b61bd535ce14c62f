package dev.backdrift.nativescore.lower;

import static dev.backdrift.nativescore.lower.GraphBuilder.DOUBLE;
import static dev.backdrift.nativescore.lower.GraphBuilder.FLOAT;
import static dev.backdrift.nativescore.lower.GraphBuilder.INT64;
import static dev.backdrift.nativescore.lower.GraphBuilder.OPEN;
import static dev.backdrift.nativescore.lower.GraphBuilder.with;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.nativescore.network.Source;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.rewrite.Graphs;
import dev.backdrift.sampler.model.UnsupportedModelException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Graphs whose results float32 could change, against the same arithmetic in Java's double. */
class DoublePrecisionTest {
  private static final String X = "sample";
  private static final double[] FREQUENCIES = {1, 0.1, Math.PI / 86_400, 123.456};

  @TempDir Path directory;

  private final GraphBuilder g =
      new GraphBuilder(21).input(X, FLOAT, OPEN, 4).input("timestep", DOUBLE, OPEN, 1);

  @ParameterizedTest
  @ValueSource(strings = {"variance", "offset", "floor", "norm"})
  void doubleArithmeticThatCouldCancelIsNotNative(String kind) throws IOException {
    String x = g.cast(X, DOUBLE);
    String result =
        switch (kind) {
          case "variance" -> {
            String mean = g.op("ReduceMean", x, g.integers(1));
            yield g.op("Sub", g.op("Mul", x, x), g.op("Mul", mean, mean));
          }
          case "offset" -> g.op("Sub", x, addConstant(10_000.1));
          case "floor" -> g.op("Floor", g.op("Mul", x, addConstant(0.1)));
          default -> g.op("LayerNormalization", x, g.doubles(FREQUENCIES, 4));
        };
    Path onnx = g.write(g.cast(result, FLOAT), directory);
    assertThatThrownBy(() -> ModelInputs.load(onnx))
        .isInstanceOf(UnsupportedModelException.class)
        .hasMessageContaining("computes in double");
  }

  @Test
  void oneOperationInDoubleIsNative() throws IOException {
    String difference = g.op("Sub", g.cast(X, DOUBLE), addConstant(10_000));
    assertThat(evaluate(difference, 0, 10_000.5f, 9_999.25f, 0, 3))
        .containsExactly(0.5f, -0.75f, -10_000, -9_997);
  }

  @ParameterizedTest
  @ValueSource(doubles = {0.123456789, 999, 54_321.987654})
  void aTimeEmbeddingGivesTheResultOfDouble(double timestep) throws IOException {
    String angles = g.op("Mul", "timestep", g.doubles(FREQUENCIES, 4));
    float[] actual = evaluate(g.op("Sin", angles), timestep, new float[4]);
    for (int i = 0; i < actual.length; i++) {
      assertThat((double) actual[i]).isCloseTo(Math.sin(timestep * FREQUENCIES[i]), within(1e-7));
    }
  }

  @Test
  void aTimeEmbeddingThatFloat32ComputesWellStaysInTheEngine() throws IOException {
    String angles = g.op("Mul", "timestep", g.doubles(new double[] {1, 0.93, 0.1, 1e-4}, 4));
    Path onnx = g.write(g.op("Add", X, g.cast(g.op("Cos", angles), FLOAT)), directory);
    assertThat(
            ModelInputs.<List<Value>>withNetwork(
                onnx, network -> Graphs.sortTopologically(network.output())))
        .filteredOn(value -> value.operation() instanceof Source.OfTime)
        .extracting(Value::width)
        .containsExactly(1);
  }

  @Test
  void cancellationAndTruncationOfTheTimestepAreInDouble() throws IOException {
    String offset = addConstant(1e9);
    String same = g.op("Sub", g.op("Add", "timestep", offset), offset);
    String truncated = g.cast(g.cast("timestep", INT64), DOUBLE);
    String sum = g.op("ReduceSum", g.op("Mul", same, g.doubles(FREQUENCIES, 4)), g.integers(1));
    String row = g.op("Gather", g.doubles(FREQUENCIES, 4), g.cast("timestep", INT64));
    String all = g.op("Concat", same, truncated, sum, g.op("Sub", row, offset), with("axis", 1));
    assertThat(evaluate(all, 2.999_999_999, new float[4]))
        .containsExactly(
            new float[] {3, 2, (float) (3 * Arrays.stream(FREQUENCIES).sum()), -1e9f},
            within(1e-4f));
  }

  /** Rotary embeddings take this form, and so do features of a Unix time. */
  @ParameterizedTest
  @CsvSource({"Mul, 63", "Einsum, -4095.37", "Div, 1.8e9", "MatMul, 1.8e9"})
  void theSineOfAConditionTimesAConstantGivesTheResultOfDouble(String operator, float position)
      throws IOException {
    g.input("position", FLOAT, OPEN, 1);
    String x = g.cast("position", DOUBLE);
    String constant = g.doubles(FREQUENCIES, 1, 4);
    String angles =
        operator.equals("Einsum")
            ? g.op(operator, x, constant, with("equation", "bi,if->bf"))
            : g.op(operator, x, constant);
    Path onnx = g.write(g.cast(g.op("Sin", g.op("Flatten", angles)), FLOAT), directory);
    float[] actual =
        new ModelInputs(1, 0, Map.of(X, new float[4], "position", new float[] {position}))
            .run(onnx);
    for (int i = 0; i < actual.length; i++) {
      double angle = operator.equals("Div") ? position / FREQUENCIES[i] : position * FREQUENCIES[i];
      assertThat((double) actual[i]).isCloseTo(Math.sin(angle), within(2e-5 + 4 * Math.ulp(angle)));
    }
  }

  @Test
  void aProductOfConstantMatricesStaysInDouble() throws IOException {
    String product =
        g.op("MatMul", g.doubles(new double[] {1e6 + 0.1, 1}, 2, 1), g.doubles(FREQUENCIES, 1, 4));
    String first = g.op("Gather", g.op("Sin", product), g.integer(0));
    assertThat((double) evaluate(first, 0, new float[4])[3])
        .isCloseTo(Math.sin((1e6 + 0.1) * FREQUENCIES[3]), within(1e-7));
  }

  @Test
  void groupNormalizationIsAccurateAtALargeMean() throws IOException {
    GraphBuilder b = new GraphBuilder(21).input(X, FLOAT, OPEN, 2, 32).input("timestep", INT64);
    String scale = b.floats(new float[] {1, 1}, 2);
    String output =
        b.op("GroupNormalization", X, scale, b.floats(new float[2], 2), with("num_groups", 1));
    float[] x = ModelInputs.gaussian(new Random(1), 64);
    IntStream.range(0, x.length).forEach(i -> x[i] += 300);
    double mean = IntStream.range(0, x.length).mapToDouble(i -> x[i]).sum() / x.length;
    double variance =
        IntStream.range(0, x.length).mapToDouble(i -> Math.pow(x[i] - mean, 2)).sum() / x.length;
    float[] actual = new ModelInputs(1, 0, Map.of(X, x)).run(b.write(output, directory));
    for (int i = 0; i < x.length; i++) {
      assertThat((double) actual[i])
          .isCloseTo((x[i] - mean) / Math.sqrt(variance + 1e-5), within(1e-4));
    }
  }

  private String addConstant(double value) {
    return g.doubles(new double[] {value});
  }

  /** Returns a double tensor as floats, broadcast to the sample's shape. */
  private float[] evaluate(String result, double timestep, float... sample) throws IOException {
    String output = g.op("Expand", g.cast(result, FLOAT), g.op("Shape", X));
    return new ModelInputs(1, timestep, Map.of(X, sample)).run(g.write(output, directory));
  }
}
