package dev.backdrift.analysis.compare;

import java.util.stream.IntStream;

/**
 * The axes that cover rows too wide for {@link PrincipalAxes}, at a cost linear in the width: every
 * column, and then the residual of each column that another one predicts well. Such a residual has
 * a small variance, which few steps inflate most. Immutable.
 */
final class ColumnAxes {
  /** The rows, and the multiply-adds, that the search for correlated columns may use. */
  private static final int MAX_SEARCH_ROWS = 256;

  private static final int MAX_SEARCH_WORK = 1 << 28;

  private static final double MIN_SQUARED_CORRELATION = 0.5;

  /** A column minus {@code slope} times its predictor. */
  private record Residual(int column, int predictor, double slope) {}

  /** The mean of each column; empty if the rows are narrow, and so have no axes here. */
  final double[] means;

  private final Residual[] residuals;

  ColumnAxes(Matrix fitted) {
    means = fitted.width > ColumnSketch.WIDTH ? fitted.computeMeans() : new double[0];
    residuals = findResiduals(fitted.range(0, Math.min(fitted.count(), MAX_SEARCH_ROWS)), means);
  }

  /**
   * Pairs each column with the most correlated one before it, within a window in very wide rows.
   */
  private static Residual[] findResiduals(Matrix rows, double[] means) {
    float[][] columns = new float[means.length][rows.count()];
    for (int i = 0; means.length > 0 && i < rows.values.length; i++) {
      columns[i % rows.width][i / rows.width] = (float) (rows.values[i] - means[i % rows.width]);
    }
    double[] squares =
        IntStream.range(0, means.length).mapToDouble(i -> dot(columns[i], columns[i])).toArray();
    int window = Math.max(1, MAX_SEARCH_WORK / rows.values.length);
    return IntStream.range(0, means.length)
        .boxed()
        .<Residual>mapMulti((column, found) -> {
          Residual best = null;
          double bestExplained = MIN_SQUARED_CORRELATION * squares[column];
          for (int other = Math.max(0, column - window); other < column; other++) {
            double product = dot(columns[column], columns[other]);
            if (product * product > bestExplained * squares[other]) {
              bestExplained = product * product / squares[other];
              best = new Residual(column, other, product / squares[other]);
            }
          }
          if (best != null) {
            found.accept(best);
          }
        })
        .toArray(Residual[]::new);
  }

  private static double dot(float[] first, float[] second) {
    double sum = 0;
    for (int i = 0; i < first.length; i++) {
      sum += (double) first[i] * second[i];
    }
    return sum;
  }

  int getAxisCount() {
    return means.length + residuals.length;
  }

  /** Writes one row's coordinate on each axis, relative to the centre. */
  void project(Matrix rows, int row, float[] coordinates) {
    for (int column = 0; column < means.length; column++) {
      coordinates[column] = (float) (rows.values[row * rows.width + column] - means[column]);
    }
    for (int i = 0; i < residuals.length; i++) {
      Residual residual = residuals[i];
      coordinates[means.length + i] =
          (float) (coordinates[residual.column] - residual.slope * coordinates[residual.predictor]);
    }
  }
}
