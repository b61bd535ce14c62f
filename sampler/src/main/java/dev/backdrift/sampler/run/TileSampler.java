package dev.backdrift.sampler.run;

/** Samples rows from the current {@link TileInputs} into a {@link TileState}. */
public interface TileSampler {
  /**
   * Samples the rows with these indices, without allocating.
   *
   * @param attempt selects the noise: 0 at first, and higher for each retry of a row
   * @return false if the timeout ended the run, so that the rows are the latest clean estimates
   */
  boolean sample(long seed, RowIndexRanges rowIndices, int attempt);
}
