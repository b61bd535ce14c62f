package dev.backdrift.kernel;

import java.time.Duration;

/**
 * Bounds how long a caller waits for the JIT compiler. It measures the CPU time of the process,
 * since on a loaded machine compilation can take any amount of wall time.
 */
final class JitWarmUpTimeout {
  private static final Duration WINDOW = Duration.ofSeconds(1);

  /** Per window: above the workload's own CPU time, and below that of a starved compiler. */
  private static final Duration IDLE_CPU_TIME = Duration.ofMillis(30);

  /** Many times what compilation takes, for a process whose other threads are never idle. */
  private static final Duration MAX_CPU_TIME = Duration.ofSeconds(15);

  private static final int MIN_WINDOW_COUNT = 4;

  /** A single idle window may be a suspension of the process. */
  private static final int MAX_IDLE_WINDOW_COUNT = 2;

  private long windowStartNanos = System.nanoTime();
  private Duration firstCpuTime = Duration.ZERO;
  private Duration lastCpuTime = Duration.ZERO;
  private int windowCount;
  private int idleWindowCount;

  /** Samples the CPU time at most once per window, and returns whether to stop waiting. */
  boolean hasExpired() {
    if (System.nanoTime() - windowStartNanos < WINDOW.toNanos()) {
      return false;
    }
    windowStartNanos = System.nanoTime();
    // Wall time is the fallback where the operating system reports no CPU time.
    Duration cpuTime =
        ProcessHandle.current().info().totalCpuDuration().orElse(lastCpuTime.plus(WINDOW));
    boolean idle = cpuTime.minus(lastCpuTime).compareTo(IDLE_CPU_TIME) < 0;
    idleWindowCount = idle ? idleWindowCount + 1 : 0;
    lastCpuTime = cpuTime;
    if (++windowCount == 1) {
      firstCpuTime = cpuTime;
    }
    return idleWindowCount >= MAX_IDLE_WINDOW_COUNT
        || (windowCount >= MIN_WINDOW_COUNT
            && cpuTime.minus(firstCpuTime).compareTo(MAX_CPU_TIME) > 0);
  }
}
