package dev.backdrift.pipeline.format.csv;

import static dev.backdrift.pipeline.format.csv.CsvHeader.NONE;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.pipeline.format.RowWriter;
import dev.backdrift.sampler.Tile;
import dev.backdrift.sampler.data.Sha256;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.LongUnaryOperator;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Writes a file of known values as CSV, with its unknown values imputed. A CSV file keeps its
 * header, its other columns and its known cells, with formulas escaped, and gains the columns that
 * it lacked.
 */
final class ImputedCsvWriter implements RowWriter {
  /** Numbers with grouping or a percent sign, which a column outside the model may hold. */
  private static final Pattern FORMATTED_NUMBER = Pattern.compile("\\s*[-+]\\d[\\d.,]*%?\\s*");

  /** One column of the output: its field in the file and its column in the model, or NONE. */
  private record OutputColumn(int field, int column) {}

  private final RowReader reader;
  private final LongUnaryOperator knownRowIndex;
  private final Layout layout;
  private final CsvRowWriter formatter;
  private final int width;
  private final List<OutputColumn> outputColumns = new ArrayList<>();
  private final char separator;
  private final char decimalMark;
  private long currentRow = NONE;

  /** The current row's fields; null where there is nothing to copy. */
  private @Nullable String[] currentCells = {};

  private boolean hasEscapedCell;

  ImputedCsvWriter(RowReader reader, LongUnaryOperator knownRowIndex) {
    this.reader = reader;
    this.knownRowIndex = knownRowIndex;
    layout = reader.layout();
    formatter = new CsvRowWriter(layout);
    width = layout.width();
    if (reader instanceof CsvRowReader csv) {
      arrangeColumns(csv.header);
      // The output is named .csv, which the other separators do not suit.
      separator = csv.header.separator == ';' ? ';' : ',';
      decimalMark = csv.decimalMark;
    } else {
      IntStream.range(0, width).forEach(i -> outputColumns.add(new OutputColumn(i, i)));
      separator = ',';
      decimalMark = '.';
    }
  }

  private void arrangeColumns(CsvHeader header) {
    int[] columnOfField = new int[header.names.size()];
    Arrays.fill(columnOfField, NONE);
    IntStream.range(0, width)
        .filter(column -> header.fields[column] != NONE)
        .forEach(column -> columnOfField[header.fields[column]] = column);
    // A subset of sample_0, sample_1 and so on is no table: their order is their meaning.
    boolean keepsFileOrder =
        !layout.columns().isEmpty() || Arrays.stream(header.fields).allMatch(f -> f != NONE);
    for (int field = 0; field < columnOfField.length; field++) {
      if (keepsFileOrder || columnOfField[field] == NONE) {
        outputColumns.add(new OutputColumn(field, columnOfField[field]));
      }
    }
    for (int column = 0; column < width; column++) {
      if (!keepsFileOrder || header.fields[column] == NONE) {
        outputColumns.add(new OutputColumn(header.fields[column], column));
      }
    }
  }

  @Override
  public ByteBuffer encodeHeader(long rowCount) {
    return CsvRowWriter.encodeRecords(
        separator, 1, _ -> outputColumns.stream().map(this::formatName).toList());
  }

  private String formatName(OutputColumn output) {
    return reader instanceof CsvRowReader csv && csv.header.recordCount > 0 && output.field != NONE
        ? escapeUnlessNumber(csv.header.names.get(output.field))
        : formatter.formatName(output.column);
  }

  /** The known rows are read in order, so all work is deferred. */
  @Override
  public Supplier<ByteBuffer> encodeRows(Tile tile) {
    double[] values = new double[tile.rows() * width];
    Arrays.setAll(values, tile::getValue);
    return () ->
        CsvRowWriter.encodeRecords(
            separator,
            tile.rows(),
            row -> {
              loadRow(knownRowIndex.applyAsLong(tile.firstRow() + row));
              return outputColumns.stream()
                  .map(output -> formatCell(output, values, row * width))
                  .toList();
            });
  }

  private String formatCell(OutputColumn output, double[] values, int offset) {
    String copied = output.field == NONE ? null : currentCells[output.field];
    if (copied != null) {
      return copied;
    }
    String imputed = formatter.formatCell(output.column, values[offset + output.column]);
    return layout.classes().containsKey(output.column)
        ? imputed
        : imputed.replace('.', decimalMark);
  }

  private void loadRow(long row) {
    if (row == currentRow) {
      return;
    }
    reader.seek(row);
    currentCells = reader instanceof CsvRowReader csv ? csv.readText() : readExactDigits();
    currentRow = row;
    for (int field = 0; field < currentCells.length; field++) {
      String cell = currentCells[field];
      if (cell != null) {
        String escaped = escapeUnlessNumber(cell);
        hasEscapedCell |= escaped.length() > cell.length();
        currentCells[field] = escaped;
      }
    }
  }

  private static String escapeUnlessNumber(String cell) {
    String escaped = CsvCells.escapeFormula(cell);
    return escaped.length() == cell.length()
            || CsvCells.isNumber(cell)
            || FORMATTED_NUMBER.matcher(cell).matches()
        ? cell
        : escaped;
  }

  /** Returns the known numbers whose digits float32 has lost. */
  private @Nullable String[] readExactDigits() {
    @Nullable BigDecimal[] exact = reader.readExact();
    @Nullable String[] cells = new String[width];
    for (int column = 0; column < width; column++) {
      BigDecimal value = exact[column];
      if (value != null
          && !layout.classes().containsKey(column)
          && value.compareTo(new BigDecimal(formatter.formatCell(column, value.floatValue())))
              != 0) {
        cells[column] = CsvRowWriter.formatDecimal(value);
      }
    }
    return cells;
  }

  /** Empty if the output has just the model's columns, under the model's header, and no escapes. */
  @Override
  public Optional<String> hashCopiedCells(long firstRow, long rowCount) {
    ByteBuffer header = encodeHeader(rowCount);
    boolean hasModelHeader = header.equals(formatter.encodeHeader(rowCount));
    if (hasModelHeader && layout.classes().isEmpty()) {
      return Optional.empty();
    }
    Sha256 hash = new Sha256().add(header);
    long last = knownRowIndex.applyAsLong(firstRow + rowCount - 1);
    for (long row = knownRowIndex.applyAsLong(firstRow); row <= last; row++) {
      loadRow(row);
      hash.add(Arrays.toString(currentCells));
    }
    return hasModelHeader && !hasEscapedCell ? Optional.empty() : Optional.of(hash.hex());
  }
}
