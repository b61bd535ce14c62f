package dev.backdrift.sampler.data;

import static dev.backdrift.sampler.text.Checks.requireInRange;

import java.io.IOException;
import java.util.function.IntToDoubleFunction;

/** Rows of numbers, read once and in order, by one thread at a time. */
@FunctionalInterface
public interface RowSource {

  /** Writes the next rows at the start of the array, or throws if there are not that many. */
  void read(float[] into, int rows) throws IOException;

  /**
   * Reads the next rows as doubles. A run calls this form for rows with {@link DoubleColumns}, so a
   * source that has more digits than float32 overrides it.
   */
  default void read(double[] into, int rows) throws IOException {
    float[] values = new float[into.length];
    read(values, rows);
    for (int i = 0; i < values.length; i++) {
      into[i] = values[i];
    }
  }

  /** Returns a source that reads an array, which it does not copy. */
  static RowSource of(float[] values, int width) {
    return of(values.length, index -> values[index], width);
  }

  /**
   * Returns a source that reads {@code length} values, row by row, from a function of the index.
   */
  static RowSource of(int length, IntToDoubleFunction values, int width) {
    return new IndexedRowSource(length, values, width);
  }

  /**
   * Returns a source that gives each row of this one several times in a row.
   *
   * @param used how many repetitions of the first row are already over
   */
  default RowSource repeat(int width, long times, long used) {
    requireInRange("used", used, 0, times - 1);
    return times == 1 ? this : new RepeatingRowSource(this, width, times, used);
  }
}
