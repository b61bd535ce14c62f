package dev.backdrift.pipeline;

import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static dev.backdrift.sampler.options.SamplingOption.STEPS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.backdrift.pipeline.format.csv.CsvFormat;
import dev.backdrift.pipeline.job.Inputs;
import dev.backdrift.pipeline.job.Job;
import dev.backdrift.pipeline.report.ForwardPassCheck;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.options.SamplingOptions;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PipelineTest {
  @TempDir Path folder;

  private float[] policySamples(String settings, float observation) throws IOException {
    float[] row = new float[17];
    Arrays.fill(row, observation);
    try (Pipeline model = Pipeline.load(Folders.copy("policy", folder, settings))) {
      return model.sampler().steps(5).build().request().input("observation", row).seed(1).sample(4);
    }
  }

  private static void assertAgreesWithProbe(Path folder) {
    try (Pipeline model = Pipeline.load(folder)) {
      ForwardPassCheck probe = model.checkForwardPass().orElseThrow();
      assertThat(probe.rows()).isEqualTo(16);
      assertThat(probe.agrees()).as("%s", probe).isTrue();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"digits", "digits-learned", "table", "policy", "fashion-unet"})
  void examplesAgreeWithPyTorch(String name) {
    assertAgreesWithProbe(Folders.example(name));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "tabddpm-wilt",
        "diffusion-ql-radio",
        "toy-heart",
        "policy-pendulum",
        "unet-mnist"
      })
  void otherPeoplesModelsAgreeWithPyTorch(String name) {
    Path model = Path.of(System.getProperty("backdrift.shared"), "models", name);
    assumeTrue(Files.isDirectory(model));
    assertAgreesWithProbe(model);
  }

  @Test
  void refusesWeightsThatFailTheProbe() throws IOException {
    Path weights = Folders.copy("table", folder, "{}").resolve("model.onnx");
    byte[] bytes = Files.readAllBytes(weights);
    Arrays.fill(bytes, bytes.length / 2, bytes.length / 2 + 4096, (byte) 0);
    Files.write(weights, bytes);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Pipeline.load(folder))
        .withMessageContaining("probe.safetensors");
    try (Pipeline model = Pipeline.load(folder, LoadOptions.DEFAULT.skipVerification())) {
      assertThat(model.checkForwardPass().orElseThrow().agrees()).isFalse();
    }
  }

  @Test
  void autoPrefersTheNativeEngineAndNamesTheNodeThatPreventsIt() throws IOException {
    Path recurrent = Folders.copy("table", folder, "{}");
    Files.delete(recurrent.resolve("probe.safetensors"));
    Files.write(
        recurrent.resolve("model.onnx"),
        Files.readAllBytes(Path.of("src/test/resources/recurrent.onnx")));
    try (Pipeline small = Pipeline.load(Folders.example("policy"));
        Pipeline large = Pipeline.load(recurrent)) {
      assertThat(small.engine()).isEqualTo("native");
      assertThat(large.engine()).isEqualTo("onnxruntime");
      assertThat(large.engineReason()).contains("GRU");
    }
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Pipeline.load(recurrent, LoadOptions.DEFAULT.engine("native")))
        .withMessageContainingAll("GRU", "engine auto");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Pipeline.load(recurrent, LoadOptions.DEFAULT.engine("onnx-runtime")))
        .withMessageContaining("did you mean 'onnxruntime'");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "{'scalling': {}}                                  | did you mean 'scaling'",
        "{'sample': {'start_sd': 1}}                       | did you mean 'start_std'",
        "{'scaling': {'observaton': {'mean':0,'std':1}}}   | did you mean 'observation'",
        "{'scaling': {'sample': {'mean':0,'stdev':1}}}     | did you mean 'std'",
        "{'scaling': {'sample': {'mean':0,'std':1,'min':0}}} | mixes kinds",
        "{'scaling': {'sample': {'min':[0,0],'max':[1,1]}}}  | has 2 columns, but a row has 6",
        "{'scaling': {'sample': {'mean':0}}}               | 'scaling.sample.std' must be a finite",
        "{'unconditional': {'label': 0}}                   | unknown key 'label'",
        "{'shapes': {'observaton': [17]}}                  | did you mean 'observation'",
        "{'timestep': {'offset': '1'}}                     | but it is the string '1'",
        "{'timestep': {'offset': NaN}}                     | must be a finite number",
        "{'sample': {'name': 'x'}}                         | its inputs are [sample, timestep, obs",
        "{'columns': ['a']}                                | has 1 column names",
        "{'columns': ['a','b','c','d','e','a']}            | repeated name, 'a'",
        "{'columns': ['a','b','c','d','e','age'], 'whole_columns': ['aeg']} | unknown column 'aeg'",
        "{'columns': [], 'columns': []}                    | Duplicate",
        "{'columns': [],}                                  | not valid JSON at line 1",
        "{} {}                                             | one JSON object"
      })
  void refusesSettingsByName(String settings, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> policySamples(settings, 0))
        .withMessageContaining(message);
  }

  @Test
  void scalesInputsForwardAndSamplesBack() throws IOException {
    float[] plain = policySamples("{}", 0.5f);
    float[] scaled =
        policySamples(
            """
            {'scaling': {'observation': {'min': 10, 'max': 30, 'range': [0, 1]},
                         'sample': {'mean': [0, 0, 0, 0, 0, 100], 'std': [2, 2, 2, 2, 2, 50]}},
             'columns': ['a', 'b', 'c', 'd', 'e', 'f'], 'whole_columns': ['f'], 'clip': true}
            """,
            20);
    for (int i = 0; i < plain.length; i++) {
      double expected = i % 6 == 5 ? Math.rint(100 + 50.0 * plain[i]) : 2 * plain[i];
      assertThat((double) scaled[i]).isCloseTo(expected, within(1e-6));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"{'min': 7, 'max': 7}", "{'quantiles': [[7, 7, 7]]}"})
  void aConstantColumnComesOutAsThatConstant(String scaling) throws IOException {
    assertThat(policySamples("{'clip': true, 'scaling': {'sample': " + scaling + "}}", 0))
        .containsOnly(7);
  }

  @Test
  void theTimeInputAndTheStartFollowTheSettings() throws IOException {
    float[] plain = policySamples("{}", 0);
    assertThat(policySamples("{'timestep': {'offset': 0, 'scale': 1}}", 0)).isEqualTo(plain);
    assertThat(policySamples("{'timestep': {'offset': 1}}", 0)).isNotEqualTo(plain);
    assertThat(policySamples("{'sample': {'start_std': 0.5}}", 0)).isNotEqualTo(plain);
  }

  @Test
  void readsTheBareInfinityThatDiffusersWrites() throws IOException {
    Files.writeString(
        Folders.copy("policy", folder, "{}").resolve("scheduler_config.json"),
        "{\"_class_name\": \"DPMSolverMultistepScheduler\", \"lambda_min_clipped\": -Infinity}");
    try (Pipeline model = Pipeline.load(folder)) {
      assertThat(model.sampler().plan().rule()).hasToString(Rule.dpmSolver(2).toString());
    }
  }

  @Test
  void refusesAJsonFileOverTheLimit() throws IOException {
    Folders.copy("policy", folder, "{}" + " ".repeat(16 << 20));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Pipeline.load(folder))
        .withMessageContainingAll("backdrift.json", "16 MB");
  }

  /**
   * Gives a copy of an example a compact backdrift.json that is this many bytes under the limit.
   */
  private Path createLargeSettings(int freeBytes) throws IOException {
    String template = "{'columns':['a','b','c','d','e','%s']}";
    String name = "f".repeat((16 << 20) - freeBytes - template.formatted("").length());
    return Folders.copy("policy", folder, template.formatted(name)).resolve("backdrift.json");
  }

  @Test
  void savedDefaultsNeverExceedTheJsonLimit() throws IOException {
    SamplingOptions defaults = SamplingOptions.NONE.with(RULE, "ddim").with(STEPS, 20);
    Path settings = createLargeSettings(10);
    try (Pipeline model = Pipeline.load(folder)) {
      assertThatIllegalArgumentException()
          .isThrownBy(model::requireWritableDefaults)
          .withMessageContaining("above the limit");
      assertThatIllegalArgumentException().isThrownBy(() -> model.saveDefaults(defaults));
      assertThat(settings).hasSize((16 << 20) - 10);
      createLargeSettings(50);
      model.saveDefaults(defaults);
    }
    try (Pipeline model = Pipeline.load(folder)) {
      assertThat(model.sampler().plan().steps()).isEqualTo(20);
    }
  }

  private Path diffusersExport(Path onnx, String unetConfig) throws IOException {
    Files.copy(onnx, Files.createDirectory(folder.resolve("unet")).resolve("model.onnx"));
    Files.writeString(folder.resolve("unet/config.json"), unetConfig);
    Files.copy(
        Folders.example("fashion-unet").resolve("scheduler_config.json"),
        Files.createDirectory(folder.resolve("scheduler")).resolve("scheduler_config.json"));
    return folder;
  }

  private List<Integer> sampleShape() {
    try (Pipeline model = Pipeline.load(folder)) {
      assertThat(model.sampler().steps(2).build().request().sample(1))
          .hasSize(model.layout().width());
      return model.layout().shape();
    }
  }

  @Test
  void openSizesComeFromTheUnetsConfigOrFromTheSettings() throws IOException {
    Path open = Path.of("src/test/resources/open-sizes.onnx");
    diffusersExport(open, "{\"in_channels\": 3, \"sample_size\": 8}");
    assertThat(sampleShape()).containsExactly(3, 8, 8);
    Files.writeString(
        folder.resolve("unet/config.json"), "{\"in_channels\": 3, \"sample_size\": [4, 6]}");
    assertThat(sampleShape()).containsExactly(3, 4, 6);
    Files.delete(folder.resolve("unet/config.json"));
    assertThatIllegalArgumentException()
        .isThrownBy(this::sampleShape)
        .withMessageContaining("\"shapes\"");
    Files.writeString(folder.resolve("backdrift.json"), "{\"shapes\": {\"sample\": [3, 2, 2]}}");
    assertThat(sampleShape()).containsExactly(3, 2, 2);
  }

  @Test
  void aGraphsOwnSizesOverrideTheUnetsConfig() throws IOException {
    Path fixed = Folders.example("fashion-unet").resolve("model.onnx");
    diffusersExport(fixed, "{\"in_channels\": 1, \"sample_size\": 64}");
    assertThat(sampleShape()).containsExactly(1, 28, 28);
  }

  @Test
  void namesWhatAFolderLacks() throws IOException {
    Folders.copy("policy", folder, "{}");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Pipeline.load(folder.resolve("model.onnx")))
        .withMessageContaining("give the directory");
    for (String file : List.of("model.onnx", "scheduler_config.json")) {
      Files.delete(folder.resolve(file));
      assertThatIllegalArgumentException()
          .isThrownBy(() -> Pipeline.load(folder))
          .withMessageContaining("has no " + file);
    }
  }

  @Test
  void aClosedModelRefusesWork() {
    Pipeline model = Pipeline.load(Folders.example("policy"));
    model.close();
    model.close();
    assertThatIllegalStateException().isThrownBy(model::checkForwardPass);
    assertThatIllegalStateException().isThrownBy(() -> model.sampler().build());
  }

  @Test
  void loadsAndJobsReachTheFlightRecorder() throws IOException {
    Path dump = folder.resolve("events.jfr");
    try (Recording recording = new Recording()) {
      recording.start();
      try (Pipeline model = Pipeline.load(Folders.example("table"))) {
        new Job(model, model.sampler().steps(2).build())
            .inputs(new Inputs().value("label", 1))
            .rows(3)
            .writeTo(OutputStream.nullOutputStream(), new CsvFormat());
      }
      assertThatIllegalArgumentException().isThrownBy(() -> Pipeline.load(folder));
      recording.dump(dump);
    }
    List<RecordedEvent> events = RecordingFile.readAllEvents(dump);
    assertThat(events)
        .filteredOn(event -> event.getEventType().getName().equals("dev.backdrift.Load"))
        .extracting(event -> event.getString("engine") + " " + (event.getString("failure") != null))
        .containsExactlyInAnyOrder("native false", "null true");
    assertThat(events)
        .filteredOn(event -> event.getEventType().getName().equals("dev.backdrift.Job"))
        .extracting(event -> event.getLong("rows"))
        .containsExactly(3L);
  }
}
