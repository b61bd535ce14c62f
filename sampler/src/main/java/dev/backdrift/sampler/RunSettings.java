package dev.backdrift.sampler;

import static dev.backdrift.sampler.text.Checks.requireInRange;

import dev.backdrift.sampler.run.RowIndexRanges;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Which rows a run makes, and how it splits the work. Requests, jobs, comparisons and Spark each
 * hold one. Immutable: each {@code with} method returns a changed copy.
 *
 * @param seed empty if one is to be drawn
 * @param first the number of the first row
 * @param threads the caller's thread among them
 * @param batch the rows in a tile; empty if the model chooses
 */
public record RunSettings(OptionalLong seed, long first, int threads, OptionalInt batch) {
  /** A drawn seed, from row 0, on the caller's thread. */
  public static final RunSettings DEFAULT =
      new RunSettings(OptionalLong.empty(), 0, 1, OptionalInt.empty());

  private static final int MAX_THREADS = 4096;

  /** Drawn seeds stay short to type, and exact in every JSON reader. */
  private static final long SEED_BOUND = 1_000_000_000_000_000L;

  /** Checks what does not depend on the model or on the number of rows. */
  public RunSettings {
    requireInRange("threads", threads, 1, MAX_THREADS);
  }

  /** Sets the seed. */
  public RunSettings withSeed(long value) {
    return new RunSettings(OptionalLong.of(value), first, threads, batch);
  }

  /** Sets the number of the first row. */
  public RunSettings withFirst(long row) {
    return new RunSettings(seed, row, threads, batch);
  }

  /** Sets the number of threads. */
  public RunSettings withThreads(int count) {
    return new RunSettings(seed, first, count, batch);
  }

  /** Sets the rows in a tile. */
  public RunSettings withBatch(int rows) {
    return new RunSettings(seed, first, threads, OptionalInt.of(rows));
  }

  /** Returns the seed, or draws a new one each time if there is none. */
  public long seedOrDrawn() {
    return seed.orElseGet(() -> ThreadLocalRandom.current().nextLong(SEED_BOUND));
  }

  /** Refuses a number of rows whose numbers would not all lie below 2^40. */
  public void requireRows(long rows) {
    RowIndexRanges.validateRange(first, rows);
  }
}
