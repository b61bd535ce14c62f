package dev.backdrift.analysis.compare;

import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.NonFiniteException;
import dev.backdrift.sampler.Plan;
import dev.backdrift.sampler.Request;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.options.SamplingOptions;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.ObjIntConsumer;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** Draws a comparison's samples under its conditions, in groups and in the model's units. */
final class SampleRunner {

  /** The samples behind a quality. */
  record Measurement(SampleSet samples, Quality quality) {}

  /** The runs in a reference, and behind a setting that reaches the target. */
  static final int RUN_COUNT = 4;

  private static final int MAX_REFERENCE_STEPS = 1000;
  private static final List<Integer> CONVERGENCE_STEPS = List.of(25, 35, 50, 70, 100, 150);
  private static final int CONVERGENCE_ROWS = 32;

  /**
   * A shorter reference's trajectory error may be this fraction of the target distance, as a
   * direction with 2% of the typical spread is still measured.
   */
  private static final double CONVERGENCE_TOLERANCE = 0.02;

  private static final int CALIBRATION_ROWS = 256;
  private static final int MIN_USEFUL_ROWS = 128;

  private final Comparison options;
  private final Denoiser denoiser;
  private final int width;
  private final @Nullable Matrix data;
  private final double totalVariance;
  private final ObjIntConsumer<Plan> onRows;
  private @Nullable Calibration calibration;
  private @Nullable Candidate fullRun;
  final ConditionStrata strata;

  SampleRunner(Comparison options, RandomGenerator random, ObjIntConsumer<Plan> onRows) {
    this.options = options;
    this.onRows = onRows;
    denoiser = options.denoiser;
    width = denoiser.signature().width();
    data = options.data == null ? null : options.data.toModelUnits(denoiser);
    totalVariance = data == null ? 0 : ConditionStrata.computeTotalVariance(data);

    int widest = Math.max(width, options.inputs.values().stream().mapToInt(i -> i.width).sum());
    int maxRows = Comparison.MAX_VALUES / widest;
    strata =
        new ConditionStrata(
            options.inputs, countSourceRows(), data != null, options.rows, maxRows, random);
    if (Math.max(strata.getRowCount(), MIN_USEFUL_ROWS) > maxRows) {
      throw new IllegalArgumentException(
          maxRows < MIN_USEFUL_ROWS
              ? "rows of " + widest + " values are too wide to compare"
              : "rows must be at most " + maxRows + " at this width, got " + strata.getRowCount());
    }
  }

  Sampler.Builder createBuilder(Candidate setting) {
    Sampler.Builder builder = setting.applyTo(denoiser.sampler().guidance(options.guidance));
    return calibration == null ? builder : builder.calibration(calibration);
  }

  Sampler.Builder createBuilder(SamplingOptions plan) {
    Sampler.Builder builder = denoiser.sampler().options(plan);
    return calibration == null ? builder : builder.calibration(calibration);
  }

  /** Samples a run for each seed, but stops after the first unless its quality is admitted. */
  Measurement measure(
      Sampler sampler,
      long[] seeds,
      SampleQualityEvaluator evaluator,
      Predicate<Quality> isAdmitted) {
    SampleSet samples = sample(sampler, seeds[0], strata, options.run.threads());
    Quality quality = evaluator.measureQuality(samples.modelRows, samples.redrawn);
    if (isAdmitted.test(quality)) {
      for (int i = 1; i < seeds.length; i++) {
        samples = samples.concat(sample(sampler, seeds[i], strata, options.run.threads()));
      }
      quality = evaluator.measureQuality(samples.modelRows, samples.redrawn);
    }
    return new Measurement(samples, quality);
  }

  SampleSet sample(Sampler sampler, long seed, ConditionStrata conditions, int threadCount) {
    return sample(sampler, seed, conditions, threadCount, UnaryOperator.identity());
  }

  private SampleSet sample(
      Sampler sampler,
      long seed,
      ConditionStrata conditions,
      int threadCount,
      UnaryOperator<SampleCollector> check) {
    Request request = conditions.applyConditions(sampler.request().seed(seed).threads(threadCount));
    long start = System.nanoTime();
    SampleCollector collector =
        check.apply(
            SampleCollector.collectSamples(
                request,
                conditions.getRowCount(),
                denoiser.sampleWidth(),
                rows -> onRows.accept(sampler.plan(), rows)));
    return group(collector.rows, conditions, collector.redrawn, (System.nanoTime() - start) / 1e9);
  }

  private SampleSet group(Matrix rows, ConditionStrata conditions, long redrawn, double seconds) {
    return new SampleSet(
        conditions.groupSamples(rows.toModelUnits(denoiser), totalVariance),
        conditions.splitSamples(rows),
        redrawn,
        seconds / rows.count());
  }

  /** Returns the many-step setting, unless exact draws stand for the model. */
  Optional<Candidate> getReferenceRun() {
    boolean named = options.referenceRule != null || options.referenceSteps != null;
    return denoiser.closedForm().isPresent() && !named
        ? Optional.empty()
        : Optional.of(getFullRun());
  }

  Optional<Reference> createDataReference(double targetDistance) {
    return Optional.ofNullable(data)
        .map(rows -> strata.groupData(rows, totalVariance))
        .map(groups ->
            new Reference(
                Matrix.count(groups) + " rows of data",
                new SampleQualityEvaluator(groups, width, true, targetDistance, 0)));
  }

