package dev.backdrift.analysis.experiment;

import dev.backdrift.analysis.Estimate;
import java.util.stream.IntStream;
import org.apache.commons.statistics.descriptive.Mean;
import org.apache.commons.statistics.descriptive.Variance;

/**
 * Bounds a total variation from below: a linear discriminant is fitted to half of two sets of rows,
 * and the shares that it accepts are counted on the other half.
 */
final class Discriminant {

  private final double[] weights;
  private final double[] middles;

  private Discriminant(double[][] first, double[][] second, int fitted) {
    weights = new double[first.length];
    middles = new double[first.length];
    for (int i = 0; i < first.length; i++) {
      double high = Mean.ofRange(first[i], 0, fitted).getAsDouble();
      double low = Mean.ofRange(second[i], 0, fitted).getAsDouble();
      double spread =
          Variance.ofRange(first[i], 0, fitted).getAsDouble()
              + Variance.ofRange(second[i], 0, fitted).getAsDouble();
      weights[i] = (high - low) / spread;
      middles[i] = (high + low) / 2;
    }
  }

  /** Takes two sets of equal size, each as an array for every feature. */
  static Estimate distance(double[][] first, double[][] second) {
    int fitted = first[0].length / 2;
    Discriminant test = new Discriminant(first, second, fitted);
    return test.accepted(first, fitted).minus(test.accepted(second, fitted));
  }

  private Estimate accepted(double[][] features, int from) {
    int to = features[0].length;
    return Estimate.ofShare(
        IntStream.range(from, to).filter(row -> score(features, row) > 0).count(), to - from);
  }

  private double score(double[][] features, int row) {
    return IntStream.range(0, weights.length)
        .mapToDouble(i -> weights[i] * (features[i][row] - middles[i]))
        .sum();
  }
}
