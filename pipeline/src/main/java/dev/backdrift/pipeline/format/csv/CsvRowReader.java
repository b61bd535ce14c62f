package dev.backdrift.pipeline.format.csv;

import static dev.backdrift.pipeline.format.csv.CsvHeader.NONE;
import static dev.backdrift.pipeline.internal.FileErrors.createFileError;
import static dev.backdrift.sampler.text.NameSuggestions.quote;

import de.siegmar.fastcsv.reader.CsvRecord;
import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.sampler.data.Classes;
import dev.backdrift.sampler.text.NameSuggestions;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Reads the data of a CSV file. Opening it takes one pass, to count and validate the rows. */
final class CsvRowReader implements RowReader {
  private static final Set<String> TOTAL_LABELS = Set.of("TOTAL", "TOTALS", "SUM", "GRAND TOTAL");

  final CsvHeader header;
  final char decimalMark;
  private final Path file;

  /** For each column of the layout, its classes if it has any. */
  private final @Nullable Classes[] classes;

  private final boolean allowMissingValues;
  private final int fieldCount;
  private final long rowCount;
  private CsvRecordReader records;
  private long nextRow;

  CsvRowReader(Path file, @Nullable Layout expected, boolean allowMissingValues) {
    this.file = file;
    this.allowMissingValues = allowMissingValues;
    header = new CsvHeader(file, expected);
    fieldCount = header.names.size();
    classes = new Classes[header.fields.length];
    layout().classes().forEach((column, named) -> classes[column] = named);
    DecimalMarkDetector marks = new DecimalMarkDetector();
    try (CsvRecordReader all = openAtFirstRow()) {
      rowCount = validateRows(all, marks);
    }
    decimalMark = marks.findDecimalMark(file, header.separator);
    records = openAtFirstRow();
  }

  private CsvRecordReader openAtFirstRow() {
    CsvRecordReader opened = new CsvRecordReader(file, header.separator, classes.length);
    for (int i = 0; i < header.recordCount; i++) {
      opened.readRecord();
    }
    return opened;
  }

  /** Returns the row count. */
  private long validateRows(CsvRecordReader all, DecimalMarkDetector marks) {
    long count = 0;
    CsvRecord last = null;
    for (CsvRecord record = readRow(all); record != null; record = readRow(all)) {
      requireWidth(record);
      long line = last == null ? header.nextLineNumber : last.getStartingLineNumber() + 1;
      if (layout().gaps() && fieldCount == 1 && record.getStartingLineNumber() > line) {
        throw createFileError(
            file,
            "line %d is blank, which in a single column may be an unknown value or no row; write NaN there, or delete it"
                .formatted(line));
      }
      observeNumbers(record, marks);
      last = record;
      count++;
    }
    if (last == null) {
      throw createFileError(file, "has a header but no rows");
    }
    if (hasOnlySeparators(last)) {
      throw createError(
          last,
          "ends the file with bare separators; delete such lines, or write NaN in one cell of each if they are rows with nothing known");
    }
    if (count > 1 && isTotalLabel(last.getField(0))) {
      throw createError(last, "is a row of totals; delete it");
    }
    return count;
  }

  private void observeNumbers(CsvRecord record, DecimalMarkDetector marks) {
    for (int column = 0; column < classes.length; column++) {
      int field = header.fields[column];
      if (field != NONE && classes[column] == null) {
        marks.observe(record.getField(field), () -> describeCell(record, field));
      }
    }
  }

  private boolean isTotalLabel(String cell) {
    return TOTAL_LABELS.contains(CsvCells.normalizeName(cell))
        && layout().classes().values().stream().allMatch(named -> named.find(cell) == Classes.NONE);
  }

  /** Bare separators are a row where values may be unknown; elsewhere they are a blank line. */
  private @Nullable CsvRecord readRow(CsvRecordReader from) {
    CsvRecord record = from.readRecord();
    while (record != null && !layout().gaps() && hasOnlySeparators(record)) {
      record = from.readRecord();
    }
    return record;
  }

  private static boolean hasOnlySeparators(CsvRecord record) {
    return record.getFieldCount() > 1
        && record.getField(0).isBlank()
        && record.getFields().stream().allMatch(String::isBlank);
  }

