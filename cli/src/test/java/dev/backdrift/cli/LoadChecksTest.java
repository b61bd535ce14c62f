package dev.backdrift.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The tests of the probe and the prediction type, in {@code check} and at every load. */
class LoadChecksTest extends CommandTest {
  private static final Path FIXTURES = Path.of("src/test/resources/folders");
  private static final String SAMPLE = "sample ~model -n 1 --steps 2 -o ~out.npy";

  private void declarePredictionType(String type) throws IOException {
    Path config = folder.resolve("model/scheduler_config.json");
    Files.writeString(config, Files.readString(config).replaceFirst("epsilon|v_prediction", type));
  }

  private void replaceProbe(Path source) throws IOException {
    Files.copy(
        source.resolve("probe.safetensors"),
        folder.resolve("model/probe.safetensors"),
        StandardCopyOption.REPLACE_EXISTING);
  }

  @ParameterizedTest
  @CsvSource({
    "table, sample, epsilon",
    "table, v_prediction, epsilon",
    "table, score, epsilon",
    "digits, epsilon, v_prediction or sample",
    "digits, score, v_prediction or sample"
  })
  void refusesAWrongPredictionType(String example, String declared, String expected)
      throws IOException {
    copyModel(example, "{}");
    declarePredictionType(declared);
    String[] parts = {"declared as " + declared, "passes the same test as " + expected + "."};
    assertThat(run("check ~model")).isEqualTo(1);
    assertThat(err).contains(parts);
    assertThat(run(SAMPLE + " --input label=1")).isEqualTo(2);
    assertThat(err).contains(parts);
  }

  @ParameterizedTest
  @ValueSource(strings = {"epsilon", "score", "v_prediction", "sample"})
  void anUntrainedNetworkRunsUnderAnyPredictionType(String declared) throws IOException {
    copyModel(FIXTURES.resolve("untrained"), "{'clip': true}");
    declarePredictionType(declared);
    assertThat(run("check ~model")).as(err).isZero();
    assertThat(run(SAMPLE)).as(err).isZero();
  }

  @Test
  void refusesWeightsThatFailTheProbe() throws IOException {
    copyModel(FIXTURES.resolve("clipped"), "{}");
    replaceProbe(FIXTURES.resolve("quantized"));
    assertThat(run(SAMPLE)).isEqualTo(2);
    assertThat(err).contains("probe.safetensors", "one checkpoint");
    assertThat(run("check ~model")).isEqualTo(1);
    assertThat(out).contains("probe     DISAGREES on 8 rows");
  }

  @Test
  void aProbeOfAnotherShapeDoesNotPreventSampling() throws IOException {
    copyModel(FIXTURES.resolve("clipped"), "{}");
    replaceProbe(EXAMPLES.resolve("table"));
    assertThat(run(SAMPLE)).as(err).isZero();
    assertThat(run("check ~model")).isEqualTo(2);
    assertThat(err).contains("tensor 'output' has shape");
  }

  @Test
  void testsAProbeWithATimestepForEachToken() throws IOException {
    copyModel(FIXTURES.resolve("token-times"), "{}");
    assertThat(run("check ~model")).as(err).isZero();
    assertThat(out).contains("probe     agrees on 7 rows");
    replaceProbe(FIXTURES.resolve("mixed-token-times"));
    assertThat(run(SAMPLE)).isEqualTo(2);
    assertThat(err).contains("does not give the outputs");
    copyModel(FIXTURES.resolve("mixed-token-times"), "{}");
    assertThat(run("check ~model")).as(err).isZero();
    assertThat(out).contains("probe     agrees on 8 rows");
  }

  @Test
  void aQuantizedGraphRunsWithinItsToleranceAndIsNamedBeyondIt() throws IOException {
    copyModel(FIXTURES.resolve("quantized"), "{}");
    assertThat(run("check ~model")).as(err).isZero();
    replaceProbe(FIXTURES.resolve("untrained"));
    assertThat(run("check ~model")).isEqualTo(1);
    assertThat(err).contains("The graph is quantized", "precision int16");
  }

  @ParameterizedTest
  @ValueSource(strings = {"auto", "native", "onnxruntime"})
  void namesBfloat16AsTheCause(String engine) throws IOException {
    copyModel(FIXTURES.resolve("bfloat16"), "{}");
    assertThat(run("check ~model --engine " + engine)).isEqualTo(2);
    assertThat(err).contains("computes in bfloat16", "model.float()");
  }
}
