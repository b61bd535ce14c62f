package dev.backdrift.analysis.compare;

import dev.backdrift.sampler.NonFiniteException;
import dev.backdrift.sampler.Plan;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Sampler;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Carries out one comparison. */
final class ComparisonRun {
  /**
   * Data is the reference only if the network's own error, and the gap that so few rows can hide,
   * are within these multiples of the target. A larger one would mask a setting's errors.
   */
  private static final double MAX_NETWORK_ERROR = 4;

  private static final double MAX_HIDDEN_GAP = 2;

  /** The search drops a setting that is this many targets away on a fraction of a run's rows. */
  private static final double SCREENING_FACTOR = 2;

  private static final int SCREENING_DIVISOR = 5;
  private static final int MIN_SCREENING_ROWS = 500;

  /** What settings are measured against, and the distance that they must reach. */
  private record Criterion(Reference reference, Target target, Optional<Outcome> baseline) {}

  private final Comparison options;
  private final SplittableRandom random;
  private final SampleRunner runner;
  private final @Nullable Reference sharedReference;
  private final int maxCalls;
  private final List<Candidate> methods;
  private final Optional<Candidate> ddpm;

  /** Every setting gets the same seeds, so that their sampling errors are correlated. */
  private final long[] seeds;

  /** By the plan's fingerprint, as many settings are one plan under several names. */
  private final Map<String, Outcome> measured = new HashMap<>();

  private final List<Outcome> trials = new ArrayList<>();
  private final List<Findings.Failure> failures = new ArrayList<>();
  private final List<String> notes = new ArrayList<>();
  private boolean isSearching;
  private long callsDone;
  private long totalCalls;

  ComparisonRun(Comparison options) {
    this(options, null, null, Integer.MAX_VALUE);
  }

  /** Searches among settings of at most {@code maxCalls}, and reuses what is not null. */
  ComparisonRun(
      Comparison options,
      @Nullable SampleRunner sharedRunner,
      @Nullable Reference sharedReference,
      int maxCalls) {
    this.options = options;
    this.sharedReference = sharedReference;
    this.maxCalls = maxCalls;
    random = new SplittableRandom(options.run.seedOrDrawn());
    seeds = random.longs(SampleRunner.RUN_COUNT).toArray();
    runner =
        sharedRunner != null
            ? sharedRunner
            : new SampleRunner(
                options,
                random.split(),
                (plan, rows) -> advanceProgress((long) rows * plan.steps()));
    methods = options.methods();
    ddpm =
        Optional.ofNullable(options.ddpmSteps)
            .map(steps -> new Candidate(Rule.ddpm(), Optional.empty(), steps));
  }

