package dev.backdrift.pipeline.format.csv;

import static dev.backdrift.pipeline.format.csv.CsvHeader.NONE;
import static java.util.Comparator.comparing;
import static java.util.Comparator.comparingLong;
import static java.util.Objects.requireNonNullElse;

import de.siegmar.fastcsv.reader.CsvParseException;
import de.siegmar.fastcsv.reader.CsvRecord;
import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.sampler.text.NameSuggestions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A CSV file's first lines that are not blank, split by the separator that fits them best. */
final class CsvPreview {
  /**
   * On a tie the earlier wins: a comma comes after those that leave it free as the decimal mark.
   */
  private static final List<Character> SEPARATORS = List.of('\t', ';', '|', ',', ' ');

  private static final int MAX_LINES = 32;

  /** Beyond this estimate of their heap size, only {@link #MIN_LINES} lines are read. */
  private static final int MAX_BYTES = 1 << 22;

  private static final int MIN_LINES = 3;
  private static final int BYTES_PER_STRING = 48;

  /**
   * One record.
   *
   * @param width the cell count without the trailing blank cells, with which spreadsheets pad lines
   * @param textCount how many cells are neither a number, a class nor a missing value
   * @param matchCount how many of the expected columns it names
   */
  record Line(long number, List<String> cells, int width, long textCount, long matchCount) {}

  final char separator;
  final List<Line> lines = new ArrayList<>();
  private final ColumnMatcher matcher;

  /** Quotes and lengths that are valid under the file's separator can be invalid under another. */
  private @Nullable IllegalArgumentException syntaxError;

  private CsvPreview(Path file, char separator, ColumnMatcher matcher) {
    this.separator = separator;
    this.matcher = matcher;
    try (CsvRecordReader reader = new CsvRecordReader(file, separator, matcher.width)) {
      long bytes = 0;
      while (lines.size() < (bytes < MAX_BYTES ? MAX_LINES : MIN_LINES)) {
        CsvRecord record = reader.readRecord();
        if (record == null) {
          break;
        }
        lines.add(analyze(record));
        bytes += record.getFields().stream().mapToLong(c -> BYTES_PER_STRING + c.length()).sum();
      }
    } catch (IllegalArgumentException e) {
      if (!(e.getCause() instanceof CsvParseException)) {
        throw e;
      }
      syntaxError = e;
    }
  }

  static CsvPreview read(Path file, ColumnMatcher matcher) {
    CsvPreview best =
        SEPARATORS.stream()
            .map(separator -> new CsvPreview(file, separator, matcher))
            .max(comparing(CsvPreview::computeScore, Arrays::compare))
            .orElseThrow();
    if (best.syntaxError != null || best.lines.isEmpty()) {
      throw requireNonNullElse(best.syntaxError, FileErrors.createFileError(file, "is empty"));
    }
    return best;
  }

  private Line analyze(CsvRecord record) {
    // numpy.savetxt starts its header with a hash and a space.
    int start = separator == ' ' && record.getField(0).equals("#") ? 1 : 0;
    List<String> cells = record.getFields().subList(start, record.getFieldCount());
    int width = cells.size();
    while (width > 0 && cells.get(width - 1).isBlank()) {
      width--;
    }
    long textCount = cells.stream().limit(width).filter(cell -> !matcher.isValue(cell)).count();
    long matchCount =
        Arrays.stream(matcher.matchFields(cells.subList(0, width)))
            .filter(field -> field != NONE)
            .count();
    return new Line(record.getStartingLineNumber(), cells, width, textCount, matchCount);
  }

  /**
   * Scores the best table, which is a run of lines with one cell count above 1. Scores compare by
   * the expected names in it, then by its line count, then by its last line's share of values. A
   * lone column has no such run, and is read with commas.
   */
  private double[] computeScore() {
    double[] best = {};
    if (separator == ',') {
      best = new double[] {lines.stream().mapToLong(Line::matchCount).max().orElse(0)};
    }
    long matchCount = 0;
    for (int i = 0, lineCount = 0; i < lines.size(); i++) {
      Line line = lines.get(i);
      int cellCount = line.cells.size();
      boolean continues = i > 0 && cellCount == lines.get(i - 1).cells.size();
      lineCount = continues ? lineCount + 1 : 1;
      matchCount = Math.max(continues ? matchCount : 0, line.matchCount);
      // Titles and class names hold spaces of their own.
      boolean isTable =
          separator == ' ' ? line.textCount == 0 : matchCount > 0 || line.textCount < line.width;
      double[] score = {(double) matchCount, lineCount, -(double) line.textCount / cellCount};
      if (cellCount > 1 && isTable && Arrays.compare(score, best) > 0) {
        best = score;
      }
    }
    return best;
  }

  int findMaxWidth() {
    return lines.stream().mapToInt(Line::width).max().orElseThrow();
  }

  /**
   * Returns the line with most expected names, or else any line of names, that is not below the
   * first row. The widest wins a tie, since a title is narrower than the header.
   */
  Optional<Line> findHeader() {
    int maxWidth = findMaxWidth();
    long aboveFirstRow = lines.stream().takeWhile(line -> !isCertainlyRow(line, maxWidth)).count();
    return lines.stream()
        .limit(aboveFirstRow + 1)
        .filter(line -> countNames(line) > 0 || looksLikeHeader(line))
        .max(comparingLong(this::countNames).thenComparingInt(Line::width));
  }

  private static boolean isCertainlyRow(Line line, int maxWidth) {
    return line.textCount == 0
        ? line.width > 0
        : line.width == maxWidth && line.cells.stream().anyMatch(CsvCells::isNumber);
  }

  /** A line of values is a header only if it has every expected name. */
  long countNames(Line line) {
    return line.textCount > 0 || line.matchCount == matcher.width ? line.matchCount : 0;
  }

  private boolean looksLikeHeader(Line line) {
    List<String> cells = line.cells;
    // pandas numbers unnamed columns, and puts an index before them.
    if (cells.size() > 1
        && CsvCells.isIndexName(cells.getFirst())
        && CsvCells.isSequence(cells.subList(1, cells.size()))) {
      return true;
    }
    List<String> texts = cells.stream().filter(cell -> !CsvCells.isMissing(cell)).toList();
    // A misspelt class is a bad row, which must be reported rather than skipped.
    return texts.stream().anyMatch(CsvCells::startsLikeName)
        && texts.size() == line.textCount
        && matcher.classes.stream()
            .flatMap(classes -> classes.names().stream())
            .noneMatch(name -> name.length() > 1 && NameSuggestions.isNear(texts.getFirst(), name));
  }
}
