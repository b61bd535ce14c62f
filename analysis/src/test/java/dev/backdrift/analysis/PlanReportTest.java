package dev.backdrift.analysis;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.GaussianModel;
import dev.backdrift.sampler.Prediction;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Schedule;
import dev.backdrift.sampler.SchedulerConfig;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.options.Spacing;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PlanReportTest {

  @Test
  void pointsOutAScheduleThatEndsFarFromNoise() {
    assertThat(advice(report(16, "levels:0.99,0.9,0.75,0.58", "ddpm", 4)))
        .contains("The schedule ends far from pure noise (abar 0.58)");
    assertThat(advice(report(16, "log-snr", "ddpm", 4))).doesNotContain("pure noise");
  }

  @Test
  void theLostMeanIsWhatARunLoses() {
    // Unit Gaussians about 5, whose clean estimate is 5 + a (x - 5 a).
    ScoreModel shifted =
        ScoreModel.of(
            Signature.of(1),
            (time, buffers, rows) -> {
              double a = Math.sqrt(time.alphaBar());
              for (int i = 0; i < rows; i++) {
                double x = buffers.state().getAtIndex(JAVA_FLOAT, i);
                buffers.output().setAtIndex(JAVA_FLOAT, i, (float) (5 + a * (x - 5 * a)));
              }
            });
    Schedule schedule = Schedule.ofAlphaBars(0.99, 0.9, 0.75, 0.58);
    try (Denoiser denoiser = Denoiser.of(shifted, SchedulerConfig.of(schedule, Prediction.CLEAN))) {
      float[] rows = denoiser.sampler().build().request().seed(1).sample(40_000);
      double mean = IntStream.range(0, rows.length).mapToDouble(i -> rows[i]).average().orElse(0);
      PlanReport report = PlanReport.of(denoiser, denoiser::sampler);
      assertThat(report.startError().meanLost()).isCloseTo(1 - mean / 5, within(0.004));
      assertThat(report.schedule().largestStep()).isCloseTo((1 - 0.9 / 0.99) / 0.1, within(1e-12));
    }
  }

  @Test
  void keepsTheStartsErrorApartFromTheRules() {
    // DDIM scales the noise exactly, so a start of variance 1 stays 1 / 0.42 times too wide.
    PlanReport report = report(16, "levels:0.99,0.9,0.75,0.58", "ddim", 4);
    assertThat(report.delta().orElseThrow()).isCloseTo(0, within(1e-12));
    assertThat(report.startError().delta()).isCloseTo(1 / 0.42 - 1, within(1e-12));
  }

  @Test
  void theSameExcessMattersOnlyWhenWide() {
    assertThat(advice(report(16, "log-snr", "simple", 500)))
        .contains("3.8% too much", "hardly shows")
        .doesNotContain("use match-noise");
    assertThat(advice(report(65_536, "log-snr", "simple", 500)))
        .contains("3.8% too much", "that shows", "use match-noise");
    assertThat(advice(report(65_536, "log-snr", "ddpm", 25))).contains("exactly", "too narrow");
  }

  @ParameterizedTest
  @ValueSource(strings = {"ddpm", "simple", "ddim", "euler", "unipc", "sde-dpm++", "custom:40,0"})
  void describesAndDrawsEvenDegeneratePlans(String rule) {
    for (int steps : new int[] {1, 2, 60}) {
      PlanReport report = report(8, "log-snr", rule, steps);
      assertThat(report.steps()).hasSize(steps - 1);
      assertThat(report.laws().orElseThrow().tvCanonical()).isBetween(0.0, 1.0);
      assertThat(advice(report)).doesNotContain("NaN");
      assertThat(report.figure("plan").image().getWidth()).isPositive();
    }
  }

  private static PlanReport report(int width, String schedule, String rule, int steps) {
    try (Denoiser denoiser = Denoiser.of(new GaussianModel(8, width), schedule)) {
      return PlanReport.of(denoiser, () -> denoiser.sampler().rule(Rule.parse(rule)).steps(steps));
    }
  }

  private static String advice(PlanReport report) {
    return String.join(" ", report.advice());
  }

  @Test
  void advisesOnlySafeLevelsAndLeadsWithUnsafeOnes() {
    SchedulerConfig config = SchedulerConfig.of(Schedule.cosine(1000), Prediction.EPSILON);
    try (Denoiser model = Denoiser.of(ScoreModel.of(Signature.of(1), (_, _, _) -> {}), config)) {
      Function<Spacing, PlanReport> under =
          spacing ->
              PlanReport.of(
                  model, () -> model.sampler().rule(Rule.ddim()).steps(10).spacing(spacing));
      assertThat(advice(under.apply(Spacing.LEADING)))
          .contains("spacing highest")
          .doesNotContain("trailing");
      assertThat(advice(under.apply(Spacing.AUTO))).doesNotContain("unsafe", "far from pure noise");
      assertThat(advice(under.apply(Spacing.TRAILING))).startsWith("These levels are unsafe");
    }
  }
}
