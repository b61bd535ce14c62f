package dev.backdrift.analysis.tune;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.analysis.compare.Comparison;
import dev.backdrift.analysis.compare.ComparisonSession;
import dev.backdrift.analysis.compare.SampleSet;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.Prediction;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Schedule;
import dev.backdrift.sampler.SchedulerConfig;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TunerTest {
  private static final double MINOR_WEIGHT = 0.2;
  private static final double MODE_DEVIATION = 0.3;

  @AutoClose private final Denoiser mixture = createMixture("cosine");

  /** The exact model of two normal modes at shift - 1 and shift + 1; the upper one is the minor. */
  private static Denoiser createMixture(String schedule) {
    var condition = new Signature.Condition("shift", List.of(), false, 0);
    ScoreModel model =
        ScoreModel.of(
            new Signature(List.of(1), false, false, List.of(condition)),
            (time, buffers, rows) -> {
              double scale =
                  schedule.equals("flow") ? Math.hypot(time.input(), 1 - time.input()) : 1;
              double signal = Math.sqrt(time.alphaBar());
              double modeVariance = MODE_DEVIATION * MODE_DEVIATION;
              double variance = time.alphaBar() * modeVariance + 1 - time.alphaBar();
              for (int i = 0; i < rows; i++) {
                double shift = buffers.conditions().getFirst().getAtIndex(JAVA_FLOAT, i);
                double x = buffers.state().getAtIndex(JAVA_FLOAT, i) / scale - signal * shift;
                double odds =
                    (1 - MINOR_WEIGHT) / MINOR_WEIGHT * StrictMath.exp(-2 * signal * x / variance);
                double center = 2 / (1 + odds) - 1;
                double estimate =
                    shift + center + signal * modeVariance / variance * (x - signal * center);
                buffers.output().setAtIndex(JAVA_FLOAT, i, (float) estimate);
              }
            });
    return Denoiser.builder(
            model, SchedulerConfig.of(Schedule.parse(schedule, 200), Prediction.CLEAN))
        .unconditional("shift", 0)
        .build();
  }

  private static Comparison createComparison(Denoiser model) {
    return Comparison.of(model)
        .input("shift", 0)
        .rules(List.of(Rule.ddpm(), Rule.ddim()))
        .spacings(List.of(Spacing.AUTO))
        .seed(1);
  }

  @ParameterizedTest
  @ValueSource(strings = {"cosine", "flow"})
  void aFittedPlanKeepsTheWeightAndTheSpreadOfEachMode(String schedule) {
    try (Denoiser model = createMixture(schedule)) {
      Validation plan = Tuner.of(createComparison(model)).run().selected().orElseThrow();
      assertThat(plan.isFitted()).isTrue();
      assertThat(plan.isAccepted()).isTrue();
      assertThat(plan.calls()).isLessThanOrEqualTo(12);
      float[] rows =
          model
              .sampler()
              .options(plan.options())
              .build()
              .request()
              .input("shift", 0)
              .seed(9)
              .sample(40_000);
      double[] minor =
          IntStream.range(0, rows.length).mapToDouble(i -> rows[i]).filter(x -> x > 0).toArray();
      double squares = 0;
      for (float value : rows) {
        squares += Math.pow(Math.abs(value) - 1, 2);
      }
      assertThat((double) minor.length / rows.length).isCloseTo(MINOR_WEIGHT, within(0.015));
      assertThat(Math.sqrt(squares / rows.length)).isCloseTo(MODE_DEVIATION, within(0.03));
    }
  }

  @Test
  void aGuidedPlanDependsOnTheSeedAndNotOnTheThreads() {
    List<Validation> plans =
        IntStream.of(1, 3)
            .mapToObj(threads ->
                Tuner.of(
                        createComparison(mixture)
                            .input("shift", 0.2f)
                            .guidance(2)
                            .quality(0.15)
                            .rows(500)
                            .threads(threads))
                    .calls(6)
                    .run()
                    .fitted()
                    .orElseThrow())
            .toList();
    assertThat(plans.getFirst()).isEqualTo(plans.getLast());
    assertThat(plans.getFirst().calls()).isEqualTo(6);
    assertThat(plans.getFirst().options().countSteps()).isEqualTo(3);
  }

  @Test
  void aPlanWithTooFewCallsIsNotAccepted() {
    TuningResult result = Tuner.of(createComparison(mixture)).calls(1).run();
    assertThat(result.fitted().orElseThrow().isAccepted()).isFalse();
    assertThat(result.named().orElseThrow().isAccepted()).isFalse();
  }

  @Test
  void theClassifierIsAtChanceOnlyForTheReferencesDistribution() {
    var session = new ComparisonSession(createComparison(mixture).rows(1000), _ -> {});
    SampleSet reference = session.getReferenceSamples();
    SampleSet shrunk =
        session.sample(new SamplingOptions(Map.of("rule", "ddim", "steps", 3)), 5, 4000);
    var random = new SplittableRandom(1);
    assertThat(
            TwoSampleClassifier.measureAccuracy(session.sampleReference(5, 4000), reference, random)
                .value())
        .isCloseTo(0.5, within(0.025));
    assertThat(TwoSampleClassifier.measureAccuracy(shrunk, reference, random).value())
        .isGreaterThan(0.6);
  }

  @Test
  void manyConditionsAreSplitBetweenTrainingAndValidation() {
    float[] shifts = new float[20];
    IntStream.range(0, shifts.length).forEach(i -> shifts[i] = 10 * i);
    var session = new ComparisonSession(createComparison(mixture).input("shift", shifts), _ -> {});
    assertThat(findConditions(session.selectTrainingConditions()))
        .hasSize(8)
        .doesNotContainAnyElementsOf(findConditions(session));
  }

  private static Set<Long> findConditions(ComparisonSession session) {
    return session
        .sample(new SamplingOptions(Map.of("rule", "ddpm", "steps", 20)), 1, 64)
        .groups()
        .stream()
        .map(rows -> Math.round(rows[0] / 10.0))
        .collect(Collectors.toSet());
  }

  @Test
  void anExpiredTimeLimitSelectsNothing() {
    TuningResult result = Tuner.of(createComparison(mixture)).timeLimit(Duration.ofNanos(1)).run();
    assertThat(result.selected()).isEmpty();
    assertThat(result.notes()).anyMatch(note -> note.contains("time limit"));
  }

  @Test
  void refusesWhatItCannotValidate() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Tuner.of(createComparison(mixture).rows(200)).run())
        .withMessageContaining("rows must be at least");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Tuner.of(createComparison(mixture)).calls(0).run())
        .withMessageContaining("calls must be from 1 to 64");
  }
}
