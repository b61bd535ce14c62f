package dev.backdrift.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.backdrift.pipeline.job.JobRecord;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Folders that could give wrong samples in silence, and what {@code check} sees of them. */
class FolderSettingsTest extends CommandTest {
  private static final Path FOLDERS = Path.of("src/test/resources/folders");
  private static final String SCALE = "'timestep': {'scale': 0.001}";
  private static final String DDIM = "'defaults': {'rule': 'ddim', 'steps': 10}";

  private void use(String name, String settings) throws IOException {
    copyModel(FOLDERS.resolve(name), "{" + settings + "}");
  }

  private void editConfig(String from, String to) throws IOException {
    Path config = folder.resolve("model/scheduler_config.json");
    String text = Files.readString(config);
    assertThat(text).contains(from);
    Files.writeString(config, text.replace(from, to));
  }

  private static double mean(float[] values) {
    return IntStream.range(0, values.length).mapToDouble(i -> values[i]).average().orElseThrow();
  }

  @Test
  void aProbeOnAnotherTimeScaleIsRefusedWithTheLineThatMendsIt() throws IOException {
    use("unit-time", "");
    assertThat(run("sample ~model -n 1 -o ~out.npy")).isEqualTo(2);
    assertThat(err).contains(SCALE.replace('\'', '"'));
    use("unit-time", SCALE);
    assertThat(mean(sample("~model -n 2000 --steps 50 --seed 1"))).isCloseTo(2, within(0.05));
    use("clipped", SCALE);
    assertThat(run("check ~model")).isEqualTo(2);
    assertThat(err).contains("would give the model times up to 0.999");
  }

