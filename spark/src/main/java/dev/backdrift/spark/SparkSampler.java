package dev.backdrift.spark;

import static org.apache.spark.sql.functions.array;

import dev.backdrift.pipeline.LoadOptions;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.Precision;
import dev.backdrift.sampler.InputBindings;
import dev.backdrift.sampler.InputBindings.Label;
import dev.backdrift.sampler.InputBindings.Role;
import dev.backdrift.sampler.InputBindings.Target;
import dev.backdrift.sampler.InputBindings.Values;
import dev.backdrift.sampler.Plan;
import dev.backdrift.sampler.RunSettings;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.spark.PartitionSampler.InputColumn;
import java.io.Serializable;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * Turns a row count, or a dataset of conditions, into a dataset of samples. One thread on the
 * driver uses it, and it holds nothing that needs closing.
 *
 * <p>A sample depends on its row number alone, so it equals the command line's under any
 * partitioning and after any retry. The model directory need only exist on the driver.
 */
public final class SparkSampler {
  private static final System.Logger LOG = System.getLogger(SparkSampler.class.getName());

  /** In place of the known values' column: they are in the model's named columns. */
  private static final String OWN_COLUMNS = "";

  /** Sets a sampler's options. It runs on the driver and on each executor, and must be pure. */
  @FunctionalInterface
  public interface Settings extends Serializable {
    /** Returns the builder with its options set. */
    Sampler.Builder apply(Sampler.Builder builder);
  }

  private final SparkSession spark;
  private final SparkContext context;
  private final Path directory;
  private InputBindings<String> inputs = InputBindings.empty();
  private String engine = "auto";
  private @Nullable Precision precision;
  private Settings settings = builder -> builder;
  private RunSettings run = RunSettings.DEFAULT.withSeed(RunSettings.DEFAULT.seedOrDrawn());

  private SparkSampler(SparkSession spark, Path directory) {
    this.spark = spark;
    this.directory = directory;
    try {
      context = spark.sparkContext();
    } catch (UnsupportedOperationException e) {
      throw new IllegalArgumentException(
          "Spark Connect is not supported; submit the job with spark-submit, in spark.api.mode"
              + " classic",
          e);
    }
  }

  /**
   * Starts describing a job on a model directory.
   *
   * @throws IllegalArgumentException for a session of Spark Connect
   * @throws IllegalStateException under the G1 collector of a JDK before 25.0.3
   */
  public static SparkSampler of(SparkSession spark, Path directory) {
    JvmRequirements.checkCurrentJvm();
    return new SparkSampler(spark, directory);
  }

  /** Chooses the engine, as {@link LoadOptions#engine} does. */
  public SparkSampler engine(String name) {
    engine = name;
    return this;
  }

  /** Sets the precision, as {@link LoadOptions#precision} does. */
  public SparkSampler precision(Precision precision) {
    this.precision = precision;
    return this;
  }

  /** Sets the rule, the steps and any other option of the sampler. */
  public SparkSampler settings(Settings options) {
    settings = options;
    return this;
  }

  /** Sets the seed. */
  public SparkSampler seed(long value) {
    run = run.withSeed(value);
    return this;
  }

  /** Returns the seed, which is drawn once, on the driver, unless it is set. */
  public long seed() {
    return run.seedOrDrawn();
  }

  /** Numbers the rows of {@link #sample(long)} from here. */
  public SparkSampler first(long row) {
    run = run.withFirst(row);
    return this;
  }

  /** Gives every sample this condition, in place of a column. */
  public SparkSampler input(String name, float... row) {
    return bindConstant(name, Values.of(row));
  }

  /** Does the same, with all digits of values that float32 cannot resolve, such as Unix times. */
  public SparkSampler input(String name, double[] row) {
    return bindConstant(name, new Values(row));
  }

  /** Gives every sample the label of this name, in place of a column. */
  public SparkSampler input(String name, String label) {
    return bindConstant(name, new Label(label));
  }

  /** Takes the initial states from a column of arrays. */
  public SparkSampler start(String column) {
    return bindColumn(Target.START, column);
  }

