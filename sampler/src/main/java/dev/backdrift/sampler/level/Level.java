package dev.backdrift.sampler.level;

import java.math.BigDecimal;
import java.math.MathContext;

/**
 * A noise level: the state there is {@code signal x0 + noise epsilon}. Divided by its scale, the
 * state of every process is variance preserving, and that is the form in which rules see it.
 *
 * @param time in the process's own terms: an index into the trained levels, from 0 and perhaps
 *     fractional; a flow's t; or EDM's sigma
 * @param alphaBar the fraction of the state's variance that is signal
 * @param scale {@code hypot(signal, noise)}
 */
public record Level(double time, double alphaBar, double scale) {
  /** The level of the data itself. */
  public static final Level CLEAN = new Level(-1, 1);

  /** Describes a level whose state is variance preserving. */
  public Level(double time, double alphaBar) {
    this(time, alphaBar, 1);
  }

  /** Returns the alpha-bar at which the noise is this many times the signal. */
  public static double alphaBarOf(double sigma) {
    return 1 / (1 + sigma * sigma);
  }

  /** Returns whether no noise is left. */
  public boolean isClean() {
    return alphaBar == 1;
  }

  /** Returns the factor on the data. */
  public double signal() {
    return scale * unitSignal();
  }

  /** Returns the factor on the noise. */
  public double noise() {
    return scale * unitNoise();
  }

  /** Returns the signal at scale 1. */
  public double unitSignal() {
    return Math.sqrt(alphaBar);
  }

  /** Returns the noise at scale 1. */
  public double unitNoise() {
    return Math.sqrt(noiseVariance());
  }

  /** Returns {@code 1 - alphaBar}, the noise's variance at scale 1. */
  public double noiseVariance() {
    return 1 - alphaBar;
  }

  /** Returns the noise over the signal. */
  public double sigma() {
    return Math.sqrt(noiseVariance() / alphaBar);
  }

  /** Returns the logarithm of {@link #sigma}. */
  public double logSigma() {
    return StrictMath.log(sigma());
  }

  /** Returns the time in a few digits. */
  public String formatTime() {
    return time == (long) time
        ? Long.toString((long) time)
        : BigDecimal.valueOf(time).round(new MathContext(6)).stripTrailingZeros().toPlainString();
  }
}
