package dev.backdrift.sampler;

import dev.backdrift.sampler.run.DivergenceDetector;
import dev.backdrift.sampler.run.PreparedProgram;
import dev.backdrift.sampler.run.RowIndexRanges;
import dev.backdrift.sampler.run.SamplingLoop;
import dev.backdrift.sampler.run.TileInputs;
import dev.backdrift.sampler.run.TileSampler;
import java.util.BitSet;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;

/**
 * Samples a tile, and retries each row that is non-finite, beyond the model's limit, or an outlier.
 * It counts failures over all calls, and allocates nothing unless it throws.
 */
final class RetryingSampler {
  /** Failures may exceed their allowed fraction by this count, which covers chance. */
  private static final int FAILURE_MARGIN = 8;

  private static final double MAX_INVALID_FRACTION = 0.25;

  /** Unsafe levels bias every row, and those that diverge are only the worst. */
  private static final double MAX_INVALID_FRACTION_IF_UNSAFE = 0.01;

  /** Above this fraction a row's other draws diverge too, and no longer reveal an outlier. */
  private static final double MAX_OUTLIER_FRACTION = 0.1;

  private static final int MAX_ATTEMPTS = 8;

  /** A suspect row is an outlier if it is over this many times as large as most of its draws. */
  private static final float OUTLIER_RATIO = 6;

  /** This many draws of a comparable magnitude show that a row is no outlier. */
  private static final int COMPARABLE_DRAW_COUNT = 3;

  /** The last call's rows, in the model's units. */
  final float[] states;

  /** For each row of the last call, how often it was drawn. */
  final int[] attemptCounts;

  /** Whether the timeout ended a run of the last call. */
  boolean timedOut;

  /** The last call's rows beyond {@link Workspace#FAR} that are not known to be plausible. */
  int farRowCount;

  private final Plan plan;
  private final SamplingLoop loop;
  private final TileSampler sampler;
  private final TileInputs inputs;
  private final RowIndexRanges rowIndices;
  private final RowIndexRanges singleRow = new RowIndexRanges(1);
  private final int width;
  private final float limit;
  private final BitSet unlimitedColumns;
  private final boolean retriesInvalidRows;
  private final boolean countsFarRows;
  private final boolean deterministic;
  private final @Nullable DivergenceDetector detector;
  private final IntPredicate isOutlierCandidate;

  /** For each row of the last call, the step at which it became non-finite, or 0. */
  private final int[] failedSteps;

  private final float[] trialState;
  private final int[] trialFailedStep = new int[1];
  private long totalRowCount;
  private long outlierCount;
  private long totalDrawCount;
  private long invalidDrawCount;

  /** The caller sets {@code rowIndices} before each call. {@code sampler} runs {@code loop}. */
  RetryingSampler(
      PreparedProgram prepared,
      Plan plan,
      SamplingLoop loop,
      TileSampler sampler,
      TileInputs inputs,
      RowIndexRanges rowIndices) {
    this.plan = plan;
    this.loop = loop;
    this.sampler = sampler;
    this.inputs = inputs;
    this.rowIndices = rowIndices;
    width = loop.tile.width;
    states = new float[loop.tile.capacity * width];
    attemptCounts = new int[loop.tile.capacity];
    failedSteps = new int[loop.tile.capacity];
    limit = plan.returnsState() ? Float.POSITIVE_INFINITY : (float) prepared.context().limit();
    unlimitedColumns = prepared.context().unlimited();
    retriesInvalidRows = prepared.redraws();
    countsFarRows = plan.hasUnboundedValues(prepared.context());
    deterministic = plan.isDeterministic();
    isOutlierCandidate = row -> !isInvalid(row) && isFar(row);
    detector =
        prepared.redrawsOutliers()
            ? new DivergenceDetector(prepared, loop, plan.resolved, states, inputs::isGenerated)
            : null;
    trialState = new float[detector == null ? 0 : width];
  }

  /** Samples the current row indices into {@link #states}. */
  void sample(long seed) {
    int rowCount = rowIndices.rowCount();
    timedOut = !sampler.sample(seed, rowIndices, 0);
    loop.tile.copyOut(0, rowCount, states, failedSteps, 0);
    farRowCount = 0;
    float bound = countsFarRows ? Math.min(Workspace.FAR, limit) : limit;
    boolean anyLarge = bound < Float.POSITIVE_INFINITY && loop.tile.anyExceeds(bound);
    // With a given start, every attempt of a deterministic plan has the same result.
    DivergenceDetector activeDetector =
        anyLarge && !timedOut && !(deterministic && inputs.start.isSet()) ? detector : null;
    if (activeDetector != null) {
      activeDetector.examine(rowCount, isOutlierCandidate);
    }
    totalRowCount += rowCount;
    for (int row = 0; row < rowCount; row++) {
      attemptCounts[row] = 1;
      totalDrawCount++;
      if (!anyLarge && failedSteps[row] == 0) {
        continue;
      }
      DivergenceDetector.Result result =
          activeDetector == null
              ? DivergenceDetector.Result.UNKNOWN
              : activeDetector.getResult(row);
      if (result == DivergenceDetector.Result.SUSPECT) {
        replaceIfOutlier(seed, row);
      }
      while (isInvalid(row)) {
        recordInvalidDraw(row);
        retryRow(seed, row);
      }
      boolean plausible = result == DivergenceDetector.Result.PLAUSIBLE && attemptCounts[row] == 1;
      farRowCount += countsFarRows && !plausible && isFar(row) ? 1 : 0;
    }
  }

