package dev.backdrift.pipeline.format.csv;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import de.siegmar.fastcsv.writer.CsvWriter;
import de.siegmar.fastcsv.writer.LineDelimiter;
import de.siegmar.fastcsv.writer.QuoteStrategies;
import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowWriter;
import dev.backdrift.sampler.Tile;
import dev.backdrift.sampler.data.Classes;
import java.io.IOException;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Writes a layout's names and values as CSV, with the shortest exact digits. Immutable. */
final class CsvRowWriter implements RowWriter {
  /** A number with a longer run of zeros than this is written with an exponent. */
  private static final int MAX_PLAIN_SCALE = 30;

  private final Layout layout;
  private final int width;
  private final boolean[] isWhole;
  private final boolean[] isDouble;

  CsvRowWriter(Layout layout) {
    this.layout = layout;
    width = layout.width();
    isWhole = new boolean[width];
    isDouble = new boolean[width];
    layout.wholeColumns().forEach(column -> isWhole[column] = true);
    layout.doubleColumns().forEach(column -> isDouble[column] = true);
  }

  @Override
  public ByteBuffer encodeHeader(long rowCount) {
    return encodeRecords(
        ',', 1, _ -> IntStream.range(0, width).mapToObj(this::formatName).toList());
  }

  @Override
  public Supplier<ByteBuffer> encodeRows(Tile tile) {
    ByteBuffer bytes =
        layout.classes().isEmpty()
            ? encodeNumbers(tile)
            : encodeRecords(
                ',',
                tile.rows(),
                row ->
                    IntStream.range(0, width)
                        .mapToObj(column -> formatCell(column, tile.getValue(row * width + column)))
                        .toList());
    return () -> bytes;
  }

  /** Numbers need no quotes, and so no strings of their own. */
  private ByteBuffer encodeNumbers(Tile tile) {
    StringBuilder text = new StringBuilder(12 * tile.rows() * width);
    for (int row = 0, index = 0; row < tile.rows(); row++) {
      for (int column = 0; column < width; column++) {
        appendNumber(column, tile.getValue(index++), text).append(column + 1 < width ? ',' : '\n');
      }
    }
    return ByteBuffer.wrap(text.toString().getBytes(ISO_8859_1));
  }

  String formatName(int column) {
    return CsvCells.escapeFormula(layout.column(column));
  }

  String formatCell(int column, double value) {
    Classes classes = layout.classes().get(column);
    if (classes == null) {
      return appendNumber(column, value, new StringBuilder()).toString();
    }
    String name = classes.getName((float) value);
    String escaped = CsvCells.escapeFormula(name);
    return escaped.length() == name.length() || CsvCells.isNumber(name) ? name : escaped;
  }

  private StringBuilder appendNumber(int column, double value, StringBuilder text) {
    if (isWhole[column] && value == Math.rint(value) && Math.abs(value) < 0x1p62) {
      return text.append((long) value);
    }
    return isDouble[column]
        ? text.append(formatDecimal(BigDecimal.valueOf(value)))
        : text.append((float) value);
  }

  static String formatDecimal(BigDecimal value) {
    return Math.abs(value.scale()) > MAX_PLAIN_SCALE ? value.toString() : value.toPlainString();
  }

  static ByteBuffer encodeRecords(char separator, int rowCount, IntFunction<List<String>> cells) {
    StringWriter text = new StringWriter();
    var builder = CsvWriter.builder().fieldSeparator(separator).lineDelimiter(LineDelimiter.LF);
    // An empty cell that is alone would be a blank line.
    if (rowCount > 0 && cells.apply(0).size() == 1) {
      builder.quoteStrategy(QuoteStrategies.EMPTY);
    }
    try (CsvWriter csv = builder.build(text)) {
      for (int row = 0; row < rowCount; row++) {
        csv.writeRecord(cells.apply(row));
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return ByteBuffer.wrap(text.toString().getBytes(UTF_8));
  }
}
