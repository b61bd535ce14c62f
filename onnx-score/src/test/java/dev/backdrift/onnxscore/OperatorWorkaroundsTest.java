package dev.backdrift.onnxscore;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.InputRoles;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.UnsupportedModelException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The graphs come from {@code src/test/python/make_workaround_graphs.py}. */
class OperatorWorkaroundsTest {

  @Test
  void aRowMaskedByTheLowestFloatAveragesTheValues() {
    assertThat(evaluateGraph("attention-lowest", new float[] {1, 2, 5, 8}))
        .containsExactly(1, 2, 3, 5);
  }

  @Test
  void aRowMaskedByBooleansGivesZeros() {
    assertThat(evaluateGraph("attention-boolean", new float[] {1, 2, 5, 8}))
        .containsExactly(1, 2, 0, 0);
  }

  @ParameterizedTest
  @ValueSource(strings = {"group-norm", "group-norm-branch", "group-norm-function"})
  void groupNormalizationIsAccurateAtALargeMean(String name) {
    assertThat(evaluateGraph(name, new float[] {2999.25f, 3000.75f, 3000.75f, 2999.25f}))
        .containsExactly(new float[] {-1, 1, 1, -1}, within(2e-5f));
  }

  /** The specification's index is {@code floor((slope i + intercept) / denominator)}, or 0. */
  @ParameterizedTest
  @CsvSource({
    "nearest, 14, 0, 16",
    "nearest-axes, 14, 0, 16",
    "nearest-corners, 13, 14, 15",
    "nearest-pytorch, 28, -2, 32"
  })
  void nearestResizePicksTheSpecifiedIndex(String name, int slope, int intercept, int denominator) {
    float[] input = new float[14];
    float[] expected = new float[14];
    for (int i = 0; i < input.length; i++) {
      input[i] = i;
      expected[i] = Math.max(0, Math.floorDiv(slope * i + intercept, denominator));
    }
    assertThat(evaluateGraph(name, input)).containsExactly(expected);
  }

  @ParameterizedTest
  @CsvSource({"dilated-pool, (MaxPool), explicit pads", "crop, (Resize), tf_crop_and_resize"})
  void rejectsANodeThatCannotBeCorrected(String name, String operator, String remedy) {
    assertThatThrownBy(() -> loadGraph(name))
        .isInstanceOf(UnsupportedModelException.class)
        .hasMessageContainingAll(operator, remedy);
  }

  @ParameterizedTest
  @ValueSource(strings = {"label-gather", "label-one-hot"})
  void rejectsALabelOutsideATableOfUnknownRange(String name) {
    try (ScoreModel model = loadGraph(name);
        SessionDriver driver = new SessionDriver(model, 1, 1)) {
      assertThat(model.signature().conditions().getFirst().range()).isEmpty();
      assertThat(driver.evaluate(new float[3], new float[] {2})).containsExactly(0, 0, 1);
      for (int label : new int[] {-1, -3, -4, 3}) {
        assertThatIllegalArgumentException()
            .isThrownBy(() -> driver.evaluate(new float[3], new float[] {label}))
            .withMessageContainingAll("row " + label + " ", "0 to 2");
      }
    }
  }

  private static float[] evaluateGraph(String name, float[] state) {
    try (ScoreModel model = loadGraph(name);
        SessionDriver driver = new SessionDriver(model, 1, 1)) {
      return driver.evaluate(state);
    }
  }

  private static ScoreModel loadGraph(String name) {
    return new OnnxRuntimeEngine()
        .loadScoreModel(
            Path.of("src/test/resources/workarounds", name + ".onnx"),
            InputRoles.DEFAULT,
            EngineOptions.DEFAULT);
  }
}
