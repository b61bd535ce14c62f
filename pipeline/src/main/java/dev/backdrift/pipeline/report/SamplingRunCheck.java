package dev.backdrift.pipeline.report;

import dev.backdrift.sampler.Plan;

/**
 * How closely a whole run gives the result that the user's own sampler saved in {@code
 * run.safetensors}. Immutable.
 *
 * @param difference the largest difference, as a fraction of its column's scale; infinite if a row
 *     diverged
 * @param tolerance the largest difference that rounding explains
 * @param keptEpsilon whether the run agrees only as diffusers' DDIM, which does not recompute
 *     epsilon after a clip
 */
public record SamplingRunCheck(
    Plan plan, int rows, double difference, double tolerance, boolean keptEpsilon) {

  /** Returns whether the difference is within the tolerance. */
  public boolean agrees() {
    return difference <= tolerance;
  }
}
