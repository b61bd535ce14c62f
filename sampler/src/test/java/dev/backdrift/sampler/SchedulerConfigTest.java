package dev.backdrift.sampler;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.backdrift.sampler.data.Scaling;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SchedulerConfigTest {
  @ParameterizedTest
  @CsvSource({
    "use_beta_sigmas,true", "use_lu_lambdas,true", "algorithm_type,dpmsolver",
    "prediction_type,flow_prediction", "timestep_type,fractional", "solver_order,two",
    "_class_name,ScoreSdeVeScheduler", "a_setting_of_the_future,7"
  })
  void refusesByNameWhatItDoesNotImplement(String key, String text) {
    Object value = text.equals("true") ? (Object) true : text;
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Models.config("_class_name", "DPMSolverMultistepScheduler", key, value))
        .withMessageContaining(key);
  }

  @Test
  void refusesAMisspeltKeyEvenWhenItIsOff() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> SchedulerConfig.of(Map.of("Clip_Sample", false)))
        .withMessageContaining("did you mean 'clip_sample'");
  }

  @Test
  void ignoresLeftoversAsDiffusersDoes() {
    SchedulerConfig euler =
        Models.config(
            "_class_name", "EulerDiscreteScheduler", "clip_sample", true, "skip_prk_steps", true);
    assertThat(euler.clips()).isFalse();
    assertThat(Models.config("timestep_scaling", 10.0).rule()).hasToString("ddpm");
    assertThat(SchedulerConfig.of(Map.of()).clips()).isTrue();
  }

  @Test
  void aForeignRuleMustBeReplaced() {
    Denoiser denoiser = Models.constant(0, Models.config("_class_name", "PNDMScheduler"));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> denoiser.sampler().plan())
        .withMessageContainingAll("PNDMScheduler", "another rule");
    assertThat(denoiser.sampler().rule(Rule.ddim()).plan().steps()).isEqualTo(50);
  }

  @Test
  void refusesAnUnexplainedSecondHalfOfTheOutput() {
    ScoreModel model =
        ScoreModel.of(new Signature(List.of(3), true, false, List.of()), (_, _, _) -> {});
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Denoiser.of(model, Models.config()))
        .withMessageContaining("twice as wide");
  }

  @Test
  void otherClassesUseTheFirstHalfOfADoubledOutput() {
    ScoreModel doubled =
        ScoreModel.of(
            new Signature(List.of(1), true, false, List.of()),
            (_, buffers, _) ->
                buffers.output().copyFrom(MemorySegment.ofArray(new float[] {0.25f, 9})));
    SchedulerConfig config = Models.config("_class_name", "DPMSolverMultistepScheduler");
    assertThat(Denoiser.of(doubled, config).sampler().build().request().seed(1).sample(1))
        .isEqualTo(Models.constant(0.25, config).sampler().build().request().seed(1).sample(1));
  }

  @ParameterizedTest
  @CsvSource({
    "PNDMScheduler, ddim, 751 501 251 1",
    "EulerDiscreteScheduler, ddpm, 751 501 251 1",
    "DDIMScheduler, euler, 999 666 333 0",
    "DDPMScheduler, dpm++, 999 749 500 250"
  })
  void anAbsentSpacingIsThatOfTheRulesClass(String name, String rule, String levels) {
    SchedulerConfig config = Models.config("_class_name", name, "steps_offset", 1);
    Plan plan =
        Models.constant(0, config)
            .sampler()
            .rule(Rule.parse(rule))
            .spacing(config.diffusersSpacing(Rule.parse(rule)))
            .steps(4)
            .plan();
    assertThat(plan.levels().stream().limit(4).map(Level::formatTime))
        .containsExactly(levels.split(" "));
  }

  @Test
  void aNullFlagIsFalse() {
    assertThat(Models.config("clip_sample", null, "predict_epsilon", null).clips()).isFalse();
    Plan plan =
        Models.constant(0, Models.config("_class_name", "DDIMScheduler", "set_alpha_to_one", null))
            .sampler()
            .plan();
    assertThat(plan.levels().getLast().isClean()).isFalse();
  }

  @ParameterizedTest
  @CsvSource({
    "FlaxDDIMScheduler, DDIMScheduler",
    "DDIMParallelScheduler, DDIMScheduler",
    "DDPMParallelScheduler, DDPMScheduler",
    "FlaxDPMSolverMultistepScheduler, DPMSolverMultistepScheduler"
  })
  void twinsOfAClassGiveItsPlan(String twin, String plain) {
    assertThat(
            Models.constant(0, SchedulerConfig.of(Map.of("_class_name", twin)))
                .sampler()
                .plan()
                .fingerprint())
        .isEqualTo(
            Models.constant(0, SchedulerConfig.of(Map.of("_class_name", plain)))
                .sampler()
                .plan()
                .fingerprint());
  }

  @Test
  void aLastBetaOfOneIsZeroTerminalSnr() {
    List<Double> betas = List.of(0.1, 0.2, 0.5, 1.0);
    Denoiser model =
        Models.constant(0.5, Models.config("trained_betas", betas, "prediction_type", "sample"));
    assertThat(model.config().schedule().level(3).alphaBar()).isZero();
    for (String rule : List.of("ddpm", "ddim", "euler", "dpm++")) {
      assertThat(model.sampler().rule(Rule.parse(rule)).build().request().sample(1))
          .containsExactly(0.5f);
    }
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Models.config("trained_betas", betas))
        .withMessageContaining("needs v_prediction or sample");
  }

  @Test
  void aClipThatWouldCutScaledDataShortMustBeSettled() {
    double[] one = {1};
    double[] forty = {40};
    Scaling standard = Scaling.standard(forty, new double[] {12});
    SchedulerConfig clipping = Models.config("clip_sample", true);
    for (Scaling wide :
        List.of(
            standard,
            Scaling.quantile(new double[][] {{0, 1}}),
            Scaling.minMax(one, forty, 0, 255))) {
      for (SchedulerConfig config : List.of(clipping, Models.config("thresholding", true))) {
        assertThatIllegalArgumentException()
            .isThrownBy(() -> scaled(config, wide))
            .withMessageContaining("\"clip\": false");
      }
    }
    assertThat(scaled(clipping, Scaling.minMax(one, forty)).config().clips()).isTrue();
    assertThat(
            scaled(Models.config("clip_sample", true, "clip_sample_range", 5), standard)
                .config()
                .clips())
        .isTrue();
    assertThat(deviation(scaled(clipping.withClip(false), standard))).isBetween(11.4, 12.6);
    assertThat(deviation(scaled(clipping.withClip(true), standard))).isLessThan(9.5);
  }

  private static Denoiser scaled(SchedulerConfig config, Scaling scaling) {
    return Denoiser.builder(Models.unitGaussian(1), config).sampleScaling(scaling).build();
  }

  private static double deviation(Denoiser model) {
    return Math.sqrt(
        Models.variance(model.sampler().steps(200).build().request().seed(1).sample(4000), 0, 1));
  }

  @Test
  void aPlanSaysWhereItsClippingDepartsFromDiffusers() {
    Denoiser model = Models.constant(0, Models.config("clip_sample", true));
    assertThat(model.sampler().plan().notes()).isEmpty();
    assertThat(model.sampler().rule(Rule.ddim()).plan().notes())
        .singleElement()
        .asString()
        .contains("recompute-epsilon");
    assertThat(model.sampler().rule(Rule.ddim()).recomputeEpsilon(false).plan().notes()).isEmpty();
    assertThat(model.sampler().rule(Rule.euler()).plan().notes())
        .singleElement()
        .asString()
        .contains("\"clip\": false");
  }
}
