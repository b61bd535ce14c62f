package dev.backdrift.analysis.compare;

import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;

/** The samples of one or more runs, in a group for each condition. Immutable. */
public final class SampleSet {
  /**
   * How far one column is from the reference's in the user's units, under its worst condition.
   *
   * @param referenceDeviation the column's standard deviation under that condition
   */
  public record ColumnGap(
      int column, double meanGap, double deviationGap, double referenceDeviation) {
    /** Returns the larger gap over the reference's deviation. */
    public double computeRelativeGap() {
      double gap = Math.max(Math.abs(meanGap), Math.abs(deviationGap));
      return gap == 0 ? 0 : gap / referenceDeviation;
    }
  }

  final List<Matrix> modelRows;
  final long redrawn;
  final double secondsPerRow;
  private final List<Matrix> userRows;

  SampleSet(List<Matrix> modelRows, List<Matrix> userRows, long redrawn, double secondsPerRow) {
    this.modelRows = modelRows;
    this.userRows = userRows;
    this.redrawn = redrawn;
    this.secondsPerRow = secondsPerRow;
  }

  /** Returns the rows of both sets, and the time of the faster. */
  SampleSet concat(SampleSet other) {
    return new SampleSet(
        concat(modelRows, other.modelRows),
        concat(userRows, other.userRows),
        redrawn + other.redrawn,
        Math.min(secondsPerRow, other.secondsPerRow));
  }

  private static List<Matrix> concat(List<Matrix> first, List<Matrix> second) {
    return IntStream.range(0, first.size())
        .mapToObj(i -> first.get(i).concatRows(second.get(i)))
        .toList();
  }

  /** Returns each condition's rows in the model's units. The caller must not modify them. */
  public List<float[]> groups() {
    return modelRows.stream().map(group -> group.values).toList();
  }

  /** Returns the number of values in a row. */
  public int width() {
    return modelRows.getFirst().width;
  }

  /** Returns the root of the columns' mean variance, over all conditions together. */
  public double computeSpread() {
    Matrix all = modelRows.stream().reduce(Matrix::concatRows).orElseThrow();
    return Math.sqrt(Arrays.stream(all.computeVariances()).average().orElseThrow());
  }

  /** Subtracts a set with the same conditions and row counts, value by value. */
  public double[] subtract(SampleSet other) {
    double[] differences = new double[Matrix.count(modelRows) * width()];
    int index = 0;
    for (int group = 0; group < modelRows.size(); group++) {
      float[] values = modelRows.get(group).values;
      float[] otherValues = other.modelRows.get(group).values;
      for (int i = 0; i < values.length; i++) {
        differences[index++] = (double) values[i] - otherValues[i];
      }
    }
    return differences;
  }

  /** Returns each row's root-mean-square difference from a set that has the same starts. */
  public double[] computeRowErrors(SampleSet expected) {
    double[] differences = subtract(expected);
    return IntStream.range(0, differences.length / width())
        .mapToDouble(row ->
            Math.sqrt(
                Arrays.stream(differences, row * width(), (row + 1) * width()).map(d -> d * d).sum()
                    / width()))
        .toArray();
  }

  /** Returns the trajectory error: the mean of the row errors over the expected set's spread. */
  public double computePairedError(SampleSet expected) {
    return Arrays.stream(computeRowErrors(expected)).average().orElseThrow()
        / expected.computeSpread();
  }

  /** Returns the gap of each column that varies in the reference, outliers included. */
  public List<ColumnGap> computeColumnGaps(SampleSet reference) {
    ColumnGap[] worst = new ColumnGap[userRows.getFirst().width];
    for (int group = 0; group < userRows.size(); group++) {
      double[] means = userRows.get(group).computeMeans();
      double[] variances = userRows.get(group).computeVariances();
      double[] expectedMeans = reference.userRows.get(group).computeMeans();
      double[] expectedVariances = reference.userRows.get(group).computeVariances();
      for (int column = 0; column < worst.length; column++) {
        double deviation = Math.sqrt(expectedVariances[column]);
        var gap =
            new ColumnGap(
                column,
                means[column] - expectedMeans[column],
                Math.sqrt(variances[column]) - deviation,
                deviation);
        if (deviation > 0
            && (worst[column] == null
                || gap.computeRelativeGap() > worst[column].computeRelativeGap())) {
          worst[column] = gap;
        }
      }
    }
    return Arrays.stream(worst).filter(Objects::nonNull).toList();
  }
}
