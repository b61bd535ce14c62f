package dev.backdrift.sampler.data;

import static dev.backdrift.sampler.text.Checks.require;

/**
 * Analytic-DPM's Gamma at each level of a model's schedule: the mean square of the score, per
 * coordinate. Immutable: the arrays are copied on the way in and out.
 *
 * @param dataVariance the data's mean variance per coordinate, in the model's units
 * @param rows the number of examples
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record Calibration(double[] gamma, double[] standardError, double dataVariance, long rows) {
  /** Refuses arrays of different lengths, and values that are negative or not finite. */
  public Calibration {
    gamma = gamma.clone();
    standardError = standardError.clone();
    require(
        gamma.length == standardError.length,
        "standardError must have gamma's length %d, got %d",
        gamma.length,
        standardError.length);
    requireNonNegative("gamma", gamma);
    requireNonNegative("standardError", standardError);
    requireNonNegative("dataVariance", dataVariance);
  }

  @Override
  public double[] gamma() {
    return gamma.clone();
  }

  @Override
  public double[] standardError() {
    return standardError.clone();
  }

  private static void requireNonNegative(String name, double... values) {
    for (double value : values) {
      require(
          value >= 0 && Double.isFinite(value),
          "%s must be finite and at least 0, got %s",
          name,
          value);
    }
  }
}
