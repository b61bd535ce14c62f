package dev.backdrift.pipeline;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.Workspace;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The sampler and the engines together, on trained networks. */
class TrainedSamplingTest {

  @ParameterizedTest
  @ValueSource(strings = {"digits", "digits-learned", "table"})
  void aRowDependsOnItsOwnInputsAlone(String name) {
    try (Pipeline model = Pipeline.load(Folders.example(name))) {
      Sampler sampler = model.sampler().steps(6).build();
      int width = model.layout().width();
      float[] labels = {0, 1, 1, 0, 1, 0, 0, 0, 1, 1, 0, 1, 1};
      float[] mixed = sampler.request().seed(5).inputRows("label", labels).sample(13);
      assertThat(
              sampler.request().seed(5).inputRows("label", labels).batch(3).threads(4).sample(13))
          .isEqualTo(mixed);
      for (int row = 0; row < labels.length; row++) {
        assertThat(sampler.request().seed(5).first(row).input("label", labels[row]).sample(1))
            .isEqualTo(Arrays.copyOfRange(mixed, row * width, (row + 1) * width));
      }
    }
  }

  @Test
  void bothEnginesFollowTheSameTrajectory() {
    float[][] samples = new float[2][];
    for (int i = 0; i < 2; i++) {
      LoadOptions options = LoadOptions.DEFAULT.engine(i == 0 ? "native" : "onnxruntime");
      try (Pipeline model = Pipeline.load(Folders.example("digits"), options)) {
        Sampler sampler = model.sampler().rule(Rule.uniPc(2)).steps(10).guidance(2).build();
        samples[i] = sampler.request().seed(1).input("label", 7).sample(5);
      }
    }
    assertThat(samples[0]).containsExactly(samples[1], within(1e-3f));
  }

  @Test
  void aPlanWithoutStepsReturnsItsStart() {
    try (Pipeline model = Pipeline.load(Folders.example("table"))) {
      float[] start = new float[30];
      Arrays.fill(start, 0.5f);
      Sampler sampler = model.sampler().steps(1).keepNoise(true).build();
      assertThat(sampler.request().input("label", 0).start(start).sample(1)).isEqualTo(start);
    }
  }

  @Test
  void defaultSpacingNeitherStartsHalfWayNorBlowsUp() {
    Path folder = Path.of(System.getProperty("backdrift.shared"), "models", "tabddpm-wilt");
    assumeTrue(Files.isDirectory(folder));
    try (Pipeline model = Pipeline.load(folder)) {
      double[] full = deviations(model, 100);
      for (int steps : new int[] {51, 60, 10}) {
        double[] fewer = deviations(model, steps);
        for (int column = 0; column < full.length; column++) {
          assertThat(fewer[column] / full[column]).as("%d steps", steps).isCloseTo(1, within(0.15));
        }
      }
    }
  }

  /** Without the widest 0.5% of values: even the full run has a wild row in a few thousand. */
  private static double[] deviations(Pipeline model, int steps) {
    int rows = 2000;
    int width = model.layout().width();
    float[] samples =
        model
            .sampler()
            .steps(steps)
            .build()
            .request()
            .seed(1)
            .input("label", 0)
            .threads(2)
            .sample(rows);
    return IntStream.range(0, width)
        .mapToDouble(column ->
            IntStream.range(0, rows)
                .mapToDouble(row -> Math.pow(samples[row * width + column], 2))
                .sorted()
                .limit(rows - 10)
                .average()
                .orElseThrow())
        .map(Math::sqrt)
        .toArray();
  }

  @ParameterizedTest
  @ValueSource(strings = {"native", "onnxruntime"})
  void closingDuringCallsEndsThemWithAnException(String engine) throws InterruptedException {
    for (int round = 0; round < 5; round++) {
      Pipeline model = Pipeline.load(Folders.example("table"), LoadOptions.DEFAULT.engine(engine));
      Workspace workspace = model.sampler().steps(2).build().workspace(64);
      workspace.input("label").set(1);
      CountDownLatch running = new CountDownLatch(2);
      try (ExecutorService pool = Executors.newVirtualThreadPerTaskExecutor()) {
        Future<?> calls =
            pool.submit(() -> {
              for (float[] out = new float[64 * 30]; ; running.countDown()) {
                workspace.sample(1, 0, out);
              }
            });
        running.await();
        model.close();
        assertThatThrownBy(calls::get)
            .cause()
            .isInstanceOf(IllegalStateException.class)
            .hasMessageContaining("closed");
      }
    }
  }
}
