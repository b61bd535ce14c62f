package dev.backdrift.sampler.run;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.util.Objects.requireNonNull;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.plan.ResolvedPlan;
import dev.backdrift.sampler.process.Parameterization;
import dev.backdrift.sampler.process.TimestepEncoder;
import dev.backdrift.sampler.rules.ModelCall;
import java.lang.foreign.MemorySegment;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.function.IntFunction;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Asks the network whether rows with large values belong to its distribution. Each result depends
 * on that row alone, and nothing is allocated after construction.
 *
 * <p>For an exact network, Stein's identity makes the mean square of the predicted noise along a
 * direction equal to its mean slope along it, at any scale and for any tail. Where a trained
 * network extrapolates, it predicts noise of order 1 with almost no slope. The direction here is
 * the row's own.
 */
public final class DivergenceDetector {
  /** What the network's predictions say about a row. */
  public enum Result {
    /** They are those of an exact network, or the row was not examined. */
    PLAUSIBLE,
    /** They do not support the row. */
    SUSPECT,
    /** The network does not recognize pure noise either, so it is no evidence. */
    UNKNOWN
  }

  /** Squared noise over slope may reach this: 6 standard deviations. */
  private static final double MAX_SQUARED_SCORE = 36;

  /** And this much more for each value, as a sample's radius grows with the dimension. */
  private static final double SQUARED_SCORE_PER_VALUE = 4;

  /** Predicted noise below this is rounding error. */
  private static final double NOISE_TOLERANCE = 0.03;

  /** An exponential tail has no slope. Its score may be this large. */
  private static final double MAX_EXPONENTIAL_SCORE = 0.25;

  /** From this slope at a signal-to-noise ratio of 1, the network has learned a mode there. */
  private static final double MIN_MODE_SLOPE = 0.1;

  /** A learned mode leaves no more predicted noise than this at the lowest level. */
  private static final double MAX_MODE_NOISE = 2;

  /** One of the prepared times, with the weights that give the predicted noise there. */
  private record TestLevel(
      int timeIndex, Level level, double heldScale, Parameterization.Weights noise) {}

  private final SamplingLoop loop;
  private final double noiseDeviation;
  private final int width;
  private final TestLevel highest;
  private final TestLevel middle;
  private final TestLevel lowest;
  private final IntPredicate isClass;
  private final IntPredicate isGenerated;
  private final float[] states;
  private final float[] pureNoise;
  private final Result[] results;
  private final double[] norms;
  private final double[] radialNoise;
  private final boolean[] mayBeMode;

  /**
   * Examines the rows in {@code states}.
   *
   * @param isGenerated whether an index of {@code states} is a number that the run has sampled
   */
  public DivergenceDetector(
      PreparedProgram prepared,
      SamplingLoop loop,
      ResolvedPlan plan,
      float[] states,
      IntPredicate isGenerated) {
    this.loop = loop;
    ModelContext context = prepared.context();
    // The model is prepared for each call in this order, and then for the test's own level.
    List<Level> levels =
        Stream.concat(
                ModelCall.flatten(plan.steps()).stream().map(call -> call.transition().from()),
                Stream.of(requireNonNull(prepared.outlierTestLevel())))
            .toList();
    this.states = states;
    this.isGenerated = isGenerated;
    Parameterization network = context.properties().scheduler().network();
    noiseDeviation = context.properties().noiseDeviation();
    width = context.codec().modelWidth();
    isClass = context.codec()::isClassIndex;
    int middleIndex =
        IntStream.range(0, levels.size())
            .boxed()
            .min(Comparator.comparingDouble(index -> Math.abs(levels.get(index).logSigma())))
            .orElseThrow();
    IntFunction<TestLevel> testLevel =
        index -> {
          Level level = levels.get(index);
          return new TestLevel(
              index, level, network.computeStateScale(level), network.computeNoiseWeights(level));
        };
    highest = testLevel.apply(0);
    middle = testLevel.apply(middleIndex);
    lowest = testLevel.apply(levels.size() - 1);
    pureNoise = new float[width];
    // This generator's algorithm is specified, so its values are the same on every JVM.
    Random random = new Random(0);
    for (int column = 0; column < width; column++) {
      pureNoise[column] =
          isClass.test(column) ? 0 : (float) (random.nextGaussian() * noiseDeviation);
    }
    int capacity = states.length / width;
    results = new Result[capacity];
    norms = new double[capacity];
    radialNoise = new double[capacity];
    mayBeMode = new boolean[capacity];
  }

  /**
   * Returns the lowest level that the model can be evaluated at. The test is sharpest there, since
   * an exact network's slope and noise vanish with the level and an extrapolation's noise does not.
   */
  public static Level findLowestLevel(ModelContext context, ResolvedPlan plan) {
    Level lowest = plan.process().level(0);
    TimestepEncoder encoder = context.properties().timestepEncoder();
    double input = encoder.computeInput(lowest);
    return encoder.integer() && input != Math.rint(input)
        ? ModelCall.flatten(plan.steps()).getLast().transition().from()
        : lowest;
  }

