package dev.backdrift.sampler.run;

import dev.backdrift.kernel.Kernel;
import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Ends a run between steps on a cancellation, an interrupt or a timeout. */
public final class CancellationToken {
  private static final long NO_TIMEOUT = Long.MAX_VALUE;

  private final Supplier<CancellationException> timeoutException;
  private volatile boolean cancelled;
  private volatile long timeoutNanos = NO_TIMEOUT;
  private volatile boolean returnsEstimate;
  private boolean endsEarly;
  private long lastStepEndNanos;
  private long minStepNanos;
  private long startNanos;
  private long allowedNanos = NO_TIMEOUT;
  private @Nullable Thread interruptible;

  /** Takes the factory of the exception that a timeout throws. */
  public CancellationToken(Supplier<CancellationException> timeoutException) {
    this.timeoutException = timeoutException;
  }

  public void setCancelled(boolean value) {
    cancelled = value;
  }

  public void setTimeout(@Nullable Duration timeout) {
    if (timeout != null) {
      // A warm-up round on the caller's thread cannot be interrupted, and the first loads classes.
      Kernel.warmUpInBackground();
    }
    timeoutNanos =
        timeout == null ? NO_TIMEOUT : Math.max(0, TimeUnit.NANOSECONDS.convert(timeout));
  }

  /**
   * Whether later runs end early with an estimate, and not late with an exception. For one thread's
   * runs only.
   */
  public void setReturnsEstimate(boolean value) {
    returnsEstimate = value;
  }

  /** Starts the timeout. Called before any other thread checks this token. */
  public void start(@Nullable Thread thread) {
    interruptible = thread;
    allowedNanos = timeoutNanos;
    endsEarly = returnsEstimate && allowedNanos != NO_TIMEOUT;
    if (allowedNanos != NO_TIMEOUT) {
      startNanos = System.nanoTime();
      lastStepEndNanos = startNanos;
      minStepNanos = NO_TIMEOUT;
    }
  }

  public boolean hasTimeout() {
    return timeoutNanos != NO_TIMEOUT;
  }

  public void throwIfCancelled() {
    if (cancelled || (interruptible != null && interruptible.isInterrupted())) {
      throw new CancellationException("sampling was cancelled");
    }
    if (allowedNanos != NO_TIMEOUT
        && !endsEarly
        && System.nanoTime() - startNanos >= allowedNanos) {
      throw timeoutException.get();
    }
  }

  /**
   * Called once for each step. It assumes the shortest step time so far, so that one pause does not
   * end the run early.
   */
  boolean wouldNextStepTimeOut() {
    if (!endsEarly) {
      return false;
    }
    long now = System.nanoTime();
    minStepNanos = Math.min(minStepNanos, now - lastStepEndNanos);
    lastStepEndNanos = now;
    return now - startNanos + minStepNanos >= allowedNanos;
  }
}
