package dev.backdrift.cli;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatDuration;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatNumber;

import java.io.PrintWriter;
import java.util.Locale;
import java.util.function.LongSupplier;

/** Shows how far some work has come: a bar on a terminal, and else an occasional log line. */
final class ProgressReporter implements AutoCloseable {
  private static final long BAR_NANOS = 200_000_000L;
  private static final long LOG_NANOS = 10_000_000_000L;
  private static final long LONGEST_LOG_NANOS = 300_000_000_000L;
  private static final int BAR_WIDTH = 20;
  private static final String CLEAR_LINE = "\r\033[K";

  private final PrintWriter err;
  private final String unit;
  private final long total;
  private final boolean terminal;
  private final LongSupplier clock;
  private long startNanos;
  private long startCount = -1;
  private long dueNanos;
  private boolean barShown;

  /**
   * Starts showing nothing, so that short work stays silent.
   *
   * @param unit what is counted, in the plural
   */
  ProgressReporter(PrintWriter err, String unit, long total) {
    // Java cannot tell whether standard error is a terminal, so the launcher does.
    this(err, unit, total, Boolean.getBoolean("backdrift.terminal"), System::nanoTime);
  }

  ProgressReporter(PrintWriter err, String unit, long total, boolean terminal, LongSupplier clock) {
    this.err = err;
    this.unit = unit;
    this.total = total;
    this.terminal = terminal;
    this.clock = clock;
  }

  /** Takes the count so far, from any thread. The rate is measured from the first call. */
  synchronized void update(long done) {
    long now = clock.getAsLong();
    if (startCount < 0) {
      startCount = done;
      startNanos = now;
      dueNanos = now + (terminal ? BAR_NANOS : LOG_NANOS);
    }
    if (now < dueNanos || done <= startCount) {
      return;
    }
    double rate = (double) (done - startCount) * 1e9 / (double) (now - startNanos);
    String status =
        String.format(
            Locale.ROOT,
            "%d%% %,d/%,d %s, %s/s, %s left",
            100 * done / total,
            done,
            total,
            unit,
            formatNumber(rate),
            formatDuration((double) (total - done) / rate));
    if (terminal) {
      int filled = (int) (BAR_WIDTH * done / total);
      err.print(
          CLEAR_LINE + "[" + "#".repeat(filled) + ".".repeat(BAR_WIDTH - filled) + "] " + status);
      barShown = true;
      dueNanos = now + BAR_NANOS;
    } else {
      err.println(status);
      dueNanos = now + Math.clamp((now - startNanos) / 4, LOG_NANOS, LONGEST_LOG_NANOS);
    }
    err.flush();
  }

  /** Erases the bar. */
  @Override
  public synchronized void close() {
    if (barShown) {
      err.print(CLEAR_LINE);
      err.flush();
      barShown = false;
    }
  }
}
