package dev.backdrift.sampler.run;

import dev.backdrift.sampler.model.ScoreModel;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the call order that {@link ScoreModel} promises. Sampling touches only its own lease; a
 * closer marks the leases, and waits for each to be released.
 *
 * <p>Only closing blocks. A virtual thread that blocked elsewhere, even on a bin of a hash map,
 * would lose its carrier to CPU-bound callers and miss its deadline.
 */
public final class ModelLifecycle {
  private static final long WAIT_NANOS = 100_000;

  private final ScoreModel model;
  private final ReentrantReadWriteLock closeLock = new ReentrantReadWriteLock();
  private final AtomicLong nextLeaseId = new AtomicLong();
  private final Set<SessionLease> leases =
      new ConcurrentSkipListSet<>(Comparator.comparingLong(lease -> lease.id));
  private volatile boolean closeRequested;
  private boolean closed;

  public ModelLifecycle(ScoreModel model) {
    this.model = model;
  }

  /** Runs set-up work on the model, which cannot close meanwhile. */
  public <T> T whileOpen(Supplier<T> work) {
    // Testing the flag first keeps callers that retry from starving the write lock.
    if (closeRequested || !closeLock.readLock().tryLock()) {
      throw createClosedException();
    }
    try {
      if (closeRequested) {
        throw createClosedException();
      }
      return work.get();
    } finally {
      closeLock.readLock().unlock();
    }
  }

  /** Builds something around a new lease, which is closed again if that fails. */
  public <T> T withNewLease(Function<SessionLease, T> build) {
    return whileOpen(() -> {
      SessionLease lease = new SessionLease();
      leases.add(lease);
      try {
        return build.apply(lease);
      } catch (RuntimeException | Error e) {
        lease.close();
        throw e;
      }
    });
  }

  public void close() {
    if (closeLock.getReadHoldCount() > 0) {
      throw createReentrantCloseException();
    }
    leases.forEach(SessionLease::requireOutside);
    closeRequested = true;
    closeLock.writeLock().lock();
    try {
      if (!closed) {
        closed = true;
        leases.forEach(lease -> lease.closing = true);
        leases.forEach(SessionLease::close);
        model.close();
      }
    } finally {
      closeLock.writeLock().unlock();
    }
  }

  private static IllegalStateException createClosedException() {
    return new IllegalStateException("the model is closed");
  }

  private static IllegalStateException createReentrantCloseException() {
    return new IllegalStateException("cannot close from inside a call to the model");
  }

  /** Exclusive access to a set of sessions, for one thread at a time. */
  public final class SessionLease {
    private final long id = nextLeaseId.getAndIncrement();
    private final AtomicReference<@Nullable Thread> owner = new AtomicReference<>();
    private final List<Runnable> releases = new ArrayList<>();
    private volatile boolean closing;

    /** Runs when the lease closes, before whatever was added earlier. */
    public void onClose(Runnable release) {
      releases.add(release);
    }

    public void enter() {
      if (!owner.compareAndSet(null, Thread.currentThread())) {
        throw new IllegalStateException("a workspace serves one call at a time, and is in use");
      }
      if (closing) {
        leave();
        checkOpen();
      }
    }

    public void leave() {
      owner.setRelease(null);
    }

    void checkOpen() {
      if (closing) {
        throw new IllegalStateException("the workspace or its model is closed");
      }
    }

    public void close() {
      requireOutside();
      closing = true;
      // A thread that enters from now on sees the flag, and throws.
      while (owner.get() != null) {
        LockSupport.parkNanos(WAIT_NANOS);
      }
      synchronized (this) {
        while (!releases.isEmpty()) {
          releases.removeLast().run();
        }
      }
      leases.remove(this);
    }

    private void requireOutside() {
      if (Thread.currentThread().equals(owner.get())) {
        throw createReentrantCloseException();
      }
    }
  }
}
