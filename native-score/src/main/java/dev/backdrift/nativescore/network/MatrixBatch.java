package dev.backdrift.nativescore.network;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.sampler.text.Checks;
import java.util.List;

/** A batch of matrices, as offsets into a value's whole row. None is a gap. */
public record MatrixBatch(Value value, AxisOffsets batch, AxisOffsets rows, AxisOffsets columns) {

  /** Where a batch of results goes in a new value, whose rows of so many channels it fills. */
  public record Target(AxisOffsets batch, AxisOffsets rows, int channels) {
    Extent extent(MatrixBatch left, int columns) {
      long width = (long) batch.size() * rows.size() * columns;
      Extent.checkEqual("the target's matrix count", batch.size(), left.batch.size());
      Extent.checkEqual("the target's row count", rows.size(), left.rows.size());
      Checks.require(
          width % channels == 0 && channels % columns == 0,
          "channels must divide %d and be a multiple of %d, got %d",
          width,
          columns,
          channels);
      Extent extent = Extent.of(width / channels, channels);
      Extent.checkBounds(batch.then(rows).then(AxisOffsets.contiguous(columns)), (int) width);
      return extent;
    }
  }

  /** Returns the same view of another value. */
  public MatrixBatch withValue(Value other) {
    return new MatrixBatch(other, batch, rows, columns);
  }

  public MatrixBatch transposed() {
    return new MatrixBatch(value, batch, columns, rows);
  }

  public List<AxisOffsets> axes() {
    return List.of(batch, rows, columns);
  }

  /** Returns every offset, matrix by matrix and row by row. */
  public AxisOffsets flatOffsets() {
    return batch.then(rows).then(columns);
  }

  /**
   * Returns the same matrices, copied so that each row is contiguous and the rows are evenly
   * spaced.
   */
  public MatrixBatch copyContiguous() {
    int width = columns.size();
    return new MatrixBatch(
        Rearrange.of(value, batch.then(rows), columns),
        AxisOffsets.strided(batch.size(), rows.size() * width),
        AxisOffsets.strided(rows.size(), width),
        AxisOffsets.contiguous(width));
  }

  void checkShape(int matrices, int height, int width) {
    Extent.checkEqual("the matrix count", batch.size(), matrices);
    Extent.checkEqual("the row count", rows.size(), height);
    Extent.checkEqual("the column count", columns.size(), width);
    Checks.require(
        !flatOffsets().hasGaps(), "matrix offsets must not include padding, got %s", this);
    Extent.checkBounds(flatOffsets(), value.width());
  }
}
