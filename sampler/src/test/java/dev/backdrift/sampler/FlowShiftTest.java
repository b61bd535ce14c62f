package dev.backdrift.sampler;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.model.Signature;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Expected sigmas are those of diffusers 0.35's scheduler, given each pipeline's arguments. */
class FlowShiftTest {
  private static Denoiser createModel(String pipelineClass, String shape, Object... settings) {
    Map<String, Object> json =
        new HashMap<>(
            Map.of(
                "_class_name",
                "FlowMatchEulerDiscreteScheduler",
                "use_dynamic_shifting",
                true,
                "shift",
                3));
    for (int i = 0; i < settings.length; i += 2) {
      json.put((String) settings[i], settings[i + 1]);
    }
    List<Integer> axes = Arrays.stream(shape.split("x")).map(Integer::valueOf).toList();
    return Denoiser.of(
        Models.pointwise(new Signature(axes, false, false, List.of()), (_, x) -> x),
        SchedulerConfig.of(json, pipelineClass));
  }

  private static void assertSigmas(Sampler.Builder builder, String sigmas) {
    double[] expected = Arrays.stream(sigmas.split(" ")).mapToDouble(Double::parseDouble).toArray();
    List<Level> levels = builder.steps(expected.length).plan().levels();
    assertThat(levels.stream().limit(expected.length).mapToDouble(Level::noise).toArray())
        .containsExactly(expected, within(1e-6));
  }

  @ParameterizedTest
  @CsvSource({
    "FluxPipeline, 1024x2, exponential, 0, , 1 0.849235 0.652489 0.384945",
    "'', 1024x2, exponential, 0, , 1 0.849235 0.652489 0.384945",
    "'', 3, exponential, 0, 1.15, 1 0.904531 0.759511 0.512844",
    "'', 3, exponential, 0, 1.15, 1",
    "'', 3, linear, 0, 1.15, 1 0.775281 0.534884 0.277108",
    "QwenImagePipeline, 1024x2, exponential, 0.02, , 1 0.759778 0.446293 0.02",
    "StableDiffusion3Pipeline, 1x64x64, exponential, 0, , 1 0.789954 0.484967 0.001876"
  })
  void aDynamicShiftGivesThePipelinesSigmas(
      String pipelineClass, String shape, String type, double terminal, Double mu, String sigmas) {
    Sampler.Builder builder =
        createModel(pipelineClass, shape, "time_shift_type", type, "shift_terminal", terminal)
            .sampler();
    assertSigmas(mu == null ? builder : builder.mu(mu), sigmas);
  }

  @Test
  void cogView4TakesUnshiftedTimesteps() {
    Denoiser model =
        createModel(
            "CogView4Pipeline",
            "1x64x64",
            "time_shift_type",
            "linear",
            "base_shift",
            0.25,
            "max_shift",
            0.75);
    assertSigmas(model.sampler(), "1 0.84 0.636364 0.368421 0.001749");
    List<Level> levels = model.sampler().steps(5).plan().levels().subList(0, 5);
    assertThat(levels.stream().mapToDouble(model.config()::timeInput).toArray())
        .containsExactly(new double[] {1000, 750, 500, 250, 1}, within(1e-9));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> model.sampler().startLevel(0.5).plan())
        .withMessageContaining("unshifted timesteps");
  }

  @Test
  void aMissingOrUnusableMuIsRefused() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> createModel("", "3").sampler().plan())
        .withMessageContainingAll("needs mu", "shape [3]", "base_shift and max_shift");
    assertSigmas(
        createModel("", "3", "base_shift", 1.15).sampler(), "1 0.904531 0.759511 0.512844");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> createModel("Flux2Pipeline", "16x2").sampler().plan())
        .withMessageContainingAll("needs mu", "Flux2Pipeline");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> createModel("", "3", "time_shift_type", "linear").sampler().mu(-1).plan())
        .withMessageContainingAll("0.1 to 1000", "got -1");
    assertThatIllegalArgumentException()
        .isThrownBy(
            () -> createModel("", "3", "use_dynamic_shifting", false).sampler().mu(1).plan())
        .withMessageContaining("use_dynamic_shifting");
  }

  /**
   * The new grid is {@code linspace(1, 0.001, 4)[:-1]} under a shift of 3, less 1e-6 at the top.
   */
  @ParameterizedTest
  @CsvSource({
    "UniPC, 0.36.0, 0.999666 0.856775 0.599640, 999 856 599",
    "UniPC, 0.37.0.dev0, 0.999999 0.857326 0.600719, 999 857 600",
    "UniPC, 1.0.0, 0.999999 0.857326 0.600719, 999 857 600",
    "DPMSolver, 0.37.0, 0.999666 0.856775 0.599640, 999 856 599"
  })
  void flowSigmasFollowTheDiffusersVersion(
      String solver, String version, String sigmas, String timesteps) {
    SchedulerConfig config =
        Models.config(
            "_class_name",
            solver + "MultistepScheduler",
            "_diffusers_version",
            version,
            "use_flow_sigmas",
            true,
            "flow_shift",
            3,
            "prediction_type",
            "flow_prediction");
    Sampler.Builder builder = Models.constant(0, config).sampler();
    assertSigmas(builder, sigmas);
    assertThat(
            builder.plan().levels().stream()
                .limit(3)
                .map(level -> "" + Math.round(config.timeInput(level))))
        .containsExactly(timesteps.split(" "));
  }
}
