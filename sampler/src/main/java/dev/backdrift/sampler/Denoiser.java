package dev.backdrift.sampler;

import static dev.backdrift.sampler.text.Checks.invalid;

import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.data.Categorical;
import dev.backdrift.sampler.data.Classes;
import dev.backdrift.sampler.data.RowCodec;
import dev.backdrift.sampler.data.Scaling;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.plan.ModelProperties;
import dev.backdrift.sampler.process.AlphaBarTable;
import dev.backdrift.sampler.process.TimestepEncoder;
import dev.backdrift.sampler.run.Calibrator;
import dev.backdrift.sampler.run.InputValidator;
import dev.backdrift.sampler.run.ModelContext;
import dev.backdrift.sampler.run.ModelLifecycle;
import dev.backdrift.sampler.run.ModelValidator;
import dev.backdrift.sampler.run.PredictionTypeCheck;
import dev.backdrift.sampler.theory.PosteriorVariance;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/**
 * A score model with all that is needed to sample it. Any thread may use it.
 *
 * <p>It owns the model. {@link #close} stops running calls at their next step, waits for them, and
 * frees the model and every workspace; later calls throw {@link IllegalStateException}.
 */
public final class Denoiser implements AutoCloseable {
  final ModelContext context;
  final Supplier<List<SamplingOptions>> tunedPlans;
  private final SchedulerConfig config;
  private final SamplingOptions defaults;
  private final Supplier<Calibration> calibration;
  private @Nullable PosteriorVariance closedFormVariance;

  private Denoiser(Builder builder) {
    config = builder.config;
    defaults = builder.defaults;
    calibration = builder.calibration;
    tunedPlans = builder.tunedPlans;
    context = builder.createContext();
    ModelValidator.check(context);
  }

  private Denoiser(Denoiser base, ModelContext context) {
    config = base.config;
    defaults = base.defaults;
    calibration = base.calibration;
    tunedPlans = base.tunedPlans;
    this.context = context;
  }

  /** Starts describing a model, which {@link Builder#build} takes over even if it fails. */
  public static Builder builder(ScoreModel model, SchedulerConfig config) {
    return new Builder(model, config);
  }

  /** Takes over a model that needs no settings but its config. */
  public static Denoiser of(ScoreModel model, SchedulerConfig config) {
    return builder(model, config).build();
  }

  /**
   * Takes over a closed-form model; a plan of S steps gets a schedule of S levels.
   *
   * @param schedule as {@link Schedule#parse} reads it
   */
  public static Denoiser of(ClosedFormModel model, String schedule) {
    return buildOrClose(
        model, () -> builder(model, SchedulerConfig.forAnyLevels(schedule, Prediction.CLEAN)));
  }

  /** Starts describing a sampler. */
  public Sampler.Builder sampler() {
    return new Sampler.Builder(this);
  }

  /** Returns the model's shapes. */
  public Signature signature() {
    return context.signature();
  }

  /** Returns the schedule and the defaults. */
  public SchedulerConfig config() {
    return config;
  }

  /** Returns the model's own rule, steps and spacing. */
  public SamplingOptions defaults() {
    return defaults;
  }

  /** Returns the magnitude, in the model's units, beyond which a row has diverged, if known. */
  public OptionalDouble sampleLimit() {
    return Double.isFinite(context.limit())
        ? OptionalDouble.of(context.limit())
        : OptionalDouble.empty();
  }

  /** Returns the model if its data is known. The denoiser still owns it. */
  public Optional<ClosedFormModel> closedForm() {
    return context.model() instanceof ClosedFormModel closedForm
        ? Optional.of(closedForm)
        : Optional.empty();
  }

  /** Returns how samples are brought to the user's units, if they are. */
  public Optional<Scaling> sampleScaling() {
    return context.codec().scaling();
  }

  /** Returns the number of values in a sample, in which a categorical column is one. */
  public int sampleWidth() {
    return context.codec().userWidth();
  }

  /**
   * Returns the indices of the sample's columns whose values float32 cannot resolve in the user's
   * units, such as Unix times. The methods that take or return doubles keep their digits.
   */
  public List<Integer> doubleColumns() {
    return context.codec().doubleColumns().indices();
  }

  /** Returns the indices of a condition's {@linkplain #doubleColumns() double columns}. */
  public List<Integer> doubleColumns(String input) {
    return context.codecOf(condition(input)).doubleColumns().indices();
  }

  /**
   * Returns a view in whose user's units the {@linkplain #offsets() offsets} are subtracted, so
   * that code which holds rows as floats can resolve the double columns. Closing either closes
   * both.
   */
  public Denoiser centered() {
    // A closed-form model's exact draws are in the user's own units, so it has no offsets.
    return closedForm().isPresent() ? this : new Denoiser(this, context.centered());
  }

