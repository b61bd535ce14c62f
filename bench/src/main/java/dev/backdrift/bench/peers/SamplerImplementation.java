package dev.backdrift.bench.peers;

import dev.backdrift.analysis.timing.Trial;

/** One implementation of a {@link SamplingTask}, on one thread. */
interface SamplerImplementation {

  String name();

  /** Returns the trial of batches of this size, in seconds for each batch. */
  Trial createTrial(int rows);

  /**
   * Samples from given values.
   *
   * @param draws the start, and then each step's standard normal noise
   */
  float[] sample(int rows, float[][] conditions, float[][] draws);
}
