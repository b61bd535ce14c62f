package dev.backdrift.sampler.data;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;

/** Maps a column through its quantiles to a standard normal. */
final class QuantileScaling implements ColumnScaling {
  /** scikit-learn keeps probabilities this far from 0 and 1. */
  private static final double MIN_PROBABILITY = 1e-7;

  /** Training data ends at 5.2, and the inverse would hide a diverged value at the table's end. */
  private static final double LIMIT = 8;

  private final double[] values;

  /** Whether float32 would merge a share of the quantiles. */
  private final boolean dense;

  QuantileScaling(double[] quantiles, int column) {
    values = quantiles.clone();
    Scaling.requireFinite(values, "quantiles");
    require(values.length > 1, "quantiles of column %d must have at least 2 values, got 1", column);
    for (int i = 1; i < values.length; i++) {
      if (values[i] < values[i - 1]) {
        throw invalid(
            "quantiles of column %d must be non-decreasing, got %s after %s",
            column, values[i], values[i - 1]);
      }
    }
    dense = isDense(values);
  }

  /** Tests each octile, since outliers or a sentinel value can dominate the whole range. */
  private static boolean isDense(double[] values) {
    int stride = Math.ceilDiv(values.length - 1, 8);
    for (int i = 0; i + stride < values.length; i += stride) {
      double span = values[i + stride] - values[i];
      // A span of a few ulps is the rounding error of tied values. An octile of a normal
      // distribution spans about a third of its deviation.
      if (span > 16 * Math.ulp(values[i]) && ColumnScaling.isFloatTooCoarse(values[i], 3 * span)) {
        return true;
      }
    }
    return false;
  }

  @Override
  public boolean needsDouble(boolean whole) {
    return dense || (whole && Math.max(-values[0], values[values.length - 1]) > MAX_FLOAT_INTEGER);
  }

  @Override
  public double typicalMagnitude() {
    return NORMAL_MAGNITUDE;
  }

  @Override
  public double limit() {
    return LIMIT;
  }

  @Override
  public double toModel(double value) {
    if (Double.isNaN(value)) {
      return value;
    }
    int last = values.length - 1;
    // A value ties with a quantile when both round alike, in the precision of its column.
    int below = countBelow(dense ? value : (float) value);
    int notAbove = countBelow(dense ? Math.nextUp(value) : Math.nextUp((float) value));
    double rank;
    if (below == 0 || notAbove > last) {
      rank = below == 0 ? 0 : last;
    } else if (below < notAbove) {
      rank = (below + notAbove - 1) / 2.0;
    } else {
      rank = below - 1 + (value - values[below - 1]) / (values[below] - values[below - 1]);
    }
    return StandardNormal.quantile(Math.clamp(rank / last, MIN_PROBABILITY, 1 - MIN_PROBABILITY));
  }

  @Override
  public double toUser(double value) {
    int last = values.length - 1;
    double probability = StandardNormal.cdf(value);
    if (probability < MIN_PROBABILITY || probability > 1 - MIN_PROBABILITY) {
      return values[probability < MIN_PROBABILITY ? 0 : last];
    }
    double rank = probability * last;
    int below = (int) rank;
    return values[below] + (rank - below) * (values[below + 1] - values[below]);
  }

  private int countBelow(double bound) {
    int low = 0;
    int high = values.length;
    while (low < high) {
      int middle = (low + high) >>> 1;
      if ((dense ? values[middle] : (float) values[middle]) < bound) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }
}
