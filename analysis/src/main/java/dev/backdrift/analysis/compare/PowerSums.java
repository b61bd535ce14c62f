package dev.backdrift.analysis.compare;

import java.util.Arrays;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.commons.statistics.descriptive.Quantile;

/** The sums over a set of rows from which its every {@link Feature} follows. */
final class PowerSums {
  static final int FOLDS = 16;

  /** An axis has this many bins, over eight deviations either way. */
  static final int BINS = 128;

  private static final int BINS_PER_DEVIATION = 8;

  /** Beside the columns, this many of the widest directions have bins. */
  private static final int BINNED_DIRECTIONS = 8;

  private static final double TAIL_SHARE = 0.01;
  private static final int MIN_TAIL_ROWS = 32;

  private final PrincipalAxes frame;
  private final double tailShare;

  /** For each axis, where its lower and upper tails begin. */
  private final double[][] edges;

  /** Along the principal axes of the sketch. */
  final Moments sketchMoments;

  /** Along the column axes of rows that are wider than their sketch. */
  final Moments columnMoments;

  private final double[] cells;
  private final double[][] beyondEdges;
  private final double[][] products;
  private final double[][] magnitudeProducts;
  private final double[][] bins;

  private PowerSums(
      PrincipalAxes frame, ColumnAxes columnAxes, double tailShare, double[][] edges) {
    this.frame = frame;
    this.tailShare = tailShare;
    this.edges = edges;
    sketchMoments = new Moments(frame.getAxisCount(), frame.floorVariance());
    columnMoments = new Moments(columnAxes.getAxisCount(), frame.floorVariance());
    cells = new double[frame.getCellCount()];
    beyondEdges = new double[2][frame.getAxisCount()];
    products = IntStream.range(0, frame.width).mapToObj(double[]::new).toArray(double[][]::new);
    magnitudeProducts =
        IntStream.range(0, frame.width).mapToObj(double[]::new).toArray(double[][]::new);
    bins = new double[binnedAxes(frame)][BINS];
  }

  static int binnedAxes(PrincipalAxes frame) {
    return frame.width + Math.min(frame.width, BINNED_DIRECTIONS);
  }

  /** A tail is the outermost 1%, unless so few rows would make that a handful. */
  static double chooseTailShare(int rows) {
    return Math.clamp((double) MIN_TAIL_ROWS / rows, TAIL_SHARE, 0.25);
  }

  /** Returns the sums without each fold in turn, for the jackknife, and last with all rows. */
  static PowerSums[] of(
      ColumnSketch sketch,
      PrincipalAxes frame,
      ColumnAxes columnAxes,
      Matrix rows,
      double tailShare) {
    float[][] rowCoordinates = frame.project(sketch.project(rows));
    double[][] edges = new double[frame.getAxisCount()][];
    double[] along = new double[rowCoordinates.length];
    for (int axis = 0; axis < edges.length; axis++) {
      for (int row = 0; row < along.length; row++) {
        along[row] = rowCoordinates[row][axis];
      }
      edges[axis] = Quantile.withDefaults().evaluate(along, tailShare, 1 - tailShare);
    }
    PowerSums[] sums = new PowerSums[FOLDS + 1];
    Arrays.setAll(sums, _ -> new PowerSums(frame, columnAxes, tailShare, edges));
    float[] columnCoordinates = new float[columnAxes.getAxisCount()];
    for (int fold = 0; fold < FOLDS; fold++) {
      for (int row = fold; row < rowCoordinates.length; row += FOLDS) {
        sums[fold].addRow(rowCoordinates[row]);
        columnAxes.project(rows, row, columnCoordinates);
        sums[fold].columnMoments.addRow(columnCoordinates);
      }
      sums[FOLDS].combine(1, sums[fold]);
    }
    for (int fold = 0; fold < FOLDS; fold++) {
      sums[fold].combine(-1, sums[FOLDS]);
    }
    return sums;
  }

