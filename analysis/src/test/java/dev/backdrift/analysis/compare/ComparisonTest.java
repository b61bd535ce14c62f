package dev.backdrift.analysis.compare;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.GaussianModel;
import dev.backdrift.sampler.Prediction;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Schedule;
import dev.backdrift.sampler.SchedulerConfig;
import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.data.Scaling;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.options.Spacing;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ComparisonTest {

  private static final SchedulerConfig COSINE =
      SchedulerConfig.of(Schedule.cosine(100), Prediction.CLEAN);

  @AutoClose private final Denoiser gaussian = Denoiser.of(new GaussianModel(8, 8), COSINE);
  @AutoClose private final Denoiser conditional = Denoiser.of(aboutItsCondition(), COSINE);

  @Test
  void showsTheShrinkageOfFewSteps() {
    Findings findings =
        Comparison.of(gaussian)
            .rules(rules("ddim", "ddpm"))
            .steps(List.of(10))
            .spacings(List.of(Spacing.TRAILING))
            .quality(0.08)
            .rows(4000)
            .run();
    assertThat(ratio(findings, 0)).isCloseTo(0.8835, within(0.015));
    assertThat(ratio(findings, 1)).isCloseTo(0.8249, within(0.015));
    assertThat(findings.pick()).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(longs = {1, 2})
  void thePickKeepsTheCorrelationAndEverySpreadOfAnExactModel(long seed) {
    try (Denoiser model =
        Denoiser.of(
            assets(3), SchedulerConfig.of(Schedule.linear(1000, 1e-4, 0.02), Prediction.CLEAN))) {
      Candidate pick =
          Comparison.of(model)
              .rules(rules("ddpm-large", "ddim", "unipc"))
              .seed(seed)
              .run()
              .pick()
              .orElseThrow()
              .setting();
      assertThat(pick.steps()).isBetween(5, 30);
      float[] rows = pick.applyTo(model.sampler()).build().request().seed(9).sample(20_000);
      double market = 0;
      double hedge = 0;
      double product = 0;
      double square = 0;
      for (int day = 0; day < rows.length; day += 4) {
        market += Math.pow(rows[day] + rows[day + 1] + rows[day + 2] + rows[day + 3], 2) / 4;
        hedge += Math.pow(rows[day] - rows[day + 1], 2) / 2;
        product += rows[day] * rows[day + 1];
        square += rows[day] * rows[day];
      }
      assertThat(product / square).isCloseTo(0.6, within(0.05));
      assertThat(Math.sqrt(market / 60_000 / 2.8)).isCloseTo(1, within(0.05));
      assertThat(Math.sqrt(hedge / 60_000 / 0.4)).isCloseTo(1, within(0.05));
    }
  }

  @Test
  void theFindingsNeverDependOnThreads() {
    Comparison search =
        Comparison.of(gaussian).rules(rules("ddpm", "dpm++")).rows(1000).qualityOfDdpm(10);
    Findings findings = search.run();
    assertThat(findings.pick().orElseThrow().setting().steps()).isLessThan(10);
    assertThat(search.threads(2).run().trials().stream().map(Outcome::quality))
        .containsExactlyElementsOf(findings.trials().stream().map(Outcome::quality).toList());
  }

  @Test
  void ddpmThatSetsTheTargetIsThePickIfNothingBeatsIt() {
    Findings findings =
        Comparison.of(gaussian)
            .rules(rules("ddim:1"))
            .steps(List.of(4, 6))
            .rows(2000)
            .qualityOfDdpm(6)
            .run();
    assertThat(findings.trials()).extracting(Outcome::verdict).contains(Outcome.Verdict.MISSED);
    assertThat(findings.pick()).isEqualTo(findings.baseline());
  }

  @Test
  void aReferenceThatHasDivergedIsRefused() {
    ScoreModel zeroOutput = ScoreModel.of(Signature.of(2), (_, _, _) -> {});
    SchedulerConfig config = SchedulerConfig.of(Schedule.cosine(100), Prediction.EPSILON);
    try (Denoiser model = Denoiser.of(zeroOutput, config)) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> quick(model).run())
          .withMessageContaining("the reference, ddpm at 100 steps, has diverged");
    }
  }

  @Test
  void unsafeLevelsAreNeverAdvised() {
    ScoreModel noise =
        ScoreModel.of(
            Signature.of(1),
            (time, buffers, rows) -> {
              for (int i = 0; i < rows; i++) {
                buffers
                    .output()
                    .setAtIndex(
                        JAVA_FLOAT,
                        i,
                        (float) Math.sqrt(1 - time.alphaBar())
                            * buffers.state().getAtIndex(JAVA_FLOAT, i));
              }
            });
    try (Denoiser model =
        Denoiser.of(noise, SchedulerConfig.of(Schedule.cosine(1000), Prediction.EPSILON))) {
      Findings findings = Comparison.of(model).rules(rules("dpm++")).rows(500).quality(0.2).run();
      assertThat(findings.failures()).anyMatch(failure -> failure.reason().contains("unsafe"));
      assertThat(findings.trials())
          .isNotEmpty()
          .allMatch(trial -> trial.setting().applyTo(model.sampler()).plan().isSafe());
    }
  }

  @Test
  void anOutlierDoesNotBiasACalibration() {
    float[] centres = new float[200];
    centres[7] = 3000;
    Calibration calibration =
        new GammaEstimate(conditional.sampler().build(), Map.of("centre", centres), 1, 1)
            .fromOwnSamples(200, _ -> {});
    assertThat(calibration.rows()).isEqualTo(199);
    assertThat(calibration.dataVariance()).isCloseTo(1, within(0.3));
    assertThat(calibration.gamma()[50]).isCloseTo(1, within(4 * calibration.standardError()[50]));
  }

  @Test
  void dataWithTooFewRowsIsReplacedAsTheReference() {
    Comparison one = Comparison.of(gaussian).rules(rules("ddpm-large")).steps(List.of(100));
    assertThat(one.run().notes()).isEmpty();
    Findings findings = one.data(normal(8 * 600, 0)).run();
    assertThat(findings.reference()).isEqualTo("exact draws");
    assertThat(findings.pick()).isPresent();
    assertThat(findings.notes()).anyMatch(note -> note.contains("can hide a gap of 0.13"));
    assertThat(one.rows(32).run().pick()).isEmpty();
  }

  /** The data's deviation is {@code scale} times the model's. */
  @ParameterizedTest
  @CsvSource({"1.04, 8000 rows of data", "1.5, exact draws"})
  void theNetworksOwnErrorDoesNotPreventAPick(float scale, String reference) {
    float[] data = normal(8 * 8000, 0);
    for (int i = 0; i < data.length; i++) {
      data[i] *= scale;
    }
    Findings findings =
        Comparison.of(gaussian)
            .rules(rules("ddpm"))
            .spacings(List.of(Spacing.AUTO))
            .rows(1000)
            .data(data)
            .run();
    assertThat(findings.reference()).isEqualTo(reference);
    double expectedDistance = findings.baseline().map(Outcome::distance).orElse(0.04);
    assertThat(expectedDistance).isBetween(0.04, 0.2);
    assertThat(findings.pick().orElseThrow().distance()).isLessThanOrEqualTo(expectedDistance);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void dataUnderTheWrongConditionsIsFarThoughItsPoolIsRight(boolean continuous) {
    float[] centres = normal(1000, 1);
    float[] right = normal(1000, 2);
    float[] swapped = new float[1000];
    for (int i = 0; i < centres.length; i++) {
      centres[i] = continuous ? 2 * centres[i] : Math.copySign(2, centres[i]);
      right[i] += centres[i];
      swapped[i] = -right[i];
    }
    Comparison comparison =
        Comparison.of(conditional)
            .input("centre", centres)
            .rules(rules("ddpm"))
            .steps(List.of(100))
            .quality(0.15);
    Findings findings = comparison.data(right).run();
    assertThat(findings.reference()).isEqualTo("1000 rows of data");
    assertThat(findings.pick()).isPresent();
    assertThat(comparison.data(swapped).run().notes())
        .anyMatch(note -> note.contains("is off the data by"));
    assertThat(comparison.qualityOfDdpm(100).run().trials().getFirst().distance())
        .isGreaterThan(0.4);
  }

  @Test
  void conditionsDoNotHideShrinkageAndAnalyticRulesCalibrateThemselves() {
    float[] centres = normal(500, 1);
    Findings findings =
        Comparison.of(conditional)
            .input("centre", centres)
            .rules(rules("ddpm", "analytic-dpm"))
            .steps(List.of(10))
            .spacings(List.of(Spacing.TRAILING))
            .quality(0.2)
            .run();
    assertThat(ratio(findings, 0)).isCloseTo(0.84, within(0.04));
    assertThat(ratio(findings, 1)).isCloseTo(1, within(0.06));
    assertThat(String.join(" ", findings.notes())).contains("8 conditions", "Gamma was estimated");
  }

  @Test
  void theUsersUnitsDoNotChangeTheDistance() {
    Scaling lopsided = Scaling.standard(new double[8], new double[] {1024, 1, 1, 1, 1, 1, 1, 1});
    try (Denoiser scaled =
        Denoiser.builder(new GaussianModel(8, 8), COSINE).sampleScaling(lopsided).build()) {
      assertThat(quick(scaled).referenceSteps(50).run().trials().getFirst().quality())
          .isEqualTo(quick(gaussian).referenceSteps(50).run().trials().getFirst().quality());
    }
  }

  @Test
  void aSettingThatCannotRunIsListedAndTheRestGoOn() {
    Findings findings =
        quick(gaussian).rules(rules("improved-ddpm", "ddim")).steps(List.of(5, 101)).run();
    assertThat(findings.trials()).hasSize(1);
    assertThat(findings.failures()).hasSize(3);
    assertThat(findings.figure("compare", true).panels()).hasSize(3);
  }

  @Test
  void refusesBadInput() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> quick(conditional).run())
        .withMessageContaining("centre");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> quick(conditional).input("centre", 1, 2).data(normal(40, 1)).run())
        .withMessageContaining("has 2 rows, but the data has 40");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> quick(gaussian).steps(List.of(101)).run())
        .withMessageContaining("100 levels");
  }

  private static Comparison quick(Denoiser denoiser) {
    return Comparison.of(denoiser).rules(rules("ddpm")).steps(List.of(5)).rows(100).quality(0.5);
  }

  private static double ratio(Findings findings, int trial) {
    return findings.trials().get(trial).quality().deviationRatio().value();
  }

  private static List<Rule> rules(String... names) {
    return Stream.of(names).map(Rule::parse).toList();
  }

  private static float[] normal(int count, long seed) {
    Random random = new Random(seed);
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      values[i] = (float) random.nextGaussian();
    }
    return values;
  }

  /** Days of four assets that are correlated 0.6: their mean has variance 2.8, and the rest 0.4. */
  private static ScoreModel assets(int days) {
    return ScoreModel.of(
        Signature.of(4 * days),
        (time, buffers, rows) -> {
          double abar = time.alphaBar();
          double onMean = Math.sqrt(abar) * 2.8 / (abar * 2.8 + 1 - abar);
          double onRest = Math.sqrt(abar) * 0.4 / (abar * 0.4 + 1 - abar);
          for (long day = 0; day < 4L * days * rows; day += 4) {
            double mean = 0;
            for (long i = day; i < day + 4; i++) {
              mean += buffers.state().getAtIndex(JAVA_FLOAT, i) / 4;
            }
            for (long i = day; i < day + 4; i++) {
              double rest = buffers.state().getAtIndex(JAVA_FLOAT, i) - mean;
              buffers.output().setAtIndex(JAVA_FLOAT, i, (float) (onMean * mean + onRest * rest));
            }
          }
        });
  }

  /** A unit Gaussian about the condition. */
  private static ScoreModel aboutItsCondition() {
    var centre = new Signature.Condition("centre", List.of(), false, 0);
    return ScoreModel.of(
        new Signature(List.of(1), false, false, List.of(centre)),
        (time, buffers, rows) -> {
          double a = Math.sqrt(time.alphaBar());
          for (int i = 0; i < rows; i++) {
            double mean = buffers.conditions().getFirst().getAtIndex(JAVA_FLOAT, i);
            double x = buffers.state().getAtIndex(JAVA_FLOAT, i);
            buffers.output().setAtIndex(JAVA_FLOAT, i, (float) (mean + a * (x - a * mean)));
          }
        });
  }
}
