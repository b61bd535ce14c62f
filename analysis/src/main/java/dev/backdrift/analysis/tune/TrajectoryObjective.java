package dev.backdrift.analysis.tune;

import dev.backdrift.analysis.compare.ComparisonSession;
import dev.backdrift.analysis.compare.SampleSet;
import dev.backdrift.sampler.options.SamplingOptions;

/**
 * The difference from a deterministic reference that starts from the same noise. The loss is the
 * mean of the rows' error norms, not of their squares, so rows that change mode do not dominate.
 */
final class TrajectoryObjective implements Objective {
  private static final int VALUE_COUNT = 12_000;
  private static final int MIN_ROWS = 32;
  private static final int MAX_ROWS = 384;

  private final ComparisonSession session;
  private final long startSeed;
  private final int rowCount;
  private final SampleSet reference;
  private final double spread;

  TrajectoryObjective(ComparisonSession session, long startSeed) {
    this.session = session;
    this.startSeed = startSeed;
    rowCount =
        Math.clamp(VALUE_COUNT / session.getDenoiser().signature().width(), MIN_ROWS, MAX_ROWS);
    reference = session.sampleReference(startSeed, rowCount);
    spread = reference.computeSpread();
  }

  /** The starts are those of the stored reference, so the seed and the batch have no effect. */
  @Override
  public double[] computeResiduals(SamplingOptions plan, long seed, Batch batch) {
    SampleSet samples = session.sample(plan, startSeed, rowCount);
    double[] residuals = samples.subtract(reference);
    double[] errors = samples.computeRowErrors(reference);
    int width = reference.width();
    for (int i = 0; i < residuals.length; i++) {
      residuals[i] /=
          Math.sqrt(Math.max(errors[i / width], Double.MIN_NORMAL) * spread * residuals.length);
    }
    return residuals;
  }

  /** Returns the mean of the rows' root-mean-square errors, over the reference's spread. */
  double computeError(SamplingOptions plan) {
    return session.sample(plan, startSeed, rowCount).computePairedError(reference);
  }

  @Override
  public double getNoiseFloor(Batch batch) {
    return 0;
  }

  @Override
  public int getRowCount(Batch batch) {
    return rowCount;
  }
}