  private void addRow(float[] coordinates) {
    sketchMoments.addRow(coordinates);
    double[] signed = new double[frame.width];
    double[] sizes = new double[frame.width];
    for (int column = 0; column < frame.width; column++) {
      signed[column] = coordinates[column];
      sizes[column] = Math.abs(coordinates[column]);

      addMultiple(products[column], signed[column], signed);
      addMultiple(magnitudeProducts[column], sizes[column], sizes);
    }
    for (int axis = 0; axis < coordinates.length; axis++) {
      double value = coordinates[axis];
      beyondEdges[0][axis] += Math.min(0, value - edges[axis][0]);
      beyondEdges[1][axis] += Math.max(0, value - edges[axis][1]);
    }
    // A value is shared by two bins, so that nothing hangs on which side of an edge it falls.
    for (int axis = 0; axis < bins.length; axis++) {
      double deviation = Math.sqrt(Math.max(frame.variances[axis], frame.typicalVariance));
      double at =
          Math.clamp(
              BINS / 2.0 + BINS_PER_DEVIATION * coordinates[axis] / deviation, 0, BINS - 1.001);
      int bin = (int) at;
      bins[axis][bin] += 1 - (at - bin);
      bins[axis][bin + 1] += at - bin;
    }
    cells[frame.findCell(coordinates)]++;
  }

  private static void addMultiple(double[] sums, double factor, double[] values) {
    for (int i = 0; i < sums.length; i++) {
      sums[i] += factor * values[i];
    }
  }

  /** Makes each sum {@code sign} times itself, plus the other's. */
  private void combine(int sign, PowerSums other) {
    sketchMoments.rowCount = sign * sketchMoments.rowCount + other.sketchMoments.rowCount;
    columnMoments.rowCount = sketchMoments.rowCount;
    double[][] own = listArrays();
    double[][] others = other.listArrays();
    for (int array = 0; array < own.length; array++) {
      for (int i = 0; i < own[array].length; i++) {
        own[array][i] = sign * own[array][i] + others[array][i];
      }
    }
  }

  private double[][] listArrays() {
    return Stream.of(
            new double[][] {
              sketchMoments.sums, sketchMoments.squareSums, sketchMoments.magnitudeSums, cells
            },
            new double[][] {
              columnMoments.sums, columnMoments.squareSums, columnMoments.magnitudeSums
            },
            beyondEdges,
            products,
            magnitudeProducts,
            bins)
        .flatMap(Arrays::stream)
        .toArray(double[][]::new);
  }

  /** Returns how far from the centre a tail lies on average; side 0 is the lower. */
  double tail(int axis, int side) {
    return (2 * side - 1)
        * (edges[axis][side] + beyondEdges[side][axis] / (tailShare * sketchMoments.rowCount));
  }

  double correlation(int column, int earlier) {
    return (products[column][earlier] / sketchMoments.rowCount
            - sketchMoments.getMean(column) * sketchMoments.getMean(earlier))
        / (sketchMoments.getDeviation(column) * sketchMoments.getDeviation(earlier));
  }

  /** This sees a ring, or days on which everything moves, where the correlation is 0. */
  double magnitudeCorrelation(int column, int earlier) {
    double covariance =
        (magnitudeProducts[column][earlier]
                - sketchMoments.magnitudeSums[column]
                    * sketchMoments.magnitudeSums[earlier]
                    / sketchMoments.rowCount)
            / sketchMoments.rowCount;
    return covariance / (magnitudeDeviation(column) * magnitudeDeviation(earlier));
  }

  /** The magnitude of a column with two values hardly varies, and must not pass for a signal. */
  private double magnitudeDeviation(int column) {
    double mean = sketchMoments.magnitudeSums[column] / sketchMoments.rowCount;
    return Math.sqrt(
        Math.max(
            sketchMoments.squareSums[column] / sketchMoments.rowCount - mean * mean,
            frame.variances[column] / 4));
  }

  double binShare(int axis, int bin) {
    return bins[axis][bin] / sketchMoments.rowCount;
  }

  double cellShare(int cell) {
    return cells[cell] / sketchMoments.rowCount;
  }
}
