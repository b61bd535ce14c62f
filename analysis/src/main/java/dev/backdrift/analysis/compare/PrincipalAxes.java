package dev.backdrift.analysis.compare;

import java.util.Arrays;
import java.util.Comparator;
import java.util.stream.IntStream;
import org.ejml.data.DMatrixRMaj;
import org.ejml.dense.row.CommonOps_DDRM;
import org.ejml.dense.row.factory.DecompositionFactory_DDRM;

/**
 * The axes along which rows are judged: each column, and then each principal direction, widest
 * first. Random directions would hardly see dependence. A frame is fitted to rows that are never
 * measured, as their gaps would be biased. Immutable.
 */
final class PrincipalAxes {
  /** Spread below this share of a typical column's is not told apart from none. */
  private static final double FLOOR = 0.02;

  private static final int LANDMARKS = 128;

  final int width;

  /** The mean of each column. */
  final double[] centre;

  /** The mean variance of a column. */
  final double typicalVariance;

  /** For each axis, its variance with the floor's added. */
  final double[] variances;

  /** For each column, its share in each direction. */
  private final float[][] directions;

  /** For each column, its value in each of some rows, which split space into cells. */
  private final float[][] landmarks;

  PrincipalAxes(Matrix rows) {
    width = rows.width;
    int count = rows.count();
    centre = rows.computeMeans();
    DMatrixRMaj centred = new DMatrixRMaj(count, width);
    Arrays.setAll(centred.data, i -> rows.values[i] - centre[i % width]);
    DMatrixRMaj covariance = new DMatrixRMaj(width, width);
    CommonOps_DDRM.multTransA(1.0 / count, centred, centred, covariance);
    typicalVariance = CommonOps_DDRM.trace(covariance) / width;
    var eigen = DecompositionFactory_DDRM.eig(width, true, true);
    if (!(typicalVariance > 0
        && Float.isFinite((float) typicalVariance)
        && eigen.decompose(covariance.copy()))) {
      throw new IllegalArgumentException(
          "the reference rows must be finite and not all alike, or no distance can be measured");
    }
    int[] order =
        IntStream.range(0, width)
            .boxed()
            .sorted(Comparator.comparingDouble(i -> -eigen.getEigenvalue(i).real))
            .mapToInt(i -> i)
            .toArray();
    variances = new double[2 * width];
    directions = new float[width][width];
    landmarks = new float[width][Math.min(LANDMARKS, count)];
    for (int i = 0; i < width; i++) {
      variances[i] = covariance.get(i, i) + floorVariance();
      variances[width + i] = Math.max(0, eigen.getEigenvalue(order[i]).real) + floorVariance();
      DMatrixRMaj direction = eigen.getEigenVector(order[i]);
      for (int column = 0; column < width; column++) {
        directions[column][i] = (float) direction.get(column);
      }
      for (int row = 0; row < landmarks[i].length; row++) {
        landmarks[i][row] = (float) centred.get(row, i);
      }
    }
  }

  double floorVariance() {
    return FLOOR * FLOOR * typicalVariance;
  }

  int getAxisCount() {
    return 2 * width;
  }

  int getCellCount() {
    return landmarks[0].length;
  }

  /** Returns each row's coordinate on every axis, from the centre. */
  float[][] project(Matrix rows) {
    float[][] coordinates = new float[rows.count()][getAxisCount()];
    float[] along = new float[width];
    for (int row = 0; row < coordinates.length; row++) {
      Arrays.fill(along, 0);
      for (int column = 0; column < width; column++) {
        float value = (float) (rows.values[row * width + column] - centre[column]);
        coordinates[row][column] = value;
        float[] shares = directions[column];
        for (int i = 0; i < width; i++) {
          along[i] += value * shares[i];
        }
      }
      System.arraycopy(along, 0, coordinates[row], width, width);
    }
    return coordinates;
  }

  /** Returns the index of the landmark nearest to these coordinates. */
  int findCell(float[] coordinates) {
    float[] squares = new float[getCellCount()];
    for (int column = 0; column < width; column++) {
      float[] values = landmarks[column];
      float value = coordinates[column];
      for (int i = 0; i < squares.length; i++) {
        squares[i] += (values[i] - value) * (values[i] - value);
      }
    }
    int nearest = 0;
    for (int i = 1; i < squares.length; i++) {
      nearest = squares[i] < squares[nearest] ? i : nearest;
    }
    return nearest;
  }
}
