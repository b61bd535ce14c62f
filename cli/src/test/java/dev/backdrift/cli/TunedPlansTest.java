package dev.backdrift.cli;

import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static dev.backdrift.sampler.options.SamplingOption.STEP_TABLE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.backdrift.analysis.compare.Quality;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.StepTable;
import dev.backdrift.sampler.options.StepTable.Step;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class TunedPlansTest extends CommandTest {
  /** Fitted to examples/table under label 1, by an implementation in NumPy. */
  private static final StepTable TABLE =
      new StepTable(
          List.of(
              new Step(857, 0.3977, 0.0483, 0, 0, 0.9274, 1),
              new Step(749, 0.4785, 0.1499, -0.0523, 0, 0.8743, 1),
              new Step(639, 0.5658, 0.2434, -0.0833, 0, 0.8644, 1),
              new Step(536, 0.4501, 0.4707, -0.1560, 0, 0.8447, 1),
              new Step(412, 0.4722, 0.4747, -0.0756, 0, 0.7489, 1),
              new Step(314, 0.5367, 0.6041, -0.1745, 0, 0.5230, 1),
              new Step(236, 0.2115, 1.0018, -0.2344, 0, 0.3745, 1),
              new Step(122, 0.2228, 1.1460, -0.3812, 0, 0.1539, 1),
              new Step(53, 0.3091, 0.9914, -0.3056, 0, 0.0820, 1),
              new Step(27, 0.3003, 0.9191, -0.1990, 0, 0.0391, 1),
              new Step(11, 0.2002, 1.1102, -0.3077, 0, 0.0216, 1),
              new Step(3, 0.0417, 1.2548, -0.3083, 0, 0, 1)));

  private static final String TUNED = "~model --rule tuned --input label=1 --seed 1 ";

  private Path file;

  @BeforeEach
  void savePlan() throws IOException {
    try (Pipeline model = Pipeline.load(copyModel("table", "{}"))) {
      file =
          model.saveTunedPlan(
              SamplingOptions.NONE.with(RULE, "tuned").with(STEP_TABLE, TABLE), true, Map.of());
      assertThat(model.files()).contains(file);
    }
  }

  @Test
  void twelveFittedCallsAreCloserToAManyStepRunThanTwelveOfDdpm() {
    String named = "~model --input label=1 -n 2000 --spacing karras --rule ddpm ";
    float[] reference = sample(named + "--seed 2 --steps 100");
    for (String precision : List.of("float32", "int16")) {
      float[] rows = sample(TUNED + "-n 2000 --precision " + precision);
      assertThat(Quality.of(rows, reference, 30).distance().value()).isLessThan(0.1);
    }
    assertThat(Quality.of(sample(named + "--seed 1 --steps 12"), reference, 30).distance().value())
        .isGreaterThan(0.2);
  }

  @Test
  void planShowsTheCoefficients() {
    assertThat(run("plan ~model --rule tuned")).as(err).isZero();
    assertThat(out).contains("tuned, 12 steps", "delta_1", "-0.3812").doesNotContain("more steps");
  }

  @Test
  void refusesAFileForOtherWeightsOrSettingsOrOfALaterVersion() throws IOException {
    String original = Files.readString(file);
    Map<String, String> contentByError =
        Map.of(
            "other weights", original.replaceFirst("(model_sha256\" ?: ?\")", "$10"),
            "another schedule", original.replaceFirst("0\\.999", "0.998"),
            "later release", original.replaceFirst("(format_version\" ?: ?)1", "$12"),
            "less noisy", original.replace("749.0", "900.0"));
    for (var entry : contentByError.entrySet()) {
      Files.writeString(file, entry.getValue());
      assertThat(run("plan ~model --rule tuned")).isNotZero();
      assertThat(err).contains(entry.getKey());
    }
    Files.writeString(file, original);
    copyModel("table", "{'clip': true}");
    assertThat(run("plan ~model --rule tuned")).isNotZero();
    assertThat(err).contains("settings_sha256", "backdrift tune");
    assertThat(run("plan ~model --rule ddim")).as(err).isZero();
  }
}
