package dev.backdrift.pipeline.format.csv;

import static dev.backdrift.pipeline.internal.FileErrors.createFileError;

import java.nio.file.Path;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Decides whether a file's numbers have a decimal point or a decimal comma. */
final class DecimalMarkDetector {
  private static final Pattern THOUSANDS = Pattern.compile("\\s*[-+]?[1-9]\\d{0,2}[.,]\\d{3}\\s*");

  private static final class Mark {
    final char symbol;

    /** Describes the first number that has this mark. */
    @Nullable String example;

    /** Whether some number has it where it cannot be a thousands separator. */
    boolean isDecimal;

    Mark(char symbol) {
      this.symbol = symbol;
    }

    void observe(String cell, Supplier<String> description) {
      if (!isDecimal && cell.indexOf(symbol) >= 0 && CsvCells.isNumber(cell)) {
        example = example == null ? description.get() : example;
        isDecimal = !THOUSANDS.matcher(cell).matches();
      }
    }
  }

  private final Mark point = new Mark('.');
  private final Mark comma = new Mark(',');

  void observe(String cell, Supplier<String> description) {
    point.observe(cell, description);
    comma.observe(cell, description);
  }

  /** Returns the decimal mark, and refuses numbers that have no single meaning. */
  char findDecimalMark(Path file, char separator) {
    if (comma.example != null && point.example != null) {
      throw createFileError(
          file,
          "%s, but %s; write every number with one decimal mark, and no grouping"
              .formatted(comma.example, point.example));
    }
    if (comma.example != null && !comma.isDecimal) {
      throw createFileError(
          file,
          comma.example
              + ", whose comma may mark decimals or thousands; write numbers with a decimal point, and no grouping");
    }
    // Locales that separate cells by semicolons group thousands by points.
    if (separator == ';' && point.example != null && !point.isDecimal) {
      throw createFileError(
          file,
          point.example
              + ", which is ambiguous between semicolons: its point may mark decimals or thousands; remove the grouping, or add a fourth decimal, as in 1.2340");
    }
    return comma.isDecimal ? ',' : '.';
  }
}
