package dev.backdrift.spark;

import static dev.backdrift.spark.SparkSampler.column;
import static dev.backdrift.spark.SparkSampler.findFieldIndex;
import static org.apache.spark.sql.functions.array;
import static org.apache.spark.sql.functions.isnan;
import static org.apache.spark.sql.functions.lit;
import static org.apache.spark.sql.functions.trim;
import static org.apache.spark.sql.functions.when;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * Takes known values from a dataset's own columns, and replaces their missing cells with samples.
 */
final class MissingValueImputer {
  private final StructField[] datasetFields;
  private final SampleColumns columns;

  /** For each of the model's columns, its index in the dataset, or -1. */
  private final int[] datasetIndices;

  MissingValueImputer(StructType schema, SampleColumns columns) {
    datasetFields = schema.fields();
    this.columns = columns;
    datasetIndices =
        columns.names().stream().mapToInt(name -> findFieldIndex(schema, name)).toArray();
    if (Arrays.stream(datasetIndices).allMatch(index -> index < 0)) {
      throw new IllegalArgumentException(
          "the dataset has none of the model's named columns, " + columns.names());
    }
  }

  /** Returns a row's cells as text, which is the one type that numbers and classes share. */
  Column selectKnownCells() {
    return array(
        Arrays.stream(datasetIndices)
            .mapToObj(index ->
                index < 0
                    ? lit(null)
                    : when(isMissing(datasetFields[index]), lit(null))
                        .otherwise(column(datasetFields[index])))
            .map(cell -> cell.cast(DataTypes.StringType))
            .toArray(Column[]::new));
  }

  private static Column isMissing(StructField field) {
    Column cell = column(field);
    return cell.isNull()
        .or(
            field.dataType() instanceof NumericType
                ? isnan(cell)
                : trim(cell.cast(DataTypes.StringType)).equalTo(""));
  }

  /** Returns the samples' fields; those that the dataset has take temporary names. */
  List<StructField> createSampleFields() {
    List<StructField> fields = new ArrayList<>(columns.fields());
    for (int i = 0; i < datasetIndices.length; i++) {
      if (datasetIndices[i] >= 0) {
        fields.set(i, DataTypes.createStructField("sampled " + i, fields.get(i).dataType(), true));
      }
    }
    return fields;
  }

  Dataset<Row> fillMissing(Dataset<Row> sampled) {
    StructField[] all = sampled.schema().fields();
    List<Column> result = new ArrayList<>(Arrays.stream(all).map(SparkSampler::column).toList());
    for (int i = datasetIndices.length - 1; i >= 0; i--) {
      if (datasetIndices[i] >= 0) {
        StructField field = datasetFields[datasetIndices[i]];
        Column sampledCell = result.remove(datasetFields.length + i);
        // Two numeric types widen to one that holds both.
        boolean numbers =
            field.dataType() instanceof NumericType && !columns.classes().containsKey(i);
        result.set(
            datasetIndices[i],
            when(isMissing(field), numbers ? sampledCell : sampledCell.cast(field.dataType()))
                .otherwise(column(field))
                .as(field.name()));
      }
    }
    return sampled.select(result.toArray(Column[]::new));
  }
}
