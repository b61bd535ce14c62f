package dev.backdrift.analysis.tune;

import dev.backdrift.analysis.tune.Objective.Batch;
import dev.backdrift.analysis.tune.PlanParameters.Direction;
import dev.backdrift.sampler.NonFiniteException;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.ForkJoinPool;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.ejml.data.DMatrixRMaj;
import org.ejml.dense.row.CommonOps_DDRM;

/**
 * Minimizes an objective by Levenberg-Marquardt, with forward calls only. The Jacobian comes from
 * finite differences on a small batch under common random numbers, and the residuals from a large
 * batch. Every iteration has fresh seeds. The result does not depend on the thread count.
 */
final class PlanOptimizer {
  private static final int TRIAL_ITERATIONS = 2;
  private static final int MAX_ITERATIONS = 10;

  /** A fit ends after two iterations in a row that each keep this fraction of the loss. */
  private static final double STALL_RATIO = 0.95;

  /** About this fraction of the noise floor can be gained by fitting a batch's noise. */
  private static final double NOISE_GAIN_FRACTION = 0.4;

  /** A loss of this many noise floors is measured well enough by the medium batch. */
  private static final double FAR_FROM_NOISE = 3;

  /** Relative to the loss; an update is then at most {@code 1 / (2 sqrt(damping))} units long. */
  private static final double INITIAL_DAMPING = 0.002;

  private static final double DAMPING_FACTOR = 6;

  /**
   * A plan with its residuals, which are empty if it diverged or is unsafe.
   *
   * @param damping that of the update which gave the plan
   */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Iterate(PlanParameters plan, double[] residuals, double damping) {
    double computeLoss() {
      return residuals.length == 0
          ? Double.POSITIVE_INFINITY
          : Arrays.stream(residuals).map(residual -> residual * residual).sum();
    }
  }

  private static final Comparator<Iterate> BY_LOSS =
      Comparator.comparingDouble(Iterate::computeLoss);

  private final Objective objective;
  private final SplittableRandom random;
  private final ForkJoinPool pool;
  private final BooleanSupplier isOutOfTime;

  PlanOptimizer(
      Objective objective,
      SplittableRandom random,
      ForkJoinPool pool,
      BooleanSupplier isOutOfTime) {
    this.objective = objective;
    this.random = random;
    this.pool = pool;
    this.isOutOfTime = isOutOfTime;
  }

  /** Returns about how many rows {@link #fit} samples. */
  long estimateRowCount(List<List<PlanParameters>> families) {
    int directionCount = families.getFirst().getFirst().listDirections().size();
    long smallCount = objective.getRowCount(Batch.SMALL);
    return families.stream().mapToLong(List::size).sum() * smallCount
        + (2 * TRIAL_ITERATIONS + MAX_ITERATIONS / 2)
            * (directionCount * smallCount + 5L * objective.getRowCount(Batch.LARGE));
  }

  /**
   * Takes the best start of each family, iterates on the best two of those, and continues with the
   * better one. The start with the lowest loss often does not end lowest.
   *
   * @return nothing if every start diverges
   */
  Optional<PlanParameters> fit(List<List<PlanParameters>> families) {
    long startSeed = random.nextLong();
    List<Iterate> finalists =
        families.stream()
            .map(family ->
                mapInParallel(
                    family, plan -> evaluate(plan, INITIAL_DAMPING, startSeed, Batch.SMALL)))
            .flatMap(starts -> starts.stream().min(BY_LOSS).stream())
            .filter(start -> start.residuals.length > 0)
            .sorted(BY_LOSS)
            .limit(2)
            .toList();
    List<Iterate> trials =
        finalists.size() < 2
            ? finalists
            : finalists.stream().map(start -> iterate(start, TRIAL_ITERATIONS)).toList();
    long seed = random.nextLong();
    return mapInParallel(trials, trial -> evaluate(trial.plan, trial.damping, seed, Batch.LARGE))
        .stream()
        .min(BY_LOSS)
        .map(best -> iterate(best, MAX_ITERATIONS).plan);
  }

  private Iterate iterate(Iterate start, int maxIterations) {
    Iterate current = start;
    Iterate previous = start;
    Batch batch = Batch.MEDIUM;
    boolean isNoisy = objective.getNoiseFloor(batch) > 0;
    int stallCount = 0;
    for (int i = 0; i < maxIterations && stallCount < 2 && !isOutOfTime.getAsBoolean(); i++) {
      long seed = random.nextLong();
      if (current.computeLoss() <= FAR_FROM_NOISE * objective.getNoiseFloor(Batch.MEDIUM)
          || stallCount > 0) {
        batch = Batch.LARGE;
      }
      Iterate before = evaluate(current.plan, current.damping, seed, batch);
      boolean isReverted = false;
      if (isNoisy && i > 0) {
        // An update that only fitted the noise of its batch loses on the next one.
        Iterate old = evaluate(previous.plan, current.damping * DAMPING_FACTOR, seed, batch);
        isReverted = old.computeLoss() < before.computeLoss();
        before = isReverted ? old : before;
      }
      if (before.residuals.length == 0 || before.computeLoss() == 0) {
        break;
      }
      previous = before;
      current = improve(before, seed, batch);
      double noiseGain = NOISE_GAIN_FRACTION * objective.getNoiseFloor(batch);
      boolean isStalled =
          isReverted || current.computeLoss() > STALL_RATIO * before.computeLoss() - noiseGain;
      stallCount = isStalled ? stallCount + 1 : 0;
    }
    // Each of the last two plans has fitted the noise of its own batch, which their mean reduces.
    return isNoisy && stallCount == 2
        ? new Iterate(current.plan.average(previous.plan), current.residuals, current.damping)
        : current;
  }

