package dev.backdrift.analysis.tune;

import dev.backdrift.analysis.Estimate;
import dev.backdrift.analysis.compare.Quality;
import dev.backdrift.analysis.compare.SampleSet;
import dev.backdrift.sampler.options.SamplingOption;
import dev.backdrift.sampler.options.SamplingOptions;
import java.util.List;
import java.util.OptionalDouble;

/**
 * A plan, measured on seeds that neither fitted nor selected it.
 *
 * @param options a step table or a named rule, with the guidance
 * @param calls model calls for each sample
 * @param accuracy of a classifier that separates its samples from the reference; 0.5 is chance
 * @param trajectoryError from a deterministic reference with the same starts, over its spread
 * @param columnGaps of the numeric columns, in the user's units, largest relative gap first
 * @param hasExcessOutliers whether significantly more of its rows diverge than of the reference's
 * @param isAccepted whether the distance, the accuracy and the outliers are all within their limits
 */
public record Validation(
    SamplingOptions options,
    long calls,
    Quality quality,
    Estimate accuracy,
    OptionalDouble trajectoryError,
    List<SampleSet.ColumnGap> columnGaps,
    boolean hasExcessOutliers,
    boolean isAccepted) {

  /** Returns the quality's distance. */
  public double distance() {
    return quality.distance().value();
  }

  /** Returns whether the plan is a step table, and not a named rule. */
  public boolean isFitted() {
    return options.has(SamplingOption.STEP_TABLE);
  }
}
