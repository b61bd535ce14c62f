package dev.backdrift.pipeline.array;

import static dev.backdrift.sampler.text.Checks.invalid;

import dev.backdrift.sampler.data.Classes;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.text.NameSuggestions;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.stream.IntStream;

/**
 * What one row of an array holds. Immutable.
 *
 * @param name what the array is to the model: {@code sample}, or an input's name
 * @param shape without the row axis; empty for one value
 * @param columns a name for each value, or none if the model gives none
 * @param wholeColumns the positions of the values that are whole numbers
 * @param gaps whether NaN, an empty cell or an absent column stands for an unknown value
 * @param classes for the position of each categorical column, the names of its values
 * @param doubleColumns the positions of the values that float32 cannot resolve, such as Unix times
 */
public record Layout(
    String name,
    List<Integer> shape,
    List<String> columns,
    List<Integer> wholeColumns,
    boolean gaps,
    Map<Integer, Classes> classes,
    List<Integer> doubleColumns) {

  /** Refuses oversized rows, and names that do not fit the shape. */
  public Layout {
    shape = List.copyOf(shape);
    columns = List.copyOf(columns);
    wholeColumns = List.copyOf(wholeColumns);
    classes = Map.copyOf(classes);
    doubleColumns = List.copyOf(doubleColumns);
    int width = widthOf(name, shape);
    if (!columns.isEmpty() && columns.size() != width) {
      throw new IllegalArgumentException(
          columns.size() + " column names were given, but a row has " + width + " values");
    }
  }

  /** Makes the layout of numbers alone. */
  public Layout(
      String name,
      List<Integer> shape,
      List<String> columns,
      List<Integer> wholeColumns,
      boolean gaps) {
    this(name, shape, columns, wholeColumns, gaps, Map.of(), List.of());
  }

  /** Returns the layout of unnamed values, none of which may be missing. */
  public static Layout of(String name, List<Integer> shape) {
    return new Layout(name, shape, List.of(), List.of(), false);
  }

  /** Returns the same layout, with unknown values allowed. */
  public Layout withGaps() {
    return new Layout(name, shape, columns, wholeColumns, true, classes, doubleColumns);
  }

  /** Returns the same layout, with these categorical columns. */
  public Layout withClasses(Map<Integer, Classes> named) {
    return new Layout(name, shape, columns, wholeColumns, gaps, named, doubleColumns);
  }

  /** Returns the same layout, with these double columns. */
  public Layout withDoubleColumns(List<Integer> indices) {
    return new Layout(name, shape, columns, wholeColumns, gaps, classes, indices);
  }

  /** Returns the number of values in a row. */
  public int width() {
    return widthOf(name, shape);
  }

  /** Returns a column's header: its own name, or else {@code name} or {@code name_3}. */
  public String column(int index) {
    if (!columns.isEmpty()) {
      return columns.get(index);
    }
    return shape.stream().allMatch(size -> size == 1) ? name : name + "_" + index;
  }

  /** Returns one of an array's rows by column: a class as a String, and a number as a Float. */
  public SequencedMap<String, Object> cells(float[] rows, int row) {
    SequencedMap<String, Object> cells = new LinkedHashMap<>();
    for (int i = 0, width = width(); i < width; i++) {
      float value = rows[row * width + i];
      Classes named = classes.get(i);
      cells.put(column(i), named == null ? Float.valueOf(value) : named.getName(value));
    }
    return cells;
  }

  /**
   * Returns the row with these cells, each a Number or the name of a class, and NaN in the other
   * columns. An unknown column or class is refused with the nearest one.
   */
  public float[] row(Map<String, ?> cells) {
    List<String> names = IntStream.range(0, width()).mapToObj(this::column).toList();
    float[] row = new float[names.size()];
    Arrays.fill(row, Float.NaN);
    cells.forEach((column, cell) -> {
      int i = names.indexOf(column);
      if (i < 0) {
        throw NameSuggestions.unknown("column", column, names);
      }
      Classes named = classes.get(i);
      String type = named == null ? "Number" : "String";
      row[i] =
          switch (cell) {
            case null -> Float.NaN;
            case String text when named != null -> (float) named.indexOf(text);
            case Number number when named == null -> number.floatValue();
            default -> throw invalid("column '%s' takes a %s, not %s", column, type, cell);
          };
    });
    return row;
  }

  private static int widthOf(String name, List<Integer> shape) {
    return new Signature.Condition(name, shape, false, 0).width();
  }
}
