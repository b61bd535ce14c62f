package dev.backdrift.sampler.data;

import java.util.Arrays;

/** The normal distribution within 5.5 deviations, as cubics between exact knots. */
final class StandardNormal {
  private static final double MAX_DEVIATIONS = 5.5;
  private static final int KNOTS_PER_UNIT = 128;
  private static final int LAST = (int) (2 * MAX_DEVIATIONS * KNOTS_PER_UNIT);
  private static final double[] CDF = new double[LAST + 1];

  /** The density, times the distance between knots. */
  private static final double[] SLOPE = new double[LAST + 1];

  static {
    for (int knot = 0; knot <= LAST; knot++) {
      double x = (double) knot / KNOTS_PER_UNIT - MAX_DEVIATIONS;
      double density = StrictMath.exp(-x * x / 2) / Math.sqrt(2 * Math.PI);
      double sum = 0;
      double term = x;
      for (int odd = 3; sum + term != sum; odd += 2) {
        sum += term;
        term *= x * x / odd;
      }
      CDF[knot] = 0.5 + density * sum;
      SLOPE[knot] = density / KNOTS_PER_UNIT;
    }
  }

  private StandardNormal() {}

  static double cdf(double x) {
    double position =
        (Math.clamp(x, -MAX_DEVIATIONS, MAX_DEVIATIONS) + MAX_DEVIATIONS) * KNOTS_PER_UNIT;
    int knot = Math.min((int) position, LAST - 1);
    return evaluateCubic(knot, position - knot);
  }

  static double quantile(double probability) {
    int found = Arrays.binarySearch(CDF, probability);
    int knot = Math.clamp(found >= 0 ? found : -found - 2, 0, LAST - 1);
    double rise = CDF[knot + 1] - CDF[knot];
    double fraction = 0.5;
    for (int iteration = 0; iteration < 4; iteration++) {
      fraction += (probability - evaluateCubic(knot, fraction)) / rise;
    }
    return (knot + fraction) / KNOTS_PER_UNIT - MAX_DEVIATIONS;
  }

  private static double evaluateCubic(int knot, double t) {
    double rise = CDF[knot + 1] - CDF[knot];
    double curvature = (1 - t) * (SLOPE[knot] - rise) - t * (SLOPE[knot + 1] - rise);
    return CDF[knot] + t * (rise + (1 - t) * curvature);
  }
}
