package dev.backdrift.sampler;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.data.RowSource;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.options.Spacing;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Every rule on every process, against exact networks. */
class ProcessTest {
  static final List<String> KINDS = Networks.KINDS;
  static final List<String> CONTINUOUS = KINDS.subList(2, KINDS.size());

  private static Denoiser normal(String kind) {
    return Networks.of(kind, 1, Networks.normal(1, 0.25));
  }

  @Test
  void theDefaultRuleIsNotHeunAtFewSteps() {
    Denoiser edm = normal("edm-raw");
    for (int steps : new int[] {4, 8, 11}) {
      Sampler sampler = edm.sampler().steps(steps).build();
      assertThat(sampler.plan().notes())
          .anyMatch(note -> note.contains("replaces the default heun"));
      float[] samples = sampler.request().seed(1).sample(4000);
      assertThat(Math.sqrt(Models.variance(samples, 0, 1)))
          .as("%d steps", steps)
          .isCloseTo(0.5, within(0.1));
    }
    assertThat(edm.sampler().steps(12).plan().rule()).isEqualTo(Rule.heun());
    assertThat(edm.sampler().steps(4).rule(Rule.heun()).plan().rule()).isEqualTo(Rule.heun());
    assertThat(edm.sampler().levels(80, 0.1).plan().rule()).isEqualTo(Rule.dpmSolver(2));
    Denoiser discrete = Models.constant(0, Models.config("_class_name", "HeunDiscreteScheduler"));
    assertThat(discrete.sampler().steps(2).plan().rule()).isEqualTo(Rule.dpmSolver(2));
  }

  /** The mean of a linear model is its path without noise. */
  private static float mean(Sampler.Builder builder) {
    return builder.noise(Models.noise(0)).build().request().sample(1)[0];
  }

  @ParameterizedTest
  @FieldSource("CONTINUOUS")
  void everyRuleTendsToTheData(String kind) {
    Denoiser model = normal(kind);
    for (String rule : Models.RULES) {
      if (!rule.equals("renoise") && !rule.startsWith("custom")) {
        Sampler.Builder builder = model.sampler().rule(Rule.parse(rule)).steps(1000);
        assertThat(EffectiveNoise.of(builder.plan()).outputVariance(0.25))
            .as(rule)
            .isCloseTo(0.25, within(0.006));
        assertThat(mean(builder)).as(rule).isCloseTo(1, within(0.01f));
      }
    }
  }

  @ParameterizedTest
  @FieldSource("CONTINUOUS")
  void effectiveNoisePredictsRealRunsOfFewSteps(String kind) {
    Denoiser model = normal(kind);
    for (String rule : Models.RULES) {
      Sampler sampler = model.sampler().rule(Rule.parse(rule)).steps(8).build();
      // Four standard errors of a variance.
      assertThat(
              Models.variance(sampler.request().seed(1).sample(10_000), 0, 1)
                  / EffectiveNoise.of(sampler.plan()).outputVariance(0.25))
          .as(rule)
          .isCloseTo(1, within(0.057));
    }
  }

  @ParameterizedTest
  @CsvSource({"velocity-1,heun", "velocity-1,midpoint", "edm-raw,heun", "edm-raw,midpoint"})
  void twoCallsAStepGiveSecondOrder(String kind, String rule) {
    IntToDoubleFunction variance =
        steps ->
            EffectiveNoise.of(normal(kind).sampler().rule(Rule.parse(rule)).steps(steps).plan())
                .outputVariance(0.25);
    double exact = variance.applyAsDouble(4000);
    assertThat(
            Math.abs((variance.applyAsDouble(40) - exact) / (variance.applyAsDouble(80) - exact)))
        .isGreaterThan(3.5);
  }

  @Test
  void defaultsAreTheInventors() {
    Plan flow = normal("velocity-1").sampler().plan();
    assertThat(flow.rule() + " " + flow.evaluations() + " " + flow.levels().get(1).formatTime())
        .isEqualTo("euler 20 0.05");
    assertThat(normal("velocity-1").sampler().rule(Rule.midpoint()).plan().evaluations())
        .isEqualTo(40);
    Plan edm = normal("edm-raw").sampler().plan();
    assertThat(edm.rule() + " " + edm.evaluations() + " " + edm.levels().get(1).formatTime())
        .isEqualTo("heun 35 57.586");
  }

  @ParameterizedTest
  @FieldSource("CONTINUOUS")
  void matchingLeavesTheTargetsNoiseInTheProcesssOwnState(String kind) {
    for (String rule : List.of("simple", "ddpm-large", "exponential")) {
      Sampler sampler =
          Networks.of(kind, 1, Networks.normal(0, 0))
              .sampler()
              .rule(Rule.parse(rule))
              .steps(50)
              .matchNoise(true)
              .build();
      double noise = sampler.plan().matching().orElseThrow().target().noise();
      assertThat(Models.variance(sampler.request().seed(1).sample(10_000), 0, 1) / (noise * noise))
          .as(rule)
          .isCloseTo(1, within(0.057));
    }
  }

