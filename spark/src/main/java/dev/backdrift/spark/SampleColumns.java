package dev.backdrift.spark;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.sampler.data.Classes;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.jspecify.annotations.Nullable;
import scala.collection.Seq;

/** How a sample becomes cells: one for each named column, or else one flat array. */
record SampleColumns(
    int width,
    List<String> names,
    List<Integer> integerColumns,
    Set<Integer> doubleColumns,
    Map<Integer, Classes> classes)
    implements Serializable {
  static final String ARRAY = "sample";

  SampleColumns(Layout layout) {
    this(
        layout.width(),
        layout.columns(),
        layout.wholeColumns(),
        Set.copyOf(layout.doubleColumns()),
        layout.classes());
  }

  List<StructField> fields() {
    if (names.isEmpty()) {
      return List.of(
          DataTypes.createStructField(
              ARRAY,
              DataTypes.createArrayType(
                  doubleColumns.isEmpty() ? DataTypes.FloatType : DataTypes.DoubleType, false),
              false));
    }
    return IntStream.range(0, width).mapToObj(this::field).toList();
  }

  private StructField field(int column) {
    Classes labels = classes.get(column);
    DataType fraction = doubleColumns.contains(column) ? DataTypes.DoubleType : DataTypes.FloatType;
    DataType number = integerColumns.contains(column) ? DataTypes.LongType : fraction;
    return DataTypes.createStructField(
        names.get(column),
        labels == null ? number : DataTypes.StringType,
        labels != null && labels.missingIndex() != Classes.NONE);
  }

  int count() {
    return names.isEmpty() ? 1 : width;
  }

  /** An integer column takes its known value, if it has one, which float32 may have rounded. */
  void fill(Object[] cells, int firstCell, double[] samples, int row, @Nullable Seq<?> known) {
    int from = row * width;
    if (names.isEmpty()) {
      cells[firstCell] =
          doubleColumns.isEmpty()
              ? copyAsFloats(samples, from)
              : Arrays.copyOfRange(samples, from, from + width);
      return;
    }
    for (int i = 0; i < width; i++) {
      if (doubleColumns.contains(i)) {
        cells[firstCell + i] = samples[from + i];
      } else {
        cells[firstCell + i] = (float) samples[from + i];
      }
    }
    classes.forEach((i, labels) -> {
      String name = labels.getName((float) samples[from + i]);
      cells[firstCell + i] = name.isEmpty() ? null : name;
    });
    for (int i : integerColumns) {
      cells[firstCell + i] =
          known != null
                  && known.apply(i) instanceof Number value
                  && !Float.isNaN(value.floatValue())
              ? value.longValue()
              : (long) samples[from + i];
    }
  }

  private float[] copyAsFloats(double[] samples, int from) {
    float[] row = new float[width];
    for (int i = 0; i < width; i++) {
      row[i] = (float) samples[from + i];
    }
    return row;
  }
}
