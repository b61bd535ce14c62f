package dev.backdrift.sampler.run;

import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;

/**
 * A lock with one condition, on which a virtual thread can spin before it parks. Parking gives up
 * the carrier, and the scheduler preempts no CPU-bound thread to give it back.
 */
final class SpinningMonitor implements AutoCloseable {
  /** Bounds the CPU time that is lost when the awaited thread is blocked in a source or a sink. */
  private static final long MAX_SPIN_NANOS = 250_000_000;

  private final ReentrantLock lock = new ReentrantLock();
  private final Condition condition = lock.newCondition();
  private final AtomicLong signalCount = new AtomicLong();
  private final BooleanSupplier spinningEnabled;

  SpinningMonitor(BooleanSupplier spinningEnabled) {
    this.spinningEnabled = spinningEnabled;
  }

  /** Acquires the lock, which {@link #close} releases. */
  SpinningMonitor lock() {
    if (!spinUntil(lock::tryLock)) {
      lock.lock();
    }
    return this;
  }

  @Override
  public void close() {
    lock.unlock();
  }

  void signalAll() {
    signalCount.incrementAndGet();
    condition.signalAll();
  }

  /** Releases the lock until a signal, uninterruptibly. */
  void awaitSignal() {
    long initialCount = signalCount.get();
    if (shouldSpin()) {
      close();
      spinUntil(() -> signalCount.get() != initialCount);
      lock();
    }
    while (signalCount.get() == initialCount) {
      condition.awaitUninterruptibly();
    }
  }

  private boolean shouldSpin() {
    return Thread.currentThread().isVirtual() && spinningEnabled.getAsBoolean();
  }

  private boolean spinUntil(BooleanSupplier predicate) {
    long startNanos = System.nanoTime();
    while (!predicate.getAsBoolean()) {
      if (!shouldSpin() || System.nanoTime() - startNanos > MAX_SPIN_NANOS) {
        return false;
      }
      Thread.onSpinWait();
    }
    return true;
  }
}
