package dev.backdrift.analysis.compare;

/** The sums over a set of rows that give the centre and the spread along each of some axes. */
final class Moments {
  final double[] sums;
  final double[] squareSums;
  final double[] magnitudeSums;
  private final double floorVariance;
  double rowCount;

  /** Takes the variance that is added to every spread, below which a spread counts as zero. */
  Moments(int axisCount, double floorVariance) {
    sums = new double[axisCount];
    squareSums = new double[axisCount];
    magnitudeSums = new double[axisCount];
    this.floorVariance = floorVariance;
  }

  /** Takes a row's coordinate on each axis, relative to the reference's centre. */
  void addRow(float[] coordinates) {
    rowCount++;
    for (int axis = 0; axis < sums.length; axis++) {
      double value = coordinates[axis];
      sums[axis] += value;
      squareSums[axis] += value * value;
      magnitudeSums[axis] += Math.abs(value);
    }
  }

  double getMean(int axis) {
    return sums[axis] / rowCount;
  }

  double getVariance(int axis) {
    return Math.max(0, squareSums[axis] / rowCount - getMean(axis) * getMean(axis));
  }

  double getDeviation(int axis) {
    return Math.sqrt(getVariance(axis) + floorVariance);
  }

  /** Returns the deviation of a Gaussian with this mean magnitude, which outliers hardly move. */
  double getRobustDeviation(int axis) {
    return Math.sqrt(Math.PI / 2 * Math.pow(magnitudeSums[axis] / rowCount, 2) + floorVariance);
  }
}
