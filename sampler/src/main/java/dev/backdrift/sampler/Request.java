package dev.backdrift.sampler;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.sampler.InputBindings.Label;
import dev.backdrift.sampler.InputBindings.Role;
import dev.backdrift.sampler.InputBindings.Target;
import dev.backdrift.sampler.InputBindings.Values;
import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.data.RowSource;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.run.Calibrator;
import dev.backdrift.sampler.run.CancellationToken;
import dev.backdrift.sampler.run.InputFeeder;
import dev.backdrift.sampler.run.InputValidator;
import dev.backdrift.sampler.run.ModelContext;
import dev.backdrift.sampler.run.ModelLifecycle.SessionLease;
import dev.backdrift.sampler.run.PreparedProgram;
import dev.backdrift.sampler.run.RunContext;
import dev.backdrift.sampler.run.TileRunner;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.Executor;
import java.util.function.IntToDoubleFunction;
import java.util.function.ObjIntConsumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A run of any size, in tiles. One thread describes and runs it; {@link #cancel} may come from any.
 * Memory follows the tile, and the samples do not depend on tiles or threads.
 *
 * <p>A run throws {@link NonFiniteException} for the first row that stays invalid, {@link
 * UncheckedIOException} if a source or sink fails, and {@link CancellationException} if it is
 * cancelled, times out, or its caller is interrupted. Every worker has stopped by then.
 */
public final class Request {

  private final PreparedProgram program;
  private final Plan plan;
  private final ModelContext context;
  private final int width;
  private final CancellationToken cancellation = new CancellationToken(DeadlineException::new);

  /** A supplier restarts an array for each run. */
  private InputBindings<Supplier<RowSource>> bindings = InputBindings.empty();

  private @Nullable EstimateObserver observer;
  private RunSettings settings = RunSettings.DEFAULT;

  private boolean ownsThreads = true;
  private Executor executor = task -> Thread.ofPlatform().daemon().name("backdrift").start(task);

  Request(PreparedProgram program, Plan plan) {
    this.program = program;
    this.plan = plan;
    context = program.context();
    width = context.codec().userWidth();
  }

  /** Replaces all inputs, such as with streams. Each source must be at the run's first row. */
  public Request inputs(InputBindings<RowSource> inputs) {
    bindings = inputs.mapSources((_, source) -> () -> source);
    return this;
  }

  /** Gives every sample this condition, in the user's units. */
  public Request input(String name, float... row) {
    return bindConstant(getCondition(name), view(row));
  }

  /**
   * Does the same, with all digits of the {@linkplain Denoiser#doubleColumns(String) double
   * columns}.
   */
  public Request input(String name, double[] row) {
    return bindConstant(getCondition(name), view(row));
  }

  /** Gives every sample these unsigned bytes, such as pixels, as the numbers 0 to 255. */
  public Request input(String name, byte[] row) {
    return bindConstant(getCondition(name), view(row));
  }

  /** Gives every sample the label of this name; an unknown one is refused with the nearest. */
  public Request input(String name, String label) {
    return input(name, resolveLabel(name, label));
  }

  /** Gives each sample its own condition, from an array of rows that is not copied. */
  public Request inputRows(String name, float[] rows) {
    return bindRows(getCondition(name), view(rows));
  }

  /** Does the same from doubles. */
  public Request inputRows(String name, double[] rows) {
    return bindRows(getCondition(name), view(rows));
  }

  /** Does the same from unsigned bytes. */
  public Request inputRows(String name, byte[] rows) {
    return bindRows(getCondition(name), view(rows));
  }

  /** Starts from these states, in the model's units: one row for all, or a row for each. */
  public Request start(float[] states) {
    return bindConstantOrRows(Target.START, view(states));
  }

  /**
   * Starts from these clean samples, in the user's units, noised to the start level: one row for
   * all, or a row for each.
   */
  public Request from(float[] samples) {
    return bindConstantOrRows(Target.FROM, view(samples));
  }

  /** Does the same from doubles. */
  public Request from(double[] samples) {
    return bindConstantOrRows(Target.FROM, view(samples));
  }

  /**
   * Shows each step's clean estimates to an observer, which several threads may call at once, each
   * for its own rows.
   */
  public Request observe(EstimateObserver observer) {
    this.observer = observer;
    return this;
  }

  /** Keeps these values, with NaN for unknown ones: one row for all, or a row for each. */
  public Request known(float[] values) {
    return bindConstantOrRows(Target.KNOWN, view(values));
  }

  /** Does the same from doubles. */
  public Request known(double[] values) {
    return bindConstantOrRows(Target.KNOWN, view(values));
  }

  /** Uses each row of the per-row inputs for this many consecutive samples. */
  public Request samplesPerRow(long count) {
    bindings = bindings.withRepeat(count);
    return this;
  }

  /** Sets the seed, the first row, the threads and the batch at once. */
  public Request settings(RunSettings settings) {
    settings.batch().ifPresent(context::validateTileRows);
    this.settings = settings;
    return this;
  }

  /** Sets the seed. Without one, every run draws its own. */
  public Request seed(long value) {
    return settings(settings.withSeed(value));
  }

  /** Numbers the samples from this row, so that shards of one seed never overlap. */
  public Request first(long row) {
    return settings(settings.withFirst(row));
  }

  /**
   * Uses the caller's thread and {@code count - 1} more, which end with the run. With fewer rows
   * than threads, they share each row's large layers.
   */
  public Request threads(int count) {
    return settings(settings.withThreads(count));
  }

  /** Uses the caller's thread and up to {@code count - 1} tasks on this executor. */
  public Request threads(int count, Executor executor) {
    this.executor = executor;
    ownsThreads = false;
    return threads(count);
  }

  /** Sets the rows in a tile; by default the model chooses. */
  public Request batch(int rows) {
    return settings(settings.withBatch(rows));
  }

  /** Ends a run that takes longer with {@link DeadlineException}. */
  public Request timeout(Duration timeout) {
    cancellation.setTimeout(timeout);
    return this;
  }

  /** Stops the run at its next step, and any later run of this request. */
  public void cancel() {
    cancellation.setCancelled(true);
  }

  /** Returns samples row by row, in the user's units. */
  public float[] sample(int rows) {
    float[] samples = new float[countValues(rows)];
    collect(
        rows,
        (tile, offset) -> System.arraycopy(tile.values(), 0, samples, offset, tile.rows() * width));
    return samples;
  }

  /**
   * Returns the same samples, with all digits of the {@linkplain Denoiser#doubleColumns() double
   * columns}.
   */
  public double[] sampleDoubles(int rows) {
    double[] samples = new double[countValues(rows)];
    collect(
        rows,
        (tile, offset) -> {
          for (int i = 0; i < tile.rows() * width; i++) {
            samples[offset + i] = tile.getValue(i);
          }
        });
    return samples;
  }

  private int countValues(int rows) {
    settings.requireRows(rows);
    if ((long) rows * width > Integer.MAX_VALUE - 8) {
      throw invalid(
          "rows must be at most %d to fit in an array, got %d; stream them instead",
          (Integer.MAX_VALUE - 8) / width, rows);
    }
    return rows * width;
  }

  /** Passes each tile, with the offset of its first value in the whole run. */
  private void collect(int rows, ObjIntConsumer<Tile> copy) {
    long first = settings.first();
    stream(
        rows,
        new TileSink<Tile>() {
          @Override
          public Tile encode(Tile tile) {
            copy.accept(tile, (int) (tile.firstRow() - first) * width);
            return tile;
          }

          @Override
          public void write(Tile copied) {}
        });
  }

  /** Hands samples to a sink. If a tile fails, all tiles before it have been written. */
  public <T> void stream(long rows, TileSink<T> sink) {
    Map<Target, InputFeeder.Feed> feeds = openFeeds();
    RunContext runContext = startRun(rows, feeds);
    run(
        runContext,
        rows,
        new TileRunner.Job<T>() {
          @Override
          public TileRunner.Worker<T> open(SessionLease lease, Arena arena, int tileRows) {
            Workspace workspace =
                new Workspace(program, plan, lease, cancellation, arena, tileRows)
                    .withHelpers(countHelpers(rows, tileRows), Workspace.HELPERS);
            workspace.observe(observer);
            InputFeeder feeder = new InputFeeder();
            feeds.forEach(
                (target, feed) -> feeder.connect(feed, target.getInput(workspace).values));
            return new TileRunner.Worker<>(
                lease,
                feeder,
                (firstRow, count) ->
                    sink.encode(workspace.sampleTile(runContext.seed(), firstRow, count)));
          }

          @Override
          public void write(T encoded) throws IOException {
            sink.write(encoded);
          }
        });
  }

  /**
   * Estimates Gamma at every level of the schedule from examples in the user's units, each under
   * its row of the conditions. To use the model's own samples, take {@code GammaEstimate} in the
   * analysis module: one wild sample would spoil every level, and it leaves those out.
   */
  public Calibration calibrate(long rows, RowSource data) {
    require(rows >= 2, "rows must be at least 2 for a calibration, got %d", rows);
    RunContext runContext = startRun(rows, openFeeds());
    List<Level> levels = context.properties().scheduler().process().levels();
    Calibrator calibrator =
        new Calibrator(runContext, levels, data, context.model() instanceof ClosedFormModel);
    run(runContext, rows, calibrator);
    return calibrator.result();
  }

  private RunContext startRun(long rows, Map<Target, InputFeeder.Feed> feeds) {
    settings.requireRows(rows);
    cancellation.start(Thread.currentThread());
    Map<String, InputFeeder.Feed> conditions = new LinkedHashMap<>();
    feeds.forEach((target, feed) -> {
      if (target.role() == Role.CONDITION) {
        conditions.put(target.name(), feed);
      }
    });
    return new RunContext(
        context, cancellation, settings.seedOrDrawn(), settings.first(), conditions);
  }

  private Map<Target, InputFeeder.Feed> openFeeds() {
    Map<Target, InputFeeder.Feed> feeds = new LinkedHashMap<>();
    for (var entry : bindings.constants().entrySet()) {
      double[] row =
          switch (entry.getValue()) {
            case Values values -> values.row();
            case Label label -> resolveLabel(entry.getKey().name(), label.name());
          };
      feeds.put(entry.getKey(), new InputFeeder.Feed(row, null));
    }
    for (var entry : bindings.sources().entrySet()) {
      RowSource rows =
          entry.getValue().get().repeat(getWidth(entry.getKey()), bindings.repeat(), 0);
      feeds.put(entry.getKey(), new InputFeeder.Feed(null, rows));
    }
    return feeds;
  }

  private double[] resolveLabel(String name, String label) {
    var validator = new InputValidator("input '" + name + "'", context.condition(name));
    return new double[] {validator.getLabelIndex(label, context.labels().get(name))};
  }

  /** Returns the threads that are left over for each worker, up to what the cores can run. */
  private int countHelpers(long rows, int tileRows) {
    long usable =
        ownsThreads ? Math.min(settings.threads(), Runtime.getRuntime().availableProcessors()) : 1;
    return Math.clamp(usable / Math.ceilDiv(rows, tileRows) - 1, 0, Workspace.MAX_HELPERS);
  }

  private <T> void run(RunContext runContext, long rows, TileRunner.Job<T> job) {
    int threads = settings.threads();
    long tileRows = settings.batch().orElse(0);
    if (tileRows == 0) {
      // Equal tiles, and as many for each thread, so that the threads end together.
      long rounds = Math.ceilDiv(rows, (long) context.preferredRows() * threads);
      tileRows = Math.ceilDiv(rows, Math.max(1, rounds * threads));
    }
    int capacity = Math.clamp(Math.min(tileRows, rows), 1, Integer.MAX_VALUE);
    new TileRunner<>(runContext, job, rows, capacity, threads).run(executor);
  }

  /** A caller's array of any numeric type. */
  private record ArrayView(int length, IntToDoubleFunction element) {}

  private static ArrayView view(float[] values) {
    return new ArrayView(values.length, i -> values[i]);
  }

  private static ArrayView view(double[] values) {
    return new ArrayView(values.length, i -> values[i]);
  }

  private static ArrayView view(byte[] values) {
    return new ArrayView(values.length, i -> Byte.toUnsignedInt(values[i]));
  }

  private Target getCondition(String name) {
    return Target.ofCondition(context.condition(name).name());
  }

  private int getWidth(Target target) {
    return switch (target.role()) {
      case CONDITION -> context.condition(target.name()).width();
      case START -> context.codec().modelWidth();
      case FROM, KNOWN -> width;
    };
  }

  private Request bindConstantOrRows(Target target, ArrayView values) {
    return values.length == getWidth(target)
        ? bindConstant(target, values)
        : bindRows(target, values);
  }

  private Request bindConstant(Target target, ArrayView row) {
    double[] values = IntStream.range(0, row.length).mapToDouble(row.element).toArray();
    bindings = bindings.withConstant(target, new Values(values));
    return this;
  }

  private Request bindRows(Target target, ArrayView rows) {
    int rowWidth = getWidth(target);
    require(
        rows.length % rowWidth == 0,
        "%s must have a multiple of its row width, %d, got %d values",
        target,
        rowWidth,
        rows.length);
    bindings = bindings.withSource(target, () -> RowSource.of(rows.length, rows.element, rowWidth));
    return this;
  }
}
