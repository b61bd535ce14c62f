package dev.backdrift.pipeline.format.csv;

import static dev.backdrift.pipeline.format.csv.CsvHeader.NONE;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.sampler.data.Classes;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Recognises a layout's column names and values in cells. Without a layout, only numbers. */
final class ColumnMatcher {
  /** In place of a field index: several fields have the column's name. */
  static final int DUPLICATE = -2;

  private static final Pattern INDEX_SUFFIX = Pattern.compile("_(\\d{1,8})\\s*$");

  final int width;
  final List<Classes> classes;
  private final @Nullable Layout layout;
  private final Map<String, Integer> byName = new HashMap<>();
  private final Map<String, Integer> byNormalizedName = new HashMap<>();

  ColumnMatcher(@Nullable Layout layout) {
    this.layout = layout;
    width = layout == null ? 0 : layout.width();
    classes = layout == null ? List.of() : List.copyOf(layout.classes().values());
    for (int column = 0; layout != null && column < layout.columns().size(); column++) {
      byName.put(layout.column(column), column);
      byNormalizedName.merge(CsvCells.normalizeName(layout.column(column)), column, (_, _) -> NONE);
    }
  }

  /** Returns whether a cell could stand in a row: a number, a class, or a missing value. */
  boolean isValue(String cell) {
    return CsvCells.isNumber(cell)
        || CsvCells.isMissing(cell)
        || classes.stream().anyMatch(named -> CsvCells.findClass(cell, named) != Classes.NONE);
  }

  /** Returns each column's field index, NONE or DUPLICATE. An exact name wins over a variant. */
  int[] matchFields(List<String> cells) {
    int[] fields = new int[width];
    Arrays.fill(fields, NONE);
    BitSet exactColumns = new BitSet();
    for (int field = 0; layout != null && field < cells.size(); field++) {
      int column = findColumn(layout, cells.get(field));
      if (column == NONE) {
        continue;
      }
      boolean exact = layout.column(column).equals(CsvCells.stripMarkers(cells.get(field)));
      if (exact == exactColumns.get(column)) {
        fields[column] = fields[column] == NONE ? field : DUPLICATE;
      } else if (exact) {
        fields[column] = field;
        exactColumns.set(column);
      }
    }
    return fields;
  }

  private int findColumn(Layout layout, String cell) {
    if (!byName.isEmpty()) {
      return byName.getOrDefault(
          CsvCells.stripMarkers(cell),
          byNormalizedName.getOrDefault(CsvCells.normalizeName(cell), NONE));
    }
    // Generated names are parsed, since an image has too many of them for a map.
    int column = 0;
    if (width > 1) {
      Matcher suffix = INDEX_SUFFIX.matcher(cell);
      column = suffix.find() ? Integer.parseInt(suffix.group(1)) : width;
    }
    return column < width
            && CsvCells.normalizeName(layout.column(column)).equals(CsvCells.normalizeName(cell))
        ? column
        : NONE;
  }
}