  /**
   * Takes clean samples from a column of arrays, in the user's units. They are noised to the start
   * level, which the settings must name.
   */
  public SparkSampler from(String column) {
    return bindColumn(Target.FROM, column);
  }

  /**
   * Imputes around a column of arrays, in which null or NaN is unknown. The settings may choose the
   * {@linkplain Sampler.Builder#probes probes}, the particles or the resampling passes.
   */
  public SparkSampler known(String column) {
    return bindColumn(Target.KNOWN, column);
  }

  /**
   * Fills the nulls and NaNs of the dataset's own columns that have the model's names. The result
   * has those columns at their indices, and then the model's others.
   */
  public SparkSampler fillGaps() {
    return bindColumn(Target.KNOWN, OWN_COLUMNS);
  }

  private SparkSampler bindConstant(String name, InputBindings.Constant constant) {
    inputs = inputs.withConstant(Target.ofCondition(name), constant);
    return this;
  }

  private SparkSampler bindColumn(Target target, String column) {
    inputs = inputs.withSource(target, column);
    return this;
  }

  /** Returns this many samples, each after its number in a column {@code row}. */
  public Dataset<Row> sample(long rows) {
    run.requireRows(rows);
    return sample(spark.range(run.first(), run.first() + rows).toDF("row"), "row");
  }

  /**
   * Returns the dataset with a sample appended to each row: the model's named columns, or else an
   * array {@code sample}; then {@code redrawn}, if invalid rows are redrawn. Each input of the
   * model comes from the column of its name, a number, an array of numbers or a label's name.
   *
   * @param rowColumn whole numbers from 0 to below 2^40; rows with equal numbers get equal noise
   * @throws IllegalArgumentException at once, for a bad model, setting or column
   */
  public Dataset<Row> sample(Dataset<Row> conditions, String rowColumn) {
    LoadOptions options = LoadOptions.DEFAULT.engine(engine);
    try (Pipeline model =
        Pipeline.load(directory, precision == null ? options : options.precision(precision))) {
      String knownColumn = inputs.sources().get(Target.KNOWN);
      Settings userSettings = settings;
      Settings allSettings =
          knownColumn == null ? userSettings : builder -> userSettings.apply(builder).impute();
      Sampler sampler = allSettings.apply(model.sampler()).build();
      InputBindings<InputColumn> bindings = resolveInputs(model);
      bindings.validate(sampler);
      SampleColumns columns = new SampleColumns(model.layout());
      MissingValueImputer imputer =
          OWN_COLUMNS.equals(knownColumn)
              ? new MissingValueImputer(conditions.schema(), columns)
              : null;

      List<Column> selected = new ArrayList<>(List.of(functions.col("*")));
      selected.add(selectRowIndices(conditions.schema(), rowColumn));
      bindings
          .sources()
          .forEach((target, input) ->
              selected.add(
                  imputer != null && target.equals(Target.KNOWN)
                      ? imputer.selectKnownCells()
                      : flattenColumn(conditions.schema(), target.role(), input)));
      List<StructField> sampleFields =
          imputer == null ? columns.fields() : imputer.createSampleFields();
      StructType result =
          createResultSchema(conditions.schema(), sampleFields, sampler.redrawsInvalid());
      PartitionSampler function =
          new PartitionSampler(
              createTaskSpec(model, sampler, allSettings),
              seed(),
              conditions.schema().size(),
              bindings,
              columns);
      Dataset<Row> sampled =
          conditions
              .select(selected.toArray(Column[]::new))
              .mapPartitions(function, Encoders.row(result));
      return imputer == null ? sampled : imputer.fillMissing(sampled);
    }
  }

  /** Binds each condition that has no constant to the column of its name. */
  private InputBindings<InputColumn> resolveInputs(Pipeline model) {
    InputBindings<String> resolved = inputs;
    for (Signature.Condition condition : inputs.findUnboundConditions(model.denoiser())) {
      resolved = resolved.withSource(Target.ofCondition(condition.name()), condition.name());
    }
    return resolved.mapSources((target, column) ->
        new InputColumn(
            column,
            switch (target.role()) {
              case CONDITION -> model.inputLayout(target.name()).classes();
              case START -> Map.of();
              case FROM, KNOWN -> model.layout().classes();
            }));
  }

