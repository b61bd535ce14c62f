package dev.backdrift.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.pipeline.format.binary.Safetensors;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Other people's flow and EDM models against their authors' runs, and the commands on those
 * processes.
 */
class FlowsAndEdmTest extends CommandTest {
  private static final String FLOW =
      "'process': {'kind': 'flow', 'data_at': 1, 'predicts': 'velocity'}";

  private static Path shared(String name) {
    assumeTrue(Files.isDirectory(SHARED.resolve(name)), "the model is not in this checkout");
    return SHARED.resolve(name);
  }

  private static float[] tensor(Path model, String name, List<Integer> shape) {
    try (RowReader reader =
        Safetensors.read(model.resolve("reference.safetensors")).open(Layout.of(name, shape))) {
      return reader.readAll();
    }
  }

  private String csv(String name, float[] values, int width) throws IOException {
    StringBuilder text = new StringBuilder();
    for (int i = 0; i < values.length; i++) {
      text.append(values[i]).append((i + 1) % width == 0 ? "\n" : ",");
    }
    Files.writeString(folder.resolve(name + ".csv"), (width == 1 ? name + "\n" : "") + text);
    return "~" + name + ".csv";
  }

  private static void assertAgrees(float[] actual, float[] expected) {

    assertThat(actual).containsExactly(expected, within(1e-3f));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "flow-unet-mnist | 32 | result_unguided | --steps 29",
        "flow-unet-mnist | 32 | result | --steps 29 --guidance 3",
        "flow-vit-mnist | 28 | result_unguided | --steps 50",
        "flow-vit-mnist | 28 | result | --steps 50 --guidance 2 --guidance-interval 0.3,0.7",
        "edm-dit-mnist | 28 | result | --rule heun",
        "edm-dit-mnist-wrapped | 28 | result | --seed 1"
      })
  void imagesAreTheAuthors(String name, int side, String result, String options)
      throws IOException {
    Path model = shared(name);
    List<Integer> shape = List.of(1, side, side);
    assertAgrees(
        sample(
            "%"
                + name
                + " "
                + options
                + " --start "
                + csv("start", tensor(model, "start", shape), side * side)
                + " --input label="
                + csv("label", tensor(model, "label", List.of()), 1)),
        tensor(model, result, shape));
    assertThat(run("check %" + name)).as(err).isZero();
    assertThat(out).doesNotContain("WARNING");
  }

  @Test
  void thePolicyIsTheAuthors() throws IOException {
    Path model = shared("flow-policy-pendulum");
    // The reference is standardised, so the folder's scalings are left out.
    copyModel(model, "{" + FLOW + "}");
    assertAgrees(
        sample(
            "~model --steps 10 --start "
                + csv("sample", tensor(model, "start", List.of(1)), 1)
                + " --input observation="
                + csv("observation", tensor(model, "observation", List.of(3)), 3)),
        tensor(model, "result", List.of(1)));
  }

  @Test
  void thePlannerKeepsItsCleanFirstState() throws IOException {
    Path model = shared("edm-planner-hopper");
    List<Integer> shape = List.of(300, 15);
    float[] mean = Arrays.copyOf(tensor(model, "state_mean", List.of()), 15);
    float[] std = Arrays.copyOf(tensor(model, "state_std", List.of()), 15);
    Arrays.fill(std, 12, 15, 1);
    copyModel(
        model,
        "{'known': 'clean', 'defaults': {'steps': 5}, 'scaling': {'sample': {'mean': %s, 'std': %s}}}"
            .formatted(Arrays.toString(mean), Arrays.toString(std)));
    float[] first = tensor(model, "initial_state", List.of(12));
    float[] known = new float[8 * 4500];
    Arrays.fill(known, Float.NaN);
    for (int row = 0; row < 8; row++) {
      System.arraycopy(first, 12 * row, known, 4500 * row, 12);
    }
    assertAgrees(
        sample(
            "~model --start "
                + csv("start", tensor(model, "start", shape), 4500)
                + " --known "
                + csv("known", known, 4500)),
        tensor(model, "result", shape));
    assertThat(err).contains("euler, 5 steps, karras spacing, clean known values");
  }

  @Test
  void aTrainedFlowIsPlannedCalibratedAndCompared() throws IOException {
    copyModel(shared("flow-policy-pendulum"), "{" + FLOW + "}");
    String model = " ~model --input observation=0.3,-1,0.5 --seed 1";
    assertThat(run("plan ~model --rule simple --match-noise")).as(err).isZero();
    assertThat(out).contains("exactly the right amount of noise");
    assertThat(run("calibrate -n 200" + model)).as(err).isZero();
    assertThat(sample(model.strip() + " -n 3 --rule analytic-dpm --steps 5 --spacing optimal"))
        .hasSize(3);
    assertThat(run("compare --rules euler,ddpm --steps 4,30 --reference-steps 30 -n 500" + model))
        .as(err)
        .isZero();
    assertThat(out).contains("heun at 30 steps");

    Files.writeString(
        folder.resolve("model/backdrift.json"),
        "{" + FLOW.replace('\'', '"').replace('1', '0') + "}");
    assertThat(run("plan ~model --rule analytic-dpm")).isEqualTo(2);
    assertThat(err).contains("another process");
  }

  @ParameterizedTest
  @ValueSource(strings = {"flow", "edm"})
  void matchingRemovesTheDimensionOnEveryProcess(String process) {
    assertThat(run("plan gaussian:k=8,d=65536 --rule simple --steps 500 --schedule " + process))
        .as(err)
        .isZero();
    assertThat(out)
        .containsPattern("canonical (1\\.0|0\\.99)\\d+, auxiliary 0\\.0\\d+, matched 0\\.0\\d+");
  }

  @Test
  void aScaledModelCarriesOnFromItsStateOrFromItsSamples() throws IOException {
    copyModel("table", "{'scaling': {'sample': {'mean': 1000, 'std': 38}}, 'whole_columns': [0]}");
    String job = "~model --input label=1 --rule ddim --seed 1 ";
    float[] whole = sample(job + "-n 3 --levels 900,600,300,0");
    assertThat(run("sample " + job + "-n 3 --levels 900,600 --keep-noise -o ~state.csv"))
        .as(err)
        .isZero();
    assertThat(sample(job + "--levels 600,300,0 --start-level 600 --start ~state.csv"))
        .containsExactly(whole, within(1e-2f));

    String from = "--from " + csv("from", whole, 30);
    assertThat(sample(job + from + " --start-level 0")).containsExactly(whole, within(3f));
    assertThat(run("sample " + job + from + " -o ~out.npy")).isEqualTo(2);
    assertThat(err).contains("from requires a start level");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "table | {" + FLOW + "} | has both",
        "table | {'timestep': {'input': 'sigmas'}} | did you mean 'sigma'",
        "table | {'timestep': {'input': 'alpha_bar'}} | the probe's times lie outside",
        "table | {'sample': {'noise_std': 0}} | noise_std",
        "flow | {'process': {'kind': 'flow', 'predicts': 'velocity'}} | 'process.data_at' must be",
        "flow | {'process': {'kind': 'edm', 'sigma_data': 1, 'sigma_min': 1, 'sigma_max': 9}} |"
            + " 'process.preconditioned' must be",
        "flow | {" + FLOW + "} | 1000} in backdrift.json"
      })
  void aFolderThatIsInDoubtIsRefused(String kind, String settings, String message)
      throws IOException {
    Path model = copyModel("table", settings);
    if (kind.equals("flow")) {
      Files.delete(model.resolve("scheduler_config.json"));
    }
    assertThat(run("check ~model")).isEqualTo(2);
    assertThat(err).contains(message);
  }
}
