package dev.backdrift.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.pipeline.Pipeline;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import javax.imageio.ImageIO;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.jr.ob.JSON;

/**
 * {@code plan}, {@code calibrate}, {@code compare} and {@code experiment}, as a user types them.
 */
class AnalysisCommandsTest {
  private static final Path EXAMPLES = Path.of(System.getProperty("backdrift.root"), "examples");
  private static final String OBSERVATION = "observation=0" + ",0".repeat(16);

  @TempDir private Path folder;

  private record Printed(int exit, String out, String err) {
    Map<String, Object> json() {
      assertThat(exit).as(err).isZero();
      return JSON.std.mapFrom(out);
    }
  }

  @Test
  void aReportThatCannotBeWrittenFailsTheCommand() {
    PrintWriter closed = new PrintWriter(new StringWriter());
    closed.close();
    StringWriter err = new StringWriter();
    assertThat(Main.run(closed, new PrintWriter(err), "plan", "gaussian:k=1,d=2", "--json"))
        .isEqualTo(1);
    assertThat(err.toString()).contains("standard output");
  }

  @Test
  void planGivesTheExactDistancesAsJsonAndAPlot() throws IOException {
    Path plot = folder.resolve("plan.png");
    var json = run("plan gaussian:k=8,d=1024 --rule simple --steps 500 --json --plot", plot).json();
    assertThat((double) json.get("delta_1")).isCloseTo(0.037605, within(1e-6));
    assertThat((double) json.get("tv_canonical")).isCloseTo(0.3228, within(1e-4));
    assertThat((double) json.get("tv_auxiliary")).isCloseTo(0.0145, within(1e-4));
    assertThat((double) json.get("tv_matched")).isCloseTo(0.0145, within(1e-4));
    assertThat((List<?>) json.get("steps")).hasSize(499);
    assertThat(ImageIO.read(plot.toFile())).isNotNull();
  }

  @Test
  void planPointsOutAScheduleThatEndsFarFromNoise() {
    Printed printed = run("plan gaussian:k=2,d=4 --schedule levels:0.99,0.8,0.58");
    assertThat(printed.exit()).isZero();
    assertThat(printed.out())
        .startsWith("The schedule ends far from pure noise (abar 0.58)")
        .contains("mismatch");
  }

  @Test
  void planClaimsNoSingleDeltaForALearnedVariance() {
    var json = run("plan --steps 20 --json", EXAMPLES.resolve("digits-learned")).json();
    assertThat(json).containsEntry("delta_1", null).doesNotContainKey("tv_canonical");
    assertThat(json.get("advice").toString()).contains("top of the learned range");
  }

  @Test
  void compareShowsShrinkage() {
    var json =
        run("compare gaussian:k=8,d=8 --schedule cosine@100 --steps 10 --spacing trailing"
                + " --rules ddim,ddpm,custom:1,1 --quality 0.08 -n 4000 --seed 1 --json")
            .json();
    List<Double> ratios =
        ((List<?>) json.get("trials"))
            .stream().map(trial -> (Double) ((Map<?, ?>) trial).get("deviation_ratio")).toList();
    assertThat(ratios).hasSize(3);
    assertThat(ratios.get(0)).isCloseTo(0.8835, within(0.015));
    assertThat(ratios.get(1)).isCloseTo(0.8249, within(0.015));
  }

  @Test
  void compareCalibratesWithoutWritingAndCalibrateUnlocksTheAnalyticRules() throws IOException {
    Path model = copyOfPolicy();
    Printed compared =
        run(
            "compare -n 300 --seed 1 --rules analytic-dpm --steps 5,20 --quality 0.4 --input",
            OBSERVATION,
            model);
    assertThat(compared.out()).contains("Gamma was estimated", "Pick: --rule analytic-dpm");
    assertThat(run("plan --rule analytic-dpm", model).err()).contains("backdrift calibrate");

    assertThat(run("calibrate -n 64 --seed 1 --input", OBSERVATION, model).out())
        .contains("standard error");
    assertThat(run("plan --rule analytic-dpm --steps 8 --spacing optimal", model).exit()).isZero();
  }

  @Test
  void calibrateDrawsFromAllOfASortedFile() throws IOException {
    Path model = copyOfPolicy();
    String sorted =
        "-0.5,-0.5,-0.5,-0.5,-0.5,-0.5\n".repeat(500) + "0.5,0.5,0.5,0.5,0.5,0.5\n".repeat(500);
    Path data = Files.writeString(folder.resolve("data.csv"), sorted);
    assertThat(run("calibrate -n 200 --seed 1 --input", OBSERVATION, "--data", data, model).exit())
        .isZero();
    try (Pipeline loaded = Pipeline.load(model)) {
      assertThat(loaded.calibration().rows()).isEqualTo(200);
      assertThat(loaded.calibration().dataVariance()).isCloseTo(0.25, within(0.01));
    }
  }

  @Test
  void experimentWritesATableAndAPlotForTheMixture() throws IOException {
    assertThat(run("experiment --only mixture --effort 0.03 --seed 1 -o", folder).exit()).isZero();
    List<List<String>> table =
        Files.readAllLines(folder.resolve("mixture.csv")).stream()
            .map(line -> List.of(line.split(",")))
            .toList();
    List<String> header = table.getFirst();
    List<String> row =
        table.stream()
            .filter(r -> r.subList(0, 3).equals(List.of("simple", "50", "256")))
            .findFirst()
            .orElseThrow();
    assertThat(Double.parseDouble(row.get(header.indexOf("tv_canonical_estimate"))))
        .isGreaterThan(0.85);
    assertThat(Double.parseDouble(row.get(header.indexOf("tv_matched_estimate")))).isLessThan(0.4);
    assertThat(ImageIO.read(folder.resolve("mixture.png").toFile())).isNotNull();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "plan gaussian:k=2,d=4 --plot plan.svg | must end in .png",
        "compare gaussian:k=2,d=4 --quality 0.1 --like-ddpm 5 | not both",
        "compare gaussian:k=2,d=4 --rules ddpn | ddpm",
        "compare gaussian:k=2,d=4 --save | needs a model folder",
        "compare gaussian:k=2,d=4 -n 5 | 32 to 200000 rows",
        "compare gaussian:k=2,d=1000000 | too wide",
        "compare gaussian:k=2,d=4 --data absent.csv | absent.csv",
        "calibrate gaussian:k=2,d=4 -n 1 | -n must be 2 or more",
        "experiment -o unused --only steps,score | Valid: dimension, steps, rank, delta,"
            + " score-error",
        "experiment -o unused --effort 0 | effort"
      })
  void refusesBadInput(String command, String cause) {
    Printed printed = run(command);
    assertThat(printed.exit()).isEqualTo(2);
    assertThat(printed.err()).contains(cause);
  }

  private Path copyOfPolicy() throws IOException {
    Path copy = Files.createDirectory(folder.resolve("policy"));
    for (String name : List.of("model.onnx", "scheduler_config.json")) {
      Files.copy(EXAMPLES.resolve("policy").resolve(name), copy.resolve(name));
    }
    return copy;
  }

  private static Printed run(String words, Object... more) {
    String[] args =
        Stream.concat(Stream.of(words.split(" ")), Stream.of(more).map(Object::toString))
            .toArray(String[]::new);
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    int exit = Main.run(new PrintWriter(out), new PrintWriter(err), args);
    return new Printed(exit, out.toString(), err.toString());
  }
}
