package dev.backdrift.analysis.tune;

import dev.backdrift.analysis.compare.ComparisonSession;
import dev.backdrift.analysis.compare.Findings;
import dev.backdrift.analysis.compare.Outcome;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.options.SamplingOptions;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ForkJoinPool;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Carries out one tuning: fits plans, validates them, and compares the best with named rules. */
final class TuningRun {
  private static final int FIRST_STEP_COUNT = 4;

  /** A plan that is this many targets away is followed by one of twice its steps. */
  private static final double FAR_FACTOR = 4;

  /** A distribution fit that is within this many targets is continued. */
  private static final double RETRY_FACTOR = 1.4;

  /** Bisection ends when the accepted step count is within this factor of a rejected one. */
  private static final double STEP_COUNT_TOLERANCE = 1.17;

  /** The runs behind a validation, and about the named settings at one step count. */
  private static final int VALIDATION_RUNS = 4;

  private static final int NAMED_RUNS = 30;
  private static final int MAX_NAMED_CALLS_ESTIMATE = 150;
  private static final int NAMED_FINALISTS = 3;

  /** Accepted plans by their calls, and then all by distance. */
  private static final Comparator<Validation> BEST_FIRST =
      Comparator.comparingLong(
              (Validation plan) -> plan.isAccepted() ? plan.calls() : Long.MAX_VALUE)
          .thenComparingDouble(Validation::distance);

  private final @Nullable Integer requestedCalls;
  private final TuningProgress progress;
  private final ComparisonSession session;
  private final Denoiser denoiser;
  private final int callsPerStep;
  private final List<String> notes = new ArrayList<>();
  private String reference = "";
  private Optional<Validation> fitted = Optional.empty();
  private Optional<Validation> named = Optional.empty();
  private Optional<Validation> rival = Optional.empty();
  private Optional<Calibration> calibration = Optional.empty();

  TuningRun(Tuner options) {
    requestedCalls = options.calls;
    progress = new TuningProgress(options.listener, options.timeLimit);
    session = new ComparisonSession(options.comparison, progress::addRowCalls);
    denoiser = session.getDenoiser();
    callsPerStep = session.getGuidance() == 1 ? 1 : 2;
  }

  TuningResult run() {
    try (ForkJoinPool pool = new ForkJoinPool(session.getThreadCount())) {
      tune(new PlanFitter(session.selectTrainingConditions(), progress, pool));
    } catch (TuningProgress.TimeLimitException _) {
      notes.add("The time limit ended the tuning, so a better plan or named rule may exist.");
    }
    Optional<Validation> selected = selectPlan();
    return new TuningResult(
        selected,
        fitted,
        named,
        rival,
        reference,
        session.getTargetDistance(),
        PlanValidator.computeMaxAccuracy(session.getTargetDistance()),
        calibration.filter(_ -> selected.filter(plan -> !plan.isFitted()).isPresent()),
        progress.getRowCalls(),
        List.copyOf(notes));
  }

  private void tune(PlanFitter fitter) {
    int maxCalls = callsPerStep * fitter.getMaxStepCount();
    if (requestedCalls != null && (requestedCalls < callsPerStep || requestedCalls > maxCalls)) {
      throw new IllegalArgumentException(
          "calls must be from %d to %d for this model and guidance, got %d"
              .formatted(callsPerStep, maxCalls, requestedCalls));
    }
    progress.startPhase(
        "reference", session.countReferenceCalls() * VALIDATION_RUNS * session.getRowCount());
    reference = session.describeReference();
    if (session.computeResolution() > session.getTargetDistance()) {
      throw new IllegalArgumentException(
          String.format(
              Locale.ROOT,
              "rows must be at least %d to validate quality %s, got %d, which can hide a gap of %.3f",
              (long)
                  Math.ceil(
                      1.02
                          * session.getRowCount()
                          * Math.pow(session.computeResolution() / session.getTargetDistance(), 2)),
              session.getTargetDistance(),
              session.getRowCount(),
              session.computeResolution()));
    }
    if (!denoiser.signature().conditions().isEmpty()) {
      int conditionCount = session.getReferenceSamples().groups().size();
      notes.add(
          conditionCount == 1
              ? "Only one condition was validated. If you will sample others, tune with rows of typical inputs."
              : "Validation covers " + conditionCount + " conditions, each measured alone.");
    }
    PlanValidator validator = new PlanValidator(session);
    if (requestedCalls == null) {
      searchStepCounts(fitter, validator);
      findCheapestNamedRule(validator);
    } else {
      findBestNamedRule(validator, requestedCalls);
      fitFixedSize(fitter, validator, requestedCalls / callsPerStep);
    }
    if (progress.isFitTimeOver()) {
      notes.add("The time limit shortened the fit, so a better plan may exist.");
    }
    rival =
        session
            .getRival()
            .flatMap(
                copy -> selectPlan().flatMap(plan -> validator.validate(plan.options(), copy)));
  }

  /** Raises the step count until a fit is accepted, and then bisects below it. */
  private void searchStepCounts(PlanFitter fitter, PlanValidator validator) {
    int maxSteps = fitter.getMaxStepCount();
    int rejected = 0;
    int accepted = 0;
    int stepCount = Math.min(FIRST_STEP_COUNT, maxSteps);
    while (stepCount > rejected && !progress.isFitTimeOver()) {
      Optional<Validation> result = fitCandidate(fitter, validator, stepCount);
      fitted = selectBetter(fitted, result);
      if (result.filter(Validation::isAccepted).isPresent()) {
        accepted = stepCount;
      } else {
        rejected = stepCount;
      }
      if (accepted == 0) {
        stepCount =
            Math.min(
                maxSteps,
                result.filter(this::isNear).isPresent() ? stepCount * 3 / 2 : 2 * stepCount);
      } else {
        stepCount =
            accepted <= STEP_COUNT_TOLERANCE * rejected ? rejected : (accepted + rejected) / 2;
      }
    }
  }

