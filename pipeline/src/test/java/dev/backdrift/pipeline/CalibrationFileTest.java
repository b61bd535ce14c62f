package dev.backdrift.pipeline;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.data.RowSource;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CalibrationFileTest {
  /** Never edit this: every later release must read what this one stored. */
  private static final Path VERSION_1 = Path.of("src/test/resources/stored/calibration-1.json");

  private Path folder;

  @BeforeEach
  void copyModel(@TempDir Path temporary) throws IOException {
    folder = Folders.copy("policy", temporary.resolve("my model"), "{}");
    Files.delete(folder.resolve("probe.safetensors"));
    Files.writeString(
        folder.resolve("scheduler_config.json"),
        "{\"_class_name\": \"DDPMScheduler\", \"num_train_timesteps\": 4, \"trained_betas\": [0.1,"
            + " 0.2, 0.3, 0.4]}");
  }

  private void assertOnlyAnalyticRulesFail(String... message) {
    try (Pipeline model = Pipeline.load(folder)) {
      assertThat(model.sampler().rule(Rule.ddim()).plan().steps()).isEqualTo(4);
      assertThatIllegalArgumentException()
          .isThrownBy(() -> model.sampler().rule(Rule.analyticDpm()).plan())
          .withMessageContainingAll(message);
    }
  }

  @Test
  void aMissingFileGivesTheCommandToRun() {
    assertOnlyAnalyticRulesFail("backdrift calibrate '" + folder + "'", "inputs [observation]");
  }

  @Test
  void whatIsSavedIsReadBackExactly() {
    try (Pipeline model = Pipeline.load(folder)) {
      float[] examples =
          model.sampler().steps(2).build().request().input("observation", new float[17]).sample(8);
      Calibration made =
          model
              .sampler()
              .build()
              .request()
              .input("observation", new float[17])
              .seed(1)
              .calibrate(8, RowSource.of(examples, 6));
      model.saveCalibration(made);
      assertThat(model.files()).contains(folder.resolve("calibration.json"));
      assertThat(model.calibration()).usingRecursiveComparison().isEqualTo(made);
      assertThat(model.sampler().rule(Rule.analyticDpm()).plan().steps()).isEqualTo(4);
    }
  }

  @Test
  void aScalingMayBeRespeltButNotChanged() throws IOException {
    Path settings = folder.resolve("backdrift.json");
    Files.writeString(
        settings, "{\"clip\": false, \"scaling\": {\"sample\": {\"mean\": 1, \"std\": 2}}}");
    try (Pipeline model = Pipeline.load(folder)) {
      model.saveCalibration(new Calibration(new double[4], new double[4], 1, 8));
    }
    Files.writeString(
        settings, "{\"clip\": false, \"scaling\": {\"sample\": {\"std\": 2.0, \"mean\": 1e0}}}");
    try (Pipeline model = Pipeline.load(folder)) {
      assertThat(model.calibration().rows()).isEqualTo(8);
    }
    Folders.replaceIn(settings, "2.0", "3.0");
    assertOnlyAnalyticRulesFail("scaling");
  }

  /** The expected hash is the one that release 0.2.0 wrote for these settings. */
  @Test
  void theHashOfUnitsEqualsTheStoredOne() throws IOException {
    Files.writeString(
        folder.resolve("backdrift.json"),
        """
        {"clip": false, "sample": {"noise_std": 2}, "timestep": {"input": "level"},
         "columns": ["a", "b", "c", "d", {"name": "e", "values": ["x", "y"]}],
         "categorical": {"on": 1, "off": -1.0, "kind": "one-hot"},
         "scaling": {"observation": {"min": 0, "max": 2, "range": [0, 1]},
                     "sample": [{"mean": [1, 2], "std": [3, 4]}, null, {"quantiles": [[0, 1, 5]]}]}}
        """);
    try (Pipeline model = Pipeline.load(folder)) {
      assertThat(model.saveCalibration(new Calibration(new double[4], new double[4], 1, 8)))
          .content()
          .contains("69c8b9f5ec282c24fe241f3d5518763e13ccbd523be3cd1f9d2830a3a5a0c78d");
    }
  }

  @Test
  void theFirstFormatStillOpens() throws IOException {
    Files.copy(VERSION_1, folder.resolve("calibration.json"));
    try (Pipeline model = Pipeline.load(folder)) {
      assertThat(model.calibration().gamma()).containsExactly(4, 2, 1.5, 1.25);
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "calibration.json      | \"model_sha256\" : \" | \"model_sha256\" : \"0 | other weights",
        "calibration.json      | _version\" : 1 | _version\" : 2            | later release",
        "calibration.json      | 1.25           | oops                      | not valid JSON",
        "scheduler_config.json | 0.4            | 0.5                       | another schedule",
        "backdrift.json        | {}             | {\"timestep\":{\"offset\":1}} | time input"
      })
  void aStaleFileIsRefused(String file, String from, String to, String message) throws IOException {
    Files.copy(VERSION_1, folder.resolve("calibration.json"));
    Folders.replaceIn(folder.resolve(file), from, to);
    assertOnlyAnalyticRulesFail(message, "backdrift calibrate");
  }
}
