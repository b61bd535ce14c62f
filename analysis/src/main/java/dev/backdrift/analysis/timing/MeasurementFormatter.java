package dev.backdrift.analysis.timing;

import java.math.BigDecimal;
import java.math.MathContext;
import java.util.Locale;

/** Formats durations, rates and counts for reports, in the root locale. Thread-safe. */
public final class MeasurementFormatter {
  private MeasurementFormatter() {}

  /** Returns three significant digits, with commas between thousands. */
  public static String formatNumber(double value) {
    BigDecimal rounded = new BigDecimal(value).round(new MathContext(3));
    int decimals = value == 0 ? 0 : Math.max(0, rounded.scale() + 3 - rounded.precision());
    return String.format(Locale.ROOT, "%,." + decimals + "f", rounded);
  }

  /** Returns every digit, with commas between thousands. */
  public static String formatCount(long count) {
    return String.format(Locale.ROOT, "%,d", count);
  }

  /** Returns a duration in a unit from nanoseconds to hours. */
  public static String formatDuration(double seconds) {
    long rounded = Math.round(seconds);
    if (rounded >= 100) {
      return rounded < 3600
          ? rounded / 60 + " min " + rounded % 60 + " s"
          : rounded / 3600 + " h " + rounded / 60 % 60 + " min";
    }
    if (seconds >= 1) {
      return formatNumber(seconds) + " s";
    }
    if (seconds >= 1e-3) {
      return formatNumber(seconds * 1e3) + " ms";
    }
    return seconds >= 1e-6
        ? formatNumber(seconds * 1e6) + " us"
        : formatNumber(seconds * 1e9) + " ns";
  }

  /** Returns a share as a percentage. */
  public static String formatPercent(double share) {
    return String.format(Locale.ROOT, Math.abs(share) < 0.01 ? "%.2f%%" : "%.1f%%", 100 * share);
  }

  /** Returns a ratio, such as {@code 2.50x}. */
  public static String formatRatio(double ratio) {
    return formatNumber(ratio) + "x";
  }
}
