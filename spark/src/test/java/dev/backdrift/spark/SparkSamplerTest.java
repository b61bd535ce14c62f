package dev.backdrift.spark;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.expr;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.backdrift.pipeline.LoadOptions;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.Precision;
import dev.backdrift.sampler.Request;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.options.SamplingOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.function.FilterFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SparkSamplerTest {
  private static final Path EXAMPLES = Path.of(System.getProperty("backdrift.root"), "examples");
  private static final Path TABLE = EXAMPLES.resolve("table");
  private static final SparkSampler.Settings QUICK = builder -> builder.steps(5);
  private static final AtomicInteger FAILURES = new AtomicInteger();
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark =
        SparkSession.builder()
            .master("local[2,2]")
            .config("spark.ui.enabled", false)
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .getOrCreate();
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  private static float[] local(
      Path folder, SparkSampler.Settings settings, int rows, UnaryOperator<Request> inputs) {
    try (Pipeline model = Pipeline.load(folder)) {
      return inputs.apply(settings.apply(model.sampler()).build().request().seed(7)).sample(rows);
    }
  }

  private static float[] values(Dataset<Row> samples) {
    List<Float> all =
        samples.collectAsList().stream()
            .sorted(Comparator.comparingLong(row -> row.<Long>getAs("row")))
            .flatMap(row -> row.<Float>getList(row.fieldIndex("sample")).stream())
            .toList();
    float[] values = new float[all.size()];
    for (int i = 0; i < values.length; i++) {
      values[i] = all.get(i);
    }
    return values;
  }

  private static SparkSampler table() {
    return SparkSampler.of(spark, TABLE).settings(QUICK).seed(7);
  }

  @Test
  void aRowCountGivesTheLocalBits() {
    assertThat(values(table().input("label", 1).first(1L << 33).sample(500)))
        .isEqualTo(local(TABLE, QUICK, 500, request -> request.input("label", 1).first(1L << 33)));
  }

  @Test
  void aTunedPlanGivesTheLocalBits(@TempDir Path directory) throws IOException {
    for (String name : List.of("model.onnx", "scheduler_config.json")) {
      Files.copy(TABLE.resolve(name), directory.resolve(name));
    }
    var steps = List.of(List.of(500, 0.4, 0.6, 0, 0, 0.5, 1), List.of(100, 0, 1.2, -0.2, 0, 0, 1));
    try (Pipeline model = Pipeline.load(directory)) {
      model.saveTunedPlan(
          new SamplingOptions(Map.of("rule", "tuned", "step_table", steps)), true, Map.of());
    }
    SparkSampler.Settings tuned = builder -> builder.rule(Rule.tuned());
    assertThat(
            values(
                SparkSampler.of(spark, directory)
                    .settings(tuned)
                    .seed(7)
                    .input("label", 1)
                    .sample(20)))
        .isEqualTo(local(directory, tuned, 20, request -> request.input("label", 1)));
  }

  @Test
  void unixTimesAreDoublesInAndOut(@TempDir Path directory) throws IOException {
    for (String name : List.of("model.onnx", "scheduler_config.json")) {
      Files.copy(EXAMPLES.resolve("policy").resolve(name), directory.resolve(name));
    }
    Files.writeString(
        directory.resolve("backdrift.json"),
        """
        {"columns": ["a", "b", "c", "d", "e", "f"], "scaling": {"sample": {"mean": 1.8e9, "std": 60}}, "clip": false}\
        """);
    double[] known = {1_800_000_001.5, Double.NaN, Double.NaN, Double.NaN, Double.NaN, Double.NaN};
    Row row =
        SparkSampler.of(spark, directory)
            .settings(QUICK)
            .seed(7)
            .input("observation", new float[17])
            .fillGaps()
            .sample(spark.range(1).selectExpr("id AS row", "1800000001.5D AS a"), "row")
            .first();
    try (Pipeline model = Pipeline.load(directory)) {
      double[] expected =
          model
              .sampler()
              .steps(5)
              .impute()
              .build()
              .request()
              .seed(7)
              .input("observation", new float[17])
              .known(known)
              .sampleDoubles(1);
      assertThat(row.<Double>getAs("f"))
          .isEqualTo(expected[5])
          .isNotEqualTo((double) (float) expected[5]);
    }
  }

  @Test
  void classesAndLabelsGoByName() {
    Path customers = EXAMPLES.resolve("customers");
    SparkSampler job = SparkSampler.of(spark, customers).settings(QUICK).seed(7);
    Dataset<Row> labelled = spark.range(200).selectExpr("id AS row", "'Yes' AS churned");
    List<Row> rows = job.sample(labelled, "row").orderBy("row").collectAsList();
    try (Pipeline model = Pipeline.load(customers)) {
      float[] local = local(customers, QUICK, 200, request -> request.input("churned", "yes"));
      for (int i = 0; i < 200; i++) {
        Object name = model.layout().cells(local, i).get("job");
        assertThat(rows.get(i).<String>getAs("job")).isEqualTo(name.equals("") ? null : name);
      }
    }
    assertThat(rows).anyMatch(row -> row.getAs("job") == null);
    assertThatThrownBy(
            () -> job.sample(labelled.selectExpr("row", "'noo' AS churned"), "row").count())
        .hasStackTraceContaining("did you mean 'no'");
    assertThat(job.input("churned", "yes").sample(200).orderBy("row").first().<Float>getAs("spend"))
        .isEqualTo(rows.getFirst().<Float>getAs("spend"));
  }

  @Test
  void fillsADatasetsOwnGaps() {
    Dataset<Row> table =
        spark.sql(
            "SELECT * FROM VALUES (0, 'Student', NULL, 11.123456789D, 20), (1, NULL, 'family',"
                + " NULL, 70) AS t(id, job, plan, spend, age)");
    Dataset<Row> filled =
        SparkSampler.of(spark, EXAMPLES.resolve("customers"))
            .seed(1)
            .input("churned", "no")
            .fillGaps()
            .sample(table, "id");
    assertThat(filled.columns())
        .containsExactly("id", "job", "plan", "spend", "age", "region", "redrawn");
    List<Row> rows = filled.orderBy("id").collectAsList();
    assertThat(rows.getFirst().mkString(",")).startsWith("0,Student,basic,11.123456789,20,");
    assertThat(rows.getLast().mkString(",")).matches("1,retired,family,[3-9]\\d\\.\\d+,70,.*");
  }

  @Test
  void int16GivesTheLocalBits() {
    try (Pipeline model = Pipeline.load(TABLE, LoadOptions.DEFAULT.precision(Precision.INT16))) {
      assertThat(values(table().precision(Precision.INT16).input("label", 1).sample(50)))
          .isEqualTo(
              QUICK.apply(model.sampler()).build().request().seed(7).input("label", 1).sample(50));
    }
  }

  @Test
  void conditionsGiveTheLocalBitsUnderAnyPartitioning() {
    float[] observations = new float[300 * 17];
    for (int i = 0; i < observations.length; i++) {
      observations[i] = (i / 17 + i % 17) % 9 / 8f;
    }
    Path policy = EXAMPLES.resolve("policy");
    SparkSampler.Settings settings = builder -> builder.rule(Rule.sdeDpmSolver(2)).steps(6);
    float[] expected =
        local(policy, settings, 300, request -> request.inputRows("observation", observations));
    Dataset<Row> conditions =
        spark
            .range(300)
            .toDF("row")
            .withColumn("Observation", expr("transform(sequence(0, 16), i -> (row + i) % 9 / 8)"));
    SparkSampler sampler = SparkSampler.of(spark, policy).settings(settings).seed(7);
    for (Dataset<Row> split :
        List.of(
            conditions.coalesce(1),
            conditions.repartition(7),
            conditions.sort(col("row").desc()))) {
      assertThat(values(sampler.sample(split, "row"))).isEqualTo(expected);
    }
  }

  @Test
  void aRetriedTaskGivesTheSameBitsEvenWithoutASeed() {
    SparkSampler unseeded = SparkSampler.of(spark, TABLE).settings(QUICK).input("label", 0);
    FilterFunction<Row> failsOnce =
        row -> {
          if (row.getLong(0) == 150 && TaskContext.get().attemptNumber() == 0) {
            FAILURES.incrementAndGet();
            throw new IOException("lost");
          }
          return true;
        };
    assertThat(values(unseeded.sample(400).filter(failsOnce)))
        .isEqualTo(
            local(TABLE, QUICK, 400, request -> request.input("label", 0).seed(unseeded.seed())));
    assertThat(FAILURES).hasValue(1);
  }

  @Test
  void namedColumnsImputationAndOneLoadForAllTasks(@TempDir Path folder) throws IOException {
    for (String name : List.of("model.onnx", "scheduler_config.json")) {
      Files.copy(EXAMPLES.resolve("policy").resolve(name), folder.resolve(name));
    }
    Files.writeString(
        folder.resolve("backdrift.json"),
        "{\"columns\": [\"a.1\", \"b\", \"c\", \"d\", \"e\", \"f\"], \"whole_columns\": [\"f\"]}");
    Dataset<Row> conditions =
        spark
            .range(0, 12, 1, 6)
            .toDF("row")
            .withColumn("given", expr("array(0.25, null, null, null, null, 20000003)"));
    Dataset<Row> samples =
        SparkSampler.of(spark, folder)
            .settings(builder -> builder.steps(5).redrawInvalid(true))
            .input("observation", new float[17])
            .known("given")
            .sample(conditions, "row");
    assertThat(samples.columns())
        .containsExactly("row", "given", "a.1", "b", "c", "d", "e", "f", "redrawn");
    Path events = folder.resolve("loads.jfr");
    try (Recording recording = new Recording()) {
      recording.start();
      Files.delete(folder.resolve("model.onnx"));
      assertThat(samples.collectAsList())
          .hasSize(12)
          .allMatch(row -> row.getFloat(2) == 0.25f && row.getLong(7) == 20_000_003);
      recording.dump(events);
    }
    assertThat(RecordingFile.readAllEvents(events))
        .filteredOn(event -> event.getEventType().getName().matches("(?i).*backdrift.*load.*"))
        .hasSize(1);
  }

  @Test
  void coalescedPartitionsShareOneWorkspaceThatEndsWithTheTask() {
    Dataset<Row> conditions = spark.range(0, 2000, 1, 2000).toDF("row");
    FilterFunction<Row> whileOneIsOpen = _ -> ExecutorModels.openWorkspaces() == 1;
    Dataset<Row> samples = table().input("label", 1).sample(conditions, "row");
    assertThat(values(samples.coalesce(1).filter(whileOneIsOpen)))
        .isEqualTo(local(TABLE, QUICK, 2000, request -> request.input("label", 1)));
    assertThat(ExecutorModels.openWorkspaces()).isZero();
  }

  @Test
  void stoppingASessionFreesItsModelsAndTheNextOneReadsItsOwnFiles(@TempDir Path folder)
      throws IOException {
    for (String name : List.of("model.onnx", "scheduler_config.json")) {
      Files.copy(TABLE.resolve(name), folder.resolve(name));
    }
    try (Pipeline model = Pipeline.load(folder)) {
      double[] gamma = new double[1000];
      Arrays.setAll(gamma, _ -> 0.5);
      model.saveCalibration(new Calibration(gamma, new double[1000], 1, 256));
    }
    // The first job leaves the calibration unread.
    SparkSampler.Settings analytic = builder -> builder.rule(Rule.analyticDpm()).steps(5);
    for (SparkSampler.Settings settings : List.of(QUICK, analytic)) {
      SparkSampler sampler = SparkSampler.of(spark, folder).settings(settings).seed(7);
      assertThat(values(sampler.input("label", 1).sample(20)))
          .isEqualTo(local(folder, settings, 20, request -> request.input("label", 1)));
      assertThat(ExecutorModels.openModels()).isPositive();
      stop();
      assertThat(ExecutorModels.openModels()).isZero();
      start();
    }
  }

  @Test
  void cleanSamplesAndProbesGiveWhatARequestDoes() {
    float[] clean = new float[30];
    Arrays.fill(clean, 0.5f);
    float[] known = new float[30];
    Arrays.fill(known, 1, 30, Float.NaN);
    Dataset<Row> rows =
        spark
            .range(0, 9, 1, 2)
            .toDF("row")
            .withColumn("clean", expr("array_repeat(0.5, 30)"))
            .withColumn("given", expr("concat(array(0), array_repeat(null, 29))"));
    SparkSampler.Settings settings = builder -> builder.steps(10).startLevel(500).probes(1);
    SparkSampler sampler = table().settings(settings).input("label", 1);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> sampler.sample(rows, "row"))
        .withMessageContaining("start and from, got neither");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> sampler.from("clean").sample(rows, "row"))
        .withMessageContaining("requires known values");
    assertThat(values(sampler.known("given").sample(rows, "row")))
        .isEqualTo(
            local(
                TABLE, settings, 9, request -> request.input("label", 1).from(clean).known(known)));
  }

  @Test
  void aStartInAnotherScaleIsRefused() {
    Dataset<Row> rows =
        spark
            .range(0, 2, 1, 1)
            .toDF("row")
            .withColumn("latents", expr("transform(sequence(1, 30), i -> 200 * sin(i))"));
    assertThatThrownBy(
            () -> table().input("label", 1).start("latents").sample(rows, "row").collectAsList())
        .hasMessageContainingAll("the start has deviation", "sqrt(sigma^2 + 1)");
  }

  @Test
  void mistakesAreNamed() {
    Dataset<Row> rows = spark.range(100, 104).toDF("row");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> table().sample(rows, "row"))
        .withMessageContaining("no column 'label'");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> table().input("label", 2).sample(1))
        .withMessageContaining("from 0 to 1");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> table().sample(rows.withColumn("label", expr("'x'")), "row"))
        .withMessageContaining("must hold numbers");
    assertThatIllegalArgumentException()
        .isThrownBy(
            () -> table().input("label", 0).sample(rows.withColumn("sample", expr("1")), "row"))
        .withMessageContaining("rename");
    assertThatThrownBy(() ->
            table().sample(rows.withColumn("label", expr("if(row = 102, 5, 0)")), "row").collect())
        .hasMessageContaining("is 5 for row 102");
    assertThatThrownBy(() ->
            table()
                .sample(rows.withColumn("label", expr("if(row = 103, null, 0)")), "row")
                .collect())
        .hasMessageContaining("for row 103");
  }
}
