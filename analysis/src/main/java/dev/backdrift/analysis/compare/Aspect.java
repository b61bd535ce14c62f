package dev.backdrift.analysis.compare;

import java.util.Locale;

/** One way in which samples can differ from a reference. Each is scaled so that 0.05 is close. */
public enum Aspect {
  /** The shift of the mean along a column or a principal direction, in its deviations. */
  CENTRE,
  /**
   * The relative error of the standard or the mean deviation along a column or a principal
   * direction.
   */
  SPREAD,
  /** The error in the correlation of two columns, or of their magnitudes. */
  DEPENDENCE,
  /** Half the relative error in how far out the outermost 1% lie. */
  TAILS,
  /** A tenth of the share that a region has lost, or 2.5 times the share of rows in empty ones. */
  MODES;

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
