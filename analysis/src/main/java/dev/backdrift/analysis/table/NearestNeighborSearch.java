package dev.backdrift.analysis.table;

import dev.backdrift.analysis.table.TableReport.NeighborStatistics;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntUnaryOperator;

/** Finds how near rows come to the data's, by Gower's distance on ranks. */
final class NearestNeighborSearch {
  private static final int MAX_QUERIES = 4000;
  private static final int MIN_QUERIES = 250;

  /** Cells compared for each set of queries: about a second's work. */
  private static final double BUDGET = 3e9;

  private final List<TableColumn> columns;
  private final float[][] data;
  private final int rows;

  NearestNeighborSearch(List<TableColumn> columns) {
    this.columns = columns;
    data =
        columns.stream().map(column -> column.toCoordinates(column.data)).toArray(float[][]::new);
    rows = data[0].length;
  }

  NeighborStatistics measureSamples() {
    float[][] samples =
        columns.stream()
            .map(column -> column.toCoordinates(column.samples))
            .toArray(float[][]::new);
    return measure(samples, samples[0].length, query -> query, false);
  }

  /** Each of these rows is held out in turn, and measured against all the others. */
  NeighborStatistics measureHeldOut(int[] shuffledRows) {
    return measure(data, rows, query -> shuffledRows[query], true);
  }

  private NeighborStatistics measure(
      float[][] coordinates, int available, IntUnaryOperator rowOf, boolean excludesSelf) {
    long affordable = (long) (BUDGET / rows / data.length);
    int count = Math.min(available, Math.clamp(affordable, MIN_QUERIES, MAX_QUERIES));
    double[] nearest = new double[count];
    float[] sums = new float[rows];
    for (int query = 0; query < count; query++) {
      int row = rowOf.applyAsInt(query);
      Arrays.fill(sums, 0);
      for (int column = 0; column < data.length; column++) {
        addDistances(data[column], coordinates[column][row], sums);
      }
      if (excludesSelf) {
        sums[row] = Float.POSITIVE_INFINITY;
      }
      nearest[query] = findMinimum(sums) / (double) data.length;
    }
    Arrays.sort(nearest);
    long copies = Arrays.stream(nearest).filter(distance -> distance == 0).count();
    long near = Arrays.stream(nearest).filter(distance -> distance <= TableReport.NEAR).count();
    return new NeighborStatistics(
        count, (double) copies / count, (double) near / count, nearest[count / 2]);
  }

  private static void addDistances(float[] column, float coordinate, float[] sums) {
    for (int row = 0; row < sums.length; row++) {
      sums[row] += Math.min(1, Math.abs(column[row] - coordinate));
    }
  }

  private static float findMinimum(float[] sums) {
    float minimum = Float.POSITIVE_INFINITY;
    for (float sum : sums) {
      minimum = Math.min(minimum, sum);
    }
    return minimum;
  }
}
