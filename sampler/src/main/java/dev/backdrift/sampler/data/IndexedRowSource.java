package dev.backdrift.sampler.data;

import static dev.backdrift.sampler.text.Checks.invalid;

import java.util.function.IntToDoubleFunction;

/** Reads rows from an array of any numeric type, through a function of the index. */
final class IndexedRowSource implements RowSource {
  private final int length;
  private final IntToDoubleFunction values;
  private final int width;
  private int position;

  IndexedRowSource(int length, IntToDoubleFunction values, int width) {
    this.length = length;
    this.values = values;
    this.width = width;
  }

  @Override
  public void read(float[] into, int rows) {
    for (int i = 0, count = requireRows(rows); i < count; i++) {
      into[i] = (float) values.applyAsDouble(position++);
    }
  }

  @Override
  public void read(double[] into, int rows) {
    for (int i = 0, count = requireRows(rows); i < count; i++) {
      into[i] = values.applyAsDouble(position++);
    }
  }

  private int requireRows(int rows) {
    if ((long) rows * width > length - position) {
      throw invalid(
          "rows must be at most the %d remaining of %d, got %d",
          (length - position) / width, length / width, rows);
    }
    return rows * width;
  }
}
