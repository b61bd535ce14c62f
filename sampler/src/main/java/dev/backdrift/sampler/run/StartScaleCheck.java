package dev.backdrift.sampler.run;

import static dev.backdrift.sampler.text.Checks.invalid;

import dev.backdrift.sampler.data.RowCodec;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.options.Spacing;
import dev.backdrift.sampler.plan.ResolvedPlan;
import java.util.Arrays;
import java.util.Locale;

/**
 * Refuses initial states whose deviation contradicts their level, as happens when they are in
 * another sampler's scale. Immutable, and allocates nothing unless it throws.
 */
public final class StartScaleCheck {
  /** Normal noise fails a bound with a probability below {@code exp(-TAIL_EXPONENT)}. */
  private static final double TAIL_EXPONENT = 25;

  /** Rules leave some excess noise, and callers sample at other temperatures. */
  private static final double MAX_NOISE_RATIO = 2;

  private static final double MIN_NOISE_RATIO = 0.2;

  /** With more signal than this, a state's size tells of the data. */
  private static final double MAX_UNIT_SIGNAL = 0.25;

  /** The data's assumed magnitude in a start that stands for the run's own random one. */
  private static final double DATA_MAGNITUDE_IN_NOISE = 3;

  /** The data's assumed deviation within a row at a named level. */
  private static final double DATA_DEVIATION = 30;

  /** The same for a row that is too narrow for its mean to be removed. */
  private static final double DATA_MAGNITUDE = 100;

  private static final int MIN_CENTERED_COUNT = 8;

  /** From this scale, as at the top of EDM, unit noise is a mistake in a row of any width. */
  private static final double MIN_POOLED_SCALE = 4;

  private final RowCodec codec;
  private final Level level;
  private final int width;
  private final int numberCount;
  private final double expectedDeviation;
  private final double minNoiseDeviation;
  private final double maxDeviation;

  public StartScaleCheck(ModelContext context, ResolvedPlan plan) {
    codec = context.codec();
    level = plan.levels().getFirst();
    width = codec.modelWidth();
    numberCount = codec.listNumericIndices().length;
    double unit = level.scale() * context.properties().noiseDeviation();
    expectedDeviation = unit * level.unitNoise();
    boolean namedLevel = plan.needsStart() || plan.spacing() == Spacing.LISTED;
    boolean declaresStart = context.properties().startDeviation().isPresent();
    double randomDeviation = declaresStart ? unit * plan.startDeviation() : expectedDeviation;
    minNoiseDeviation = Math.min(expectedDeviation, randomDeviation);

    double dataMagnitude;
    if (level.unitSignal() > MAX_UNIT_SIGNAL) {
      dataMagnitude = Double.POSITIVE_INFINITY;
    } else if (!namedLevel) {
      dataMagnitude = DATA_MAGNITUDE_IN_NOISE;
    } else {
      dataMagnitude = numberCount < MIN_CENTERED_COUNT ? DATA_MAGNITUDE : DATA_DEVIATION;
    }
    if (Double.isFinite(context.limit())) {
      dataMagnitude = Math.max(dataMagnitude, context.limit());
    }
    // Laurent and Massart's bound on the upper tail of chi-squared.
    double exponent = TAIL_EXPONENT / Math.max(1, numberCount);
    double ratio = Math.max(MAX_NOISE_RATIO, Math.sqrt(1 + 2 * Math.sqrt(exponent) + 2 * exponent));
    maxDeviation =
        ratio * Math.max(expectedDeviation, randomDeviation) + level.signal() * dataMagnitude;
  }

  /** Checks the first rows of an array. */
  void validate(float[] states, int rowCount) {
    double pooledSquares = 0;
    long pooledCount = 0;
    for (int start = 0; start < rowCount * width && numberCount > 0; start += width) {
      if (start > 0 && Arrays.equals(states, start - width, start, states, start, start + width)) {
        continue;
      }
      double squares = 0;
      double largest = 0;
      for (int column = 0; column < width; column++) {
        double value = codec.isClassIndex(column) ? 0 : states[start + column];
        squares += value * value;
        largest = Math.abs(value) > Math.abs(largest) ? value : largest;
      }
      if (computeTrimmedDeviation(states, start, squares, largest) > maxDeviation) {
        throw createException(Math.sqrt(squares / numberCount), true);
      }
      // A constant start, such as zeros, is deliberate.
      if (squares < numberCount * largest * largest * (1 - 1e-9) || numberCount == 1) {
        requireEnoughNoise(numberCount > 1 ? squares : 0, numberCount);
        pooledSquares += squares;
        pooledCount += numberCount;
      }
    }
    if (level.scale() >= MIN_POOLED_SCALE) {
      requireEnoughNoise(pooledSquares, pooledCount);
    }
  }

  /** Leaves out a row's extreme values, since a wrong scale affects all of them. */
  private double computeTrimmedDeviation(
      float[] states, int start, double squares, double largest) {
    if (numberCount < MIN_CENTERED_COUNT) {
      return numberCount == 1
          ? Math.abs(largest)
          : Math.sqrt(Math.max(0, squares - largest * largest) / (numberCount - 1));
    }
    int minIndex = -1;
    int maxIndex = -1;
    for (int index = start; index < start + width; index++) {
      if (!codec.isClassIndex(index)) {
        minIndex = minIndex < 0 || states[index] < states[minIndex] ? index : minIndex;
        maxIndex = maxIndex < 0 || states[index] > states[maxIndex] ? index : maxIndex;
      }
    }
    // Welford's recurrence, as the mean may be far larger than the deviation.
    int count = 0;
    double mean = 0;
    double centeredSquares = 0;
    for (int index = start; index < start + width; index++) {
      if (!codec.isClassIndex(index) && index != minIndex && index != maxIndex) {
        double offset = states[index] - mean;
        mean += offset / ++count;
        centeredSquares += offset * (states[index] - mean);
      }
    }
    return Math.sqrt(centeredSquares / count);
  }

  private void requireEnoughNoise(double squares, long count) {
    double varianceRatio = squares / ((double) count * minNoiseDeviation * minNoiseDeviation);
    // Chernoff's bound on the lower tail of chi-squared.
    if (squares > 0
        && varianceRatio < MIN_NOISE_RATIO * MIN_NOISE_RATIO
        && (double) count / 2 * (varianceRatio - 1 - Math.log(varianceRatio)) > TAIL_EXPONENT) {
      throw createException(Math.sqrt(squares / (double) count), false);
    }
  }

  private IllegalArgumentException createException(double deviation, boolean tooLarge) {
    String remedy;
    if (!tooLarge) {
      remedy =
          "multiply unit noise by that, name the level that the states are at, or declare the"
              + " intended deviation as sample.start_std";
    } else if (level.scale() == 1 && level.alphaBar() > 0) {
      remedy =
          String.format(
              Locale.ROOT,
              "divide the latents of diffusers' Euler or Heun schedulers by sqrt(sigma^2 + 1) = %.6g,"
                  + " or declare sample.limit if the data is so large",
              1 / level.unitSignal());
    } else {
      remedy =
          "give the state as the process defines it, or declare sample.limit if the data is so large";
    }
    return invalid(
        "the start has deviation %.3g, but the noise at level %s has deviation %.3g; %s",
        deviation, level.formatTime(), expectedDeviation, remedy);
  }
}
