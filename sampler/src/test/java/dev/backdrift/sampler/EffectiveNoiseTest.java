package dev.backdrift.sampler;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.level.Transition;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.ValueSource;

class EffectiveNoiseTest {
  static final List<String> RULES = Models.RULES;

  private static Sampler.Builder gaussian(int k, int d, String rule, int steps) {
    return Denoiser.of(new GaussianModel(k, d), "log-snr")
        .sampler()
        .rule(Rule.parse(rule))
        .steps(steps);
  }

  @ParameterizedTest
  @FieldSource("RULES")
  void predictsTheVarianceOfRealRuns(String rule) {
    Sampler sampler = gaussian(1, 2, rule, 40).keepNoise(true).build();
    EffectiveNoise noise = EffectiveNoise.of(sampler.plan());
    float[] samples = sampler.request().seed(3).sample(20_000);
    // Four standard errors of a variance.
    assertThat(Models.variance(samples, 0, 2) / noise.outputVariance(1)).isCloseTo(1, within(0.04));
    assertThat(Models.variance(samples, 1, 2) / noise.outputVariance(0)).isCloseTo(1, within(0.04));
  }

  @ParameterizedTest
  @ValueSource(strings = {"ddpm", "ddim", "ddim:0.5", "exact:0.8", "exact:1.5"})
  void exactRulesLeaveNoDeviation(String rule) {
    for (EffectiveNoise.Step step : EffectiveNoise.of(gaussian(8, 16, rule, 50).plan()).steps()) {
      assertThat(step.delta()).isCloseTo(0, within(1e-9));
      assertThat(step.mismatch()).isCloseTo(0, within(1e-9));
    }
  }

  @Test
  void reportsThePapersCoefficients() {
    for (EffectiveNoise.Step step :
        EffectiveNoise.of(gaussian(8, 16, "simple", 50).plan()).steps()) {
      double beta = new Transition(step.from(), step.to()).beta();
      assertThat(step.eta() / beta).isCloseTo(1, within(1e-9));
      assertThat(step.sigma2() / beta).isCloseTo(1, within(1e-9));
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"simple", "ddpm-large", "exponential", "custom:1,0.5", "analytic-dpm", "ddpm"})
  void matchingLeavesTheTargetsNoise(String rule) {
    Sampler sampler = gaussian(1, 2, rule, 25).matchNoise(true).build();
    Plan.Matching matching = sampler.plan().matching().orElseThrow();
    assertThat(matching.mismatch()).isCloseTo(0, within(1e-8));
    double wanted = Schedule.logSnr(25).level(0).noiseVariance();
    assertThat(Models.variance(sampler.request().seed(1).sample(20_000), 1, 2) / wanted)
        .isCloseTo(1, within(0.04));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void matchingStaysInsideATrainedModelsLevels(boolean wholeTime) {
    ScoreModel zero =
        Models.pointwise(new Signature(List.of(1), false, wholeTime, List.of()), (_, _) -> 0);
    Plan plan =
        Denoiser.of(zero, Models.config("prediction_type", "sample"))
            .sampler()
            .rule(Rule.simple())
            .steps(50)
            .matchNoise(true)
            .plan();
    Plan.Matching matching = plan.matching().orElseThrow();
    assertThat(matching.target().time()).isPositive();
    assertThat(plan.levels().getLast().alphaBar())
        .isLessThanOrEqualTo(plan.schedule().level(0).alphaBar());
    assertThat(plan.levels().stream().allMatch(level -> level.time() % 1 == 0))
        .isEqualTo(wholeTime);
    double left =
        EffectiveNoise.of(plan).outputVariance(0, plan.levels().getFirst().noiseVariance());
    assertThat(left / matching.target().noiseVariance() - 1)
        .isCloseTo(matching.mismatch(), within(1e-9));
    assertThat(matching.mismatch()).isCloseTo(0, within(wholeTime ? 0.1 : 1e-9));
  }
}
