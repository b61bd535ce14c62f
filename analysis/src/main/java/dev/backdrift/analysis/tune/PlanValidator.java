package dev.backdrift.analysis.tune;

import dev.backdrift.analysis.Estimate;
import dev.backdrift.analysis.compare.ComparisonSession;
import dev.backdrift.analysis.compare.ComparisonSession.Measurement;
import dev.backdrift.analysis.compare.Outcome.Verdict;
import dev.backdrift.analysis.compare.SampleSet;
import dev.backdrift.analysis.compare.SampleSet.ColumnGap;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.NonFiniteException;
import dev.backdrift.sampler.options.SamplingOptions;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.SplittableRandom;
import org.jspecify.annotations.Nullable;

/** Judges plans on reference rows, seeds and conditions that the fit does not use. */
final class PlanValidator {
  /**
   * The accuracy above chance that is allowed for each unit of the target distance. It is what a
   * perfect classifier gets from a shift of the mean by that distance in nine directions.
   */
  private static final double ACCURACY_PER_DISTANCE = 0.6;

  private static final double ACCURACY_Z_SCORE = 2;

  private final ComparisonSession session;
  private final SplittableRandom random;
  private final @Nullable TrajectoryObjective trajectories;

  PlanValidator(ComparisonSession session) {
    this.session = session;
    random = session.splitRandom();
    trajectories =
        session.isReferenceDeterministic()
            ? new TrajectoryObjective(session, random.nextLong())
            : null;
  }

  static double computeMaxAccuracy(double targetDistance) {
    return Math.min(1, 0.5 + ACCURACY_PER_DISTANCE * targetDistance);
  }

  /**
   * Validates a plan that a search proposes. The best of many is biased low, so it must first reach
   * the target with a margin, and is then measured again.
   */
  Optional<Validation> validateCandidate(SamplingOptions plan) {
    return measure(plan, session.getDenoiser(), true)
        .flatMap(first ->
            first.verdict() == Verdict.CLEAR
                ? validate(plan, session.getDenoiser())
                : Optional.of(judge(plan, first, false)));
  }

  /** Returns nothing if the plan's samples are not finite. */
  Optional<Validation> validate(SamplingOptions plan, Denoiser model) {
    return measure(plan, model, false)
        .map(result ->
            judge(
                plan,
                result,
                result.verdict() == Verdict.CLEAR || result.verdict() == Verdict.NARROW));
  }

  private Optional<Measurement> measure(SamplingOptions plan, Denoiser model, boolean stopsEarly) {
    try {
      return Optional.of(session.measure(plan, model, stopsEarly));
    } catch (NonFiniteException _) {
      return Optional.empty();
    }
  }

  /** Returns nothing if the reference is stochastic, or the plan diverges or is unsafe. */
  OptionalDouble computeTrajectoryError(SamplingOptions plan) {
    try {
      return trajectories == null
          ? OptionalDouble.empty()
          : OptionalDouble.of(trajectories.computeError(plan));
    } catch (NonFiniteException | IllegalArgumentException _) {
      return OptionalDouble.empty();
    }
  }

  private Validation judge(SamplingOptions plan, Measurement result, boolean isWithinTarget) {
    SampleSet reference = session.getReferenceSamples();
    Estimate accuracy = TwoSampleClassifier.measureAccuracy(result.samples(), reference, random);
    boolean passesClassifier =
        accuracy.value() - ACCURACY_Z_SCORE * accuracy.error()
            <= computeMaxAccuracy(session.getTargetDistance());
    List<ColumnGap> gaps =
        result.samples().computeColumnGaps(reference).stream()
            .filter(gap ->
                session
                    .getDenoiser()
                    .categorical()
                    .filter(classes -> classes.columns().containsKey(gap.column()))
                    .isEmpty())
            .sorted(Comparator.comparingDouble(ColumnGap::computeRelativeGap).reversed())
            .toList();
    return new Validation(
        plan,
        result.calls(),
        result.quality(),
        accuracy,
        computeTrajectoryError(plan),
        gaps,
        result.hasExcessOutliers(),
        isWithinTarget && passesClassifier);
  }
}
