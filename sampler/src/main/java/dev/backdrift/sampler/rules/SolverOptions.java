package dev.backdrift.sampler.rules;

import java.util.Set;

/**
 * The settings of a model that only some rules read.
 *
 * @param heunCorrection whether second-order DPM-Solver weighs its slope exactly, not at the
 *     midpoint
 * @param linearCorrection whether UniPC's B(h) is h itself
 * @param predictsClean whether UniPC works on estimates of the sample, not of the noise
 * @param headIsVariance whether a variance head is the variance, not a position in its range
 */
public record SolverOptions(
    boolean heunCorrection,
    boolean linearCorrection,
    boolean lowerOrderFinal,
    boolean eulerAtFinal,
    boolean predictsClean,
    Set<Integer> disabledCorrectors,
    boolean headIsVariance) {
  public static final SolverOptions DEFAULT =
      new SolverOptions(false, false, true, false, true, Set.of(), false);
}
