package dev.backdrift.analysis.compare;

import dev.backdrift.sampler.Workspace;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.commons.statistics.descriptive.Median;
import org.apache.commons.statistics.descriptive.Quantile;

/**
 * A ball far outside a set of rows. A trained network now and then sends a sample a thousand times
 * too far, and one such outlier would decide any mean.
 */
final class OutlierFilter {

  private static final double INNER_SHARE = 0.95;
  private static final double RADIUS_MULTIPLE = 5;

  /** Far rows that make up this share of a reference are a mode of its own, and no accident. */
  private static final double MIN_MODE_SHARE = 0.002;

  private final double[] centre;
  private final double radius;

  private OutlierFilter(double[] centre, double radius) {
    this.centre = centre;
    this.radius = radius;
  }

  /**
   * Takes in a rare and distant mode, unless the reference is a run in which it may have diverged.
   */
  static OutlierFilter ofReference(Matrix rows, boolean trusted) {
    OutlierFilter plain = new OutlierFilter(rows);
    var far =
        IntStream.range(0, rows.count())
            .filter(row -> trusted || rows.getMaxMagnitude(row) <= Workspace.FAR)
            .mapToDouble(row -> plain.computeDistance(rows, row))
            .filter(distance -> distance > plain.radius)
            .summaryStatistics();
    boolean isMode = far.getCount() > 1 && (double) far.getCount() >= MIN_MODE_SHARE * rows.count();
    return isMode ? new OutlierFilter(plain.centre, 2 * far.getMax()) : plain;
  }

  OutlierFilter(Matrix rows) {
    centre = new double[rows.width];
    double[] values = new double[rows.count()];
    for (int column = 0; column < rows.width; column++) {
      for (int row = 0; row < values.length; row++) {
        values[row] = rows.values[row * rows.width + column];
      }
      centre[column] = Median.withDefaults().evaluate(values);
    }
    Arrays.setAll(values, row -> computeDistance(rows, row));
    double inner = Quantile.withDefaults().evaluate(values, INNER_SHARE);
    radius = inner > 0 ? RADIUS_MULTIPLE * inner : Double.POSITIVE_INFINITY;
  }

  /** Returns the indices of the rows that are not outliers. */
  int[] findInliers(Matrix rows) {
    return IntStream.range(0, rows.count())
        .filter(row -> computeDistance(rows, row) <= radius)
        .toArray();
  }

  private double computeDistance(Matrix rows, int row) {
    double squares = 0;
    for (int column = 0; column < rows.width; column++) {
      double gap = rows.values[row * rows.width + column] - centre[column];
      squares += gap * gap;
    }
    return Math.sqrt(squares);
  }
}
