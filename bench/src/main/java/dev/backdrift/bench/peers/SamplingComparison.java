package dev.backdrift.bench.peers;

import dev.backdrift.analysis.timing.SyntheticConditions;
import dev.backdrift.analysis.timing.Trial;
import dev.backdrift.nativescore.NativeModels;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/**
 * Backdrift against peers on one task, each at its best batch size.
 *
 * @param seconds for one row and step, by implementation
 * @param batches the batch size that each implementation ran at
 * @param maxRelativeError the largest difference between our samples and a peer's, as a fraction of
 *     their scale
 */
record SamplingComparison(
    Measurements<String> seconds, Map<String, Integer> batches, double maxRelativeError) {
  private static final double TOLERANCE = 1e-3;
  private static final int CHECKED_ROWS = 8;

  /** Measured in the same rounds as the implementations, since clock rates drift. */
  private static final String PEAK = "one multiply-add";

  /**
   * Checks that the implementations agree, tunes them, and times them in turns.
   *
   * @param typicalBatch where the search for each best batch size is centred
   */
  static SamplingComparison run(
      SamplingTask task,
      List<SamplerImplementation> peers,
      int typicalBatch,
      MeasurementBudget budget) {
    SamplerImplementation backdrift = new BackdriftImplementation(task);
    double disagreement = requireAgreement(task, backdrift, peers);
    Map<String, Trial> trials = new LinkedHashMap<>();
    Map<String, Integer> batches = new LinkedHashMap<>();
    List<SamplerImplementation> all = Stream.concat(Stream.of(backdrift), peers.stream()).toList();
    for (SamplerImplementation implementation : all) {
      int rows = budget.findBestBatchSize(implementation::createTrial, typicalBatch);
      batches.put(implementation.name(), rows);
      trials.put(
          implementation.name(), implementation.createTrial(rows).per(rows * SamplingTask.STEPS));
    }
    trials.put(PEAK, _ -> 1 / NativeModels.measurePeakMultiplyAdds());
    return new SamplingComparison(budget.interleave(trials), batches, disagreement);
  }

  double getBackdriftSeconds() {
    return seconds.get(BackdriftImplementation.NAME);
  }

  /** Returns the fraction of the float32 limit that we reached. */
  double getFractionOfPeak(SamplingTask task) {
    return task.multiplyAdds() * seconds.getRatio(PEAK, BackdriftImplementation.NAME);
  }

  /** Returns how many times faster we are than the fastest peer. */
  double getSpeedup() {
    return batches.keySet().stream()
        .filter(name -> !name.equals(BackdriftImplementation.NAME))
        .mapToDouble(name -> seconds.getRatio(name, BackdriftImplementation.NAME))
        .min()
        .orElseThrow();
  }

  /** Returns the largest relative gap from the same start and noise, or throws if it is large. */
  static double requireAgreement(
      SamplingTask task, SamplerImplementation backdrift, List<SamplerImplementation> peers) {
    SplittableRandom random = new SplittableRandom(1);
    float[][] draws = new float[SamplingTask.STEPS + 1][CHECKED_ROWS * task.signature.width()];
    for (float[] draw : draws) {
      for (int i = 0; i < draw.length; i++) {
        draw[i] = (float) random.nextGaussian();
      }
    }
    float[][] conditions = new SyntheticConditions(task.signature, CHECKED_ROWS).next();
    float[] expected = backdrift.sample(CHECKED_ROWS, conditions, draws);
    double maxError = 0;
    for (SamplerImplementation peer : peers) {
      double error = computeRelativeError(expected, peer.sample(CHECKED_ROWS, conditions, draws));
      if (!(error <= TOLERANCE)) {
        throw new IllegalStateException(
            "%s disagrees on %s by %s of the samples' scale"
                .formatted(peer.name(), task.name(), error));
      }
      maxError = Math.max(maxError, error);
    }
    return maxError;
  }

  private static double computeRelativeError(float[] expected, float[] actual) {
    double scale = 0;
    double error = 0;
    for (int i = 0; i < expected.length; i++) {
      scale = Math.max(scale, Math.abs(expected[i]));
      error = Math.max(error, Math.abs(expected[i] - actual[i]));
    }
    return error / scale;
  }
}
