package dev.backdrift.sampler.model;

import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * A calling thread and its helpers, which do each job's shares between them, without allocating.
 *
 * <p>A share belongs to whoever claims it first. Each worker tries its own before the others', so
 * it usually meets the same weights at every step, and a helper that is asleep, descheduled or dead
 * holds nobody up unless it is in the middle of a share. Helpers spin from the first job until
 * {@link #rest}. One thread at a time may call the pool, but any may close it.
 */
public final class WorkerPool implements AutoCloseable {
  /** Longs between two counters, so that no pair of cache lines holds both. */
  private static final int PADDING = 16;

  /** After this many spins, a waiting thread offers its core to one that has work. */
  private static final int SPINS = 2000;

  private static final int JOB = PADDING;
  private static final int DONE = 2 * PADDING;
  private static final int CLAIMS = 3 * PADDING;

  /** One share of the current job. What the caller wrote before {@link #run} is visible to it. */
  @FunctionalInterface
  public interface Task {
    /** Does a share on the thread of a worker, of which the caller is 0. */
    void run(int share, int worker);
  }

  private final Thread[] helpers;

  /** The current job's number, the shares of all jobs that are done, and each share's last job. */
  private final AtomicLongArray counters;

  private final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();

  /** Published to the helpers by the job's number. */
  private Task work = (_, _) -> {};

  private volatile boolean awake;
  private volatile boolean closed;

  /** Starts helpers, which sleep until they are needed. */
  public WorkerPool(int count, ThreadFactory threads) {
    helpers = new Thread[count];
    counters = new AtomicLongArray(CLAIMS + (count + 2) * PADDING);
    try {
      for (int i = 0; i < count; i++) {
        int worker = i + 1;
        helpers[i] = threads.newThread(() -> help(worker));
        helpers[i].start();
      }
    } catch (RuntimeException | Error e) {
      close();
      throw e;
    }
  }

  /** Returns the shares of each job: one for each helper, and one for the caller. */
  public int size() {
    return helpers.length + 1;
  }

  /** Has the helpers look for work now, as waking takes a moment. */
  public void wake() {
    if (!awake) {
      awake = true;
      unparkAll();
    }
  }

  /** Lets the helpers sleep. */
  public void rest() {
    awake = false;
  }

  /** Does every share, and returns once none is running. It then throws the first failure. */
  public void run(Task shares) {
    work = shares;
    wake();
    long job = counters.get(JOB) + 1;
    counters.set(JOB, job);
    claim(job, 0);
    for (int spinCount = 0; counters.get(DONE) < job * size(); ) {
      spinCount = pause(spinCount);
    }
    Throwable failed = failure.get();
    if (failed != null) {
      failure.set(null);
      if (failed instanceof Error error) {
        throw error;
      }
      throw (RuntimeException) failed;
    }
  }

  /** Ends the helpers, without waiting for them. A job that is running still gets done. */
  @Override
  public void close() {
    closed = true;
    unparkAll();
  }

  private void help(int worker) {
    long seen = 0;
    for (int spinCount = 0; !closed; ) {
      long job = counters.get(JOB);
      if (job != seen) {
        seen = job;
        spinCount = 0;
        claim(job, worker);
      } else if (awake) {
        spinCount = pause(spinCount);
      } else {
        // An interrupt would keep the thread from ever sleeping again.
        var _ = Thread.interrupted();
        LockSupport.park(this);
      }
    }
  }

  /** All shares of a job are claimed before the next begins, so a late worker finds none. */
  private void claim(long job, int worker) {
    for (int i = 0; i < size(); i++) {
      int share = (worker + i) % size();
      int claimIndex = CLAIMS + share * PADDING;
      if (counters.get(claimIndex) == job - 1 && counters.compareAndSet(claimIndex, job - 1, job)) {
        try {
          work.run(share, worker);
        } catch (RuntimeException | Error e) {
          failure.compareAndSet(null, e);
        } finally {
          counters.incrementAndGet(DONE);
        }
      }
    }
  }

  @SuppressWarnings("ThreadPriorityCheck") // With more threads than cores, spinning alone starves.
  private static int pause(int spinCount) {
    if (spinCount < SPINS) {
      Thread.onSpinWait();
      return spinCount + 1;
    }
    Thread.yield();
    return spinCount;
  }

  private void unparkAll() {
    for (Thread helper : helpers) {
      LockSupport.unpark(helper);
    }
  }
}