  /** Returns what {@link #centered} subtracts from each of the sample's columns; mostly 0. */
  public double[] offsets() {
    return closedForm().isPresent()
        ? new double[sampleWidth()]
        : context.codec().doubleColumns().offsets();
  }

  /** Returns what {@link #centered} subtracts from each of a condition's columns. */
  public double[] offsets(String input) {
    return context.codecOf(condition(input)).doubleColumns().offsets();
  }

  /** Returns the categorical columns, if there are any. */
  public Optional<Categorical> categorical() {
    return context.codec().categorical();
  }

  /** Returns the names of a condition's values, if it has any. */
  public Optional<Classes> labels(String input) {
    return Optional.ofNullable(context.labels().get(condition(input).name()));
  }

  /** Returns samples in the model's units, with each class as a code of 1 and 0. */
  public float[] inModelUnits(float[] samples) {
    return context.codec().encodeFeatures(samples);
  }

  /** Returns the condition with this name, or throws an error that gives the nearest name. */
  public Signature.Condition condition(String name) {
    return context.condition(name);
  }

  /**
   * Runs the model on pure noise, and describes how its output contradicts its prediction type, if
   * it does.
   */
  public Optional<String> findPredictionTypeWarning() {
    return closedForm().isPresent()
        ? Optional.empty()
        : new PredictionTypeCheck(context).findFailure();
  }

  /**
   * Returns an error message if the declared prediction type fails that test and another type
   * passes it. An untrained network passes as no type, and gives no error.
   */
  public Optional<String> findPredictionTypeError() {
    return closedForm().isPresent()
        ? Optional.empty()
        : new PredictionTypeCheck(context).findError();
  }

  /** Returns the number of rows in a tile at which the model runs best. */
  public int preferredRows() {
    return context.preferredRows();
  }

  @Override
  public void close() {
    context.lifecycle().close();
  }

  /** Loads the calibration only if a rule or a spacing needs it. */
  ToDoubleFunction<Level> createPosteriorVariance(@Nullable Calibration given) {
    return new ToDoubleFunction<>() {
      private @Nullable ToDoubleFunction<Level> found;

      @Override
      public double applyAsDouble(Level level) {
        if (found == null) {
          found = loadPosteriorVariance(given);
        }
        return found.applyAsDouble(level);
      }
    };
  }

  private synchronized ToDoubleFunction<Level> loadPosteriorVariance(@Nullable Calibration given) {
    if (given != null || !(context.model() instanceof ClosedFormModel closedForm)) {
      AlphaBarTable table = config.definition.process().alphaBarTable();
      return new PosteriorVariance(given != null ? given : calibration.get(), table);
    }
    if (closedForm instanceof GaussianModel gaussian) {
      return gaussian::uncertainty;
    }
    if (closedFormVariance == null) {
      closedFormVariance = Calibrator.ofClosedForm(context, closedForm.data(0));
    }
    return closedFormVariance;
  }

  private static Denoiser buildOrClose(ScoreModel model, Supplier<Builder> builder) {
    try {
      return new Denoiser(builder.get());
    } catch (RuntimeException e) {
      model.close();
      throw e;
    }
  }

  /** Collects a model's settings, on one thread; {@link #build} checks them. */
  public static final class Builder {
    private final ScoreModel model;
    private final SchedulerConfig config;
    private final Map<String, float[]> unconditional = new HashMap<>();
    private final Map<String, Scaling> inputScalings = new HashMap<>();
    private double timeOffset;
    private double timeScale = 1;
    private double noiseDeviation = 1;
    private boolean knownClean;
    private OptionalDouble startDeviation = OptionalDouble.empty();
    private @Nullable Scaling sampleScaling;
    private final Map<String, Classes> labels = new HashMap<>();
    private @Nullable Categorical categorical;
    private int[] wholeColumns = {};
    private OptionalDouble sampleLimit = OptionalDouble.empty();
    private SamplingOptions defaults = SamplingOptions.NONE;
    private Supplier<List<SamplingOptions>> tunedPlans =
        () -> {
          throw new IllegalArgumentException(
              "rule tuned needs a step_table or a stored plan, but this model has neither");
        };
    private Supplier<Calibration> calibration =
        () -> {
          throw invalid(
              "this rule or spacing needs a calibration; make one with Request.calibrate");
        };

    private Builder(ScoreModel model, SchedulerConfig config) {
      this.model = model;
      this.config = config;
    }

    /** Makes the model's time input {@code (time + offset) * scale}. */
    public Builder timeInput(double offset, double scale) {
      timeOffset = offset;
      timeScale = scale;
      return this;
    }

