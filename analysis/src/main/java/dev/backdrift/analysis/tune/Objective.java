package dev.backdrift.analysis.tune;

import dev.backdrift.sampler.options.SamplingOptions;

/** A least-squares objective over plans. Any thread may evaluate it. */
interface Objective {
  /** How many rows an evaluation samples. */
  enum Batch {
    /** Enough for differences between runs that share their noise. */
    SMALL,
    /** Enough for residuals that are far above the noise floor. */
    MEDIUM,
    /** Enough for any residuals. */
    LARGE
  }

  /** Samples a plan, and returns its residuals. Equal seeds give equal noise. */
  double[] computeResiduals(SamplingOptions plan, long seed, Batch batch);

  /** Returns the loss of a plan that is exact, which is due to sampling error alone. */
  double getNoiseFloor(Batch batch);

  int getRowCount(Batch batch);
}
