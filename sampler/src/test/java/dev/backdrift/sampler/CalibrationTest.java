package dev.backdrift.sampler;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.data.RowSource;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.options.Spacing;
import dev.backdrift.sampler.theory.OptimalTrajectory;
import dev.backdrift.sampler.theory.PosteriorVariance;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CalibrationTest {
  private static final double VARIANCE = 9;

  /** The exact noise estimate for data with a variance that images never have. */
  private static Denoiser wide(int levels) {
    return Denoiser.of(
        Models.pointwise(
            Signature.of(4),
            (time, x) ->
                Math.sqrt(1 - time.alphaBar()) * x / (1 + time.alphaBar() * (VARIANCE - 1))),
        Models.config("beta_schedule", Models.COSINE, "num_train_timesteps", levels));
  }

  private static Calibration exact(Schedule schedule) {
    double[] gamma =
        IntStream.range(0, schedule.size())
            .mapToDouble(i -> 1 / (1 + schedule.level(i).alphaBar() * (VARIANCE - 1)))
            .toArray();
    return new Calibration(gamma, new double[gamma.length], VARIANCE, 1);
  }

  private static RowSource data() {
    SplittableRandom random = new SplittableRandom(5);
    return (into, rows) -> {
      for (int i = 0; i < rows * 4; i++) {
        into[i] = (float) (3 * random.nextGaussian());
      }
    };
  }

  @Test
  void estimatesGammaWithinItsStandardError() {
    Denoiser denoiser = wide(50);
    Calibration found =
        denoiser.sampler().build().request().seed(1).threads(2).calibrate(4000, data());
    double[] wanted = exact(denoiser.config().schedule()).gamma();
    for (int level = 0; level < 50; level++) {
      double error = found.standardError()[level];
      assertThat(error / wanted[level]).isStrictlyBetween(0.0, 0.02);
      assertThat(found.gamma()[level]).isCloseTo(wanted[level], within(4 * error));
    }
    assertThat(found.dataVariance()).isCloseTo(VARIANCE, within(0.4));
  }

  @ParameterizedTest
  @ValueSource(strings = {"analytic-dpm", "analytic-ddim"})
  void restoresTheVarianceThatFewStepsLoseAndClampsNothing(String rule) {
    Denoiser denoiser = wide(100);
    Sampler sampler =
        denoiser
            .sampler()
            .rule(Rule.parse(rule))
            .steps(5)
            .spacing(Spacing.LINSPACE)
            .calibration(exact(denoiser.config().schedule()))
            .build();
    assertThat(EffectiveNoise.of(sampler.plan()).outputVariance(VARIANCE))
        .isCloseTo(VARIANCE, within(0.01));
    assertThat(Models.variance(sampler.request().seed(1).sample(20_000), 0, 4))
        .isCloseTo(VARIANCE, within(0.4));
  }

  @Test
  void boundsTheVarianceWhateverGammaSays() {
    Schedule schedule = Schedule.cosine(100);
    double[] tooLarge = new double[100];
    Arrays.fill(tooLarge, 1e9);
    Level top = schedule.level(99);
    assertThat(
            new PosteriorVariance(
                    new Calibration(tooLarge, tooLarge, 2, 1), schedule.process.alphaBarTable())
                .applyAsDouble(top))
        .isZero();
    assertThat(
            new PosteriorVariance(
                    new Calibration(new double[100], tooLarge, 2, 1),
                    schedule.process.alphaBarTable())
                .applyAsDouble(top))
        .isCloseTo(2, within(1e-12));
  }

  @Test
  void optimalTrajectoryBeatsEveryOther() {
    Denoiser denoiser = wide(12);
    Schedule schedule = denoiser.config().schedule();
    SplittableRandom random = new SplittableRandom(2);
    double[] gamma = exact(schedule).gamma();
    for (int i = 0; i < gamma.length; i++) {
      double noise = schedule.level(i).noiseVariance();
      gamma[i] = (1 - (1 - gamma[i] * noise) * random.nextDouble(0.2, 1)) / noise;
    }
    PosteriorVariance uncertainty =
        new PosteriorVariance(
            new Calibration(gamma, gamma, VARIANCE, 1), schedule.process.alphaBarTable());
    int[] found =
        OptimalTrajectory.find(schedule.process, 4, uncertainty, _ -> false).stream()
            .mapToInt(level -> (int) level.time())
            .toArray();
    assertThat(found).hasSize(4).startsWith(11).endsWith(0);
    for (int high = 2; high < 11; high++) {
      for (int low = 1; low < high; low++) {
        assertThat(cost(schedule, gamma, found))
            .isLessThanOrEqualTo(cost(schedule, gamma, 11, high, low, 0) + 1e-9);
      }
    }
  }

  /** Bao et al.'s objective, as they state it. */
  private static double cost(Schedule schedule, double[] gamma, int... levels) {
    return IntStream.range(1, levels.length)
        .mapToDouble(i ->
            Math.log(
                1
                    - new Transition(schedule.level(levels[i - 1]), schedule.level(levels[i]))
                            .beta()
                        * gamma[levels[i - 1]]))
        .sum();
  }

  @Test
  void optimalSpacingAvoidsAnUnsafeFirstStep() {
    Denoiser denoiser = wide(100);
    Plan plan =
        denoiser
            .sampler()
            .spacing(Spacing.OPTIMAL)
            .steps(10)
            .calibration(exact(denoiser.config().schedule()))
            .plan();
    assertThat(plan.steps()).isEqualTo(10);
    assertThat(plan.levels().stream().map(Level::time)).startsWith(99.0, 98.0);
  }

  @Test
  void anErrorInGammaAtNoisyLevelsDoesNotMakeOneLongStepLookFree() {
    Denoiser denoiser = wide(1000);
    double[] gamma = exact(denoiser.config().schedule()).gamma();
    for (int level = 950; level < gamma.length; level++) {
      gamma[level] *= 1.001;
    }
    Plan plan =
        denoiser
            .sampler()
            .rule(Rule.analyticDpm())
            .spacing(Spacing.OPTIMAL)
            .steps(10)
            .calibration(new Calibration(gamma, new double[gamma.length], VARIANCE, 1))
            .plan();
    assertThat(EffectiveNoise.of(plan).outputVariance(VARIANCE)).isCloseTo(VARIANCE, within(0.5));
  }

  @Test
  void aMissingOrUnfitCalibrationIsRefused() {
    Sampler.Builder builder = wide(10).sampler().rule(Rule.analyticDpm());
    assertThatIllegalArgumentException()
        .isThrownBy(builder::plan)
        .withMessageContaining("calibration");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> builder.calibration(exact(Schedule.cosine(11))).plan())
        .withMessageContaining("11 levels");
  }
}