  @Test
  void aHalfExportAgreesWithItsProbe() throws IOException {
    use("half", "");
    assertThat(run("check ~model")).as(err).isZero();
    assertThat(out).contains("probe     agrees");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "0.02 | 0.021",
        "linear | scaled_linear",
        "epsilon | v_prediction",
        "\"clip_sample\": false | \"clip_sample\": true"
      })
  void aRunExposesAWrongConfigThatTheProbePasses(String right, String wrong) throws IOException {
    use("unit-time", SCALE + ", " + DDIM);
    assertThat(run("check ~model")).as(err).isZero();
    assertThat(out).contains("run       agrees on 8 rows under ddim, 10 steps");
    editConfig(right, wrong);
    assertThat(run("check ~model")).isEqualTo(1);
    assertThat(out).contains("probe     agrees", "run       DISAGREES");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "'timestep': {'scale': 0.001, 'offset': 1}, " + DDIM + " | 1 | does not give the result",
        SCALE
            + ", "
            + DDIM
            + ", 'scaling': {'sample': {'mean': 1, 'std': 1}} | 1 | does not give the result",
        SCALE + " | 2 | cannot be replayed under rule ddpm",
        SCALE + ", 'defaults': {'rule': 'dimm'} | 2 | 'defaults.rule' is invalid",
        SCALE + ", 'sample': {'limit': 0} | 2 | limit must be above 0"
      })
  void aRunExposesWrongSettings(String settings, int exit, String message) throws IOException {
    use("unit-time", settings);
    assertThat(run("check ~model")).isEqualTo(exit);
    assertThat(err).contains(message);
  }

  @Test
  void anOptionGivesDiffusersDdimUnderAClip() throws IOException {
    use("clipped", DDIM);
    assertThat(run("check ~model")).as(err).isZero();
    assertThat(out)
        .contains("agrees on 8 rows under ddim, 10 steps, even spacing, --no-recompute-epsilon");
    float[] ours = sample("~model -n 4 --seed 1");
    assertThat(err).contains("recompute-epsilon off gives diffusers' DDIM");
    float[] theirs = sample("~model -n 4 --seed 1 --no-recompute-epsilon");
    editConfig("DDPMScheduler", "DDIMScheduler");
    assertThat(sample("~model -n 4 --seed 1")).isEqualTo(theirs).isNotEqualTo(ours);
  }

  @Test
  void aScalingMayCoverTheLastAxis() throws IOException {
    use("clipped", DDIM);
    float[] plain = sample("~model -n 2 --seed 1");
    use("clipped", DDIM + ", 'scaling': {'sample': {'min': [-1, 9, 99], 'max': [1, 11, 101]}}");
    float[] scaled = sample("~model -n 2 --seed 1");
    for (int i = 0; i < plain.length; i++) {
      assertThat(scaled[i] - plain[i]).isCloseTo(new float[] {0, 10, 100}[i % 3], within(1e-4f));
    }
    use("clipped", "'scaling': {'sample': {'min': [0, 0], 'max': [1, 1]}}");
    assertThat(run("check ~model")).isEqualTo(2);
    assertThat(err).contains("along the last axis");
  }

  @Test
  void aClipIsSettledByTheFolderANullOrStableDiffusion() throws IOException {
    String scaled = "'scaling': {'sample': {'mean': 40, 'std': 12}}";
    use("clipped", scaled);
    assertThat(run("plan ~model")).isEqualTo(2);
    assertThat(err).contains("\"clip\": false");
    use("clipped", scaled + ", 'clip': false");
    String job = "~model -n 4 --steps 5 --seed 1";
    float[] unclipped = sample(job);
    use("clipped", scaled + ", 'clip': true");
    assertThat(sample(job)).isNotEqualTo(unclipped);
    use("clipped", scaled);
    editConfig("\"clip_sample\": true", "\"clip_sample\": null");
    assertThat(sample(job)).isEqualTo(unclipped);
    editConfig("\"clip_sample\": null,", "");
    Path index = folder.resolve("model/model_index.json");
    Files.writeString(index, "{\"_class_name\": \"OnnxStableDiffusionPipeline\"}");
    assertThat(sample(job)).isEqualTo(unclipped);
    Files.writeString(index, "{\"_class_name\": \"DDPMPipeline\"}");
    assertThat(run("plan ~model")).isEqualTo(2);
  }

  @Test
  void farRowsAreCountedUntilALimitRedrawsThem() throws IOException {
    use("unit-time", SCALE + ", " + DDIM);
    Files.writeString(folder.resolve("start.csv"), "a,b,c\n0,0,0\n0,30,0\n0,1,0\n");
    sample("~model --start ~start.csv");
    assertThat(err).contains("1 row lies beyond 10", "sample.limit");
    assertThat(JobRecord.read(folder.resolve("out.npy.json")).done().farRows()).isEqualTo(1);
    use("unit-time", SCALE + ", " + DDIM + ", 'sample': {'limit': 4}");
    float[] limited = sample("~model -n 500 --seed 1");
    assertThat(IntStream.range(0, limited.length)).allMatch(i -> limited[i] <= 4);
    assertThat(err).containsPattern("; \\d+ redrawn");
  }

  @Test
  void aTrainedTableUnderUnsafeLevelsFailsWithACureThatWorks() throws IOException {
    assumeTrue(Files.isDirectory(SHARED));
    copyModel(
        SHARED.resolve("tabddpm-wilt"), "{'scaling': {'sample': {'quantiles': [[0, 1, 9]]}}}");
    String job = "~model --input label=0 -n 300 --seed 1 --steps 10 --spacing ";
    assertThat(run("sample " + job + "trailing -o ~out.npy")).isEqualTo(1);
    assertThat(err).contains("diverged", "spacing highest");
    assertThat(sample(job + "highest")).hasSize(1500);
  }

  @Test
  void compareLeadsWithItsPickAndSavesIt() throws IOException {
    use("unit-time", SCALE + ", " + DDIM);
    String compare =
        "compare ~model -n 600 --seed 1 --quality 0.2 --reference-steps 100 --rules"
            + " ddpm,analytic-dpm";
    assertThat(run(compare + " --save --plot ~plot.png")).as(err).isZero();
    assertThat(out).startsWith("Pick: --rule analytic-dpm --steps ");
    assertThat(out.lines().filter(line -> line.matches("(ddpm|analytic-dpm) .*"))).hasSize(2);
    String pick = out.lines().findFirst().orElseThrow().replaceAll("Pick: | \\(.*", "");
    assertThat(sample("~model -n 4 --seed 1")).isEqualTo(sample("~model -n 4 --seed 1 " + pick));
    assertThat(run("check ~model")).as("the saved run keeps its own plan").isZero();
    assertThat(out).contains("default   analytic-dpm", "agrees on 8 rows under ddim, 10 steps");
    Files.delete(folder.resolve("model/calibration.json"));
    assertThat(run("calibrate ~model -n 16")).as(err).isZero();
  }

  @Test
  void compareSavesNothingWithoutAPick() throws IOException {
    use("unit-time", SCALE);
    StringBuilder copies = new StringBuilder("a,b,c\n");
    for (float value : sample("~model -n 300 --steps 50 --seed 1")) {
      copies.append(value + "," + value + "," + value + "\n");
    }
    Files.writeString(folder.resolve("data.csv"), copies);
    assertThat(
            run(
                "compare ~model --data ~data.csv -n 500 --seed 1 --rules ddim --steps 2 --reference-steps 50 --save"))
        .isEqualTo(1);
    assertThat(out)
        .startsWith("No pick: no setting is clear")
        .contains("so the reference is ddpm at 50 steps");
    assertThat(folder.resolve("model/backdrift.json")).content().doesNotContain("defaults");
  }

  @ParameterizedTest
  @CsvSource({"compare ~model --save", "calibrate ~model"})
  void aReadOnlyDirectoryIsRefusedBeforeAnySampling(String command) throws IOException {
    use("unit-time", SCALE);
    Path directory = folder.resolve("model");
    try {
      assumeTrue(directory.toFile().setWritable(false) && !Files.isWritable(directory));
      assertThat(run(command)).isEqualTo(2);
      assertThat(err).contains("is not writable");
      assertThat(out).isEmpty();
    } finally {
      directory.toFile().setWritable(true);
    }
  }
}
