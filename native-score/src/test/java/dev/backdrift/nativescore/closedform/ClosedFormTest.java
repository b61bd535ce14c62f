package dev.backdrift.nativescore.closedform;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.options.Spacing;
import java.io.IOException;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ClosedFormTest {
  private static final Mixture MIXTURE = new Mixture(3, 2, 7, 2, 11);

  private static double sum(int count, IntToDoubleFunction term) {
    return IntStream.range(0, count).mapToDouble(term).sum();
  }

  private static float[] normals(int count) {
    SplittableRandom random = new SplittableRandom(count);
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      values[i] = (float) random.nextGaussian();
    }
    return values;
  }

  /** The clean estimate is a^-1 (x + s^2 grad log p), here by central differences. */
  private static void assertFollowsDensity(Denoiser denoiser, double abar, Density density) {
    int d = denoiser.signature().width();
    float[] x = normals(d);
    float[] estimate = denoiser.sampler().steps(1).build().request().start(x).sample(1);
    for (int column = 0; column < d; column++) {
      int moved = column;
      double up = Math.log(density.at(i -> x[i] + (i == moved ? 1e-5 : 0.0)));
      double down = Math.log(density.at(i -> x[i] - (i == moved ? 1e-5 : 0.0)));
      assertThat((double) estimate[column])
          .isCloseTo((x[column] + (1 - abar) * (up - down) / 2e-5) / Math.sqrt(abar), within(1e-4));
    }
  }

  private interface Density {
    double at(IntToDoubleFunction x);
  }

  @ParameterizedTest
  @ValueSource(doubles = {0.01, 0.5, 0.95})
  void aMixturesEstimateFollowsItsDensity(double abar) {
    float[] axes = MIXTURE.directions();
    try (Denoiser denoiser = Denoiser.of(MIXTURE.compile(), "levels:" + abar)) {
      assertFollowsDensity(
          denoiser,
          abar,
          x ->
              sum(
                  3,
                  c -> {
                    IntToDoubleFunction r =
                        i ->
                            x.applyAsDouble(i)
                                - Math.sqrt(abar) * 2 * axes[MIXTURE.start(c, 2) + i];
                    double all = sum(7, i -> Math.pow(r.applyAsDouble(i), 2));
                    double on =
                        sum(
                            2,
                            a ->
                                Math.pow(
                                    sum(7, i -> r.applyAsDouble(i) * axes[MIXTURE.start(c, a) + i]),
                                    2));
                    return Math.exp(-(on + (all - on) / (1 - abar)) / 2);
                  }));
    }
  }

  @ParameterizedTest
  @ValueSource(doubles = {0.01, 0.5, 0.95})
  void aPointSetsEstimateFollowsItsDensity(double abar) {
    float[] points = normals(37 * 3);
    try (Denoiser denoiser =
        PointSet.denoiser(PointSet.widen(points), List.of(3), "levels:" + abar)) {
      assertFollowsDensity(
          denoiser,
          abar,
          x ->
              sum(
                  37,
                  p ->
                      Math.exp(
                          sum(
                                  3,
                                  i ->
                                      Math.pow(
                                          x.applyAsDouble(i) - Math.sqrt(abar) * points[3 * p + i],
                                          2))
                              / (-2 * (1 - abar)))));
    }
  }

  @ParameterizedTest
  @ValueSource(floats = {1e-4f, 1, 1e5f})
  void pointsOfAnySizeAreSampledEquallyOften(float size) {
    float[] points = {size, size, 2 * size, size, 2 * size, 4 * size};
    try (Denoiser denoiser = PointSet.denoiser(PointSet.widen(points), List.of(2), "log-snr")) {
      float[] samples = denoiser.sampler().steps(200).build().request().seed(1).sample(3000);
      for (int point = 0; point < 3; point++) {
        int p = point;
        double hits =
            sum(
                3000,
                row ->
                    Math.hypot(
                                samples[2 * row] - points[2 * p],
                                samples[2 * row + 1] - points[2 * p + 1])
                            < 1e-4 * size
                        ? 1
                        : 0);
        assertThat(hits).isCloseTo(1000, within(100.0));
      }
    }
  }

  @Test
  void aMixtureNeedsNoCalibrationFileAndMatchesItsData() throws IOException {
    try (Denoiser denoiser = Denoiser.of(MIXTURE.compile(), "log-snr")) {
      float[] data = new float[7 * 8000];
      denoiser.closedForm().orElseThrow().data(1).read(data, 8000);
      float[] samples =
          denoiser
              .sampler()
              .rule(Rule.analyticDpm())
              .spacing(Spacing.OPTIMAL)
              .steps(300)
              .build()
              .request()
              .seed(1)
              .sample(8000);
      for (float[] rows : List.of(data, samples)) {
        // Two axes of variance 1, and a centre at distance 2.
        assertThat(sum(rows.length, i -> rows[i] * rows[i]) / 8000).isCloseTo(6, within(0.15));
      }
    }
  }

  @Test
  void refusesOversizedModelsBeforeAllocating() {
    assertThatIllegalArgumentException().isThrownBy(() -> new Mixture(1 << 20, 8, 1 << 20, 1, 0));
    assertThatIllegalArgumentException().isThrownBy(() -> new Mixture(2, 8, 8, 1, 0));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> PointSet.denoiser(new double[] {Double.NaN}, List.of(1), "log-snr"));
  }
}
