package dev.backdrift.sampler.plan;

/**
 * What is done to each clean estimate.
 *
 * @param range the estimate is clipped to plus or minus this; infinite for no fixed clip
 * @param thresholding whether each row is clipped and divided by a quantile of its magnitudes
 */
public record Clip(double range, boolean thresholding, double ratio, double max) {
  public static final Clip NONE = fixed(Double.POSITIVE_INFINITY);

  public static Clip fixed(double range) {
    return new Clip(range, false, 1, 1);
  }

  public static Clip dynamic(double ratio, double max) {
    return new Clip(Double.POSITIVE_INFINITY, true, ratio, max);
  }

  /** No estimate is larger than this. */
  public double bound() {
    return thresholding ? 1 : range;
  }

  public boolean isActive() {
    return thresholding || Double.isFinite(range);
  }
}
