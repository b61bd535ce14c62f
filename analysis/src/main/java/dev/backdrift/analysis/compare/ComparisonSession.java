package dev.backdrift.analysis.compare;

import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.options.SamplingOption;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The conditions, the reference, the measures and the search of a {@link Comparison}, for a caller
 * that proposes plans of its own. Any thread may call {@link #sample}; one thread calls the rest.
 */
public final class ComparisonSession {
  /** How a plan's samples stand to the reference. */
  public record Measurement(
      long calls,
      SampleSet samples,
      Quality quality,
      Outcome.Verdict verdict,
      boolean hasExcessOutliers) {}

  private record SampledReference(SampleSet samples, Reference reference) {}

  private final Comparison options;
  private final SampleRunner runner;
  private final ConditionStrata strata;
  private final SplittableRandom random;
  private @Nullable SampledReference sampledReference;

  /**
   * Samples nothing yet.
   *
   * @param onCalls is told each batch's rows times model calls, from any thread, and may throw
   */
  public ComparisonSession(Comparison options, LongConsumer onCalls) {
    if (options.data != null || options.ddpmSteps != null || !options.steps.isEmpty()) {
      throw new IllegalArgumentException(
          "data, qualityOfDdpm and steps must not be set: plans are measured against the model's"
              + " own reference, for a target distance");
    }
    this.options = options;
    // A comparison's own stream gives the seeds of the search, which must not recur here.
    random = new SplittableRandom(~options.run.seedOrDrawn());
    runner =
        new SampleRunner(
            options, random.split(), (plan, rows) -> onCalls.accept(rows * plan.evaluations()));
    strata = runner.strata;
  }

  private ComparisonSession(ComparisonSession base, ConditionStrata strata) {
    options = base.options;
    runner = base.runner;
    random = base.random.split();
    this.strata = strata;
  }

  /**
   * Returns a session for {@link #sample} and {@link #sampleReference} under the conditions on
   * which a plan may be fitted. Of up to 16 conditions it omits a quarter; of more, all that are
   * measured.
   */
  public ComparisonSession selectTrainingConditions() {
    return new ComparisonSession(this, strata.selectTrainingConditions());
  }

  /** Returns the model. */
  public Denoiser getDenoiser() {
    return options.denoiser;
  }

  /** Returns the copy of the model on which a result is also judged, if there is one. */
  public Optional<Denoiser> getRival() {
    return Optional.ofNullable(options.rival);
  }

  /** Returns the guidance of every run. */
  public double getGuidance() {
    return options.guidance;
  }

  /** Returns the distance to reach. */
  public double getTargetDistance() {
    return options.distance;
  }

  /** Returns the number of threads to use. */
  public int getThreadCount() {
    return options.run.threads();
  }

  /** Returns the rows in a run. */
  public int getRowCount() {
    return strata.getRowCount();
  }

  /** Returns a generator that depends only on the seed and on the calls made so far. */
  public SplittableRandom splitRandom() {
    return random.split();
  }

  /** Returns the model calls behind a row of the reference; 0 for exact draws. */
  public long countReferenceCalls() {
    return runner
        .getReferenceRun()
        .map(run -> runner.createBuilder(run).plan().evaluations())
        .orElse(0L);
  }

  /** Returns whether a row of the reference depends on its start alone. */
  public boolean isReferenceDeterministic() {
    return runner
        .getReferenceRun()
        .filter(run -> runner.createBuilder(run).plan().isDeterministic())
        .isPresent();
  }

  /**
   * Samples about so many rows of a plan, on the calling thread.
   *
   * @throws IllegalArgumentException if the plan cannot run, or its levels are unsafe
   */
  public SampleSet sample(SamplingOptions plan, long seed, int rowCount) {
    Sampler sampler = runner.createBuilder(plan).build();
    if (!sampler.plan().isSafe()) {
      throw new IllegalArgumentException("the plan's levels are unsafe: " + sampler.plan().notes());
    }
    return runner.sample(sampler, seed, strata.withRowCount(rowCount), 1);
  }

  /** Samples further rows as the reference is sampled. No measurement uses them. */
  public SampleSet sampleReference(long seed, int rowCount) {
    return runner.sampleReference(seed, strata.withRowCount(rowCount));
  }

  /** Returns the rows that plans are measured against, and samples them on the first call. */
  public SampleSet getReferenceSamples() {
    return getSampledReference().samples;
  }

  /** Returns the reference in words. */
  public String describeReference() {
    return getSampledReference().reference.description();
  }

  /** Returns about the largest gap that could hide in the noise of a measurement. */
  public double computeResolution() {
    return getSampledReference()
        .reference
        .evaluator()
        .computeResolution(SampleRunner.RUN_COUNT * getRowCount());
  }

  private SampledReference getSampledReference() {
    if (sampledReference == null) {
      SampleSet samples = runner.sampleReferenceRuns(random);
      sampledReference =
          new SampledReference(samples, runner.createModelReference(samples, options.distance));
    }
    return sampledReference;
  }

  /**
   * Measures a plan on this model or its rival, with seeds that were never used before.
   *
   * @param stopsEarly whether to stop after the first of four runs if that misses the target
   */
  public Measurement measure(SamplingOptions plan, Denoiser model, boolean stopsEarly) {
    SampleQualityEvaluator evaluator = getSampledReference().reference.evaluator();
    Target target = new Target(options.distance, evaluator.outlierShare);
    Sampler sampler = runner.createBuilder(plan).build().on(model);
    SampleRunner.Measurement result =
        runner.measure(
            sampler,
            random.longs(SampleRunner.RUN_COUNT).toArray(),
            evaluator,
            quality -> !stopsEarly || target.admits(quality));
    int rowCount = Matrix.count(result.samples().modelRows);
    return new Measurement(
        sampler.plan().evaluations(),
        result.samples(),
        result.quality(),
        target.judge(result.quality(), rowCount),
        target.hasExcessOutliers(result.quality(), rowCount));
  }

  /** Runs the comparison's search among the named rules of at most so many model calls. */
  public Findings searchNamedRules(int maxCalls) {
    return new ComparisonRun(options, runner, getSampledReference().reference, maxCalls).run();
  }

  /** Lists each deterministic rule and spacing, with the most steps within so many model calls. */
  public List<SamplingOptions> listDeterministicRules(int maxCalls) {
    int maxSteps = Math.min(maxCalls, runner.getMaxSteps());
    return options.methods().stream()
        .filter(method -> !method.needsCalibration())
        .flatMap(method -> runner.limitCalls(method.at(maxSteps), maxCalls).stream())
        .filter(setting -> runner.createBuilder(setting).plan().isDeterministic())
        .map(this::toOptions)
        .toList();
  }

  /** Returns a named setting with this session's guidance. */
  public SamplingOptions toOptions(Candidate setting) {
    return setting
        .asDefaults()
        .with(SamplingOption.SPACING, setting.spacing().orElse(Spacing.AUTO))
        .with(SamplingOption.GUIDANCE, options.guidance);
  }
}
