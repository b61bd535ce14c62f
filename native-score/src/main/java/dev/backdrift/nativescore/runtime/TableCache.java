package dev.backdrift.nativescore.runtime;

import java.lang.foreign.Arena;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A model's tables, keyed by their list of times. Unreferenced tables are evicted, least recently
 * used first, to bound the total size. Thread-safe.
 *
 * <p>No method blocks: a virtual thread that waited for a lock would lose its carrier to CPU-bound
 * callers, which are never preempted. Threads that miss at once each build a table, and the
 * duplicates are evicted like any other entry.
 */
public final class TableCache<T> {
  static final long MAX_BYTES = 128 << 20;
  private static final int MAX_ENTRIES = 64;
  private static final int EVICTED = -1;

  private final Queue<Entry> entries = new ConcurrentLinkedQueue<>();

  /** Includes the tables that are being built. */
  private final AtomicLong totalBytes = new AtomicLong();

  private final AtomicLong accessCount = new AtomicLong();

  /** A reference-counted table. */
  public final class Entry {
    private final List<?> times;
    private final long byteCount;
    private final Arena arena;
    private final T table;
    private final AtomicInteger referenceCount = new AtomicInteger(1);
    private volatile long lastAccess;

    private Entry(List<?> times, long byteCount, Arena arena, T table) {
      this.times = times;
      this.byteCount = byteCount;
      this.arena = arena;
      this.table = table;
    }

    /** Returns the table, which is valid until {@link #release}. */
    public T getTable() {
      return table;
    }

    /** Drops the reference that one acquisition took. */
    public void release() {
      lastAccess = accessCount.incrementAndGet();
      if (referenceCount.decrementAndGet() == 0) {
        evictExcess();
      }
    }

    private boolean tryRetain() {
      return referenceCount.getAndUpdate(count -> count == EVICTED ? count : count + 1) != EVICTED;
    }

    private void free() {
      entries.remove(this);
      arena.close();
      totalBytes.addAndGet(-byteCount);
    }
  }

  /** Returns the entry for {@code times}, building its table of {@code byteCount} on a miss. */
  public Entry acquire(List<?> times, long byteCount, Function<Arena, T> factory) {
    return Objects.requireNonNull(tryAcquire(times, byteCount, Long.MAX_VALUE, factory));
  }

  /** As {@link #acquire}, but null if the referenced tables would then exceed {@code maxBytes}. */
  @SuppressWarnings("MustBeClosedChecker") // The entry owns the arena.
  @Nullable Entry tryAcquire(
      List<?> times, long byteCount, long maxBytes, Function<Arena, T> factory) {
    for (Entry entry : entries) {
      if (entry.times.equals(times) && entry.tryRetain()) {
        return entry;
      }
    }
    if (byteCount > maxBytes) {
      return null;
    }
    totalBytes.addAndGet(byteCount);
    evictExcess();
    if (totalBytes.get() > maxBytes) {
      totalBytes.addAndGet(-byteCount);
      return null;
    }
    Arena arena = Arena.ofShared();
    try {
      Entry entry = new Entry(times, byteCount, arena, factory.apply(arena));
      entries.add(entry);
      return entry;
    } catch (RuntimeException | Error e) {
      arena.close();
      totalBytes.addAndGet(-byteCount);
      throw e;
    }
  }

  long getTotalBytes() {
    return totalBytes.get();
  }

  /** Frees all tables, referenced or not. No other call may run concurrently. */
  public void close() {
    entries.forEach(Entry::free);
  }

  private void evictExcess() {
    while (totalBytes.get() > MAX_BYTES || entries.size() > MAX_ENTRIES) {
      Entry oldest =
          entries.stream()
              .filter(entry -> entry.referenceCount.get() == 0)
              .min(Comparator.comparingLong(entry -> entry.lastAccess))
              .orElse(null);
      if (oldest == null) {
        return;
      }
      if (oldest.referenceCount.compareAndSet(0, EVICTED)) {
        oldest.free();
      }
    }
  }
}