    /** Sets the deviation of the random start. */
    public Builder startDeviation(double deviation) {
      startDeviation = OptionalDouble.of(deviation);
      return this;
    }

    /** Sets the deviation of all noise, for a model that was trained with another than 1. */
    public Builder noiseDeviation(double deviation) {
      noiseDeviation = deviation;
      return this;
    }

    /**
     * Sets whether the model was trained with known cells written in without noise, so that
     * imputation does just that.
     */
    public Builder knownClean(boolean clean) {
      knownClean = clean;
      return this;
    }

    /** Sets what the model takes for "no condition": a row or one value, in the model's units. */
    public Builder unconditional(String input, float... values) {
      unconditional.put(input, values.clone());
      return this;
    }

    /** Sets the scaling of a condition. */
    public Builder scaling(String input, Scaling scaling) {
      inputScalings.put(input, scaling);
      return this;
    }

    /** Sets the scaling of samples and of known values. */
    public Builder sampleScaling(Scaling scaling) {
      sampleScaling = scaling;
      return this;
    }

    /**
     * Makes a row invalid once a value passes this magnitude, in the model's units. A quantile
     * scaling implies 8.
     */
    public Builder sampleLimit(double limit) {
      sampleLimit = OptionalDouble.of(limit);
      return this;
    }

    /** Sets the rule, steps and spacing for callers who name none. */
    public Builder defaults(SamplingOptions defaultOptions) {
      defaults = SamplingOptions.parseModelDefaults(defaultOptions.values());
      return this;
    }

    /** Makes some columns categories. A sample's scaling then lists the others alone. */
    public Builder categorical(Categorical columns) {
      categorical = columns;
      return this;
    }

    /** Names the values 0, 1, 2 and so on of a condition. */
    public Builder labels(String input, Classes names) {
      labels.put(input, names);
      return this;
    }

    /** Rounds these columns of each sample, once it is in the user's units. */
    public Builder wholeColumns(int... columns) {
      wholeColumns = columns.clone();
      return this;
    }

    /**
     * Sets where the plans of rule {@code tuned} come from, in order of preference. Each has a step
     * table or a named rule, and the guidance that it was validated for.
     */
    public Builder tunedPlans(Supplier<List<SamplingOptions>> source) {
      tunedPlans = source;
      return this;
    }

    /** Sets where the calibration comes from. It is called only by plans that need one. */
    public Builder calibration(Supplier<Calibration> source) {
      calibration = source;
      return this;
    }

    /** Returns the denoiser, or closes the model and throws. Call it once. */
    public Denoiser build() {
      return buildOrClose(model, () -> this);
    }

    private ModelContext createContext() {
      Signature signature = model.signature();
      Map<String, float[]> rows = new HashMap<>(unconditional);
      rows.replaceAll((name, values) -> createUnconditionalRow(findCondition(name), values));
      Map<String, Scaling> broadcastScalings = new HashMap<>(inputScalings);
      broadcastScalings.replaceAll(
          (name, scaling) -> scaling.broadcastTo(findCondition(name).shape(), name));
      List<Integer> numericShape =
          categorical == null
              ? signature.shape()
              : List.of(
                  signature.width() - categorical.extraWidth() - categorical.columns().size());
      RowCodec codec =
          new RowCodec(
              signature.width(),
              sampleScaling == null ? null : sampleScaling.broadcastTo(numericShape, "sample"),
              categorical,
              wholeColumns);
      ModelProperties properties =
          new ModelProperties(
              config.definition,
              new TimestepEncoder(
                  config.definition.network().time(), timeOffset, timeScale, signature.wholeTime()),
              signature.varianceHead(),
              !rows.isEmpty(),
              startDeviation,
              noiseDeviation,
              knownClean,
              model.tokenTimes().isPresent(),
              codec.isMultinomial());
      double limit =
          sampleLimit.orElse(
              sampleScaling == null ? Double.POSITIVE_INFINITY : sampleScaling.limit());
      return new ModelContext(
          model,
          new ModelLifecycle(model),
          signature,
          properties,
          codec,
          Map.copyOf(broadcastScalings),
          Map.copyOf(labels),
          Map.copyOf(rows),
          limit,
          sampleLimit.isPresent() ? new BitSet() : codec.findUnlimitedIndices());
    }

    private Signature.Condition findCondition(String name) {
      return model.signature().conditions().get(ModelContext.indexOf(model.signature(), name));
    }

    private static float[] createUnconditionalRow(Signature.Condition condition, float[] values) {
      float[] row = values;
      if (values.length == 1) {
        row = new float[condition.width()];
        Arrays.fill(row, values[0]);
      }
      new InputValidator("the unconditional value of '" + condition.name() + "'", condition)
          .checkRow(row);
      return row;
    }
  }
}
