package example;

import static org.apache.spark.sql.functions.col;

import dev.backdrift.spark.SparkSampler;
import java.nio.file.Path;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Writes samples under alternating labels to Parquet. Arguments: MODEL ROWS OUTPUT. */
public final class SyntheticRows {
  private SyntheticRows() {}

  /** Runs the job. */
  public static void main(String[] args) {
    SparkSession spark = SparkSession.builder().appName("synthetic rows").getOrCreate();
    try {
      Dataset<Row> conditions =
          spark.range(Long.parseLong(args[1])).toDF("row").withColumn("label", col("row").mod(2));
      SparkSampler.of(spark, Path.of(args[0]))
          .settings(sampler -> sampler.steps(100))
          .seed(1)
          .sample(conditions, "row")
          .write()
          .parquet(args[2]);
    } finally {
      spark.stop();
    }
  }
}