  Reference createModelReference(double targetDistance, RandomGenerator random) {
    return createModelReference(sampleReferenceRuns(random), targetDistance);
  }

  Reference createModelReference(SampleSet samples, double targetDistance) {
    return new Reference(
        getReferenceRun().map(SampleRunner::describe).orElse("exact draws"),
        new SampleQualityEvaluator(
            samples.modelRows,
            width,
            getReferenceRun().isEmpty(),
            targetDistance,
            samples.redrawn));
  }

  private static String describe(Candidate setting) {
    return setting.method() + " at " + setting.steps() + " steps";
  }

  SampleSet sampleReferenceRuns(RandomGenerator random) {
    if (getReferenceRun().isEmpty()) {
      return sampleReference(
          random.nextLong(), strata.withRowCount(RUN_COUNT * strata.getRowCount()));
    }
    return random
        .longs(RUN_COUNT)
        .mapToObj(seed -> sampleReference(seed, strata))
        .reduce(SampleSet::concat)
        .orElseThrow();
  }

  SampleSet sampleReference(long seed, ConditionStrata conditions) {
    if (getReferenceRun().isEmpty()) {
      Matrix draws =
          Matrix.drawExact(denoiser.closedForm().orElseThrow(), seed, conditions.getRowCount());
      return group(draws, conditions, 0, 0);
    }
    return sample(
        createBuilder(getFullRun()).build(),
        seed,
        conditions,
        options.run.threads(),
        collector ->
            collector.requireNoDivergence("the reference, " + describe(getFullRun()) + ","));
  }

  /** Returns the setting with the most steps, up to its own, that plans within {@code maxCalls}. */
  Optional<Candidate> limitCalls(Candidate setting, int maxCalls) {
    try {
      for (int steps = setting.steps(); steps > 0; steps--) {
        if (createBuilder(setting.at(steps)).plan().evaluations() <= maxCalls) {
          return Optional.of(setting.at(steps));
        }
      }
      return Optional.empty();
    } catch (IllegalArgumentException _) {
      return Optional.empty();
    }
  }

  boolean convergesToReference(Candidate setting) {
    return setting.rule().equals(getFullRun().rule());
  }

  /** Returns the calibration that {@link #calibrate} made, if it had to. */
  Optional<Calibration> getCalibration() {
    return Optional.ofNullable(calibration);
  }

  /** Estimates Gamma unless the model has it, and returns a note if it did. */
  Optional<String> calibrate(RandomGenerator random) {
    try {
      createBuilder(SamplingOptions.NONE)
          .defaults(SamplingOptions.NONE)
          .rule(Rule.analyticDpm())
          .plan();
      return Optional.empty();
    } catch (IllegalArgumentException _) {
      Candidate run = getFullRun();
      Candidate own =
          run.needsCalibration() ? new Candidate(Rule.ddpm(), run.spacing(), run.steps()) : run;
      calibration =
          new GammaEstimate(
                  createBuilder(own).build(),
                  strata.shuffledInputs(random),
                  random.nextLong(),
                  options.run.threads())
              .fromOwnSamples(CALIBRATION_ROWS, _ -> {});
      return Optional.of(
          "The model has no calibration of its own, so Gamma was estimated from %d of its samples."
              .formatted(calibration.rows()));
    }
  }

  Candidate getFullRun() {
    if (fullRun == null) {
      Candidate longest =
          new Candidate(
              options.referenceRule != null
                  ? options.referenceRule
                  : denoiser.config().referenceRule(),
              Optional.empty(),
              options.referenceSteps != null
                  ? options.referenceSteps
                  : Math.min(getMaxSteps(), MAX_REFERENCE_STEPS));
      boolean mayShorten =
          options.referenceSteps == null
              && longest.rule().equals(Rule.heun())
              && denoiser.config().schedule().isContinuous();
      fullRun = mayShorten ? findConvergedRun(longest) : longest;
    }
    return fullRun;
  }

  /** Returns the fewest steps that give the same samples as a long deterministic run. */
  private Candidate findConvergedRun(Candidate longest) {
    ConditionStrata conditions = strata.withRowCount(CONVERGENCE_ROWS);
    Function<Candidate, SampleSet> solve =
        setting -> sample(createBuilder(setting).build(), 0, conditions, options.run.threads());
    try {
      SampleSet expected = solve.apply(longest);
      return CONVERGENCE_STEPS.stream()
          .map(longest::at)
          .filter(setting ->
              solve.apply(setting).computePairedError(expected)
                  <= CONVERGENCE_TOLERANCE * options.distance)
          .findFirst()
          .orElse(longest);
    } catch (NonFiniteException _) {
      return longest;
    }
  }

  /** Returns every level that the config lets a plan visit. */
  int getMaxSteps() {
    return denoiser.sampler().defaults(SamplingOptions.NONE).rule(Rule.ddpm()).plan().steps();
  }

  /** The number of rows that the data and every input with a row each must share. */
  private int countSourceRows() {
    int count =
        options.data != null
            ? options.data.count()
            : options.inputs.values().stream().mapToInt(Matrix::count).max().orElse(1);
    options.inputs.forEach((name, input) -> {
      if (input.count() != 1 && input.count() != count) {
        throw new IllegalArgumentException(
            "input '%s' has %d rows, but %s has %d; give one row for all, or a row for each"
                .formatted(
                    name,
                    input.count(),
                    options.data != null ? "the data" : "another input",
                    count));
      }
    });
    return count;
  }
}
