package dev.backdrift.analysis;

import org.apache.commons.statistics.distribution.ChiSquaredDistribution;

/**
 * A centred Gaussian law with one variance on the first {@code k} of {@code d} coordinates, and
 * another on the rest. Every linear sampler turns {@code gaussian:k=,d=} into such a law.
 */
public record SubspaceGaussian(int k, int d, double on, double off) {

  private static final int NODES = 1024;

  /** A chi variable of any degree lies this close to the degree's root, but for 1e-10. */
  private static final double CHI_REACH = 6.5;

  /** Refuses a law without a density. */
  public SubspaceGaussian {
    if (k < 0 || k > d || d < 1) {
      throw new IllegalArgumentException("need 0 <= k <= d and d >= 1, not k=" + k + ", d=" + d);
    }
    if (!(on > 0 && off > 0 && Double.isFinite(on + off))) {
      throw new IllegalArgumentException(
          "variances must be positive and finite, not " + on + " and " + off);
    }
  }

  /** Returns the total variation distance, to about 1e-5. */
  public double totalVariation(SubspaceGaussian other) {
    Region region = denserThan(other);
    return Math.clamp(probability(region) - other.probability(region), 0, 1);
  }

  /**
   * Returns the set on which this law's density is the higher: the one that attains the distance.
   */
  public Region denserThan(SubspaceGaussian other) {
    if (k != other.k || d != other.d) {
      throw new IllegalArgumentException(this + " and " + other + " differ in k or d");
    }
    // Differences first: for nearly equal laws the three terms must err alike.
    double onGap = (other.on - on) / on;
    double offGap = (other.off - off) / off;
    return new Region(
        onGap / other.on, offGap / other.off, k * Math.log1p(onGap) + (d - k) * Math.log1p(offGap));
  }

  /** Returns the probability of a region under this law. */
  public double probability(Region region) {
    Term first = new Term(region.onWeight * on, k);
    Term second = new Term(region.offWeight * off, d - k);
    // Integrating over the narrower term leaves a smooth integrand.
    Term wide = first.spread() > second.spread() ? first : second;
    Term narrow = first.spread() > second.spread() ? second : first;
    if (wide.spread() == 0) {
      return region.bound > 0 ? 1 : 0;
    }
    if (narrow.spread() == 0) {
      return wide.below(region.bound);
    }
    // The midpoint rule over the root of the chi-squared variable, whose density has no pole.
    ChiSquaredDistribution law = ChiSquaredDistribution.of(narrow.degrees);
    double from = Math.max(0, Math.sqrt(narrow.degrees) - CHI_REACH);
    double step = (Math.sqrt(narrow.degrees) + CHI_REACH - from) / NODES;
    double inside = 0;
    double all = 0;
    for (int node = 0; node < NODES; node++) {
      double root = from + (node + 0.5) * step;
      double weight = root * law.density(root * root);
      inside += weight * wide.below(region.bound - narrow.weight * root * root);
      all += weight;
    }
    return inside / all;
  }

  /**
   * The points whose weighted sums of squares, on and off the subspace, add to less than a bound.
   */
  public record Region(double onWeight, double offWeight, double bound) {
    /** Returns whether a point with these two sums of squares is inside. */
    public boolean contains(double onSquares, double offSquares) {
      return onWeight * onSquares + offWeight * offSquares < bound;
    }
  }

  /** A multiple of a chi-squared variable. */
  private record Term(double weight, int degrees) {
    double spread() {
      return Math.abs(weight) * Math.sqrt(degrees);
    }

    double below(double bound) {
      ChiSquaredDistribution law = ChiSquaredDistribution.of(degrees);
      return weight > 0
          ? law.cumulativeProbability(bound / weight)
          : law.survivalProbability(bound / weight);
    }
  }
}
