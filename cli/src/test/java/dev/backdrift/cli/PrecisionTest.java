package dev.backdrift.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.backdrift.analysis.timing.Workloads;
import dev.backdrift.nativescore.report.Int16Report;
import dev.backdrift.pipeline.LoadOptions;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.Precision;
import dev.backdrift.sampler.Rule;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PrecisionTest extends CommandTest {
  private static final String TABLE = " --input label=1 --steps 5 -n 9 --seed 1";

  @ParameterizedTest
  @CsvSource({
    "digits, 64",
    "digits-learned, 64",
    "table, 64",
    "policy, 64",
    "fashion-unet, 8",
    "toy-heart, 64",
    "tabddpm-wilt, 64",
    "diffusion-ql-radio, 64",
    "policy-pendulum, 64",
    "unet-mnist, 8",
    "csdi-physio, 1",
    "flow-unet-mnist, 4",
    "flow-vit-mnist, 8",
    "edm-dit-mnist, 8",
    "edm-dit-mnist-wrapped, 8",
    "edm-planner-hopper, 2"
  })
  void samplesStayWithinAThirdOfAPercentOfTheSpread(String name, int rows) {
    Path model =
        Files.exists(EXAMPLES.resolve(name)) ? EXAMPLES.resolve(name) : SHARED.resolve(name);
    assumeTrue(Files.exists(model), "the model is not in this checkout");
    try (Pipeline floats = Pipeline.load(model);
        Pipeline integers = Pipeline.load(model, LoadOptions.DEFAULT.precision(Precision.INT16))) {
      for (Rule rule : new Rule[] {Rule.ddim(), Rule.ddpm()}) {
        assertThat(
                Int16Report.drift(
                    sample(floats, rule, rows),
                    sample(integers, rule, rows),
                    floats.layout().width()))
            .as("%s", rule)
            .isPositive()
            .isLessThan(3e-3);
      }
    }
  }

  private static float[] sample(Pipeline model, Rule rule, int rows) {
    int steps = Math.min(20, model.denoiser().config().schedule().size());
    return Workloads.request(model.sampler().rule(rule).steps(steps).build(), rows).sample(rows);
  }

  @ParameterizedTest
  @ValueSource(strings = {"float32", "int16"})
  void threadsThatShareARowKeepItsBits(String precision) {
    String job =
        "@digits --input label=3 --guidance 2 --steps 4 -n 1 --seed 1 --precision " + precision;
    assertThat(sample(job + " --threads 3")).isEqualTo(sample(job + " --threads 1"));
  }

  @Test
  void theFolderSetsTheDefaultAndTheRecordHoldsTheChoice() throws IOException {
    float[] floats = sample("@table" + TABLE);
    float[] integers = sample("@table --precision INT16 --batch 2" + TABLE);
    assertThat(integers).isNotEqualTo(floats);
    assertThat(err).contains("native engine in int16");
    assertThat(folder.resolve("out.npy.json"))
        .content()
        .containsPattern("\"precision\" ?: \"int16\"");
    assertThat(sample("@table --resume" + TABLE)).isEqualTo(floats);

    copyModel("table", "{'defaults': {'precision': 'int16', 'steps': 7}}");
    assertThat(sample("~model" + TABLE)).isEqualTo(integers);
    assertThat(sample("~model --precision float32" + TABLE)).isEqualTo(floats);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "@table --engine onnxruntime --precision int16 | engine onnxruntime was asked for; choose"
            + " precision float32",
        "gaussian:k=1,d=2 --precision int16 | closed-form",
        "@table --precision int8 | int16"
      })
  void isRefusedWhereItCannotRun(String options, String message) {
    assertThat(run("check " + options)).isNotZero();
    assertThat(err).contains(message);
  }

  @Test
  void checkReportsTheErrorAndWhereTheTimeGoes() {
    assertThat(run("check @table --precision int16 --verbose")).as(err).isZero();
    assertThat(out)
        .containsPattern("precision int16 in 4 layers; .* by 0.[01]\\d+% of their spread")
        .containsPattern("time .*s a row in the conditions' phase")
        .containsPattern("dense .*%");
  }

  @Test
  void compareJudgesItAndSavesItOnlyIfAsked() throws IOException {
    Path settings = copyModel("table", "{}").resolve("backdrift.json");
    String compare =
        "compare ~model --input label=1 --rules ddpm --steps 10 --reference-steps 10 --quality 0.3"
            + " -n 500 --seed 1 --save";
    assertThat(run(compare)).as(err).isZero();
    assertThat(out).contains("int16 is good enough");
    assertThat(settings).content().doesNotContain("precision");
    for (String more : new String[] {" --precision int16", ""}) {
      assertThat(run(compare + more)).as(err).isZero();
      assertThat(settings).content().contains("int16");
    }
  }
}
