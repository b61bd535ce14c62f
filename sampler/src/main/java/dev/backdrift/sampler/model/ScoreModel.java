package dev.backdrift.sampler.model;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Optional;

/**
 * A denoising network, in phases, so that work can leave the sampling loop.
 *
 * <p>A model is handed to one {@code Denoiser}, which owns it from then on and orders the calls:
 * {@link #prepare} and {@link Prepared#open} may come from any threads at once; a {@link Session}
 * is used by one thread at a time; every session is closed before the model; and nothing is closed
 * twice, closed during a call, or called once closed.
 */
public interface ScoreModel extends AutoCloseable {

  /** Returns the shapes of the inputs and the output. */
  Signature signature();

  /** Does the work that depends on the time alone, once for each sampler. */
  Prepared prepare(List<Time> times);

  /** Returns how many rows one call should take for the best throughput. */
  default int preferredRows() {
    return Math.clamp(16_384 / signature().width(), 1, 4096);
  }

  /** Returns how to give tokens their own times, if the network has a time for each. */
  default Optional<TokenTimes> tokenTimes() {
    return Optional.empty();
  }

  @Override
  default void close() {}

  /** For a model that was trained with clean known tokens. Called as {@link #prepare} is. */
  @FunctionalInterface
  interface TokenTimes {
    /**
     * Prepares sessions whose buffers have one more condition at the end: the known values, shaped
     * like the state, with NaN where a value is unknown.
     *
     * @param cleanInput the time input of a known token
     */
    Prepared prepareWithCleanTokens(List<Time> times, double cleanInput);
  }

  /**
   * One point at which the model is evaluated.
   *
   * @param input the value of the network's time input
   * @param alphaBar the share of the state's variance that is signal
   */
  record Time(double input, double alphaBar) {}

  /** A model fixed to a list of times. Shared by threads, and reclaimed by the collector. */
  @FunctionalInterface
  interface Prepared {
    /**
     * Attaches the model to one workspace's buffers.
     *
     * @param arena for scratch memory; the caller closes it after the session
     */
    Session open(Buffers buffers, Arena arena);
  }

  /**
   * A workspace's off-heap float32 matrices: dense, row by row, aligned to 64 bytes, and fixed for
   * the session's life. The model writes {@code output} alone.
   *
   * @param rows the most rows that a call takes
   * @param conditions in the order of {@link Signature#conditions()}; whole numbers are floats too
   * @param output {@link Signature#outputWidth()} values for each row
   */
  record Buffers(
      int rows, MemorySegment state, List<MemorySegment> conditions, MemorySegment output) {}

  /** A model attached to buffers. Its two calls are the hot path, and should not allocate. */
  @FunctionalInterface
  interface Session extends AutoCloseable {
    /**
     * Offers threads to share each later call with, which must not change the bits. It comes before
     * any call, and the caller rests and closes the pool.
     */
    default void shareWith(WorkerPool workers, Arena arena) {}

    /**
     * Supplies a check that throws once the current call is cancelled or past its deadline. A
     * session runs it during long work on the conditions, from any thread, and lets its exception
     * end the call; the caller then binds again. It comes before any call.
     */
    default void setCancellationCheck(Runnable check) {}

    /** Takes the first {@code rows} rows of the conditions, which hold until the next call. */
    default void bind(int rows) {}

    /** Writes the output for the bound rows of the state, at the prepared time with this index. */
    void evaluate(int time, int rows);

    /**
     * Evaluates this session and {@code other}, which the same {@link Prepared} opened with as many
     * rows: the two branches of guidance. A model may serve both with one call of its network.
     */
    default void evaluatePair(Session other, int time, int rows) {
      evaluate(time, rows);
      other.evaluate(time, rows);
    }

    /** May come from another thread than the arena's, so it must not touch the arena's memory. */
    @Override
    default void close() {}
  }

  /** A whole model as one function. It must be safe to call from several threads. */
  @FunctionalInterface
  interface Function {
    /** Writes the first {@code rows} rows of the output. */
    void evaluate(Time time, Buffers buffers, int rows);
  }

  /** Returns a model with no work outside the loop. */
  static ScoreModel of(Signature signature, Function function) {
    return new ScoreModel() {
      @Override
      public Signature signature() {
        return signature;
      }

      @Override
      public Prepared prepare(List<Time> times) {
        return (buffers, _) -> (time, rows) -> function.evaluate(times.get(time), buffers, rows);
      }
    };
  }
}
