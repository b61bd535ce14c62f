package dev.backdrift.pipeline;

import static java.lang.Float.NaN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.Sampler;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Known values on ONNX networks, against rejection sampling and closed forms. */
class KnownValuesTest {
  private record Moments(double mean, double deviation) {
    static Moments of(float[] rows, int column, int width) {
      double[] values =
          IntStream.range(0, rows.length / width)
              .mapToDouble(row -> rows[row * width + column])
              .toArray();
      double mean = Arrays.stream(values).average().orElseThrow();
      double variance =
          Arrays.stream(values).map(x -> (x - mean) * (x - mean)).average().orElseThrow();
      return new Moments(mean, Math.sqrt(variance));
    }
  }

  /**
   * Accepts the plain samples whose first cells lie nearest to the first sample's, and fills each
   * in again from its own known cells, so that the acceptance window adds no bias.
   */
  @ParameterizedTest
  @CsvSource({"table, 1", "table, 2", "table, 15", "table, 29", "policy, 1", "policy, 3"})
  void filledRowsFollowRejectionSampling(String name, int knownCount) {
    int drawCount = 2000;
    int acceptedCount = 200;
    try (Pipeline model = Pipeline.load(Folders.example(name))) {
      int width = model.layout().width();
      var condition = model.denoiser().signature().conditions().getFirst();
      Sampler filling = model.sampler().impute().build();
      Sampler plain =
          model.sampler().rule(filling.plan().rule()).steps(filling.plan().steps()).build();
      float[] draws =
          plain
              .request()
              .input(condition.name(), condition.createDefaultRow())
              .seed(1)
              .sample(drawCount);
      Comparator<Integer> byDistance =
          Comparator.comparingDouble(row ->
              IntStream.range(0, knownCount)
                  .mapToDouble(i -> Math.pow(draws[row * width + i] - draws[i], 2))
                  .sum());
      var order = IntStream.range(0, drawCount).boxed().sorted(byDistance).toList();
      float[] accepted = new float[acceptedCount * width];
      float[] known = new float[accepted.length];
      for (int i = 0; i < accepted.length; i++) {
        accepted[i] = draws[order.get(i / width) * width + i % width];
        known[i] = i % width < knownCount ? accepted[i] : NaN;
      }
      float[] filled =
          filling
              .request()
              .input(condition.name(), condition.createDefaultRow())
              .known(known)
              .seed(2)
              .sample(acceptedCount);

      // The standard error of a difference of means is 0.1 deviations.
      for (int column = knownCount; column < width; column++) {
        Moments expected = Moments.of(accepted, column, width);
        Moments actual = Moments.of(filled, column, width);
        assertThat(actual.mean).isCloseTo(expected.mean, within(0.4 * expected.deviation));
        assertThat(actual.deviation / expected.deviation).isBetween(0.67, 1.5);
      }
    }
  }

  @Test
  void oneKnownCellMakesNoRowDiverge() {
    try (Pipeline model = Pipeline.load(Folders.example("table"))) {
      float[] known = new float[30];
      Arrays.fill(known, NaN);
      known[0] = -0.5f;
      Sampler sampler = model.sampler().impute().redrawInvalid(false).build();
      float[] rows = sampler.request().input("label", 1).known(known).seed(1).sample(200);
      assertThat(IntStream.range(0, rows.length).filter(i -> Math.abs(rows[i]) > 10)).isEmpty();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"native", "onnxruntime"})
  void aKnownTokenGetsTheCleanTime(String engine, @TempDir Path directory) throws IOException {
    Files.copy(Path.of("src/test/resources/token-times.onnx"), directory.resolve("model.onnx"));
    Files.writeString(
        directory.resolve("backdrift.json"),
        """
        {"process": {"kind": "flow", "data_at": 1, "predicts": "velocity"}, "known": "clean"}\
        """);
    try (Pipeline model = Pipeline.load(directory, LoadOptions.DEFAULT.engine(engine))) {
      Sampler sampler = model.sampler().impute().build();
      float[] rows = sampler.request().known(new float[] {1, NaN}).seed(1).sample(5000);
      Moments free = Moments.of(rows, 1, 2);
      assertThat(free.mean).isCloseTo(0.9, within(0.02));
      assertThat(free.deviation * free.deviation).isCloseTo(0.19, within(0.015));

      float[] mixed = {1, NaN, NaN, -2, NaN, NaN};
      float[] whole = sampler.request().known(mixed).seed(1).sample(3);
      assertThat(whole).startsWith(rows[0], rows[1]);
      assertThat(sampler.request().known(mixed).seed(1).batch(1).sample(3))
          .containsExactly(whole, within(1e-5f));
    }
  }
}