  private void requireWidth(CsvRecord record) {
    int cellCount = record.getFieldCount();
    while (cellCount > fieldCount && record.getField(cellCount - 1).isBlank()) {
      cellCount--;
    }
    if (cellCount != fieldCount) {
      boolean mayBeDecimalComma = cellCount > fieldCount && header.separator == ',';
      String advice = mayBeDecimalComma ? " (if a number holds a comma, write a point)" : "";
      throw createError(
          record,
          "has %d cells where the table has %d%s: %s"
              .formatted(cellCount, fieldCount, advice, header.quoteCells(record.getFields())));
    }
  }

  @Override
  public long rows() {
    return rowCount;
  }

  @Override
  public Layout layout() {
    return header.layout;
  }

  @Override
  public void seek(long row) {
    if (Objects.checkIndex(row, rowCount + 1) < nextRow) {
      records.close();
      records = openAtFirstRow();
      nextRow = 0;
    }
    while (nextRow < row) {
      readNextRow();
    }
  }

  private CsvRecord readNextRow() {
    Objects.checkIndex(nextRow, rowCount);
    CsvRecord record = readRow(records);
    if (record == null || record.getFieldCount() < fieldCount) {
      throw createFileError(file, "changed while it was being read");
    }
    nextRow++;
    return record;
  }

  @Override
  public void read(float[] into, int count) {
    for (int row = 0, index = 0; row < count; row++) {
      CsvRecord record = readNextRow();
      for (int column = 0; column < classes.length; column++) {
        into[index++] = (float) parseValue(record, column, false);
      }
    }
  }

  @Override
  public void read(double[] into, int count) {
    for (int row = 0, index = 0; row < count; row++) {
      CsvRecord record = readNextRow();
      for (int column = 0; column < classes.length; column++) {
        into[index++] = parseValue(record, column, true);
      }
    }
  }

  /** Reads the next row's fields as they were written, with null for each unknown value. */
  @Nullable String[] readText() {
    CsvRecord record = readNextRow();
    @Nullable String[] cells = record.getFields().subList(0, fieldCount).toArray(String[]::new);
    for (int column = 0; column < classes.length; column++) {
      if (header.fields[column] != NONE && Double.isNaN(parseValue(record, column, false))) {
        cells[header.fields[column]] = null;
      }
    }
    return cells;
  }

  private double parseValue(CsvRecord record, int column, boolean asDouble) {
    int field = header.fields[column];
    if (field == NONE) {
      return Double.NaN;
    }
    Classes named = classes[column];
    if (named == null) {
      return parseNumber(record, field, asDouble);
    }
    String cell = record.getField(field);
    int index = CsvCells.findClass(cell, named);
    if (index != Classes.NONE && !cell.isBlank()) {
      return index;
    }
    if (!CsvCells.isMissing(cell)) {
      String unknown = NameSuggestions.unknown("class", cell, named.names()).getMessage();
      throw createError(record, "has, in " + describeColumn(field) + ", an " + unknown);
    }
    return layout().gaps() || named.missingIndex() == Classes.NONE
        ? parseNumber(record, field, false)
        : named.missingIndex();
  }

  private double parseNumber(CsvRecord record, int field, boolean asDouble) {
    String cell = record.getField(field);
    double value = CsvCells.parseNumber(cell, asDouble);
    if (Float.isFinite((float) value) || (allowMissingValues && CsvCells.isMissing(cell))) {
      return value;
    }
    if (CsvCells.isMissing(cell)) {
      throw createError(record, "has no value in " + describeColumn(field) + "; fill it in");
    }
    throw createFileError(
        file,
        describeCell(record, field)
            + (Double.isNaN(value)
                ? "; write a plain number such as -1234.5, with no grouping"
                    + (allowMissingValues ? ", or NaN if it is unknown" : "")
                : ", which is not finite as float32"));
  }

  private String describeCell(CsvRecord record, int field) {
    return "line %d has %s in %s"
        .formatted(
            record.getStartingLineNumber(), quote(record.getField(field)), describeColumn(field));
  }

  private String describeColumn(int field) {
    String name = header.names.get(field);
    return "column " + (name.isBlank() ? Integer.toString(field + 1) : quote(name));
  }

  private IllegalArgumentException createError(CsvRecord record, String problem) {
    return createFileError(file, "line " + record.getStartingLineNumber() + " " + problem);
  }

  @Override
  public void close() {
    records.close();
  }
}
