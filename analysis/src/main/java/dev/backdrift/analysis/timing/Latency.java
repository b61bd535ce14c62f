package dev.backdrift.analysis.timing;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * How long single calls took, and what they allocated on the calling thread's heap.
 *
 * @param calls how many were timed; a percentile means little with fewer than 100
 */
public record Latency(
    int calls, double medianSeconds, double p90Seconds, double p99Seconds, double bytesPerCall) {

  /**
   * Times every call, taking the kinds in turns after a round that warms them and is not counted.
   *
   * @param slice the seconds for one kind in one round
   */
  public static <K> Map<K, Latency> interleave(Map<K, Runnable> calls, int rounds, double slice) {
    Map<K, Recorder> recorders = new LinkedHashMap<>();
    calls.forEach((key, call) -> {
      new Recorder(call, 1).record(slice);
      recorders.put(key, new Recorder(call, rounds));
    });
    for (int round = 0; round < rounds; round++) {
      recorders.values().forEach(recorder -> recorder.record(slice));
    }
    Map<K, Latency> results = new LinkedHashMap<>();
    recorders.forEach((key, recorder) -> results.put(key, recorder.result()));
    return results;
  }

  /** Summarises calls that took these nanoseconds, by nearest rank. */
  public static Latency of(long[] nanos, long bytes) {
    long[] sorted = Arrays.stream(nanos).sorted().toArray();
    return new Latency(
        sorted.length,
        percentile(sorted, 50),
        percentile(sorted, 90),
        percentile(sorted, 99),
        (double) bytes / sorted.length);
  }

  private static double percentile(long[] sorted, long percent) {
    return sorted[(int) Math.ceilDiv(percent * sorted.length, 100) - 1] * 1e-9;
  }

  private static final class Recorder {
    private static final int MAX_CALLS_IN_A_ROUND = 20_000;
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();

    private final Runnable call;
    private final long[] nanos;
    private int count;
    private long bytes;

    Recorder(Runnable call, int rounds) {
      this.call = call;
      nanos = new long[rounds * MAX_CALLS_IN_A_ROUND];
    }

    void record(double seconds) {
      int limit = count + MAX_CALLS_IN_A_ROUND;
      long allocated = THREADS.getCurrentThreadAllocatedBytes();
      long before = System.nanoTime();
      long end = before + (long) (seconds * 1e9);
      do {
        call.run();
        long after = System.nanoTime();
        nanos[count++] = after - before;
        before = after;
      } while (before - end < 0 && count < limit);
      bytes += THREADS.getCurrentThreadAllocatedBytes() - allocated;
    }

    Latency result() {
      return of(Arrays.copyOf(nanos, count), bytes);
    }
  }
}
