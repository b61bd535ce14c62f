package dev.backdrift.pipeline.format;

import dev.backdrift.pipeline.array.Layout;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.LongUnaryOperator;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A file format for rows. {@link RowFormats} finds implementations as services, so a new format is
 * one class and its service declaration. Implementations are stateless and thread-safe.
 */
public interface RowFormat {

  /** Converts all that a {@link RowWriter} encoded into the final file. */
  @FunctionalInterface
  interface Transcoder {
    /** Writes the output, which the caller closes. */
    void transcode(Path encodedFile, Layout layout, OutputStream out) throws IOException;
  }

  /**
   * Returns the extensions that it reads, in lower case and without the dot. It writes the first.
   */
  List<String> extensions();

  /**
   * Opens a file; the caller closes the reader.
   *
   * @param expected the layout that the rows must fit, or null to take the file's own
   * @param allowMissingValues whether missing values are read as NaN, instead of being refused
   */
  RowReader openReader(Path file, @Nullable Layout expected, boolean allowMissingValues);

  /** Returns whether a file names any of the layout's columns. */
  default boolean hasAnyColumn(Path file, Layout layout) {
    return false;
  }

  /** Returns a writer for rows of a layout. */
  RowWriter createWriter(Layout layout);

  /**
   * Returns a writer for rows that complete a file of known values, whose cells it may copy.
   *
   * @param knownRows opens that file; the caller closes the reader after the last row is written
   * @param knownRowIndex maps a sample's row number to the index of its row in that file
   */
  default RowWriter createImputedWriter(
      Layout layout, Supplier<RowReader> knownRows, LongUnaryOperator knownRowIndex) {
    return createWriter(layout);
  }

  /**
   * Returns the last pass of a format that cannot be written by appending alone, such as one with
   * an index in its footer. A job that stops during that pass repeats it when it is resumed.
   */
  default Optional<Transcoder> transcoder() {
    return Optional.empty();
  }

  /**
   * Returns whether it writes floating-point arrays of any shape, rather than a table of typed
   * columns.
   */
  default boolean isFloatTensor() {
    return false;
  }
}
