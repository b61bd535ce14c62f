package dev.backdrift.sampler.level;

/** One step, from a noisier level down to the next. */
public record Transition(Level from, Level to) {

  /**
   * Returns the fraction of the signal's variance that the forward process keeps over this step.
   */
  public double alpha() {
    return from.alphaBar() / to.alphaBar();
  }

  /** Returns {@code 1 - alpha}. */
  public double beta() {
    return (to.alphaBar() - from.alphaBar()) / to.alphaBar();
  }

  /** Returns the variance of the next state, given this one and the clean sample. */
  public double posteriorVariance() {
    return beta() * to.noiseVariance() / from.noiseVariance();
  }

  /** Returns the step's length in log sigma. */
  public double length() {
    return from.logSigma() - to.logSigma();
  }
}
