package dev.backdrift.pipeline.verify;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.backdrift.nativescore.report.Int16Report;
import dev.backdrift.pipeline.Folders;
import dev.backdrift.pipeline.LoadOptions;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.Precision;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.pipeline.job.Inputs;
import dev.backdrift.pipeline.job.Job;
import dev.backdrift.pipeline.job.UnfinishedJobException;
import dev.backdrift.pipeline.job.Version1Records;
import dev.backdrift.pipeline.job.migration.Version1Models;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Iterator;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The models come from {@code src/test/python/make_int16_models.py}. */
class PrecisionTrialTest {
  private static final LoadOptions INT16 =
      LoadOptions.DEFAULT.precision(Precision.INT16).skipVerification();

  @TempDir Path directory;

  @ParameterizedTest
  @ValueSource(strings = {"mask-bool", "mask-int64"})
  void runsAModelThatIsNotFiniteWhenEveryTokenIsMasked(String name) throws IOException {
    try (Pipeline integers = loadModel(name);
        Pipeline floats = integers.reload(Precision.FLOAT32)) {
      assertThat(integers.int16().orElseThrow().layers()).isEqualTo(1);
      assertThat(
              Int16Report.drift(
                  sampleRows(floats, "key_padding_mask", 0, 1),
                  sampleRows(integers, "key_padding_mask", 0, 1),
                  128))
          .isPositive()
          .isLessThan(3e-3);
    }
  }

  @Test
  void measuresTheErrorAgainstTheSpreadWithinOneCondition() throws IOException {
    try (Pipeline current = loadModel("offset");
        Pipeline legacy = Version1Models.reloadWithLegacyInt16Trial(current);
        Pipeline floats = current.reload(Precision.FLOAT32)) {
      float[] expected = sampleRows(floats, "level", 0.5f);
      assertThat(Int16Report.drift(expected, sampleRows(legacy, "level", 0.5f), 129))
          .isGreaterThan(1e-2);
      assertThat(Int16Report.drift(expected, sampleRows(current, "level", 0.5f), 129))
          .isLessThan(3e-3);
    }
  }

  @Test
  void prefersTheProbesInputsAndListsTheProbeForOtherMachines() {
    Path probe = Folders.example("policy").resolve("probe.safetensors");
    try (Pipeline model = Pipeline.load(Folders.example("policy"), INT16)) {
      assertThat(model.files()).contains(probe);
      float[] stored = new ReferenceTensors(probe).readRows(model.inputLayout("observation"));
      int width = model.inputLayout("observation").width();
      Iterator<Map<String, float[]>> candidates =
          new TrialConditions(model.denoiser().signature()).createCandidates(probe, 2);
      for (int row = 0; row < 2; row++) {
        assertThat(candidates.next().get("observation"))
            .isEqualTo(Arrays.copyOfRange(stored, row * width, (row + 1) * width));
      }
    }
  }

  @Test
  void aJobResumesOnlyWithTheLayersThatItBeganWith() throws IOException {
    Path output = directory.resolve("out.npy");
    Path record = directory.resolve("out.npy.partial/backdrift.job");
    try (Pipeline current = loadModel("offset");
        Pipeline legacy = Version1Models.reloadWithLegacyInt16Trial(current)) {
      assertThatThrownBy(() ->
              createJob(current).listener(_ -> Thread.currentThread().interrupt()).writeTo(output))
          .isInstanceOf(UnfinishedJobException.class);
      assertThat(Thread.interrupted()).isTrue();
      Files.writeString(
          record, Files.readString(record).replace("all except [", "all except [99, "));
      assertThatIllegalArgumentException()
          .isThrownBy(() -> createJob(current).resume(true).writeTo(output))
          .withMessageContaining("int16 layers");

      Version1Records.downgrade(record);
      createJob(current).resume(true).writeTo(output);
      float[] expected = sampleRemainingRows(legacy);
      assertThat(sampleRemainingRows(current)).isNotEqualTo(expected);
      try (RowReader reader = RowReader.open(output)) {
        assertThat(reader.readAll()).endsWith(expected);
      }
    }
  }

  private static float[] sampleRemainingRows(Pipeline model) {
    return model.sampler().steps(8).build().request().input("level", 0).seed(1).first(1).sample(3);
  }

  private static Job createJob(Pipeline model) {
    return new Job(model, model.sampler().steps(8).build())
        .inputs(new Inputs().value("level", 0))
        .rows(4)
        .seed(1)
        .batch(1)
        .threads(1);
  }

  private static float[] sampleRows(Pipeline model, String input, float... values) {
    return model
        .sampler()
        .steps(8)
        .redrawInvalid(false)
        .build()
        .request()
        .input(input, values)
        .seed(2)
        .sample(16);
  }

  private Pipeline loadModel(String name) throws IOException {
    Files.copy(
        Path.of("src/test/resources/int16", name + ".onnx"), directory.resolve("model.onnx"));
    Files.writeString(
        directory.resolve("scheduler_config.json"),
        """
        {"_class_name": "DDIMScheduler", "prediction_type": "sample", "clip_sample": false}
        """);
    return Pipeline.load(directory, INT16);
  }
}
