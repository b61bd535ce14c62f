package dev.backdrift.sampler;

/**
 * Follows the denoising path. It is called on the sampling thread, and does not change the samples.
 */
@FunctionalInterface
public interface EstimateObserver {
  /**
   * Takes one step's clean estimates. A row that is drawn again comes again, alone and from step 1.
   *
   * @param step from 1
   * @param firstRow the number of the first row; the others follow as in the call
   * @param estimates row by row, in the user's units; the array may be longer than the rows, and is
   *     reused
   */
  void estimated(int step, long firstRow, int rows, float[] estimates);
}