  private boolean isInvalid(int row) {
    return failedSteps[row] != 0
        || (limit < Float.POSITIVE_INFINITY
            && computeMagnitude(states, row * width, row, true) > limit);
  }

  private boolean isFar(int row) {
    return computeMagnitude(states, row * width, row, false) > Workspace.FAR;
  }

  /** Returns the largest generated magnitude in the draw of {@code row} at {@code offset}. */
  private float computeMagnitude(float[] values, int offset, int row, boolean limitedColumnsOnly) {
    float largest = 0;
    for (int column = 0; column < width; column++) {
      float magnitude = Math.abs(values[offset + column]);
      if (magnitude > largest
          && inputs.isGenerated(row * width + column)
          && !(limitedColumnsOnly && unlimitedColumns.get(column))) {
        largest = magnitude;
      }
    }
    return largest;
  }

  /** Counts the failure, and throws unless the row may be retried. */
  private void recordInvalidDraw(int row) {
    invalidDrawCount++;
    long rowIndex = rowIndices.getRowIndex(row);
    if (!retriesInvalidRows || attemptCounts[row] == MAX_ATTEMPTS) {
      throw failedSteps[row] != 0
          ? NonFiniteException.notFinite(rowIndex, failedSteps[row], plan, attemptCounts[row])
          : NonFiniteException.diverged(rowIndex, limit, plan, attemptCounts[row]);
    }
    double maxFraction = plan.isSafe() ? MAX_INVALID_FRACTION : MAX_INVALID_FRACTION_IF_UNSAFE;
    if (limit < Float.POSITIVE_INFINITY
        && exceedsFraction(invalidDrawCount, totalDrawCount, maxFraction)) {
      throw NonFiniteException.tooManyInvalid(
          rowIndex, invalidDrawCount, totalDrawCount, limit, plan);
    }
  }

  private static boolean exceedsFraction(long failureCount, long totalCount, double maxFraction) {
    return (double) failureCount > FAILURE_MARGIN + maxFraction * (double) totalCount;
  }

  /**
   * Compares a suspect row with its other draws, which have the scale of the data under the same
   * inputs, and replaces it if it is far larger.
   */
  private void replaceIfOutlier(long seed, int row) {
    float magnitude = computeMagnitude(states, row * width, row, false);
    int comparableCount = 0;
    int replacementAttempt = 0;
    float replacementMagnitude = Float.POSITIVE_INFINITY;
    SamplingLoop.EstimateListener listener = loop.getListener();
    loop.setListener(null);
    try {
      for (int attempt = 1; attempt < MAX_ATTEMPTS; attempt++) {
        if (!sampleRow(seed, row, attempt)) {
          // An estimate does not have the magnitude of a sample, so it is not compared.
          timedOut = true;
          break;
        }
        loop.tile.copyOut(0, 1, trialState, trialFailedStep, 0);
        float trialMagnitude =
            trialFailedStep[0] == 0
                ? computeMagnitude(trialState, 0, row, false)
                : Float.POSITIVE_INFINITY;
        if (trialMagnitude * OUTLIER_RATIO >= magnitude) {
          if (++comparableCount == COMPARABLE_DRAW_COUNT) {
            return;
          }
        } else if (replacementMagnitude > Math.max(Workspace.FAR, trialMagnitude * OUTLIER_RATIO)) {
          replacementAttempt = attempt;
          replacementMagnitude = trialMagnitude;
        }
      }
    } finally {
      loop.setListener(listener);
    }
    if (replacementAttempt == 0) {
      return;
    }
    if (exceedsFraction(++outlierCount, totalRowCount, MAX_OUTLIER_FRACTION)) {
      throw NonFiniteException.tooManyOutliers(
          rowIndices.getRowIndex(row), outlierCount, totalRowCount, plan);
    }
    // The attempt is repeated, so that an observer receives the steps of the result.
    attemptCounts[row] = replacementAttempt;
    retryRow(seed, row);
  }

  private void retryRow(long seed, int row) {
    timedOut |= !sampleRow(seed, row, attemptCounts[row]++);
    totalDrawCount++;
    loop.tile.copyOut(0, 1, states, failedSteps, row);
  }

  /** Samples one row, so that a rare failure does not cost a whole tile. */
  private boolean sampleRow(long seed, int row, int attempt) {
    singleRow.setRange(rowIndices.getRowIndex(row), 1);
    inputs.swapRows(0, row);
    try {
      return sampler.sample(seed, singleRow, attempt);
    } finally {
      inputs.swapRows(0, row);
    }
  }
}
