package dev.backdrift.analysis.compare;

import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;

/**
 * Narrows rows that are too wide for every pair of columns: it keeps runs of neighbouring columns,
 * spread over the row's variance, and adds random sums in which every column takes part.
 */
final class ColumnSketch {
  static final int WIDTH = 128;

  private static final int RUN = 8;
  private static final int RUNS = 12;
  private static final int SUMS = WIDTH - RUN * RUNS;

  private final int[] kept;
  private final float[] signs;

  ColumnSketch(Matrix typical) {
    int width = typical.width;
    double[] below = typical.computeVariances();
    Arrays.parallelPrefix(below, Double::sum);
    kept =
        IntStream.range(0, RUNS)
            .map(run ->
                (int)
                    Arrays.stream(below)
                        .filter(sum -> sum < below[width - 1] * (run + 0.5) / RUNS)
                        .count())
            .flatMap(column -> IntStream.range(0, RUN).map(i -> column / RUN * RUN + i))
            .filter(column -> column < width)
            .distinct()
            .toArray();
    Random random = new Random(0);
    signs = new float[width];
    float size = (float) Math.sqrt((double) SUMS / width);
    for (int column = 0; column < width; column++) {
      signs[column] = random.nextBoolean() ? size : -size;
    }
  }

  Matrix project(Matrix rows) {
    if (rows.width <= WIDTH) {
      return rows;
    }
    int width = kept.length + SUMS;
    float[] values = new float[rows.count() * width];
    for (int row = 0; row < rows.count(); row++) {
      for (int i = 0; i < kept.length; i++) {
        values[row * width + i] = rows.values[row * rows.width + kept[i]];
      }
      for (int column = 0; column < rows.width; column++) {
        values[row * width + kept.length + column % SUMS] +=
            signs[column] * rows.values[row * rows.width + column];
      }
    }
    return new Matrix(values, width);
  }
}
