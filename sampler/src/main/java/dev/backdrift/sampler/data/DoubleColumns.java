package dev.backdrift.sampler.data;

import java.util.BitSet;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The columns of a row whose values float32 cannot resolve in the user's units, such as Unix times.
 * They are scaled from doubles and unscaled to doubles; all other columns are rounded to float32.
 * Immutable. No method that takes rows allocates.
 */
public final class DoubleColumns {
  /** A scaled column, with its indices in the user's row and in the model's. */
  record Column(int userIndex, int modelIndex, ColumnScaling scaling, boolean whole) {}

  private final Column[] columns;
  private final BitSet userIndices = new BitSet();
  private final int userWidth;
  private final int modelWidth;

  DoubleColumns(List<Column> columns, int userWidth, int modelWidth) {
    this.columns = columns.toArray(Column[]::new);
    this.userWidth = userWidth;
    this.modelWidth = modelWidth;
    columns.forEach(column -> userIndices.set(column.userIndex));
  }

  /** Returns whether float32 suffices for every column. */
  public boolean isEmpty() {
    return columns.length == 0;
  }

  /** Returns the columns' indices in the user's row, in ascending order. */
  public List<Integer> indices() {
    return userIndices.stream().boxed().toList();
  }

  /** Returns, for each column of the user's row, what {@link Scaling#centered} subtracts. */
  public double[] offsets() {
    double[] offsets = new double[userWidth];
    for (Column column : columns) {
      offsets[column.userIndex] = column.scaling.computeOffset();
    }
    return offsets;
  }

  /** Scales these columns of the first rows, and leaves the rest of {@code model} unchanged. */
  public void encode(double[] user, float[] model, int rows) {
    for (Column column : columns) {
      for (int row = 0; row < rows; row++) {
        model[row * modelWidth + column.modelIndex] =
            (float) column.scaling.toModel(user[row * userWidth + column.userIndex]);
      }
    }
  }

  /** Unscales these columns of the first rows, and leaves the rest of {@code user} unchanged. */
  public void decode(float[] model, double[] user, int rows) {
    for (Column column : columns) {
      for (int row = 0; row < rows; row++) {
        double value = column.scaling.toUser(model[row * modelWidth + column.modelIndex]);
        // Adding zero turns a negative zero into zero.
        user[row * userWidth + column.userIndex] = column.whole ? Math.rint(value) + 0.0 : value;
      }
    }
  }

  /**
   * Completes rows that {@link #decode} began: the other columns come from {@code floatRows}, and
   * each value of {@code known} that is not NaN replaces the sampled one.
   */
  public void complete(double[] user, float[] floatRows, double @Nullable [] known, int rows) {
    for (int i = 0; i < rows * userWidth; i++) {
      if (known != null && !Double.isNaN(known[i])) {
        user[i] = known[i];
      } else if (!userIndices.get(i % userWidth)) {
        user[i] = floatRows[i];
      }
    }
  }
}