  /** Tries three dampings, and then reuses the Jacobian for a second update. */
  private Iterate improve(Iterate current, long seed, Batch batch) {
    List<Direction> directions = current.plan.listDirections();
    DMatrixRMaj derivatives = computeDerivatives(current, directions);
    DMatrixRMaj normal = new DMatrixRMaj(directions.size(), directions.size());
    CommonOps_DDRM.multTransB(derivatives, derivatives, normal);
    Function<Iterate, Iterate> update =
        from -> {
          DMatrixRMaj gradient = new DMatrixRMaj(directions.size(), 1);
          CommonOps_DDRM.mult(
              -1,
              derivatives,
              DMatrixRMaj.wrap(from.residuals.length, 1, from.residuals),
              gradient);
          DMatrixRMaj damped = CommonOps_DDRM.identity(directions.size());
          CommonOps_DDRM.scale(from.damping * from.computeLoss(), damped);
          CommonOps_DDRM.addEquals(damped, normal);
          DMatrixRMaj amounts = new DMatrixRMaj(directions.size(), 1);
          return CommonOps_DDRM.solve(damped, gradient, amounts)
              ? evaluate(from.plan.move(directions, amounts.data), from.damping, seed, batch)
              : from;
        };
    Iterate best =
        mapInParallel(
                List.of(1 / DAMPING_FACTOR, 1.0, DAMPING_FACTOR),
                factor -> update.apply(scaleDamping(current, factor)))
            .stream()
            .min(BY_LOSS)
            .orElseThrow();
    if (!(best.computeLoss() < current.computeLoss())) {
      best = scaleDamping(current, DAMPING_FACTOR * DAMPING_FACTOR);
    }
    Iterate second = update.apply(best);
    return second.computeLoss() < best.computeLoss() ? second : best;
  }

  private static Iterate scaleDamping(Iterate iterate, double factor) {
    return new Iterate(iterate.plan, iterate.residuals, iterate.damping * factor);
  }

  /** Returns a row for each direction; it is zero if the plan cannot move that way. */
  private DMatrixRMaj computeDerivatives(Iterate current, List<Direction> directions) {
    long seed = random.nextLong();
    PlanParameters origin = current.plan;
    double[] base = evaluate(origin, 0, seed, Batch.SMALL).residuals;
    // Random signs keep the bias of one-sided differences from accumulating.
    int[] signs = random.ints(directions.size(), 0, 2).map(bit -> 2 * bit - 1).toArray();
    List<double[]> rows =
        mapInParallel(
            IntStream.range(0, directions.size()).boxed().toList(),
            index -> {
              Direction direction = directions.get(index);
              double[] row = new double[current.residuals.length];
              for (int sign : new int[] {signs[index], -signs[index]}) {
                PlanParameters moved = origin.move(List.of(direction), sign);
                double amount = moved.measureFrom(origin, direction);
                if (base.length > 0 && Math.abs(amount) > 0.25) {
                  double[] residuals = evaluate(moved, 0, seed, Batch.SMALL).residuals;
                  for (int i = 0; i < residuals.length; i++) {
                    row[i] = (residuals[i] - base[i]) / amount;
                  }
                  break;
                }
              }
              return row;
            });
    return new DMatrixRMaj(rows.toArray(double[][]::new));
  }

  private Iterate evaluate(PlanParameters plan, double damping, long seed, Batch batch) {
    try {
      return new Iterate(plan, objective.computeResiduals(plan.toOptions(), seed, batch), damping);
    } catch (NonFiniteException | IllegalArgumentException _) {
      // The update left the plans that can run: its levels are unsafe, or it diverges.
      return new Iterate(plan, new double[0], damping);
    }
  }

  /** Waits for every task, even after a failure, so that none outlives the call. */
  private <T, R> List<R> mapInParallel(List<T> items, Function<T, R> function) {
    var tasks = items.stream().map(item -> pool.submit(() -> function.apply(item))).toList();
    tasks.forEach(task -> task.quietlyJoin());
    return tasks.stream().map(task -> task.join()).toList();
  }
}
