package dev.backdrift.sampler.run;

import dev.backdrift.sampler.run.ModelLifecycle.SessionLease;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import org.jspecify.annotations.Nullable;

/**
 * Hands tiles of rows to threads, and their results to a writer in order. Used once. When a tile
 * fails, every tile before it is still written, and none after it.
 */
public final class TileRunner<T> {
  /** Results that may wait for a slower tile, for each thread. */
  private static final int MAX_PENDING_PER_THREAD = 4;

  /** Computes a tile's result from the current inputs. */
  @FunctionalInterface
  public interface TileFunction<T> {
    T compute(long firstRow, int rows);
  }

  /** One thread's share of the work. The feeders of all workers read in row order. */
  public record Worker<T>(SessionLease lease, InputFeeder feeder, TileFunction<T> function)
      implements AutoCloseable {
    @Override
    public void close() {
      lease.close();
    }
  }

  public interface Job<T> {
    /** Called on the worker's thread, with an arena that is confined to it. */
    Worker<T> open(SessionLease lease, Arena arena, int tileRows);

    void write(T result) throws IOException;
  }

  private final RunContext context;
  private final Job<T> job;
  private final long rows;
  private final int tileRows;
  private final int threads;

  /** Whether a virtual caller keeps its carrier while it waits, to return by its deadline. */
  private volatile boolean callerSpins;

  private final SpinningMonitor reading = new SpinningMonitor(() -> callerSpins);
  private final SpinningMonitor lock = new SpinningMonitor(() -> callerSpins);
  private final Map<Long, T> finished = new HashMap<>();
  private long assignedCount;
  private long writtenCount;

  /** The number of tiles to write, which a failure lowers. */
  private long tileLimit;

  private int activeWorkerCount;
  private boolean writing;
  private @Nullable Throwable failure;

  public TileRunner(RunContext context, Job<T> job, long rows, int tileRows, int threads) {
    this.context = context;
    callerSpins = context.cancellation().hasTimeout();
    this.job = job;
    this.rows = rows;
    this.tileRows = tileRows;
    tileLimit = Math.ceilDiv(rows, tileRows);
    this.threads = (int) Math.min(threads, tileLimit);
  }

  /** Works on this thread too, so that a busy executor delays nothing. */
  public void run(Executor executor) {
    try {
      for (int helper = 1; helper < threads; helper++) {
        executor.execute(this::runHelper);
      }
    } catch (RejectedExecutionException _) {
      // The threads that did start do all the work.
    } catch (RuntimeException | Error e) {
      recordFailure(0, e);
    }
    runWorker();
    try (var _ = lock.lock()) {
      while (activeWorkerCount > 0) {
        lock.awaitSignal();
      }
      switch (failure) {
        case null -> {}
        case IOException e -> throw new UncheckedIOException(e.getMessage(), e);
        case RuntimeException e -> throw e;
        case Error e -> throw e;
        default -> throw new IllegalStateException(failure);
      }
    }
  }

  private void runHelper() {
    if (Thread.currentThread().isVirtual()) {
      // This helper may need the carrier that the caller would spin on.
      callerSpins = false;
    }
    runWorker();
  }

  private void runWorker() {
    if (!registerWorker()) {
      return;
    }
    try (Arena arena = Arena.ofConfined();
        Worker<T> worker =
            context.model().lifecycle().withNewLease(lease -> job.open(lease, arena, tileRows))) {
      for (long tile = readNextTile(worker); tile >= 0; tile = readNextTile(worker)) {
        try {
          long firstRow = context.firstRow() + tile * tileRows;
          worker.feeder.apply(firstRow, getRowCount(tile));
          submitResult(tile, worker.function.compute(firstRow, getRowCount(tile)));
        } catch (Throwable e) {
          recordFailure(tile, e);
        }
      }
    } catch (Throwable e) {
      recordFailure(0, e);
    } finally {
      deregisterWorker();
    }
  }

  private void deregisterWorker() {
    try (var _ = lock.lock()) {
      activeWorkerCount--;
      lock.signalAll();
    }
  }

  /** A helper that starts after the last tile was assigned has nothing to set up. */
  private boolean registerWorker() {
    try (var _ = lock.lock()) {
      boolean needed = assignedCount < tileLimit;
      activeWorkerCount += needed ? 1 : 0;
      return needed;
    }
  }

  private long readNextTile(Worker<T> worker) {
    long tile = 0;
    reading.lock();
    try {
      tile = acquireNextTile();
      if (tile >= 0) {
        worker.feeder.read(getRowCount(tile));
      }
      return tile;
    } catch (Throwable e) {
      recordFailure(tile, e);
      return -1;
    } finally {
      reading.close();
    }
  }

  private long acquireNextTile() {
    try (var _ = lock.lock()) {
      while (assignedCount < tileLimit
          && assignedCount - writtenCount >= (long) MAX_PENDING_PER_THREAD * threads) {
        lock.awaitSignal();
      }
      return assignedCount < tileLimit ? assignedCount++ : -1;
    }
  }

  /** A worker that finds no other writing writes all results that are next in order. */
  private void submitResult(long tile, T result) {
    try (var _ = lock.lock()) {
      finished.put(tile, Objects.requireNonNull(result, "a sink encoded a tile as null"));
      while (!writing && writtenCount < tileLimit) {
        long nextTile = writtenCount;
        T ready = finished.remove(nextTile);
        if (ready == null) {
          return;
        }
        writing = true;
        lock.close();
        try {
          job.write(ready);
        } catch (Throwable e) {
          recordFailure(nextTile, e);
        } finally {
          lock.lock();
        }
        writing = false;
        writtenCount++;
        lock.signalAll();
      }
    }
  }

  private void recordFailure(long tile, Throwable cause) {
    try (var _ = lock.lock()) {
      if (tile < tileLimit) {
        tileLimit = tile;
        failure = cause;
        lock.signalAll();
      }
    }
  }

  private int getRowCount(long tile) {
    return (int) Math.min(tileRows, rows - tile * tileRows);
  }
}
