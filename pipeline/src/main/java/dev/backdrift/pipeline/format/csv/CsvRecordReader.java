package dev.backdrift.pipeline.format.csv;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;

import de.siegmar.fastcsv.reader.CsvParseException;
import de.siegmar.fastcsv.reader.CsvReader;
import de.siegmar.fastcsv.reader.CsvRecord;
import de.siegmar.fastcsv.reader.CsvRecordHandler;
import de.siegmar.fastcsv.reader.FieldMismatchStrategy;
import dev.backdrift.pipeline.format.RowFormats;
import dev.backdrift.pipeline.internal.FileErrors;
import java.io.BufferedInputStream;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.Reader;
import java.io.UncheckedIOException;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.Objects;
import java.util.zip.GZIPInputStream;
import org.jspecify.annotations.Nullable;

/** Streams the records of a CSV file, without its blank lines. Each record is bounded in size. */
final class CsvRecordReader implements AutoCloseable {
  private static final int MAX_CELL_LENGTH = 1 << 20;

  /** A table may hold other inputs and free text beside the columns that are read. */
  private static final int MAX_EXTRA_CELLS = 1 << 20;

  private static final int MAX_MEAN_CELL_LENGTH = 32;
  private static final int BYTE_ORDER_MARK = 0xfeff;

  /** UTF-8 has no byte from this on, and UTF-16's byte-order mark starts with one. */
  private static final int MIN_UTF_16_MARK_BYTE = 0xfe;

  private final Path file;
  private final CsvReader<CsvRecord> reader;
  private final Iterator<CsvRecord> records;

  CsvRecordReader(Path file, char separator, int expectedWidth) {
    this.file = file;
    int maxCells = expectedWidth + MAX_EXTRA_CELLS;
    try {
      reader =
          CsvReader.builder()
              .fieldSeparator(separator)
              .extraFieldStrategy(FieldMismatchStrategy.IGNORE)
              .missingFieldStrategy(FieldMismatchStrategy.IGNORE)
              .allowUnclosedQuote(false)
              .trimWhitespacesAroundQuotes(!Character.isWhitespace(separator))
              .maxBufferSize(2 * MAX_CELL_LENGTH)
              .build(
                  CsvRecordHandler.of(limits ->
                      limits
                          .maxFields(maxCells)
                          .maxFieldSize(MAX_CELL_LENGTH)
                          .maxRecordSize(maxCells * MAX_MEAN_CELL_LENGTH)),
                  openText(file));
    } catch (IOException e) {
      throw createReadError(e);
    }
    records = reader.iterator();
  }

  /** The decoder is strict: malformed bytes are an error, and are never replaced. */
  private static Reader openText(Path file) throws IOException {
    InputStream stored = Files.newInputStream(file);
    try {
      InputStream bytes =
          new BufferedInputStream(
              RowFormats.getExtension(file).equals("gz") ? new GZIPInputStream(stored) : stored);
      bytes.mark(1);
      Charset charset = bytes.read() >= MIN_UTF_16_MARK_BYTE ? UTF_16 : UTF_8;
      bytes.reset();
      Reader text = new BufferedReader(new InputStreamReader(bytes, charset.newDecoder()));
      text.mark(1);
      if (text.read() != BYTE_ORDER_MARK) {
        text.reset();
      }
      return text;
    } catch (IOException e) {
      stored.close();
      throw e;
    }
  }

  /**
   * Returns the next record, or null at the end.
   *
   * @throws IllegalArgumentException caused by a {@link CsvParseException} if the separator could
   *     be at fault
   */
  @Nullable CsvRecord readRecord() {
    try {
      while (records.hasNext()) {
        CsvRecord record = records.next();
        String first = record.getField(0);
        // UTF-16 without its mark is also valid UTF-8, with zeros between the letters.
        if (first.indexOf(0) >= 0) {
          throw createEncodingError();
        }
        // A lone empty cell was written as "", which is a missing value and no blank line.
        if (record.getFieldCount() > 1 || first.isEmpty() || !first.isBlank()) {
          return record;
        }
      }
      return null;
    } catch (CsvParseException e) {
      String detail = String.valueOf(Objects.requireNonNullElse(e.getCause(), e).getMessage());
      if (detail.contains("buffer size")) {
        detail =
            "a cell is longer than the limit of %d characters, or a quote is not closed %s"
                .formatted(MAX_CELL_LENGTH, detail.substring(Math.max(0, detail.lastIndexOf('('))));
      }
      throw new IllegalArgumentException(file + ": is not valid CSV: " + detail, e);
    } catch (UncheckedIOException e) {
      throw createReadError(Objects.requireNonNull(e.getCause()));
    }
  }

  private IllegalArgumentException createReadError(IOException cause) {
    return cause instanceof CharacterCodingException
        ? createEncodingError()
        : FileErrors.createReadError(file, cause);
  }

  private IllegalArgumentException createEncodingError() {
    return FileErrors.createFileError(
        file,
        "is not UTF-8, but perhaps Windows-1252; save the file with the encoding UTF-8 (\"CSV UTF-8\" in a spreadsheet)");
  }

  @Override
  public void close() {
    try {
      reader.close();
    } catch (IOException e) {
      throw FileErrors.createReadError(file, e);
    }
  }
}
