package dev.backdrift.analysis.tune;

import dev.backdrift.analysis.compare.ComparisonSession;
import dev.backdrift.analysis.tune.PlanParameters.Space;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.concurrent.ForkJoinPool;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Fits plans of any size under the training conditions. Earlier fits are starts of later ones. */
final class PlanFitter {
  private static final int MIN_RESIZED_STEPS = 3;

  private final ComparisonSession session;
  private final TuningProgress progress;
  private final ForkJoinPool pool;
  private final SplittableRandom random;
  private final Space space;
  private final TreeMap<Integer, PlanParameters> fitsByStepCount = new TreeMap<>();
  private @Nullable Objective distribution;
  private @Nullable Objective trajectory;

  PlanFitter(ComparisonSession trainingSession, TuningProgress progress, ForkJoinPool pool) {
    session = trainingSession;
    this.progress = progress;
    this.pool = pool;
    random = session.splitRandom();
    space =
        new Space(
            new LevelAxis(session.getDenoiser()),
            !session.isReferenceDeterministic(),
            session.getDenoiser().config().clips(),
            session.getGuidance());
  }

  int getMaxStepCount() {
    return Math.min(Tuner.MAX_STEPS, space.axis().size());
  }

  /** Fits the distribution if the reference is stochastic, and else the trajectory. */
  Optional<PlanParameters> fit(int stepCount) {
    List<List<PlanParameters>> families =
        new ArrayList<>(InitialPlans.listFamilies(space, stepCount));
    List<PlanParameters> resized =
        Stream.of(fitsByStepCount.floorEntry(stepCount), fitsByStepCount.higherEntry(stepCount))
            .flatMap(Stream::ofNullable)
            .filter(entry -> entry.getKey() >= MIN_RESIZED_STEPS)
            .map(Map.Entry::getValue)
            .map(plan -> plan.resize(stepCount))
            .toList();
    families.add(resized);
    Optional<PlanParameters> fitted =
        optimize(
            space.isStochastic() ? getDistributionObjective() : getTrajectoryObjective(),
            families,
            "fit");
    fitted.ifPresent(plan -> fitsByStepCount.put(stepCount, plan));
    return fitted;
  }

  /** Continues a fit on the distribution. The least trajectory error can shrink the spread. */
  Optional<PlanParameters> refine(PlanParameters plan) {
    return optimize(getDistributionObjective(), List.of(List.of(plan)), "refinement");
  }

  private Optional<PlanParameters> optimize(
      Objective objective, List<List<PlanParameters>> families, String phase) {
    var optimizer = new PlanOptimizer(objective, random, pool, progress::isFitTimeOver);
    int stepCount = families.getFirst().getFirst().getStepCount();
    progress.startPhase(
        phase + " of " + stepCount + " steps",
        optimizer.estimateRowCount(families) * stepCount * (space.guidance() == 1 ? 1 : 2));
    return optimizer.fit(families);
  }

  private Objective getDistributionObjective() {
    if (distribution == null) {
      progress.startPhase(
          "training reference",
          session.countReferenceCalls()
              * DistributionObjective.REFERENCE_RUNS
              * session.getRowCount());
      distribution = new DistributionObjective(session, random);
    }
    return distribution;
  }

  private Objective getTrajectoryObjective() {
    if (trajectory == null) {
      trajectory = new TrajectoryObjective(session, random.nextLong());
    }
    return trajectory;
  }
}
