package dev.backdrift.sampler;

import static dev.backdrift.sampler.text.Checks.invalid;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.util.Objects.requireNonNull;

import dev.backdrift.sampler.data.RowCodec;
import dev.backdrift.sampler.model.WorkerPool;
import dev.backdrift.sampler.run.CancellationToken;
import dev.backdrift.sampler.run.InputBuffer;
import dev.backdrift.sampler.run.ModelContext;
import dev.backdrift.sampler.run.ModelLifecycle;
import dev.backdrift.sampler.run.PreparedProgram;
import dev.backdrift.sampler.run.RowIndexRanges;
import dev.backdrift.sampler.run.SampleDecoder;
import dev.backdrift.sampler.run.SamplingLoop;
import dev.backdrift.sampler.run.TileInputs;
import dev.backdrift.sampler.run.TileSampler;
import dev.backdrift.sampler.run.imputation.Imputer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ThreadFactory;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Buffers for sampling on the caller's thread. Setting inputs and sampling allocate nothing, take
 * no lock and start no thread. Helpers, if it has any, sleep between calls.
 *
 * <p>A workspace serves one call at a time, from any thread; a second call at once throws {@link
 * IllegalStateException}. {@link #cancel} and {@link #close} may come from any thread at any time.
 * Keep it for many calls, and close it when done; closing the model closes it too. A call that
 * throws leaves the output untouched and the workspace usable.
 */
public final class Workspace implements AutoCloseable {
  /** Row numbers stay below this. */
  public static final long MAX_ROWS = RowIndexRanges.LIMIT;

  /**
   * Where a model has no limit, a row with a value beyond this, in its units, may have diverged.
   */
  public static final int FAR = 10;

  static final int MAX_HELPERS = 63;
  static final ThreadFactory HELPERS =
      Thread.ofPlatform().daemon().name("backdrift-helper").factory();

  private final ModelContext context;
  private final Plan plan;
  private final ModelLifecycle.SessionLease lease;
  private final CancellationToken cancellation;
  private final Arena arena;

  /** Of a row in the user's units. */
  private final int width;

  private final TileInputs inputs;
  private final Input[] conditions;
  private final Input start;
  private final Input from;
  private final Input known;
  private final RowIndexRanges rowIndices;
  private final SamplingLoop loop;
  private final RetryingSampler sampler;
  private final SampleDecoder decoder;
  private @Nullable WorkerPool helperPool;

  Workspace(
      PreparedProgram prepared,
      Plan plan,
      ModelLifecycle.SessionLease lease,
      CancellationToken cancellation,
      Arena arena,
      int capacity) {
    this.plan = plan;
    this.lease = lease;
    this.cancellation = cancellation;
    this.arena = arena;
    context = prepared.context();
    width = context.codec().userWidth();
    inputs = new TileInputs(context, plan.resolved, lease, arena, capacity);
    conditions = inputs.conditions.stream().map(Input::new).toArray(Input[]::new);
    start = new Input(inputs.start);
    from = new Input(inputs.from);
    known = new Input(inputs.known);
    rowIndices = new RowIndexRanges(capacity);
    loop = new SamplingLoop(prepared, lease, cancellation, inputs, arena, capacity);
    TileSampler tileSampler =
        inputs.imputes ? Imputer.attachTo(loop, prepared.program(), inputs, arena) : loop;
    sampler = new RetryingSampler(prepared, plan, loop, tileSampler, inputs, rowIndices);
    decoder =
        new SampleDecoder(
            context.codec(),
            sampler.states,
            inputs.imputes ? inputs.known : null,
            plan.returnsState());
  }

  /** Called before the first call. */
  Workspace withHelpers(int count, ThreadFactory threads) {
    if (count > 0) {
      helperPool = new WorkerPool(count, threads);
      lease.onClose(helperPool::close);
      loop.shareWith(helperPool, arena);
    }
    return this;
  }

  /** Returns the most rows that one call takes. */
  public int rows() {
    return rowIndices.capacity();
  }

  /** Returns a condition, which takes the user's units. Each must be set before sampling. */
  public Input input(String name) {
    return conditions[ModelContext.indexOf(context.signature(), name)];
  }

  /**
   * Returns the initial states, as the process defines them and in the model's units. While they
   * are unset, they are drawn.
   */
  public Input start() {
    return start;
  }

  /**
   * Returns clean samples in the user's units, such as the last plan of a control loop. A call
   * noises them to the start level, under its seed.
   */
  public Input from() {
    if (!plan.needsStart()) {
      throw new IllegalArgumentException(
          "from requires a sampler with a start level, but this one has none");
    }
    return from;
  }

  /** Returns the values to keep, in the user's units and with NaN where a value is unknown. */
  public Input known() {
    if (!inputs.imputes) {
      throw new IllegalArgumentException(
          "known values require a sampler that was built to impute, but this one has 0 passes");
    }
    return known;
  }

  /** Samples as many rows as the workspace has, numbered from {@code firstRow}. */
  public void sample(long seed, long firstRow, float[] out) {
    sample(seed, firstRow, rows(), out);
  }

  /** Samples as many rows as the workspace has, as float32s at the start of a segment. */
  public void sample(long seed, long firstRow, MemorySegment out) {
    sample(seed, firstRow, rows(), out);
  }

  /**
   * Writes samples at the start of an array.
   *
   * @throws NonFiniteException if a row diverges or is not finite, and is not drawn again
   * @throws CancellationException if the call is cancelled or runs past its timeout
   */
  public void sample(long seed, long firstRow, int rows, float[] out) {
    sampleInto(seed, firstRow, null, rows, out);
  }

  /** Writes samples as float32s at the start of a segment, and fails as the array form does. */
  public void sample(long seed, long firstRow, int rows, MemorySegment out) {
    sampleInto(seed, firstRow, null, rows, out);
  }

  /** Samples the first {@code rows} of these row numbers, which may come in any order. */
  public void sample(long seed, long[] rowNumbers, int rows, float[] out) {
    sampleInto(seed, 0, requireNonNull(rowNumbers), rows, out);
  }

  /** Does the same, with all digits of the {@linkplain Denoiser#doubleColumns() double columns}. */
  public void sample(long seed, long[] rowNumbers, int rows, double[] out) {
    sampleInto(seed, 0, requireNonNull(rowNumbers), rows, out);
  }

  /** Returns whether a row of the last call, counting from 0, had to be drawn again. */
  public boolean wasRedrawn(int row) {
    return sampler.attemptCounts[row] > 1;
  }

  /** Stops the running call at its next step, and every later call until {@link #resume}. */
  public void cancel() {
    cancellation.setCancelled(true);
  }

  /** Lets calls run again after {@link #cancel}. */
  public void resume() {
    cancellation.setCancelled(false);
  }

  /** Gives each later call this long before it throws {@link DeadlineException}; null for none. */
  public void timeout(@Nullable Duration timeout) {
    cancellation.setTimeout(timeout);
  }

  /**
   * Makes a call that would pass its timeout return the latest clean estimate, with the known
   * values, instead of throwing. It ends after the last step that fits, and always takes the first.
   */
  public void estimateAtDeadline(boolean estimates) {
    if (estimates && plan.returnsState()) {
      throw new IllegalArgumentException(
          "estimateAtDeadline must be false for a sampler that returns a noisy state, got true");
    }
    cancellation.setReturnsEstimate(estimates);
  }

  /** Returns whether the last call ran out of time, and so gave estimates. */
  public boolean wasCutShort() {
    return sampler.timedOut;
  }

  /**
   * Passes each step of later calls to an observer; null for none. It counts as a use of the
   * workspace.
   */
  public void observe(@Nullable EstimateObserver observer) {
    lease.enter();
    try {
      loop.setListener(observer == null ? null : createListener(observer));
    } finally {
      lease.leave();
    }
  }

  /** Stops a running call, waits for it, and frees the buffers. A second close does nothing. */
  @Override
  public void close() {
    lease.close();
  }

  /** Samples a tile of a request, which has already started the timeout. */
  Tile sampleTile(long seed, long firstRow, int rows) {
    lease.enter();
    try {
      rowIndices.setRange(firstRow, rows);
      computeSamples(seed, decoder.samples.length);
    } finally {
      endCall();
    }
    List<Long> redrawn =
        IntStream.range(0, rows).filter(this::wasRedrawn).mapToObj(row -> firstRow + row).toList();
    return new Tile(
        firstRow, rows, decoder.samples, decoder.doubleSamples, redrawn, sampler.farRowCount);
  }

  private SamplingLoop.EstimateListener createListener(EstimateObserver observer) {
    RowCodec codec = context.codec();
    float[] states = new float[sampler.states.length];
    float[] decoded = codec.decodesInPlace() ? states : new float[decoder.samples.length];
    return (step, rows, estimates) -> {
      MemorySegment.copy(estimates, JAVA_FLOAT, 0, states, 0, rows.rowCount() * codec.modelWidth());
      codec.decode(states, decoded, rows.rowCount());
      observer.estimated(step, rows.firstRowIndex(0), rows.rowCount(), decoded);
    };
  }

  /**
   * Samples the rows with these indices, or if they are null those from {@code firstRow}.
   *
   * @param out an array of floats or doubles, or a segment of floats
   */
  private void sampleInto(
      long seed, long firstRow, long @Nullable [] indices, int rows, Object out) {
    lease.enter();
    try {
      cancellation.start(null);
      if (indices == null) {
        rowIndices.setRange(firstRow, rows);
      } else {
        rowIndices.setIndices(indices, rows);
      }
      computeSamples(seed, InputBuffer.countValues(out));
      if (out instanceof MemorySegment segment) {
        MemorySegment.copy(decoder.samples, 0, segment, JAVA_FLOAT_UNALIGNED, 0, rows * width);
      } else if (out instanceof double[] doubles) {
        for (int i = 0; i < rows * width; i++) {
          doubles[i] =
              decoder.doubleSamples == null ? decoder.samples[i] : decoder.doubleSamples[i];
        }
      } else {
        System.arraycopy(decoder.samples, 0, out, 0, rows * width);
      }
    } finally {
      endCall();
    }
  }

  private void endCall() {
    if (helperPool != null) {
      helperPool.rest();
    }
    lease.leave();
  }

  private void computeSamples(long seed, long outputLength) {
    int rows = rowIndices.rowCount();
    if (outputLength < (long) rows * width) {
      throw invalid(
          "out must hold at least %d values for %d rows of width %d, got %d",
          (long) rows * width, rows, width, outputLength);
    }
    inputs.requireRows(rows);
    sampler.sample(seed);
    int overflowedRow = decoder.decode(rows);
    if (overflowedRow >= 0) {
      throw NonFiniteException.notFinite(
          rowIndices.getRowIndex(overflowedRow), plan.steps(), plan, 1);
    }
  }
}
