package dev.backdrift.kernel;

import static dev.backdrift.kernel.NoiseTest.generateNormals;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import java.util.function.DoubleUnaryOperator;
import java.util.function.IntFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Seeds are fixed. Each check allows 4.5 standard errors: a false-positive rate of 1 in 150,000.
 */
class NoiseStatisticsTest {
  private static final double MAX_STANDARD_ERRORS = 4.5;
  private static final int PAIR_COUNT = 1 << 18;
  private static final float[] VALUES = generateNormals(2027, 0, 0, 1 << 23);

  /** The power, and the mean and variance of a normal value raised to it. */
  @ParameterizedTest
  @CsvSource({"1, 0, 1", "2, 1, 2", "3, 0, 15", "4, 3, 96", "6, 15, 10170"})
  void momentsAreNormal(int power, double mean, double variance) {
    assertMean(VALUES, z -> raiseToPower(z, power), mean, variance);
  }

  @ParameterizedTest
  @CsvSource({
    "0, 0.5",
    "0.5, 0.3085375",
    "1, 0.1586553",
    "2, 0.02275013",
    "3, 1.349898e-3",
    "4, 3.167124e-5",
    "4.5, 3.397673e-6"
  })
  void bothTailsAreNormal(double bound, double probability) {
    assertMean(VALUES, z -> z > bound ? 1 : 0, probability, probability * (1 - probability));
    assertMean(VALUES, z -> z < -bound ? 1 : 0, probability, probability * (1 - probability));
  }

  /** The lags within an output, a pair, a generator and a block, and some others. */
  @ParameterizedTest
  @ValueSource(ints = {1, 2, 7, 15, 16, 17, 32, 64, 480, 512, 65536})
  void positionsAreIndependent(int lag) {
    assertIndependent(
        Arrays.copyOf(VALUES, PAIR_COUNT), Arrays.copyOfRange(VALUES, lag, lag + PAIR_COUNT));
  }

  @ParameterizedTest
  @ValueSource(longs = {1, 2, 16, 1L << 32, 1L << 62})
  void drawsAndSeedsAreIndependent(long distance) {
    float[] base = generateNormals(0, 0, 0, PAIR_COUNT);
    assertIndependent(base, generateNormals(0, distance, 0, PAIR_COUNT));
    assertIndependent(base, generateNormals(distance, 0, 0, PAIR_COUNT));
    assertIndependent(
        generateNormals(distance, 0, 0, PAIR_COUNT), generateNormals(0, distance, 0, PAIR_COUNT));
  }

  @Test
  void oneElementIsWhiteNoiseAcrossDrawsAndSeeds() {
    assertWhite(draw -> generateNormals(0, draw, 0, 1));
    assertWhite(seed -> generateNormals(seed, 0, 0, 1));
  }

  private static void assertWhite(IntFunction<float[]> source) {
    float[] values = new float[20_001];
    for (int i = 0; i < values.length; i++) {
      values[i] = source.apply(i)[0];
    }
    assertMean(values, z -> z, 0, 1);
    assertMean(values, z -> z * z, 1, 2);
    assertIndependent(Arrays.copyOf(values, 20_000), Arrays.copyOfRange(values, 1, 20_001));
  }

  /** Squares too, since values that share a radius are uncorrelated but may not be independent. */
  private static void assertIndependent(float[] x, float[] y) {
    double products = 0;
    double squares = 0;
    for (int i = 0; i < x.length; i++) {
      products += x[i] * y[i];
      squares += (x[i] * x[i] - 1) * (y[i] * y[i] - 1) / 2;
    }
    assertThat(products / Math.sqrt(x.length)).isBetween(-MAX_STANDARD_ERRORS, MAX_STANDARD_ERRORS);
    assertThat(squares / Math.sqrt(x.length)).isBetween(-MAX_STANDARD_ERRORS, MAX_STANDARD_ERRORS);
  }

  private static void assertMean(
      float[] values, DoubleUnaryOperator f, double mean, double variance) {
    double sum = 0;
    for (float z : values) {
      sum += f.applyAsDouble(z) - mean;
    }
    assertThat(sum / Math.sqrt(values.length * variance))
        .isBetween(-MAX_STANDARD_ERRORS, MAX_STANDARD_ERRORS);
  }

  private static double raiseToPower(double z, int power) {
    return power == 1 ? z : z * raiseToPower(z, power - 1);
  }
}
