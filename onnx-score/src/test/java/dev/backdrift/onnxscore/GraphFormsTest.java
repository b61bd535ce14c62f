package dev.backdrift.onnxscore;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatRuntimeException;

import dev.backdrift.sampler.model.Engine;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.InputRoles;
import dev.backdrift.sampler.model.ScoreModel;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** The graphs come from {@code src/test/python/make_graphs.py}. */
class GraphFormsTest {
  private static final Path GRAPHS = Path.of("src/test/resources/graphs");
  private static final Engine ENGINE = new OnnxRuntimeEngine();

  private static ScoreModel loadGraph(String name) {
    return ENGINE.loadScoreModel(
        GRAPHS.resolve(name + ".onnx"), InputRoles.DEFAULT, EngineOptions.DEFAULT);
  }

  static Stream<String> sameFunction() throws IOException {
    try (Stream<Path> files = Files.list(GRAPHS)) {
      String names = "(time-.*|number-.*|batch-.*|sample-.*|external|label-(int32|scalar|one-hot))";
      return files
          .map(file -> file.getFileName().toString())
          .filter(file -> file.matches(names + "\\.onnx"))
          .map(file -> file.replace(".onnx", ""))
          .toList()
          .stream();
    }
  }

  @ParameterizedTest
  @MethodSource("sameFunction")
  void everyFormGivesTheSameRowsInFullAndPartialTiles(String name) {
    try (ScoreModel model = loadGraph(name)) {
      for (int capacity : new int[] {1, 3, 4, 9}) {
        try (SessionDriver driver = new SessionDriver(model, capacity, 7)) {
          for (int rows : new int[] {capacity, 1, (capacity + 1) / 2, capacity}) {
            float[] state = new float[2 * rows];
            float[] labels = new float[rows];
            float[] expected = new float[2 * rows];
            for (int i = 0; i < state.length; i++) {
              state[i] = 0.25f * i - rows;
              labels[i / 2] = (i / 2 + rows) % 3 % 2;
              expected[i] = 2 * state[i] + 7 + labels[i / 2];
            }
            assertThat(driver.evaluate(state, labels)).containsExactly(expected);
          }
        }
      }
    }
  }

  @ParameterizedTest
  @CsvSource({
    "time-int64-rows, from 0 to 4",
    "label-int32, from 0 to 4",
    "batch-4, from 0 to 4",
    "label-one-hot, from 0 to 4",
    "label-elements, from 0 to 4",
    "number-bool, from 0 to 1",
    "number-int64, ''",
    "number-uint8, from 0 to 255",
    "number-double, ''",
    "label-shifted, from -1 to 3",
    "label-clamped, ''"
  })
  void boundsLabelsButNotOtherNumbers(String name, String range) {
    try (ScoreModel model = loadGraph(name)) {
      assertThat(model.signature().conditions().getFirst().range()).isEqualTo(range);
    }
  }

  @Test
  void dividesByACondition() {
    try (ScoreModel model = loadGraph("period");
        SessionDriver driver = new SessionDriver(model, 2, 7)) {
      assertThat(driver.evaluate(new float[4], new float[] {4, 5})).containsExactly(10, 10, 9, 9);
      assertThatRuntimeException()
          .isThrownBy(() -> driver.evaluate(new float[2], new float[] {0}))
          .withMessageContaining("by zero");
    }
  }

  @Test
  void quantizesEachRowByItself() {
    try (ScoreModel model = loadGraph("quantized");
        SessionDriver driver = new SessionDriver(model, 2, 7)) {
      assertThat(driver.evaluate(new float[] {0.3f, 1.7f, 900, -900}, new float[2]))
          .startsWith(driver.evaluate(new float[] {0.3f, 1.7f}, new float[1]));
    }
  }

  @ParameterizedTest
  @CsvSource({
    "label-shifted, 7, 4, row 5 of an embedding that has rows 0 to 4",
    "number-int8, 7, 128, cannot hold 128",
    "number-uint8, 7, -1, cannot hold -1",
    "number-int64, 7, 0.5, cannot hold 0.5",
    "number-int64, 7, NaN, cannot hold NaN",
    "time-int32-rows, 7.5, 0, cannot hold 7.5"
  })
  void rejectsOutOfRangeValues(String name, double time, float label, String message) {
    try (ScoreModel model = loadGraph(name);
        SessionDriver driver = new SessionDriver(model, 1, time)) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> driver.evaluate(new float[2], new float[] {label}))
          .withMessageContaining(message);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "too-wide, does not fit the sample",
    "two-outputs, one output",
    "rows-mixed, depends on the rest of its batch",
    "random, draws random numbers",
    "no-time, has no time input",
    "never-runs, cannot be reshaped",
    "label-unbatched, first axis is not the batch",
    "open-width, leaves sizes of input 'sample' open",
    "absent, no such file"
  })
  void rejectsInvalidGraphs(String name, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> loadGraph(name))
        .withMessageContaining(message);
  }

  @Test
  void findsTheVarianceHeadBehindAnOpenOutputShape() {
    try (ScoreModel model = loadGraph("variance-head");
        SessionDriver driver = new SessionDriver(model, 2, 1)) {
      assertThat(model.signature().varianceHead()).isTrue();
      assertThat(driver.evaluate(new float[] {1, 2, 3, 4}, new float[2]))
          .containsExactly(3, 5, 3, 5, 7, 9, 7, 9);
    }
  }

  @Test
  void takesOpenSizesFromTheRoles() {
    InputRoles roles = new InputRoles("sample", "timestep", Map.of("sample", List.of(3)));
    try (ScoreModel model =
            ENGINE.loadScoreModel(GRAPHS.resolve("open-width.onnx"), roles, EngineOptions.DEFAULT);
        SessionDriver driver = new SessionDriver(model, 2, 1)) {
      assertThat(driver.evaluate(new float[] {1, 2, 3}, new float[] {4})).containsExactly(7, 9, 11);
    }
  }

  @Test
  void namesMissingWeightsAndDamagedFiles(@TempDir Path directory) throws IOException {
    Path alone = Files.copy(GRAPHS.resolve("external.onnx"), directory.resolve("model.onnx"));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> ENGINE.loadScoreModel(alone, InputRoles.DEFAULT, EngineOptions.DEFAULT))
        .withMessageContaining("external.data");
    Path damaged = Files.writeString(directory.resolve("damaged.onnx"), "not a model");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> ENGINE.loadScoreModel(damaged, InputRoles.DEFAULT, EngineOptions.DEFAULT))
        .withMessageContaining("damaged.onnx");
  }
}
