package dev.backdrift.sampler;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.options.Spacing;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LogSnrSpacingTest {
  @ParameterizedTest
  @ValueSource(strings = {"linear", "cosine", "flow", "edm"})
  void stepsHaveEqualLengthsInLogSigma(String schedule) {
    var config = SchedulerConfig.of(Schedule.parse(schedule, 1000), Prediction.CLEAN);
    try (Denoiser model = Denoiser.of(new GaussianModel(2, 2), config)) {
      List<Level> levels =
          model
              .sampler()
              .rule(Rule.dpmSolver(2))
              .steps(10)
              .spacing(Spacing.LOG_SNR)
              .plan()
              .levels();
      assertThat(levels).hasSize(11);
      assertThat(levels.getFirst().sigma()).isGreaterThan(79);
      assertThat(levels.get(9).sigma()).isLessThan(0.011);
      // A flow's first level is pure noise.
      double expected = (levels.get(1).logSigma() - levels.get(9).logSigma()) / 8;
      for (int i = schedule.equals("flow") ? 1 : 0; i < 9; i++) {
        assertThat(levels.get(i).logSigma() - levels.get(i + 1).logSigma())
            .isCloseTo(expected, within(1e-6));
      }
    }
  }
}
