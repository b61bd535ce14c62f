package dev.backdrift.sampler.run;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.requireInRange;

/** The row indices of a call, as consecutive ranges. One kernel call makes a range's noise. */
public final class RowIndexRanges {
  /** The exclusive upper bound of a row index. */
  public static final long LIMIT = 1L << 40;

  private final long[] firstRowIndices;

  /** Where each range starts in the tile, and last where the tile ends. */
  private final int[] starts;

  private int rangeCount;

  public RowIndexRanges(int capacity) {
    firstRowIndices = new long[capacity];
    starts = new int[capacity + 1];
  }

  public static void validateRange(long firstRow, long rows) {
    if (firstRow < 0 || rows < 0 || firstRow > LIMIT - rows) {
      throw invalid(
          "row indices must be 0 to 2^40 - 1, got %d rows from first row %d", rows, firstRow);
    }
  }

  public void setRange(long firstRow, int rows) {
    requireInRange("rows", rows, 1, capacity());
    validateRange(firstRow, rows);
    firstRowIndices[0] = firstRow;
    starts[1] = rows;
    rangeCount = 1;
  }

  public void setIndices(long[] rowIndices, int rows) {
    requireInRange("rows", rows, 1, Math.min(capacity(), rowIndices.length));
    rangeCount = 0;
    for (int i = 0; i < rows; i++) {
      validateRange(rowIndices[i], 1);
      if (i == 0 || rowIndices[i] != rowIndices[i - 1] + 1) {
        firstRowIndices[rangeCount++] = rowIndices[i];
      }
      starts[rangeCount] = i + 1;
    }
  }

  public int capacity() {
    return firstRowIndices.length;
  }

  public int rowCount() {
    return starts[rangeCount];
  }

  public int rangeCount() {
    return rangeCount;
  }

  public int start(int range) {
    return starts[range];
  }

  public int length(int range) {
    return starts[range + 1] - starts[range];
  }

  public long firstRowIndex(int range) {
    return firstRowIndices[range];
  }

  /** Returns the row index of the row at this index of the tile. */
  public long getRowIndex(int tileIndex) {
    int range = 0;
    while (starts[range + 1] <= tileIndex) {
      range++;
    }
    return firstRowIndices[range] + tileIndex - starts[range];
  }
}
