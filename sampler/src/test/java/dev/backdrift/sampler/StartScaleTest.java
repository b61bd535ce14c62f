package dev.backdrift.sampler;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.backdrift.sampler.model.Signature;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class StartScaleTest {
  private static final int ROW_COUNT = 50;

  private static final SchedulerConfig EULER =
      Models.config(
          "_class_name",
          "EulerDiscreteScheduler",
          "beta_schedule",
          "scaled_linear",
          "beta_start",
          0.00085,
          "beta_end",
          0.012);

  /** diffusers' {@code init_noise_sigma} for that config. */
  private static final double INITIAL_SIGMA = 14.6146;

  private static float[] createStart(int width, double mean, double deviation) {
    Random random = new Random(1);
    float[] states = new float[ROW_COUNT * width];
    for (int i = 0; i < states.length; i++) {
      states[i] = (float) random.nextGaussian(mean, deviation);
    }
    return states;
  }

  private static float[] sample(Sampler.Builder builder, float[] start) {
    return builder.steps(3).build().request().start(start).sample(ROW_COUNT);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 3, 64})
  void eulerLatentsAreRefusedWithTheFactor(int width) {
    Denoiser model = Denoiser.of(Models.unitGaussian(width), EULER);
    float[] latents = createStart(width, 0, INITIAL_SIGMA);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> sample(model.sampler(), latents))
        .withMessageContainingAll("deviation", "level 999", "sqrt(sigma^2 + 1) = 14.6488");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> sample(model.sampler().startLevel(999), latents));
    for (double deviation : new double[] {0, 0.5, 1, 1.3}) {
      assertThat(sample(model.sampler(), createStart(width, 0, deviation))).hasSize(latents.length);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 64})
  void unitNoiseIsRefusedAtTheTopOfEdm(int width) {
    Denoiser model =
        Denoiser.of(
            Models.pointwise(Signature.of(width), (_, _) -> 0),
            SchedulerConfig.of(Schedule.edm(0.5, 0.002, 80, 7), Prediction.RESIDUAL));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> sample(model.sampler(), createStart(width, 0, 1)))
        .withMessageContainingAll("level 80 has deviation 80.0", "multiply unit noise");
    assertThat(sample(model.sampler(), createStart(width, 0, 80))).hasSize(ROW_COUNT * width);
  }

  @Test
  void aDeclaredStartDeviationIsAccepted() {
    Denoiser model = Denoiser.builder(Models.unitGaussian(64), EULER).startDeviation(0.05).build();
    assertThat(sample(model.sampler(), createStart(64, 0, 0.05))).hasSize(ROW_COUNT * 64);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 64})
  void statesOfLargeDataAreAccepted(int width) {
    Denoiser model = Denoiser.of(Models.unitGaussian(width), EULER);
    for (int time : new int[] {100, 500, 800, 999}) {
      var level = EULER.schedule().level(time);
      float[] states =
          createStart(width, 80 * level.signal(), Math.hypot(5 * level.signal(), level.noise()));
      assertThat(sample(model.sampler().startLevel(time), states)).hasSize(states.length);
    }
  }
}
