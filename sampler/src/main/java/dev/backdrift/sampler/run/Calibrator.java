package dev.backdrift.sampler.run;

import static dev.backdrift.sampler.text.Checks.require;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.kernel.Operands;
import dev.backdrift.kernel.Update;
import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.data.RowSource;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.process.AlphaBarTable;
import dev.backdrift.sampler.process.DiscreteProcess;
import dev.backdrift.sampler.process.Parameterization;
import dev.backdrift.sampler.run.ModelLifecycle.SessionLease;
import dev.backdrift.sampler.theory.PosteriorVariance;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;

/** Estimates Gamma: noises each example afresh at every level, and squares the predicted noise. */
public final class Calibrator implements TileRunner.Job<CalibrationSums> {
  /** Above every draw that sampling uses, so that own samples and their noising are independent. */
  private static final long FIRST_DRAW = 1L << 60;

  private static final AlphaBarTable CLOSED_FORM_LEVELS = AlphaBarTable.logSnr(121, 1e-7, 1e5);
  private static final int CLOSED_FORM_ROWS = 512;
  private static final int CLOSED_FORM_TILE = 8;

  private final ModelContext context;
  private final RunContext run;
  private final List<Level> schedule;
  private final RowSource data;
  private final boolean exact;
  private final ScoreModel.Prepared prepared;
  private final int width;

  /** The columns that Gaussian noise acts on. */
  private final int[] numericColumns;

  private final CalibrationSums total;

  /** Prepares the model, which is {@code exact} if it has no error, for these levels. */
  public Calibrator(RunContext run, List<Level> schedule, RowSource data, boolean exact) {
    context = run.model();
    this.run = run;
    this.schedule = schedule;
    this.data = data;
    this.exact = exact;
    width = context.codec().modelWidth();
    numericColumns = context.codec().listNumericIndices();
    require(numericColumns.length > 0, "a calibration requires at least 1 numeric column, got 0");
    prepared =
        context.prepare(
            schedule.stream().map(context.properties().timestepEncoder()::encode).toList());
    total = new CalibrationSums(schedule.size(), numericColumns.length);
  }

  /** A fixed seed and tile, so that the same model always gives the same plans. */
  public static PosteriorVariance ofClosedForm(ModelContext context, RowSource data) {
    CancellationToken cancellation = new CancellationToken(CancellationException::new);
    cancellation.start(Thread.currentThread());
    RunContext run = new RunContext(context, cancellation, 0, 0, Map.of());
    List<Level> levels = new DiscreteProcess(CLOSED_FORM_LEVELS).levels();
    Calibrator calibrator = new Calibrator(run, levels, data, true);
    new TileRunner<>(run, calibrator, CLOSED_FORM_ROWS, CLOSED_FORM_TILE, 1).run(Runnable::run);
    return new PosteriorVariance(calibrator.result(), CLOSED_FORM_LEVELS);
  }

  public Calibration result() {
    return total.toCalibration(schedule);
  }

  @Override
  public void write(CalibrationSums tile) {
    total.add(tile);
  }

  @Override
  public TileRunner.Worker<CalibrationSums> open(SessionLease lease, Arena arena, int tileRows) {
    Worker worker = new Worker(lease, arena, tileRows);
    return new TileRunner.Worker<>(lease, worker.feeder, worker);
  }

  private final class Worker implements TileRunner.TileFunction<CalibrationSums> {
    private final InputFeeder feeder = new InputFeeder();
    private final SessionLease lease;
    private final List<InputBuffer> conditions;
    private final InputBuffer examples;
    private final TileState tile;
    private final RowIndexRanges rowIndices;
    private final ModelEvaluator evaluator;

    private final MemorySegment noise;
    private final Operands noising;

    Worker(SessionLease lease, Arena arena, int tileRows) {
      this.lease = lease;
      conditions = context.openConditions(lease, arena, tileRows);
      run.conditions()
          .forEach((name, feed) ->
              feeder.connect(
                  feed, conditions.get(ModelContext.indexOf(context.signature(), name))));
      InputValidator validator =
          new InputValidator("the data", context.codec().userWidth(), null, false);
      examples = new InputBuffer(lease, validator, context.codec(), arena, tileRows);
      tile = new TileState(context.codec(), null, arena, tileRows);
      noise = tile.allocateMatrix();
      noising = new Operands(tile.values, examples.buffer(), null, 1, null, List.of(), null, noise);
      List<MemorySegment> buffers = conditions.stream().map(InputBuffer::buffer).toList();
      rowIndices = new RowIndexRanges(tileRows);
      evaluator = new ModelEvaluator(context, prepared, lease, arena, tile, buffers);
      feeder.connect(new InputFeeder.Feed(null, data), examples);
    }

    @Override
    public CalibrationSums compute(long firstRow, int rows) {
      conditions.forEach(condition -> condition.requireRows(rows));
      CalibrationSums sums = new CalibrationSums(schedule.size(), numericColumns.length);
      lease.enter();
      try {
        sums.addExamples(
            examples.buffer(), width, numericColumns, rows, context.properties().noiseDeviation());
        evaluator.session.bind(rows);
        for (int index = 0; index < schedule.size(); index++) {
          lease.checkOpen();
          run.cancellation().throwIfCancelled();
          measure(index, firstRow, rows, sums);
        }
      } finally {
        lease.leave();
      }
      return sums;
    }

    private void measure(int index, long firstRow, int rows, CalibrationSums sums) {
      Level level = schedule.get(index);
      Parameterization network = context.properties().scheduler().network();
      double stateScale = network.computeStateScale(level);
      // Everything is measured in deviations of the noise.
      double unit = context.properties().noiseDeviation();
      long count = (long) rows * width;
      tile.kernel.fillGaussian(
          noise, 0, count, 1, run.seed(), FIRST_DRAW + index, firstRow * width);
      Update update =
          Update.linear(
              0,
              (float) (stateScale * level.unitSignal()),
              (float) (stateScale * level.unitNoise() * unit));
      tile.kernel.applyUpdate(update, noising, 0, count, 0, 0, 0);
      if (tile.classes != null) {
        rowIndices.setRange(firstRow, rows);
        tile.classes.drawUniforms(rowIndices, run.seed(), FIRST_DRAW + index);
        tile.classes.imposeClasses(examples.buffer(), rows, level.alphaBar());
      }
      evaluator.evaluate(index, rows);
      Parameterization.Weights mix = network.computeNoiseWeights(level);
      for (int row = 0; row < rows; row++) {
        double predicted = 0;
        double drawn = 0;
        double squaredError = 0;
        for (int column : numericColumns) {
          long i = (long) row * width + column;
          double z = noise.getAtIndex(JAVA_FLOAT, i);
          double epsilon =
              (mix.state() / stateScale * tile.values.getAtIndex(JAVA_FLOAT, i)
                      + mix.output() * evaluator.prediction.getAtIndex(JAVA_FLOAT, i))
                  / unit;
          predicted += epsilon * epsilon;
          drawn += z * z;
          squaredError += (z - epsilon) * (z - epsilon);
        }
        if (!Double.isFinite(predicted)) {
          throw new IllegalStateException(
              "the model's output for row %d is not finite at level %d"
                  .formatted(firstRow + row, index));
        }
        // An exact score's error is orthogonal to it, which gives the same mean with less noise.
        int n = numericColumns.length;
        sums.addRow(index, exact ? -squaredError / n : predicted / n - 1, drawn / n - 1);
      }
    }
  }
}