  /** Returns the result of the last {@link #examine} for a row. */
  public Result getResult(int row) {
    return results[row];
  }

  /**
   * Examines the selected rows of the tile that the loop has just sampled, in one to five model
   * calls. It overwrites the loop's state.
   */
  public void examine(int rowCount, IntPredicate isSelected) {
    boolean anySelected = false;
    for (int row = 0; row < rowCount; row++) {
      results[row] = isSelected.test(row) ? Result.SUSPECT : Result.PLAUSIBLE;
      anySelected |= results[row] == Result.SUSPECT;
    }
    if (anySelected && testPureNoise(rowCount) && testSlope(rowCount, lowest, false)) {
      var _ = testSlope(rowCount, middle, true);
    }
  }

  /** Marks the rows whose network is untrained, and returns whether any suspect remains. */
  private boolean testPureNoise(int rowCount) {
    double heldScale = highest.heldScale();
    for (int index = 0; index < rowCount * width; index++) {
      loop.tile.values.setAtIndex(
          JAVA_FLOAT, index, (float) (heldScale * pureNoise[index % width]));
    }
    MemorySegment output = loop.predict(highest.timeIndex());
    boolean anySuspect = false;
    for (int row = 0; row < rowCount; row++) {
      double squaredError = 0;
      double squaredNorm = 0;
      for (int column = 0; results[row] == Result.SUSPECT && column < width; column++) {
        double error = computeNoise(highest, output, row * width + column) - pureNoise[column];
        squaredError += error * error;
        squaredNorm += pureNoise[column] * pureNoise[column];
      }
      double maxError = PredictionTypeCheck.MAX_NOISE_ERROR;
      if (!(squaredError <= maxError * maxError * squaredNorm)) {
        results[row] = Result.UNKNOWN;
      }
      anySuspect |= results[row] == Result.SUSPECT;
    }
    return anySuspect;
  }

  /** Marks the rows that pass at one level, and returns whether any other may lie in a mode. */
  private boolean testSlope(int rowCount, TestLevel at, boolean requiresMode) {
    MemorySegment output = predictAt(rowCount, at, 0);
    for (int row = 0; row < rowCount; row++) {
      radialNoise[row] = projectNoise(at, output, row);
    }
    output = predictAt(rowCount, at, 1);
    double tolerance = NOISE_TOLERANCE + MAX_EXPONENTIAL_SCORE * at.level().sigma();
    boolean anySuspect = false;
    for (int row = 0; row < rowCount; row++) {
      if (results[row] != Result.SUSPECT) {
        continue;
      }
      double noise = radialNoise[row];
      double slope = projectNoise(at, output, row) - noise;
      boolean satisfiesIdentity =
          noise * noise <= (MAX_SQUARED_SCORE + SQUARED_SCORE_PER_VALUE * width) * Math.abs(slope);
      if (requiresMode
          ? mayBeMode[row] && satisfiesIdentity && slope >= MIN_MODE_SLOPE
          : satisfiesIdentity || Math.abs(noise) <= tolerance) {
        results[row] = Result.PLAUSIBLE;
      } else {
        mayBeMode[row] = Math.abs(noise) <= MAX_MODE_NOISE;
        anySuspect |= mayBeMode[row];
      }
    }
    return anySuspect;
  }

  /** Evaluates the suspects at a level, moved outwards by this many deviations of its noise. */
  private MemorySegment predictAt(int rowCount, TestLevel at, double displacement) {
    Level level = at.level();
    double heldScale = at.heldScale();
    for (int row = 0; row < rowCount; row++) {
      double squaredNorm = 0;
      for (int index = row * width; index < (row + 1) * width; index++) {
        squaredNorm += isGenerated.test(index) ? (double) states[index] * states[index] : 0;
      }
      norms[row] = Math.sqrt(squaredNorm);
      double radialFactor = displacement * level.unitNoise() * noiseDeviation / norms[row];
      for (int index = row * width; index < (row + 1) * width; index++) {
        double factor = level.unitSignal() + (isGenerated.test(index) ? radialFactor : 0);
        boolean isUsed = results[row] == Result.SUSPECT && !isClass.test(index);
        loop.tile.values.setAtIndex(
            JAVA_FLOAT, index, isUsed ? (float) (heldScale * factor * states[index]) : 0);
      }
    }
    return loop.predict(at.timeIndex());
  }

  /** Returns the predicted noise along the row's direction, in deviations. */
  private double projectNoise(TestLevel at, MemorySegment output, int row) {
    double product = 0;
    for (int index = row * width; index < (row + 1) * width; index++) {
      product += isGenerated.test(index) ? computeNoise(at, output, index) * states[index] : 0;
    }
    return product / (norms[row] * noiseDeviation);
  }

  private double computeNoise(TestLevel at, MemorySegment output, int index) {
    return at.noise().state() / at.heldScale() * loop.tile.values.getAtIndex(JAVA_FLOAT, index)
        + at.noise().output() * output.getAtIndex(JAVA_FLOAT, index);
  }
}
