package dev.backdrift.analysis;

import org.apache.commons.statistics.descriptive.Mean;
import org.apache.commons.statistics.descriptive.StandardDeviation;

/**
 * A measured value.
 *
 * @param error its standard error
 */
public record Estimate(double value, double error) {

  /** Returns the mean of independent draws. */
  public static Estimate ofMean(double[] draws) {
    return new Estimate(
        Mean.of(draws).getAsDouble(),
        StandardDeviation.of(draws).getAsDouble() / Math.sqrt(draws.length));
  }

  /** Returns a share of independent trials, whose error stays positive at none and at all. */
  public static Estimate ofShare(long hits, long trials) {
    double padded = (hits + 2.0) / (trials + 4);
    return new Estimate((double) hits / trials, Math.sqrt(padded * (1 - padded) / (trials + 4)));
  }

  /** Returns a statistic with the jackknife's error, from its values with each fold left out. */
  public static Estimate ofJackknife(double value, double[] withoutFold) {
    return new Estimate(value, ofMean(withoutFold).error * (withoutFold.length - 1));
  }

  /** Returns this minus an independent estimate. */
  public Estimate minus(Estimate other) {
    return new Estimate(value - other.value, Math.hypot(error, other.error));
  }
}