  @ParameterizedTest
  @FieldSource("CONTINUOUS")
  void aCalibrationRestoresTheVarianceThatFewStepsLose(String kind) {
    Denoiser model = normal(kind);
    SplittableRandom random = new SplittableRandom(1);
    float[] data = new float[4000];
    for (int i = 0; i < data.length; i++) {
      data[i] = (float) random.nextGaussian(1, 0.5);
    }
    Calibration calibration =
        model.sampler().build().request().seed(1).calibrate(data.length, RowSource.of(data, 1));
    for (Spacing spacing : List.of(Spacing.KARRAS, Spacing.OPTIMAL)) {
      Sampler.Builder builder = model.sampler().steps(8).spacing(spacing).calibration(calibration);
      assertThat(EffectiveNoise.of(builder.rule(Rule.ddpm()).plan()).outputVariance(0.25))
          .isLessThan(0.18);
      assertThat(EffectiveNoise.of(builder.rule(Rule.analyticDpm()).plan()).outputVariance(0.25))
          .as("%s", spacing)
          .isCloseTo(0.25, within(0.02));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"flow", "flow:0", "edm"})
  void closedFormsGiveTheProcesssOwnLaw(String process) {
    Sampler sampler =
        Denoiser.of(new GaussianModel(1, 2), process)
            .sampler()
            .rule(Rule.ddpm())
            .steps(4)
            .keepNoise(true)
            .build();
    double noise = sampler.plan().levels().getLast().noise();
    assertThat(Models.variance(sampler.request().seed(1).sample(10_000), 1, 2) / (noise * noise))
        .isCloseTo(1, within(0.057));
  }

  @ParameterizedTest
  @FieldSource("KINDS")
  void aSoundNetworkRaisesNoDoubt(String kind) {
    assertThat(normal(kind).findPredictionTypeWarning()).isEmpty();
  }

  @Test
  void aFlowThatRunsTheOtherWayGivesAWarning() {
    ScoreModel towardsNoise = Models.pointwise(Signature.of(1), (_, x) -> x);
    assertThat(
            Denoiser.of(towardsNoise, SchedulerConfig.of(Schedule.flow(1), Prediction.VELOCITY))
                .findPredictionTypeWarning())
        .isPresent();
  }

  @ParameterizedTest
  @FieldSource("KINDS")
  void noiseOfAnotherDeviationGivesTheSameRunInOtherUnits(String kind) {
    Denoiser wide = Networks.builder(kind, 1, Networks.normal(1, 0.25)).noiseDeviation(2).build();
    Denoiser unit = Networks.of(kind, 1, Networks.normal(0.5, 0.25));
    float[] halves = unit.sampler().rule(Rule.ddpm()).steps(10).build().request().seed(1).sample(5);
    float[] whole = wide.sampler().rule(Rule.ddpm()).steps(10).build().request().seed(1).sample(5);
    assertThat(IntStream.range(0, 5))
        .allSatisfy(i -> assertThat(whole[i]).isCloseTo(2 * halves[i], within(1e-4f)));
  }

  @ParameterizedTest
  @CsvSource({"level,1", "alpha_bar,0.2", "sigma,2", "log_snr,-1.386294"})
  void aDiscreteModelIsGivenTheTimeThatItWasTrainedOn(String input, float expected) {
    SchedulerConfig config =
        SchedulerConfig.of(Schedule.ofAlphaBars(0.9, 0.2), Prediction.CLEAN).withTimeInput(input);
    Denoiser echo =
        Denoiser.of(Models.pointwise(Signature.of(1), (time, _) -> time.input()), config);
    assertThat(mean(echo.sampler().levels(1))).isCloseTo(expected, within(1e-6f));
  }

  @Test
  void aFlowWithAnIntegerTimeVisitsWholeTimes() {
    ScoreModel whole =
        Models.pointwise(new Signature(List.of(1), false, true, List.of()), (_, _) -> 0);
    Denoiser model =
        Denoiser.builder(whole, SchedulerConfig.of(Schedule.flow(1), Prediction.VELOCITY))
            .timeInput(0, 100)
            .build();
    assertThat(model.sampler().steps(3).plan().levels().stream().map(Level::formatTime))
        .startsWith("0", "0.33", "0.67");
  }

  @Test
  void guidanceActsStrictlyInsideItsInterval() {
    Denoiser model =
        Denoiser.builder(
                Models.labelled(), SchedulerConfig.of(Schedule.flow(1), Prediction.VELOCITY))
            .timeInput(0, 10)
            .unconditional("label", 0)
            .build();
    Sampler.Builder builder = model.sampler().steps(10).guidance(2).noise(Models.noise(0));
    assertThat(builder.guidanceInterval(0.3, 0.7).plan().evaluations()).isEqualTo(13);
    assertThat(builder.build().request().input("label", 1).sample(1)[0])
        .isCloseTo(1.3f, within(1e-5f));
    String inside = builder.plan().fingerprint();
    assertThat(builder.guidanceInterval(0, 0.25).plan().evaluations()).isEqualTo(13);
    assertThat(builder.plan().fingerprint()).isNotEqualTo(inside);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> builder.guidanceInterval(300, 700).plan())
        .withMessageContaining("from 0 to 0.9");
  }

  @Test
  void whatAProcessCannotDoIsRefused() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> normal("flow-epsilon").sampler().levels(0, 0.5).plan())
        .withMessageContaining("no signal");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> normal("velocity-1").sampler().startLevel(500).plan())
        .withMessageContaining("from 0 at the noise to 1");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> normal("edm-raw").sampler().spacing(Spacing.LEADING).plan())
        .withMessageContaining("even or karras");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> SchedulerConfig.of(Schedule.cosine(9), Prediction.VELOCITY));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Schedule.edm(0.5, 80, 0.002, 7))
        .withMessageContaining("sigma_min");
  }
}