  private Optional<Validation> fitCandidate(
      PlanFitter fitter, PlanValidator validator, int stepCount) {
    Optional<PlanParameters> plan = fitter.fit(stepCount);
    Optional<Validation> result = plan.flatMap(fit -> validateCandidate(validator, fit));
    // A second pass draws fresh rows, and for a deterministic reference changes the objective.
    double maxDistance =
        (session.isReferenceDeterministic() ? FAR_FACTOR : RETRY_FACTOR)
            * session.getTargetDistance();
    if (result.filter(first -> !first.isAccepted() && first.distance() <= maxDistance).isPresent()
        && !progress.isFitTimeOver()) {
      return selectBetter(
          result, plan.flatMap(fitter::refine).flatMap(fit -> validateCandidate(validator, fit)));
    }
    return result;
  }

  private Optional<Validation> validateCandidate(PlanValidator validator, PlanParameters plan) {
    startValidation(2L * plan.getStepCount() * callsPerStep);
    return validator.validateCandidate(plan.toOptions());
  }

  private void fitFixedSize(PlanFitter fitter, PlanValidator validator, int stepCount) {
    Optional<PlanParameters> plan = fitter.fit(stepCount);
    fitted = plan.flatMap(fit -> validate(validator, fit.toOptions()));
    if (fitted.filter(this::beatsNamedRule).isEmpty() && !progress.isFitTimeOver()) {
      Optional<Validation> refined =
          plan.flatMap(fitter::refine).flatMap(fit -> validate(validator, fit.toOptions()));
      fitted =
          refined.filter(this::beatsNamedRule).isPresent()
              ? refined
              : selectBetter(fitted, refined);
    }
  }

  private Optional<Validation> validate(PlanValidator validator, SamplingOptions plan) {
    startValidation((long) plan.countSteps() * callsPerStep);
    return validator.validate(plan, denoiser);
  }

  private void startValidation(long calls) {
    progress.startPhase("validation", calls * VALIDATION_RUNS * session.getRowCount());
  }

  private void findCheapestNamedRule(PlanValidator validator) {
    int maxCalls =
        fitted
            .filter(Validation::isAccepted)
            .map(plan -> (int) plan.calls())
            .orElse(Integer.MAX_VALUE);
    named =
        searchNamedRules(maxCalls)
            .pick()
            .flatMap(pick -> validate(validator, session.toOptions(pick.setting())));
  }

  /**
   * Ranks by trajectory error where that is defined, which needs few rows, and else by distance.
   */
  private void findBestNamedRule(PlanValidator validator, int maxCalls) {
    List<SamplingOptions> finalists =
        session.isReferenceDeterministic()
            ? session.listDeterministicRules(maxCalls).stream()
                .map(plan ->
                    Map.entry(
                        plan,
                        validator.computeTrajectoryError(plan).orElse(Double.POSITIVE_INFINITY)))
                .min(Map.Entry.comparingByValue())
                .map(Map.Entry::getKey)
                .stream()
                .toList()
            : searchNamedRules(maxCalls).trials().stream()
                .sorted(Comparator.comparingDouble(Outcome::distance))
                .limit(NAMED_FINALISTS)
                .map(trial -> session.toOptions(trial.setting()))
                .toList();
    for (SamplingOptions plan : finalists) {
      named = selectBetter(named, validate(validator, plan));
    }
  }

  private Findings searchNamedRules(int maxCalls) {
    progress.startPhase(
        "named rules",
        (long) Math.min(maxCalls, MAX_NAMED_CALLS_ESTIMATE) * NAMED_RUNS * session.getRowCount());
    Findings findings = session.searchNamedRules(maxCalls);
    calibration = findings.calibration();
    return findings;
  }

  private Optional<Validation> selectPlan() {
    return fitted.filter(this::beatsNamedRule).or(() -> named);
  }

  private boolean beatsNamedRule(Validation plan) {
    if (requestedCalls == null) {
      return plan.isAccepted()
          && named.filter(rule -> rule.isAccepted() && rule.calls() <= plan.calls()).isEmpty();
    }
    if (plan.hasExcessOutliers()) {
      return false;
    }
    if (named.isEmpty()) {
      return plan.isAccepted();
    }
    Validation rule = named.orElseThrow();
    if (plan.isAccepted() != rule.isAccepted()) {
      return plan.isAccepted();
    }
    if (plan.isAccepted() && plan.trajectoryError().isPresent()) {
      return plan.trajectoryError().getAsDouble()
          < rule.trajectoryError().orElse(Double.POSITIVE_INFINITY);
    }
    double accuracyExcess = plan.accuracy().value() - rule.accuracy().value();
    return plan.distance() < rule.distance()
        && (plan.isAccepted()
            || accuracyExcess <= 2 * Math.hypot(plan.accuracy().error(), rule.accuracy().error()));
  }

  private boolean isNear(Validation plan) {
    return plan.distance() <= FAR_FACTOR * session.getTargetDistance();
  }

  private static Optional<Validation> selectBetter(
      Optional<Validation> first, Optional<Validation> second) {
    return Stream.concat(first.stream(), second.stream()).min(BEST_FIRST);
  }
}
