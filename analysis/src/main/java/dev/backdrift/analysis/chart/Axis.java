package dev.backdrift.analysis.chart;

import java.util.List;

/**
 * One axis of a panel.
 *
 * @param minimum values below it are left out, and error bars end at it
 * @param names the labels of 0, 1, 2 and so on; none for an axis of numbers
 */
public record Axis(String label, boolean logarithmic, double minimum, List<String> names) {

  /** Beyond this, an axis's own arithmetic would overflow. */
  private static final double EXTREME = 1e100;

  /** Returns a linear axis. */
  public static Axis linear(String label) {
    return new Axis(label, false, -EXTREME, List.of());
  }

  /** Returns an axis of classes. */
  public static Axis named(List<String> names) {
    return new Axis("", false, -EXTREME, List.copyOf(names));
  }

  /** Returns a logarithmic axis. */
  public static Axis log(String label) {
    return log(label, 1 / EXTREME);
  }

  /** Returns a logarithmic axis that shows values from {@code least} up. */
  public static Axis log(String label, double minimum) {
    return new Axis(label, true, minimum, List.of());
  }

  boolean shows(double value) {
    return value >= minimum && value <= EXTREME;
  }
}