  Findings run() {
    List<Candidate> listed =
        methods.stream().flatMap(method -> options.steps.stream().map(method::at)).toList();
    List<Candidate> fixedSettings =
        Stream.of(ddpm.stream(), getManyStepRun().stream(), listed.stream())
            .flatMap(s -> s)
            .toList();
    long searchSteps =
        listed.isEmpty()
            ? StepCountSearch.estimateTotalSteps(methods.size(), runner.getMaxSteps()) / 2
            : 0;
    totalCalls =
        (SampleRunner.RUN_COUNT * fixedSettings.stream().mapToLong(Candidate::steps).sum()
                + searchSteps)
            * runner.strata.getRowCount();
    advanceProgress(0);
    runner.strata.getNote().ifPresent(notes::add);
    // Invalid options must fail before the reference is sampled.
    ddpm.ifPresent(setting -> runner.createBuilder(setting).plan());
    SplittableRandom forCalibration = random.split();
    if (Stream.concat(methods.stream(), fixedSettings.stream())
        .anyMatch(Candidate::needsCalibration)) {
      runner.calibrate(forCalibration).ifPresent(notes::add);
    }
    requireAnyPlan(listed.isEmpty() ? methods : listed);
    Criterion criterion = createCriterion();
    Reference reference = criterion.reference();
    SampleQualityEvaluator evaluator = reference.evaluator();
    Target target = criterion.target();
    Optional<Outcome> baseline = criterion.baseline();
    if (evaluator.outlierShare > 0) {
      notes.add(
          "One in %d rows of the reference is an outlier, and is left out."
              .formatted(Math.round(1 / evaluator.outlierShare)));
    }
    double resolution = getResolution(reference);
    if (resolution
        > (ddpm.isPresent() ? baseline.orElseThrow().distance() : target.getDistance())) {
      notes.add(
          String.format(
              Locale.ROOT,
              "So few rows can hide a gap of %.2f, which is more than the target. Four times the"
                  + " rows, in each run and in the reference, halve that.",
              resolution));
    }
    if (listed.isEmpty()) {
      isSearching = true;
      new StepCountSearch(
              setting ->
                  limitCalls(setting)
                      .flatMap(limited -> evaluateSetting(limited, evaluator, target)),
              runner::convergesToReference,
              Math.min(maxCalls, runner.getMaxSteps()))
          .run(methods);
      isSearching = false;
    }
    listed.forEach(setting -> evaluateSetting(setting, evaluator, target));
    advanceProgress(totalCalls);
    List<String> order = methods.stream().map(Candidate::method).toList();
    trials.sort(
        Comparator.comparingInt((Outcome trial) -> order.indexOf(trial.setting().method()))
            .thenComparingInt(trial -> trial.setting().steps()));
    Findings findings =
        new Findings(
            reference.description(),
            runner.strata.getRowCount(),
            resolution,
            target.getDistance(),
            baseline,
            List.copyOf(trials),
            List.copyOf(failures),
            List.copyOf(notes),
            runner.getCalibration(),
            Optional.empty());
    if (options.rival == null || findings.pick().isEmpty()) {
      return findings;
    }
    Candidate pick = findings.pick().orElseThrow().setting();
    try {
      return findings.withRival(
          measureSetting(
              pick, runner.createBuilder(pick).build().on(options.rival), evaluator, target));
    } catch (NonFiniteException _) {
      return findings;
    }
  }

  private Optional<Candidate> getManyStepRun() {
    if (options.data == null) {
      return runner.getReferenceRun();
    }
    return ddpm.isPresent() ? Optional.empty() : Optional.of(runner.getFullRun());
  }

  private double getResolution(Reference reference) {
    return reference
        .evaluator()
        .computeResolution(SampleRunner.RUN_COUNT * runner.strata.getRowCount());
  }

  private Optional<Candidate> limitCalls(Candidate setting) {
    return maxCalls == Integer.MAX_VALUE
        ? Optional.of(setting)
        : runner.limitCalls(setting, maxCalls);
  }

  private Criterion createCriterion() {
    if (sharedReference != null) {
      return createPlainCriterion(sharedReference);
    }
    Optional<Reference> data = runner.createDataReference(options.distance);
    Reference reference =
        data.orElseGet(() -> runner.createModelReference(options.distance, random));
    if (ddpm.isPresent()) {
      Outcome baseline =
          measureSetting(
              ddpm.get(),
              runner.createBuilder(ddpm.get()).build(),
              reference.evaluator(),
              new Target(Double.POSITIVE_INFINITY, 1));
      trials.add(baseline);
      double distance = Math.max(baseline.distance(), getResolution(reference));
      return new Criterion(
          reference,
          new Target(distance, reference.evaluator().outlierShare),
          Optional.of(baseline));
    }
    return data.isPresent() ? createDataCriterion(reference) : createPlainCriterion(reference);
  }

  private Criterion createPlainCriterion(Reference reference) {
    return new Criterion(
        reference,
        new Target(options.distance, reference.evaluator().outlierShare),
        Optional.empty());
  }

  /** No setting can be required to come closer to the data than the many-step run does. */
  private Criterion createDataCriterion(Reference data) {
    Criterion plain = createPlainCriterion(data);
    double limit = MAX_NETWORK_ERROR * options.distance;
    double hiddenGap = data.evaluator().computeResolution(Integer.MAX_VALUE);
    Candidate setting = runner.getFullRun();
    Sampler sampler = runner.createBuilder(setting).build();
    try {
      if (hiddenGap > MAX_HIDDEN_GAP * options.distance) {
        return createModelCriterion(
            String.format(Locale.ROOT, "%s can hide a gap of %.2f", data.description(), hiddenGap));
      }
      Outcome fullRun = measureSetting(setting, sampler, data.evaluator(), new Target(limit, 1));
      if (fullRun.distance() > limit) {
        return createModelCriterion(
            String.format(
                Locale.ROOT,
                "Even the full run is off the data by %.3f in %s",
                fullRun.distance(),
                fullRun.quality().worst()));
      }
      Target target = plain.target().relaxTo(fullRun.quality());
      Outcome baseline = fullRun.judgeAgainst(target);
      measured.put(sampler.plan().fingerprint(), baseline);
      return new Criterion(data, target, Optional.of(baseline));
    } catch (NonFiniteException | SampleCollector.DivergedException _) {
      notes.add(
          "The many-step run diverged, so the target makes no allowance for the network's own error.");
      return plain;
    }
  }

