package dev.backdrift.bench.peers;

import dev.backdrift.analysis.timing.Latency;
import dev.backdrift.analysis.timing.Trial;
import java.util.Collections;
import java.util.List;

/** A loop that only multiplies in a register, so that its tail is the machine's own. */
final class BaselineWorkload implements Runnable {

  private static final int TRIAL_MULTIPLIES = 100_000;
  private static final double TRIAL_SECONDS = 0.2;
  private static final double MAX_TAIL_RATIO = 1.25;

  private final long multiplies;
  private long state = 1;

  private BaselineWorkload(long multiplies) {
    this.multiplies = multiplies;
  }

  /** Returns a loop as long as a call, since an interruption counts for more in a short one. */
  static BaselineWorkload asLongAs(Runnable call) {
    double each =
        Trial.of(new BaselineWorkload(TRIAL_MULTIPLIES))
            .per(TRIAL_MULTIPLIES)
            .bestSeconds(TRIAL_SECONDS);
    return new BaselineWorkload((long) (Trial.of(call).bestSeconds(TRIAL_SECONDS) / each));
  }

  static double tail(Latency latency) {
    return latency.p99Seconds() / latency.medianSeconds();
  }

  /** Checks our tails, each as a multiple of the machine's. */
  static void checkTails(String what, List<Double> tails, SectionResults results) {
    double worst = Collections.max(tails);
    results.addTargetResult(
        what + ", our tail over the machine's, worst model",
        MAX_TAIL_RATIO + "x at most",
        SectionResults.formatWithMean(worst, tails),
        worst <= MAX_TAIL_RATIO);
  }

  @Override
  public void run() {
    long value = state;
    for (long i = 0; i < multiplies; i++) {
      value = value * 0x5851F42D4C957F2DL + (value >>> 7);
    }
    state = value;
  }
}
