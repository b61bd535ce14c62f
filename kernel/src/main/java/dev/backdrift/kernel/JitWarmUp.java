package dev.backdrift.kernel;

import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Schedules the JIT warm-up of the vector loops, and publishes them once they are compiled.
 *
 * <p>Only a caller's wait is bounded, never the warm-up itself: C2 serves the hottest methods
 * first, so in a busy process these loops can stay in its queue for any length of time.
 */
final class JitWarmUp {
  /** The scalar work, in values, after which callers run the workload between their calls. */
  private static final long CALLER_THRESHOLD = 1L << 22;

  /** The same for the background thread: a few times the CPU time of compilation. */
  private static final long BACKGROUND_THRESHOLD = 1L << 30;

  private static final long ROUND_INTERVAL_NANOS = 5_000_000;

  /**
   * After this many rounds the interval grows linearly, in case the JVM cannot compile the loops.
   */
  private static final int BACKOFF_START_ROUND = 200;

  private static final String TIMEOUT_REASON =
      "C2 has not compiled the vector code so far, and never does on x86-64 without AVX2";

  private static final AtomicLong scalarWork = new AtomicLong();
  private static final AtomicBoolean threadStarted = new AtomicBoolean();
  private static final AtomicBoolean timedOut = new AtomicBoolean();
  private static final ReentrantLock lock = new ReentrantLock();
  private static volatile @Nullable Passes compiled;
  private static volatile boolean backgroundMode;
  private static volatile long nextRoundNanos = System.nanoTime();

  // Guarded by the lock.
  private static @Nullable JitWarmUpWorkload workload;
  private static long roundCount;

  private JitWarmUp() {}

  /** Returns the vector loops once they are compiled. */
  static @Nullable Passes getCompiledPasses() {
    return compiled;
  }

  static String describeImplementation() {
    return compiled == null && timedOut.get()
        ? "scalar: " + TIMEOUT_REASON
        : VectorApiSupport.describeImplementation();
  }

  /** Counts scalar work, and may run one round or start the background thread. Never blocks. */
  static void recordScalarWork(long valueCount) {
    long total = scalarWork.addAndGet(valueCount);
    if (backgroundMode) {
      if (total >= BACKGROUND_THRESHOLD) {
        startBackgroundThread();
      }
    } else if (total >= CALLER_THRESHOLD) {
      runRoundIfDue();
    }
  }

  /** Warms up on this thread. After a timeout or an interrupt, the background thread continues. */
  static void runUntilCompiled() {
    JitWarmUpTimeout timeout = new JitWarmUpTimeout();
    while (VectorApiSupport.isAvailable() && compiled == null && !timedOut.get()) {
      if (timeout.hasExpired() && timedOut.compareAndSet(false, true)) {
        VectorApiSupport.logScalarFallback(TIMEOUT_REASON);
      }
      if (timedOut.get() || Thread.currentThread().isInterrupted()) {
        enableBackgroundMode();
        startBackgroundThread();
        return;
      }
      runRoundAndSleep();
    }
  }

  static void enableBackgroundMode() {
    backgroundMode = true;
  }

  private static void startBackgroundThread() {
    if (threadStarted.compareAndSet(false, true)) {
      Thread.ofPlatform().daemon().name("backdrift-warm-up").start(JitWarmUp::runInBackground);
    }
  }

  private static void runInBackground() {
    try {
      while (compiled == null && !Thread.currentThread().isInterrupted()) {
        runRoundAndSleep();
      }
    } finally {
      // After an interrupt or an error, further scalar work starts another thread.
      threadStarted.set(compiled != null);
    }
  }

  private static void runRoundAndSleep() {
    runRoundIfDue();
    if (compiled == null) {
      LockSupport.parkNanos(Math.max(ROUND_INTERVAL_NANOS, nextRoundNanos - System.nanoTime()));
    }
  }

  private static void runRoundIfDue() {
    if (!lock.tryLock()) {
      return;
    }
    try {
      if (compiled != null || System.nanoTime() - nextRoundNanos < 0) {
        return;
      }
      if (workload == null) {
        workload = new JitWarmUpWorkload();
      }
      if (workload.runRound()) {
        compiled = workload.getPasses();
      }
      long backoff = Math.max(0, ++roundCount - BACKOFF_START_ROUND);
      nextRoundNanos = System.nanoTime() + ROUND_INTERVAL_NANOS * (1 + backoff);
    } finally {
      lock.unlock();
    }
  }
}