  private Criterion createModelCriterion(String reason) {
    Reference reference = runner.createModelReference(options.distance, random);
    notes.add(
        reason
            + ", which would mask a setting's errors, so the reference is "
            + reference.description()
            + " instead.");
    return createPlainCriterion(reference);
  }

  private void requireAnyPlan(List<Candidate> settings) {
    List<IllegalArgumentException> refusals = new ArrayList<>();
    for (Candidate setting : settings) {
      try {
        runner.createBuilder(setting).plan();
        return;
      } catch (IllegalArgumentException e) {
        refusals.add(e);
      }
    }
    throw refusals.getFirst();
  }

  private Optional<Outcome> evaluateSetting(
      Candidate setting, SampleQualityEvaluator evaluator, Target target) {
    Optional<Outcome> baseline =
        trials.stream()
            .filter(known -> known.setting().toString().equals(setting.toString()))
            .findFirst();
    if (baseline.isPresent()) {
      return baseline;
    }
    Plan plan;
    try {
      plan = runner.createBuilder(setting).plan();
    } catch (IllegalArgumentException e) {
      return recordFailure(setting, e.getMessage());
    }
    if (!plan.isSafe() && options.spacings.isEmpty()) {
      return recordFailure(setting, "its levels are unsafe for this model");
    }
    try {
      Outcome cached =
          measured.computeIfAbsent(
              plan.fingerprint(),
              _ ->
                  measureSetting(
                      setting, runner.createBuilder(setting).build(), evaluator, target));
      trials.add(
          new Outcome(
              setting,
              cached.evaluations(),
              cached.secondsPerSample(),
              cached.rows(),
              cached.quality(),
              cached.verdict()));
      return Optional.of(trials.getLast());
    } catch (NonFiniteException e) {
      return recordFailure(setting, e.getMessage());
    }
  }

  private Optional<Outcome> recordFailure(Candidate setting, @Nullable String reason) {
    failures.add(new Findings.Failure(setting, String.valueOf(reason)));
    return Optional.empty();
  }

  private Outcome measureSetting(
      Candidate setting, Sampler sampler, SampleQualityEvaluator evaluator, Target target) {
    SampleRunner.Measurement result =
        screenSetting(sampler, evaluator, target)
            .orElseGet(() -> runner.measure(sampler, seeds, evaluator, target::admits));
    int rows = Matrix.count(result.samples().modelRows);
    return new Outcome(
        setting,
        sampler.plan().evaluations(),
        result.samples().secondsPerRow,
        rows,
        result.quality(),
        target.judge(result.quality(), rows));
  }

  /** Returns a measurement on part of a run, if that already puts a searched setting far off. */
  private Optional<SampleRunner.Measurement> screenSetting(
      Sampler sampler, SampleQualityEvaluator evaluator, Target target) {
    int rowCount = runner.strata.getRowCount() / SCREENING_DIVISOR;
    if (!isSearching || rowCount < MIN_SCREENING_ROWS) {
      return Optional.empty();
    }
    SampleSet samples =
        runner.sample(
            sampler, seeds[0], runner.strata.withRowCount(rowCount), options.run.threads());
    Quality quality = evaluator.measureQuality(samples.modelRows, samples.redrawn);
    return quality.distance().value() > SCREENING_FACTOR * target.getDistance()
        ? Optional.of(new SampleRunner.Measurement(samples, quality))
        : Optional.empty();
  }

  private synchronized void advanceProgress(long calls) {
    // The total is unknown while the reference's steps are being selected.
    if (totalCalls > 0) {
      callsDone = Math.min(totalCalls, callsDone + calls);
      options.listener.update(callsDone, totalCalls);
    }
  }
}