  private SparkTaskSpec createTaskSpec(Pipeline model, Sampler sampler, Settings allSettings) {
    Plan plan = sampler.plan();
    LOG.log(Level.INFO, "sampling " + directory + " by " + plan.rule() + " with seed " + seed());
    plan.notes().forEach(note -> LOG.log(Level.INFO, note));
    ModelFiles files = new ModelFiles(directory, model.files());
    LOG.log(Level.INFO, "the driver's engine is " + model.engine() + ": " + model.engineReason());
    // The driver may have fallen back only because the jar has no engine for its own platform.
    String executorEngine = model.engine().equals("native") ? "native" : engine;
    ExecutorModels.closeWith(context);
    return new SparkTaskSpec(
        UUID.randomUUID(),
        JavaSparkContext.fromSparkContext(context).broadcast(files),
        context.applicationId() + files.hash() + executorEngine + model.precision(),
        executorEngine,
        model.precision(),
        allSettings,
        plan.options(),
        plan.fingerprint());
  }

  private static StructType createResultSchema(
      StructType inputSchema, List<StructField> sampleFields, boolean redraws) {
    List<StructField> added = new ArrayList<>(sampleFields);
    if (redraws) {
      added.add(DataTypes.createStructField("redrawn", DataTypes.BooleanType, false));
    }
    StructType schema = inputSchema;
    for (StructField field : added) {
      if (findFieldIndex(schema, field.name()) >= 0) {
        throw new IllegalArgumentException(
            "the dataset must not have a column '%s', which the result adds; rename it"
                .formatted(field.name()));
      }
      schema = schema.add(field);
    }
    return schema;
  }

  private static Column selectRowIndices(StructType schema, String name) {
    StructField field = findField(schema, name);
    if (!List.of(DataTypes.LongType, DataTypes.IntegerType, DataTypes.ShortType, DataTypes.ByteType)
        .contains(field.dataType())) {
      throw new IllegalArgumentException(
          "rowColumn '" + name + "' must have an integer type, got " + field.dataType().sql());
    }
    return column(field).cast(DataTypes.LongType);
  }

  /**
   * A number, or arrays of any depth, as one flat array: of doubles, but for known values, which
   * keep their type.
   */
  private static Column flattenColumn(StructType schema, Role role, InputColumn input) {
    String name = input.name();
    StructField field = findField(schema, name);
    if (role == Role.CONDITION && !input.classes().isEmpty()) {
      return array(column(field).cast(DataTypes.StringType));
    }
    Column values = array(column(field));
    DataType type = field.dataType();
    while (type instanceof ArrayType nested) {
      values = functions.flatten(values);
      type = nested.elementType();
    }
    if (!(type instanceof NumericType || type instanceof BooleanType)) {
      throw new IllegalArgumentException(
          "column '" + name + "' must hold numbers, got " + field.dataType().sql());
    }
    return role == Role.KNOWN && type instanceof NumericType
        ? values
        : values.cast(DataTypes.createArrayType(DataTypes.DoubleType));
  }

  private static StructField findField(StructType schema, String name) {
    int index = findFieldIndex(schema, name);
    if (index < 0) {
      throw new IllegalArgumentException(
          "the dataset has no column '%s', only %s; add it, or give one value with input()"
              .formatted(name, List.of(schema.fieldNames())));
    }
    return schema.fields()[index];
  }

  /** Returns the index of the first field of this name in any letter case, or -1. */
  static int findFieldIndex(StructType schema, String name) {
    return Arrays.stream(schema.fieldNames()).map(name::equalsIgnoreCase).toList().indexOf(true);
  }

  /** Quoted, so that dots and backticks in a name stay text. */
  static Column column(StructField field) {
    return functions.col("`" + field.name().replace("`", "``") + "`");
  }
}
