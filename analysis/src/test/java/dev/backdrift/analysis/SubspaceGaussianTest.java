package dev.backdrift.analysis;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import java.util.Random;
import org.junit.jupiter.api.Test;

class SubspaceGaussianTest {

  @Test
  void twoDimensionsHaveAClosedForm() {
    // The squared radius is exponential, so the distance is r^(-1/(r-1)) (1 - 1/r).
    double expected = Math.pow(3, -0.5) * (1 - 1 / 3.0);
    for (int k = 0; k <= 2; k++) {
      assertThat(new SubspaceGaussian(k, 2, 1, 1).totalVariation(new SubspaceGaussian(k, 2, 3, 3)))
          .isCloseTo(expected, within(2e-5));
    }
  }

  @Test
  void agreesWithSimulationAndIsSymmetric() {
    Random random = new Random(1);
    for (int trial = 0; trial < 20; trial++) {
      int d = 1 + random.nextInt(12);
      int k = random.nextInt(d + 1);
      var p = new SubspaceGaussian(k, d, 1, 0.01);
      var q = new SubspaceGaussian(k, d, random.nextDouble(0.4, 2), random.nextDouble(0.005, 0.02));
      double[] shortfalls = new double[10_000];
      for (int i = 0; i < shortfalls.length; i++) {
        double densityRatio = 1;
        for (int j = 0; j < d; j++) {
          double precision = j < k ? p.on() / q.on() : p.off() / q.off();
          double z = random.nextGaussian();
          densityRatio *= Math.sqrt(precision) * Math.exp(z * z * (1 - precision) / 2);
        }
        shortfalls[i] = Math.max(0, 1 - densityRatio);
      }
      Estimate simulated = Estimate.ofMean(shortfalls);
      assertThat(p.totalVariation(q))
          .isCloseTo(simulated.value(), within(4 * simulated.error()))
          .isCloseTo(q.totalVariation(p), within(1e-9));
    }
  }

  @Test
  void equalAndNearlyEqualLawsAreAtNoDistance() {
    var law = new SubspaceGaussian(8, 1 << 24, 1, 1e-4);
    assertThat(law.totalVariation(law)).isZero();
    assertThat(law.totalVariation(new SubspaceGaussian(8, 1 << 24, 1, Math.nextUp(1e-4))))
        .isLessThan(1e-9);
  }

  @Test
  void refusesALawWithoutADensity() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> new SubspaceGaussian(1, 2, 1, 0))
        .withMessageContaining("positive");
  }
}
