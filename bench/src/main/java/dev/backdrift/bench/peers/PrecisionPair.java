package dev.backdrift.bench.peers;

import dev.backdrift.analysis.timing.Trial;
import dev.backdrift.analysis.timing.Workloads;
import dev.backdrift.pipeline.LoadOptions;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.Precision;
import dev.backdrift.pipeline.report.ForwardPassCheck;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.model.Signature;
import java.nio.file.Path;

/** A model on the native engine, in float32 and in int16, sampled in {@value #STEPS} steps. */
record PrecisionPair(Path directory, Pipeline float32, Pipeline int16) implements AutoCloseable {
  static final int STEPS = 10;

  static PrecisionPair load(Path folder) {
    LoadOptions options = LoadOptions.DEFAULT.engine("native");
    return new PrecisionPair(
        folder,
        Pipeline.load(folder, options.precision(Precision.FLOAT32)),
        Pipeline.load(folder, options.precision(Precision.INT16)));
  }

  String name() {
    return directory.getFileName().toString();
  }

  Signature signature() {
    return float32.denoiser().signature();
  }

  /** Returns the trial of the whole loop at the default batch size, for one row and step. */
  Trial createBatchTrial(Precision precision) {
    int rows = getPipeline(precision).denoiser().preferredRows();
    return Trial.of(Workloads.call(createSampler(precision), rows)).per(rows * STEPS);
  }

  /** Returns a whole call for one row. */
  Runnable createSingleRowCall(Precision precision, int threads) {
    Sampler sampler = createSampler(precision);
    sampler.warmUp();
    return Workloads.call(sampler, 1, threads - 1);
  }

  /**
   * Returns the largest difference from the probe's outputs, as a fraction of the largest of them.
   */
  double getRelativeError(Precision precision) {
    ForwardPassCheck probe = getPipeline(precision).checkForwardPass().orElseThrow();
    return probe.difference() / probe.scale();
  }

  private Sampler createSampler(Precision precision) {
    return getPipeline(precision).sampler().rule(Rule.ddim()).steps(STEPS).build();
  }

  private Pipeline getPipeline(Precision precision) {
    return precision == Precision.INT16 ? int16 : float32;
  }

  @Override
  public void close() {
    float32.close();
    int16.close();
  }
}
