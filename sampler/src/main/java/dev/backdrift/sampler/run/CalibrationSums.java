package dev.backdrift.sampler.run;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.level.Level;
import java.lang.foreign.MemorySegment;
import java.util.List;

/**
 * Running sums for a calibration. The drawn noise's own mean square is known to be 1, and moves
 * with the predicted one, so it serves as a control variate: at noisy levels, where an error in
 * Gamma matters most, it removes nearly all of the sampling error.
 */
public final class CalibrationSums {
  private static final int Y = 0;
  private static final int X = 1;
  private static final int YY = 2;
  private static final int XY = 3;
  private static final int XX = 4;
  private static final int TERMS = 5;

  private final double[] levels;

  /** Each column's sum, then the sum of all squares. */
  private final double[] columns;

  private long rows;

  CalibrationSums(int levelCount, int width) {
    levels = new double[levelCount * TERMS];
    columns = new double[width + 1];
  }

  void addExamples(
      MemorySegment examples, int stride, int[] columnIndices, int count, double unit) {
    int width = columns.length - 1;
    for (long row = 0; row < count; row++) {
      for (int column = 0; column < width; column++) {
        double value = examples.getAtIndex(JAVA_FLOAT, row * stride + columnIndices[column]) / unit;
        columns[column] += value;
        columns[width] += value * value;
      }
    }
    rows += count;
  }

  /** Takes one row's mean squares of the predicted and the drawn noise, each less 1. */
  void addRow(int level, double y, double x) {
    int offset = level * TERMS;
    levels[offset + Y] += y;
    levels[offset + X] += x;
    levels[offset + YY] += y * y;
    levels[offset + XY] += x * y;
    levels[offset + XX] += x * x;
  }

  void add(CalibrationSums other) {
    for (int i = 0; i < levels.length; i++) {
      levels[i] += other.levels[i];
    }
    for (int i = 0; i < columns.length; i++) {
      columns[i] += other.columns[i];
    }
    rows += other.rows;
  }

  Calibration toCalibration(List<Level> schedule) {
    double[] gamma = new double[schedule.size()];
    double[] error = new double[schedule.size()];
    for (int level = 0; level < gamma.length; level++) {
      int offset = level * TERMS;
      double meanY = levels[offset + Y] / rows;
      double meanX = levels[offset + X] / rows;
      double spreadY = levels[offset + YY] - rows * meanY * meanY;
      double spreadX = levels[offset + XX] - rows * meanX * meanX;
      double joint = levels[offset + XY] - rows * meanX * meanY;
      // Two rows fit any line, and would claim no error.
      double slope = rows > 2 && spreadX > 0 ? joint / spreadX : 0;
      double residual = Math.max(0, spreadY - slope * joint) / Math.max(1, rows - 2);
      double noise = schedule.get(level).noiseVariance();
      gamma[level] = Math.max(0, 1 + meanY - slope * meanX) / noise;
      error[level] = Math.sqrt(residual / rows) / noise;
    }
    int width = columns.length - 1;
    double spread = columns[width];
    for (int column = 0; column < width; column++) {
      spread -= columns[column] * columns[column] / rows;
    }
    return new Calibration(gamma, error, Math.max(0, spread) / (rows - 1) / width, rows);
  }
}
