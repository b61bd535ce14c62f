package dev.backdrift.pipeline.format.csv;

import dev.backdrift.sampler.data.Classes;
import java.text.Normalizer;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import tools.jackson.core.io.NumberInput;

/** The syntax of names and numbers in CSV cells. */
final class CsvCells {
  /** What pandas, R and spreadsheets write for a missing value. */
  private static final Set<String> MISSING_VALUES =
      Set.of("", "nan", "na", "n/a", "#n/a", "<na>", "null", "none");

  /** What pandas, R and people call a column that only numbers the rows. */
  private static final Pattern INDEX_NAME =
      Pattern.compile("|UNNAMED: \\d+(\\.\\d+)?|LEVEL_\\d+|\\.\\.\\.1|INDEX|IDX|ID|#");

  private CsvCells() {}

  /** Returns the form in which names are compared: letter case and padding do not count. */
  static String normalizeName(String name) {
    return stripMarkers(Normalizer.normalize(name, Normalizer.Form.NFKC)).toUpperCase(Locale.ROOT);
  }

  /** Strips padding, the prefix of {@link #escapeFormula}, and numpy.savetxt's comment prefix. */
  static String stripMarkers(String cell) {
    String text = cell.strip();
    return text.startsWith("'") || text.startsWith("# ") ? text.substring(1).strip() : text;
  }

  /** Prefixes text that a spreadsheet would evaluate as a formula. */
  static String escapeFormula(String text) {
    return text.isBlank() || "=+-@".indexOf(text.strip().charAt(0)) < 0 ? text : "'" + text;
  }

  /** Returns the index of the class that a cell names, escaped or not. */
  static int findClass(String cell, Classes classes) {
    int index = classes.find(cell);
    return index == Classes.NONE && cell.startsWith("'") ? classes.find(stripMarkers(cell)) : index;
  }

  /**
   * Returns a cell's number, or NaN if it holds none. A comma is a decimal mark, and True and False
   * are 1 and 0.
   *
   * @param asDouble false to round the digits directly to float32
   */
  static double parseNumber(String cell, boolean asDouble) {
    String text = cell.strip().replace(',', '.');
    // Java would also take 1f, 2d and 0x1p3, which in a table are not numbers.
    if (hasOnlyNumberCharacters(text)) {
      try {
        return asDouble ? NumberInput.parseDouble(text, true) : NumberInput.parseFloat(text, true);
      } catch (NumberFormatException _) {
        return Double.NaN;
      }
    }
    return switch (text.toLowerCase(Locale.ROOT)) {
      case "true" -> 1;
      case "false" -> 0;
      case "inf", "infinity", "-inf", "-infinity" -> Double.POSITIVE_INFINITY;
      default -> Double.NaN;
    };
  }

  private static boolean hasOnlyNumberCharacters(String text) {
    for (int i = 0; i < text.length(); i++) {
      char c = text.charAt(i);
      if ((c < '0' || c > '9') && ".-+eE".indexOf(c) < 0) {
        return false;
      }
    }
    return !text.isEmpty();
  }

  static boolean isNumber(String cell) {
    return !Double.isNaN(parseNumber(cell, false));
  }

  static boolean isMissing(String cell) {
    return MISSING_VALUES.contains(cell.strip().toLowerCase(Locale.ROOT));
  }

  /** Returns whether a cell starts like a name, unlike a bad value such as ? or 5 kg. */
  static boolean startsLikeName(String cell) {
    String name = stripMarkers(cell);
    return name.startsWith("_") || (!name.isEmpty() && Character.isLetter(name.codePointAt(0)));
  }

  /** Returns whether the cells are 0, 1, 2 and so on. */
  static boolean isSequence(List<String> cells) {
    return IntStream.range(0, cells.size()).allMatch(i -> cells.get(i).equals(Integer.toString(i)));
  }

  static boolean isIndexName(String name) {
    return INDEX_NAME.matcher(normalizeName(name)).matches();
  }
}
