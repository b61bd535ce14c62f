package dev.backdrift.bench.peers;

import dev.backdrift.analysis.timing.Trial;
import java.util.Map;
import java.util.function.IntFunction;

/**
 * How long to measure.
 *
 * @param quick whether to do only enough to see that everything runs
 */
record MeasurementBudget(boolean quick) {
  private static final int MAX_BATCH = 1 << 14;

  /**
   * While calls are short, batches are tried to this multiple of the best, and this fraction of it.
   */
  private static final int BATCH_RANGE = 4;

  private static final double SHORT_CALL_SECONDS = 0.05;
  private static final double MIN_SPEEDUP = 1.01;

  int rounds() {
    return quick ? 2 : 7;
  }

  /** The seconds for one implementation in one round. */
  double sliceSeconds() {
    return quick ? 0.05 : 0.15;
  }

  <K> Measurements<K> interleave(Map<K, Trial> trials) {
    return new Measurements<>(Trial.interleave(trials, rounds(), sliceSeconds()));
  }

  /** Times work that has no peer, and is long or one of many. */
  double measureSeconds(Trial trial) {
    return trial.bestSeconds(quick ? 0.05 : 0.3);
  }

  /** Finds the best batch size, by doubling and then halving a typical one while that may pay. */
  int findBestBatchSize(IntFunction<Trial> trials, int typical) {
    if (quick) {
      return typical;
    }
    int best = typical;
    double minSeconds = secondsPerRow(trials, best);
    for (double factor : new double[] {2, 0.5}) {
      for (double rows = typical * factor; rows >= 1 && rows <= MAX_BATCH; rows *= factor) {
        double seconds = secondsPerRow(trials, (int) rows);
        boolean improves = seconds * MIN_SPEEDUP < minSeconds;
        if (seconds < minSeconds) {
          best = (int) rows;
          minSeconds = seconds;
        }
        boolean near = rows < best * BATCH_RANGE && best < rows * BATCH_RANGE;
        if (!improves && !(near && seconds * rows < SHORT_CALL_SECONDS)) {
          break;
        }
      }
    }
    return best;
  }

  private static double secondsPerRow(IntFunction<Trial> trials, int rows) {
    Trial trial = trials.apply(rows).per(rows);
    // Libraries plan their memory during the first call of each size.
    return Math.min(trial.bestSeconds(0), trial.bestSeconds(0.05));
  }
}
