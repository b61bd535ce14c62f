package dev.backdrift.analysis.experiment;

import dev.backdrift.analysis.Estimate;
import dev.backdrift.analysis.SubspaceGaussian;
import dev.backdrift.sampler.GaussianModel;
import dev.backdrift.sampler.Request;
import dev.backdrift.sampler.Tile;
import dev.backdrift.sampler.TileSink;
import java.util.Arrays;
import java.util.stream.IntStream;

/** Each sample's sums of squares on and off the subspace: all that a Gaussian run has to tell. */
final class SumsOfSquares implements TileSink<Tile> {

  private final GaussianModel model;
  private final double[] on;
  private final double[] off;

  private SumsOfSquares(GaussianModel model, int rows) {
    this.model = model;
    on = new double[rows];
    off = new double[rows];
  }

  /** Runs the sampler. */
  static SumsOfSquares of(GaussianModel model, Request request, int rows) {
    SumsOfSquares squares = new SumsOfSquares(model, rows);
    request.stream(rows, squares);
    return squares;
  }

  Estimate varianceOn() {
    return Estimate.ofMean(Arrays.stream(on).map(sum -> sum / model.k()).toArray());
  }

  Estimate varianceOff() {
    return Estimate.ofMean(Arrays.stream(off).map(sum -> sum / (model.d() - model.k())).toArray());
  }

  /**
   * Estimates the samples' total variation from a target. The predicted law only picks the set on
   * which to compare them; the samples' share of it is counted. So the estimate has no bias if the
   * prediction is right, and in expectation is a lower bound whatever their law.
   */
  Estimate distanceFrom(SubspaceGaussian target, SubspaceGaussian predicted) {
    SubspaceGaussian.Region region = target.denserThan(predicted);
    long inside = IntStream.range(0, on.length).filter(i -> region.contains(on[i], off[i])).count();
    return new Estimate(target.probability(region), 0).minus(Estimate.ofShare(inside, on.length));
  }

  @Override
  public Tile encode(Tile tile) {
    for (int row = 0; row < tile.rows(); row++) {
      int start = row * model.d();
      int at = (int) tile.firstRow() + row;
      on[at] = sum(tile.values(), start, start + model.k());
      off[at] = sum(tile.values(), start + model.k(), start + model.d());
    }
    return tile;
  }

  @Override
  public void write(Tile summed) {}

  static double sum(float[] values, int from, int to) {
    double sum = 0;
    for (int i = from; i < to; i++) {
      sum += (double) values[i] * values[i];
    }
    return sum;
  }
}
