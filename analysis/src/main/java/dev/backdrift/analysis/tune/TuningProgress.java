package dev.backdrift.analysis.tune;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** Counts model calls for the listener, and enforces the time limit. Any thread may use it. */
final class TuningProgress {
  /** Fitting ends at this fraction of the time limit, so that its result can be validated. */
  private static final double FIT_FRACTION = 0.75;

  /** Ends the run that is sampling when the time limit passes. */
  static final class TimeLimitException extends RuntimeException {
    private static final long serialVersionUID = 1;
  }

  private final Tuner.Listener listener;
  private final double limitSeconds;
  private final long startNanos = System.nanoTime();
  private String phase = "";
  private long phaseStart;
  private long phaseTotal;
  private long rowCalls;

  TuningProgress(Tuner.Listener listener, @Nullable Duration limit) {
    this.listener = listener;
    limitSeconds =
        limit == null ? Double.POSITIVE_INFINITY : limit.toSeconds() + limit.toNanosPart() / 1e9;
  }

  synchronized void startPhase(String name, long expectedRowCalls) {
    phase = name;
    phaseStart = rowCalls;
    phaseTotal = Math.max(1, expectedRowCalls);
    addRowCalls(0);
  }

  synchronized void addRowCalls(long count) {
    rowCalls += count;
    if (hasElapsed(1)) {
      throw new TimeLimitException();
    }
    if (!phase.isEmpty()) {
      listener.update(phase, Math.min(phaseTotal, rowCalls - phaseStart), phaseTotal);
    }
  }

  synchronized long getRowCalls() {
    return rowCalls;
  }

  boolean isFitTimeOver() {
    return hasElapsed(FIT_FRACTION);
  }

  private boolean hasElapsed(double fraction) {
    return (System.nanoTime() - startNanos) / 1e9 > fraction * limitSeconds;
  }
}
