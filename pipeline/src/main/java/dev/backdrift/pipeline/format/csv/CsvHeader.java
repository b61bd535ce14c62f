package dev.backdrift.pipeline.format.csv;

import static dev.backdrift.pipeline.internal.FileErrors.createFileError;
import static dev.backdrift.sampler.text.NameSuggestions.quote;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.csv.CsvPreview.Line;
import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.sampler.text.NameSuggestions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A CSV file's header, and the field that holds each column of a layout. Lines above the header
 * must be titles, and every line below it is data.
 *
 * <p>Columns are matched by name. They are taken in order only when no name could say otherwise:
 * the file has no header, or the model has no names and the file has exactly the expected width.
 */
final class CsvHeader {
  static final int NONE = -1;

  /** Bounds the search for misspelt names, which is quadratic. */
  private static final int MAX_NAME_COMPARISONS = 1 << 20;

  private final Path file;
  final char separator;
  final Layout layout;

  /** How many records come before the data. */
  final int recordCount;

  /** The number of the line after the header. */
  final long nextLineNumber;

  /** A name for each field of the table; empty strings if there is no header. */
  final List<String> names;

  /** For each column of the layout its field index, or NONE if the file lacks it. */
  final int[] fields;

  CsvHeader(Path file, @Nullable Layout expected) {
    this.file = file;
    ColumnMatcher matcher = new ColumnMatcher(expected);
    CsvPreview preview = CsvPreview.read(file, matcher);
    separator = preview.separator;
    Line header = preview.findHeader().orElse(null);
    recordCount = header == null ? 0 : preview.lines.indexOf(header) + 1;
    nextLineNumber = header == null ? 1 : header.number() + 1;
    names =
        header == null
            ? Collections.nCopies(findWidthWithoutHeader(preview, matcher.width), "")
            : readNames(preview.lines, header);
    fields =
        expected != null && header != null && preview.countNames(header) > 0
            ? requireColumns(expected, matcher.matchFields(names))
            : matchByPosition(expected);
    layout = expected != null ? expected : inferLayout();
  }

  private List<String> readNames(List<Line> lines, Line header) {
    for (Line above : lines.subList(0, recordCount - 1)) {
      boolean isTitle = above.textCount() > 0 && above.width() < Math.max(2, header.width());
      if (!isTitle && above.width() > 0) {
        throw createFileError(
            file,
            "line %d, %s, is above the header on line %d, but may be a row of the table; delete it, or move it below"
                .formatted(above.number(), quoteCells(above.cells()), header.number()));
      }
    }
    return header.cells().subList(0, header.width());
  }

  private int findWidthWithoutHeader(CsvPreview preview, int expectedWidth) {
    List<Line> lines = preview.lines;
    List<String> firstLine = lines.getFirst().cells();
    if (lines.size() > 1 && CsvCells.isSequence(firstLine)) {
      throw createFileError(
          file,
          "its first line, %s, may be a header or data, as pandas numbers unnamed columns; put column names above it, or in its place"
              .formatted(quoteCells(firstLine)));
    }
    List<String> firstColumn =
        lines.stream().map(line -> line.cells().isEmpty() ? "" : line.cells().getFirst()).toList();
    if (firstLine.size() > 1 && lines.size() > 2 && CsvCells.isSequence(firstColumn)) {
      throw createFileError(
          file,
          "its first column, 0, 1, 2, ..., may be an index or data; add a header, in which an index has no name");
    }
    return Math.min(firstLine.size(), Math.max(preview.findMaxWidth(), expectedWidth));
  }

  private int[] requireColumns(Layout expected, int[] matched) {
    List<String> unused = new ArrayList<>(names);
    Arrays.stream(matched).filter(field -> field >= 0).forEach(field -> unused.set(field, ""));
    unused.removeIf(name -> name.isEmpty() || CsvCells.isIndexName(name));
    int comparisonCount = 0;
    for (int column = 0; column < matched.length; column++) {
      String name = expected.column(column);
      if (matched[column] == ColumnMatcher.DUPLICATE) {
        throw createFileError(file, "has more than one column named " + quote(name));
      }
      if (matched[column] == NONE && !expected.gaps()) {
        throw createMissingColumnError(name, unused);
      }
      // An absent column may mean "unknown" only if it cannot be there under a misspelt name.
      if (matched[column] == NONE && comparisonCount < MAX_NAME_COMPARISONS) {
        for (String other : unused) {
          if (NameSuggestions.isNear(CsvCells.normalizeName(other), CsvCells.normalizeName(name))) {
            throw createFileError(
                file,
                "has a column %s that the model lacks, and none named %s; rename it, or add that column"
                    .formatted(quote(other), quote(name)));
          }
        }
        comparisonCount += unused.size();
      }
    }
    return matched;
  }

  private IllegalArgumentException createMissingColumnError(String name, List<String> others) {
    String advice =
        others.isEmpty() ? "" : ", or rename one of " + quote(String.join(", ", others));
    return createFileError(file, "has no column named " + quote(name) + "; add it" + advice);
  }

  private int[] matchByPosition(@Nullable Layout expected) {
    if (expected != null && recordCount > 0 && !expected.columns().isEmpty()) {
      throw createMissingColumnError(expected.column(0), names);
    }
    int first = 0;
    while (recordCount > 0 && first + 1 < names.size() && CsvCells.isIndexName(names.get(first))) {
      first++;
    }
    if (expected != null && names.size() - first != expected.width()) {
      int width = expected.width();
      String actual = (names.size() - first) + " columns" + (first > 0 ? " beside its index" : "");
      String last = width == 1 ? "" : " to " + quote(expected.column(width - 1));
      throw createFileError(
          file,
          "has %s, but '%s' needs %d; to pick them from a wider table, name them %s%s"
              .formatted(actual, expected.name(), width, quote(expected.column(0)), last));
    }
    return IntStream.range(first, names.size()).toArray();
  }

  /** Keeps the header's names, if they tell the columns apart. */
  private Layout inferLayout() {
    List<String> columns =
        Arrays.stream(fields).mapToObj(names::get).map(CsvCells::stripMarkers).toList();
    boolean named =
        columns.stream().noneMatch(name -> name.isEmpty() || CsvCells.isNumber(name))
            && columns.stream().distinct().count() == fields.length;
    List<String> kept = named ? columns : List.of();
    return FileErrors.withFileContext(
        file, () -> new Layout("sample", List.of(fields.length), kept, List.of(), false));
  }

  String quoteCells(List<String> cells) {
    return quote(String.join(String.valueOf(separator), cells));
  }
}
