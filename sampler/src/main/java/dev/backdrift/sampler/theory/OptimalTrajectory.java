package dev.backdrift.sampler.theory;

import static dev.backdrift.sampler.text.Checks.invalid;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;
import dev.backdrift.sampler.process.NoiseProcess;
import dev.backdrift.sampler.rules.FirstOrder;
import dev.backdrift.sampler.rules.StepCoefficients;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.function.ToDoubleFunction;

/** The levels that minimise Analytic-DPM's KL divergence, by dynamic programming. */
public final class OptimalTrajectory {
  /** The table of step costs grows with the square of this. */
  static final int MAX_LEVELS = 4000;

  /** More than any real trajectory costs, so an unsafe step is taken only when it must be. */
  private static final double UNSAFE_COST = 1e6;

  private OptimalTrajectory() {}

  /** Returns the levels, noisiest first; two or more include both ends of the schedule. */
  public static List<Level> find(
      NoiseProcess process,
      int steps,
      ToDoubleFunction<Level> posteriorVariance,
      Predicate<Transition> unsafe) {
    int size = process.alphaBarTable().size();
    if (size > MAX_LEVELS) {
      throw invalid("optimal spacing takes schedules of up to %s levels, got %s", MAX_LEVELS, size);
    }
    // The k-th lowest level lies in [k, k + slack], so that the others fit around it.
    int slack = size - steps;
    double[][] costs = computeCosts(process, slack, posteriorVariance, unsafe);
    int[][] previous = new int[steps][slack + 1];
    double[] best = {0};
    for (int k = 1; k < steps; k++) {
      double[] next = new double[slack + 1];
      for (int offset = 0; offset <= slack; offset++) {
        double[] stepCosts = costs[k + offset];
        double minCost = Double.POSITIVE_INFINITY;
        for (int below = Math.min(offset, best.length - 1); below >= 0; below--) {
          double cost = best[below] + stepCosts[offset - below];
          if (cost < minCost) {
            minCost = cost;
            previous[k][offset] = below;
          }
        }
        next[offset] = minCost;
      }
      best = next;
    }
    List<Level> levels = new ArrayList<>();
    int offset = slack;
    for (int k = steps - 1; k >= 0; k--) {
      levels.add(process.level(k + offset));
      offset = previous[k][offset];
    }
    return levels;
  }

  /** By level and by the number of levels skipped: the log of the optimal variance's excess. */
  private static double[][] computeCosts(
      NoiseProcess process,
      int slack,
      ToDoubleFunction<Level> posteriorVariance,
      Predicate<Transition> unsafe) {
    double[][] costs = new double[process.alphaBarTable().size()][];
    List<Level> levels = process.levels();
    for (int from = 0; from < costs.length; from++) {
      double variance = posteriorVariance.applyAsDouble(levels.get(from));
      costs[from] = new double[Math.min(from, slack + 1)];
      for (int skipped = 0; skipped < costs[from].length; skipped++) {
        Transition step = new Transition(levels.get(from), levels.get(from - 1 - skipped));
        StepCoefficients coefficients = FirstOrder.ddpm(step);
        costs[from][skipped] =
            StrictMath.log(
                    FirstOrder.analyticVariance(coefficients, variance) / coefficients.variance())
                + (unsafe.test(step) ? UNSAFE_COST : 0);
      }
    }
    return costs;
  }
}
