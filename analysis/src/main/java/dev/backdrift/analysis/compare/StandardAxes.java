package dev.backdrift.analysis.compare;

import java.util.Arrays;

/**
 * Standardized coordinates on the axes along which a comparison measures: the columns, and then as
 * many principal directions, widest first. Wide rows are first narrowed to 128 values. Immutable.
 */
public final class StandardAxes {
  private final int width;
  private final ColumnSketch sketch;
  private final PrincipalAxes axes;
  private final double[] scales;

  /** Fits the axes to rows of this width, less their outliers. */
  public StandardAxes(float[] rows, int width) {
    this.width = width;
    Matrix all = new Matrix(rows, width);
    Matrix inliers = all.select(OutlierFilter.ofReference(all, false).findInliers(all));
    sketch = new ColumnSketch(inliers);
    axes = new PrincipalAxes(sketch.project(inliers));
    scales = Arrays.stream(axes.variances).map(variance -> 1 / Math.sqrt(variance)).toArray();
  }

  /** Returns the number of coordinates of a row. */
  public int getAxisCount() {
    return axes.getAxisCount();
  }

  /** Returns each row's coordinates, in standard deviations from the mean. */
  public float[][] project(float[] rows) {
    float[][] coordinates = axes.project(sketch.project(new Matrix(rows, width)));
    for (float[] row : coordinates) {
      for (int axis = 0; axis < row.length; axis++) {
        row[axis] = (float) (row[axis] * scales[axis]);
      }
    }
    return coordinates;
  }
}
