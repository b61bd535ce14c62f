package dev.backdrift.sampler;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.options.Spacing;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.ValueSource;

class RuleTest {
  static final List<String> RULES = Models.RULES;

  /** One step of B4, from a level to a lower one. */
  private static float step(Sampler.Builder builder, int from, int to, float x, float z) {
    return builder
        .levels(from, to)
        .keepNoise(true)
        .noise(Models.noise(z))
        .build()
        .request()
        .start(new float[] {x})
        .sample(1)[0];
  }

  @ParameterizedTest
  @CsvSource({"epsilon,0.5", "sample,1.059062", "v_prediction,-0.609600", "score,-0.598641"})
  void everyPredictionTypeGivesTheSameStep(String type, double output) {
    Denoiser denoiser =
        Models.constant(output, Models.config("trained_betas", Models.B4, "prediction_type", type));
    assertThat(step(denoiser.sampler().rule(Rule.ddim()), 3, 1, 1, 0))
        .isCloseTo(1.163219f, within(2e-6f));
    assertThat(step(denoiser.sampler().rule(Rule.ddpm()), 3, 1, 1, 0))
        .isCloseTo(1.007274f, within(2e-6f));
  }

  @ParameterizedTest
  @CsvSource({"DDIMScheduler,1.113103", "DDPMScheduler,1.767222"})
  void ddimKeepsEpsilonOnlyUnderItsOwnConfig(String scheduler, float expected) {
    Denoiser denoiser =
        Models.constant(
            0.5,
            Models.config(
                "trained_betas", Models.B4, "clip_sample", true, "_class_name", scheduler));
    assertThat(step(denoiser.sampler().rule(Rule.ddim()), 3, 1, 2, 0))
        .isCloseTo(expected, within(2e-6f));
  }

  @Test
  void stepsFromZeroSignal() {
    Denoiser denoiser =
        Models.constant(
            0.5,
            Models.config(
                "trained_betas",
                Models.B4,
                "rescale_betas_zero_snr",
                true,
                "prediction_type",
                "v_prediction"));
    assertThat(step(denoiser.sampler().rule(Rule.ddim()), 3, 2, 1, 0))
        .isCloseTo(0.734359f, within(2e-6f));
    // The general update is not defined there, and DDPM's step stands in.
    assertThat(step(denoiser.sampler().rule(Rule.simple()), 3, 2, 1, 1))
        .isCloseTo(step(denoiser.sampler().rule(Rule.ddpm()), 3, 2, 1, 1), within(1e-6f));
  }

  @ParameterizedTest
  @CsvSource({"-1,0.482492", "0,0.606180", "1,0.761577"})
  void learnedRangeInterpolatesTheLogVariance(float head, float deviation) {
    ScoreModel model =
        ScoreModel.of(
            new Signature(List.of(1), true, false, List.of()),
            (_, buffers, _) -> buffers.output().setAtIndex(JAVA_FLOAT, 1, head));
    Denoiser denoiser =
        Denoiser.of(
            model, Models.config("trained_betas", Models.B4, "variance_type", "learned_range"));
    assertThat(step(denoiser.sampler(), 3, 1, 0, 1)).isCloseTo(deviation, within(2e-6f));
  }

  @ParameterizedTest
  @FieldSource("RULES")
  void returnsTheCleanEstimateAfterAnyNumberOfSteps(String rule) {
    Denoiser denoiser = Models.constant(0.25, Models.config("prediction_type", "sample"));
    for (int steps = 1; steps <= 3; steps++) {
      assertThat(denoiser.sampler().rule(Rule.parse(rule)).steps(steps).build().request().sample(5))
          .containsOnly(0.25f);
    }
    assertThat(Rule.parse(rule)).hasToString(rule);
  }

  @Test
  void ancestralStepsStayFiniteOnCosine() {
    Denoiser denoiser =
        Denoiser.of(Models.unitGaussian(4), Models.config("beta_schedule", Models.COSINE));
    for (int steps = 2; steps <= 10; steps++) {
      Sampler sampler =
          denoiser
              .sampler()
              .rule(Rule.eulerAncestral())
              .spacing(Spacing.TRAILING)
              .steps(steps)
              .build();
      assertThat(Models.variance(sampler.request().seed(1).sample(200), 0, 4)).isBetween(0.05, 1.0);
    }
  }

  @ParameterizedTest
  @CsvSource({"ddim,0.8835", "ddpm,0.8249"})
  void fewStepsShrinkAUnitGaussian(String rule, double deviation) {
    Sampler sampler =
        Denoiser.of(
                Models.unitGaussian(1),
                Models.config("beta_schedule", Models.COSINE, "num_train_timesteps", 100))
            .sampler()
            .rule(Rule.parse(rule))
            .spacing(Spacing.TRAILING)
            .steps(10)
            .build();
    assertThat(Math.sqrt(EffectiveNoise.of(sampler.plan()).outputVariance(1)))
        .isCloseTo(deviation, within(1e-4));
    assertThat(Math.sqrt(Models.variance(sampler.request().seed(1).sample(100_000), 0, 1)))
        .isCloseTo(deviation, within(0.008));
  }

  @Test
  void refusesABadVarianceAndNamesTheStep() {
    Sampler.Builder builder =
        Models.constant(0, Models.config("trained_betas", Models.B4)).sampler();
    Rule negativeAtTwo =
        Rule.custom(
            "mine",
            step -> new Rule.Coefficients(step.beta(), step.from().time() == 2 ? -0.1 : 0.1));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> builder.rule(negativeAtTwo).plan())
        .withMessageContainingAll("mine", "step 2 of 4 (level 2)");
    for (String rule : List.of("custom:1,NaN", "exact:0", "ddim:5")) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> builder.rule(Rule.parse(rule)).plan())
          .withMessageContaining("step 1 of 4");
    }
    assertThatIllegalArgumentException()
        .isThrownBy(() -> builder.rule(Rule.improvedDdpm()).plan())
        .withMessageContaining("variance");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"ddmp", "ddpm:1", "mixed", "mixed:2", "ddim:x", "dpm++:4", "unipc:1.5", "ddim:-1"})
  void refusesBadNames(String text) {
    assertThatIllegalArgumentException().isThrownBy(() -> Rule.parse(text));
  }

  @Test
  void fingerprintFollowsTheNumbers() {
    Denoiser denoiser = Models.constant(0, Models.config());
    assertThat(
            RULES.stream()
                .limit(5)
                .map(rule -> denoiser.sampler().rule(Rule.parse(rule)).plan().fingerprint()))
        .doesNotHaveDuplicates();
    assertThat(denoiser.sampler().steps(10).plan().fingerprint())
        .isEqualTo(denoiser.sampler().steps(10).spacing(Spacing.LEADING).plan().fingerprint());
  }
}
