package dev.backdrift.sampler;

import dev.backdrift.sampler.data.RowSource;
import dev.backdrift.sampler.model.ScoreModel;

/**
 * An unconditional model whose data is known, and whose output is the exact clean estimate at the
 * alpha-bar of any time. It needs no calibration file.
 */
public interface ClosedFormModel extends ScoreModel {

  /** Returns an endless source of exact, independent draws from the data, in the user's units. */
  RowSource data(long seed);
}
