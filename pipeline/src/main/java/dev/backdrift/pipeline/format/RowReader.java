package dev.backdrift.pipeline.format;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.sampler.data.RowSource;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Streams the rows of a file, in memory that does not grow with their number.
 *
 * <p>One thread at a time may use a reader, and the caller closes it. Whatever is wrong with the
 * file, a value that is not finite included, is an {@link IllegalArgumentException} that names the
 * row and column.
 */
public interface RowReader extends RowSource, AutoCloseable {

  /**
   * Opens a file of any {@linkplain RowFormats registered format}, whose rows must fit the layout.
   */
  static RowReader open(Path file, Layout layout) {
    return RowFormats.getForInput(file).openReader(file, layout, layout.gaps());
  }

  /** Opens a file with rows of any one shape, under its own column names. */
  static RowReader open(Path file) {
    return RowFormats.getForInput(file).openReader(file, null, false);
  }

  /** Opens a table of data, which has every column. Missing values are read as NaN. */
  static RowReader openData(Path file, Layout layout) {
    return RowFormats.getForInput(file).openReader(file, layout, true);
  }

  /** Returns the number of rows in the file, at least 1. */
  long rows();

  /** Returns what each row holds. */
  Layout layout();

  /** Returns one row's shape. */
  default List<Integer> shape() {
    return layout().shape();
  }

  /** Makes this row, counted from 0, the next to be read. */
  void seek(long row);

  /** Fills the start of the array with the next rows. */
  @Override
  void read(float[] into, int rows);

  /** Does the same, without rounding to float32. */
  @Override
  void read(double[] into, int rows);

  /** Reads the next row with all of its digits; null stands where float32 has them all. */
  default @Nullable BigDecimal[] readExact() {
    double[] row = new double[layout().width()];
    read(row, 1);
    return Arrays.stream(row)
        .mapToObj(value ->
            Double.isNaN(value) || value == (float) value ? null : BigDecimal.valueOf(value))
        .toArray(BigDecimal[]::new);
  }

  /** Returns the file's first rows, or all of them if it has no more than that. */
  default float[] readFirst(long limit) {
    long count = Math.min(limit, rows());
    if (count > (Integer.MAX_VALUE - 8) / layout().width()) {
      throw new IllegalArgumentException(
          count + " rows of '" + layout().name() + "' are too many to hold in memory; use fewer");
    }
    float[] values = new float[(int) count * layout().width()];
    seek(0);
    read(values, (int) count);
    return values;
  }

  /** Returns every row of the file. */
  default float[] readAll() {
    return readFirst(Long.MAX_VALUE);
  }

  @Override
  void close();
}
