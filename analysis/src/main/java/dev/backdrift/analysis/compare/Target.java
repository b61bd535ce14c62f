package dev.backdrift.analysis.compare;

import dev.backdrift.analysis.compare.Outcome.Verdict;
import java.util.Map;

/**
 * The gaps that a setting must stay within.
 *
 * @param tolerance the largest gap, unless the network's own is larger
 * @param networkGaps the many-step run's gaps from the data; empty for any other reference
 * @param outlierShare the share of outliers that a setting may have
 */
record Target(double tolerance, Map<Aspect, Double> networkGaps, double outlierShare) {
  /**
   * The best of many settings is biased low, so a pick stays within this share of the tolerance.
   */
  static final double MARGIN = 0.8;

  /** Standard errors by which a setting may have more outliers than the reference. */
  private static final double OUTLIER_Z_SCORE = 2;

  Target(double tolerance, double outlierShare) {
    this(tolerance, Map.of(), outlierShare);
  }

  /** Returns this target, relaxed so that a setting of this quality can be a pick. */
  Target relaxTo(Quality quality) {
    return new Target(tolerance, quality.gaps(), Math.max(outlierShare, quality.outlierShare()));
  }

  double getDistance() {
    return getDistance(tolerance);
  }

  private double getDistance(double limit) {
    return networkGaps.values().stream().reduce(limit, Math::max);
  }

  /** The network's error in one aspect does not excuse a setting's error in another. */
  private boolean isWithin(Quality quality, double limit) {
    return quality.distance().value() <= getDistance(limit)
        && quality.gaps().entrySet().stream()
            .allMatch(gap ->
                gap.getValue() <= Math.hypot(limit, networkGaps.getOrDefault(gap.getKey(), 0.0)));
  }

  boolean admits(Quality quality) {
    return isWithin(quality, tolerance);
  }

  boolean hasExcessOutliers(Quality quality, int rows) {
    double share = quality.outlierShare();
    return share - outlierShare > OUTLIER_Z_SCORE * Math.sqrt((share + outlierShare) / rows);
  }

  Verdict judge(Quality quality, int rows) {
    if (!admits(quality)) {
      return Verdict.MISSED;
    }
    if (hasExcessOutliers(quality, rows)) {
      return Verdict.WILD;
    }
    return isWithin(quality, MARGIN * tolerance) ? Verdict.CLEAR : Verdict.NARROW;
  }
}
