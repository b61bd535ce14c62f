package dev.backdrift.analysis.tune;

import dev.backdrift.analysis.compare.StandardAxes;
import java.util.Arrays;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;

/**
 * The features whose means a fit matches, for one condition. Immutable.
 *
 * <p>With y a row's standardized coordinates along the columns and the principal directions, they
 * are y, |y| and y^2, the logarithm of the energy in bands of directions with its square, and, for
 * the modes, periodic functions of random projections and histograms along some axes.
 */
final class FeatureMap {
  private static final int BAND_COUNT = 8;
  private static final int WAVE_COUNT = 48;
  private static final int WAVE_TERMS = 4;
  private static final int MAX_BINNED_AXES = 16;
  private static final int BIN_COUNT = 21;
  private static final double BIN_OFFSET = 0.005;
  private static final float BINS_PER_DEVIATION = 2.5f;

  /** Bounds the influence of one row, in standard deviations. */
  private static final float MAX_COORDINATE = 8;

  /** A feature that hardly varies in the reference gets no more weight than this allows. */
  private static final double MIN_DEVIATION = 0.15;

  private static final double MIN_MOMENT_DEVIATION = 0.5;
  private static final double MIN_BAND_ENERGY = 0.05;

  /** One row in this many fits the axes. The others give the means, which would else be biased. */
  private static final int AXES_ROW_DIVISOR = 5;

  private final StandardAxes axes;
  private final int axisCount;
  private final int bandCount;

  /** Each wave's axes, and its frequencies along them in cycles per standard deviation. */
  private final int[] waveAxes = new int[WAVE_COUNT * WAVE_TERMS];

  private final float[] frequencies = new float[WAVE_COUNT * WAVE_TERMS];
  private final int[] binnedAxes;
  private final float[] phases = new float[WAVE_COUNT];
  private final double[] means;
  private final double[] deviations;
  private final double totalVariance;
  private final int referenceRowCount;

  FeatureMap(float[] reference, int width, RandomGenerator random) {
    int split = Math.max(2, reference.length / width / AXES_ROW_DIVISOR) * width;
    axes = new StandardAxes(Arrays.copyOf(reference, split), width);
    axisCount = axes.getAxisCount();
    bandCount = Math.min(BAND_COUNT, axisCount / 2);
    int directionCount = axisCount / 2;
    int binnedCount = Math.min(directionCount, MAX_BINNED_AXES / 2);
    binnedAxes =
        IntStream.range(0, binnedCount)
            .flatMap(i -> IntStream.of(i * directionCount / binnedCount, directionCount + i))
            .toArray();
    for (int wave = 0; wave < WAVE_COUNT; wave++) {
      phases[wave] = random.nextFloat();
      // Sparse projections keep the structure that a sum of many coordinates would average out.
      int termCount = 1 + wave % WAVE_TERMS;
      for (int term = 0; term < termCount; term++) {
        waveAxes[wave * WAVE_TERMS + term] = random.nextInt(axisCount);
        frequencies[wave * WAVE_TERMS + term] =
            (float) (0.3 * random.nextGaussian() / Math.sqrt(termCount));
      }
    }
    float[][] rows = axes.project(Arrays.copyOfRange(reference, split, reference.length));
    referenceRowCount = rows.length;
    means = computeMeans(rows, false);
    double[] squares = computeMeans(rows, true);
    deviations = new double[means.length];
    double variance = 0;
    for (int i = 0; i < means.length; i++) {
      double featureVariance = Math.max(0, squares[i] - means[i] * means[i]);
      double minDeviation = i < 3 * axisCount ? MIN_MOMENT_DEVIATION : MIN_DEVIATION;
      deviations[i] = Math.max(minDeviation, Math.sqrt(featureVariance));
      variance += featureVariance / (deviations[i] * deviations[i]);
    }
    totalVariance = variance;
  }

  /** Returns each feature's mean minus the reference's, in the reference's deviations. */
  double[] computeResiduals(float[] samples) {
    double[] residuals = computeMeans(axes.project(samples), false);
    int firstBin = residuals.length - binnedAxes.length * BIN_COUNT;
    for (int i = 0; i < residuals.length; i++) {
      // Bins differ in their roots, as in Hellinger's distance, so an empty one cannot dominate.
      residuals[i] =
          i < firstBin
              ? (residuals[i] - means[i]) / deviations[i]
              : 2 * (Math.sqrt(residuals[i] + BIN_OFFSET) - Math.sqrt(means[i] + BIN_OFFSET));
    }
    return residuals;
  }

  /** Returns the expected sum of squared residuals of so many exact samples. */
  double getNoiseFloor(int rowCount) {
    return totalVariance * (1.0 / rowCount + 1.0 / referenceRowCount);
  }

  private double[] computeMeans(float[][] rows, boolean ofSquares) {
    float[] features =
        new float[3 * axisCount + 2 * bandCount + WAVE_COUNT + binnedAxes.length * BIN_COUNT];
    double[] sums = new double[features.length];
    for (float[] row : rows) {
      writeFeatures(row, features);
      for (int i = 0; i < sums.length; i++) {
        sums[i] += ofSquares ? features[i] * features[i] : features[i];
      }
    }
    return Arrays.stream(sums).map(sum -> sum / rows.length).toArray();
  }

  private void writeFeatures(float[] row, float[] features) {
    for (int axis = 0; axis < axisCount; axis++) {
      float value = Math.max(-MAX_COORDINATE, Math.min(MAX_COORDINATE, row[axis]));
      features[axis] = value;
      features[axisCount + axis] = Math.abs(value);
      features[2 * axisCount + axis] = value * value;
    }
    int index = 3 * axisCount;
    int directionCount = axisCount / 2;
    for (int band = 0; band < bandCount; band++) {
      int from = band * directionCount / bandCount;
      int to = (band + 1) * directionCount / bandCount;
      double energy = 0;
      for (int direction = from; direction < to; direction++) {
        energy += features[2 * axisCount + directionCount + direction];
      }
      float logEnergy = (float) StrictMath.log(MIN_BAND_ENERGY + energy / (to - from));
      features[index++] = logEnergy;
      features[index++] = logEnergy * logEnergy;
    }
    for (int wave = 0; wave < WAVE_COUNT; wave++) {
      float cycles = phases[wave];
      for (int term = wave * WAVE_TERMS; term < (wave + 1) * WAVE_TERMS; term++) {
        cycles += frequencies[term] * features[waveAxes[term]];
      }
      // A piecewise parabola that approximates the sine.
      float phase = cycles - (float) Math.rint(cycles);
      features[index++] = 8 * phase * (1 - 2 * Math.abs(phase));
    }
    Arrays.fill(features, index, features.length, 0);
    for (int axis : binnedAxes) {
      // A value is shared by two bins, so that the features are continuous.
      float position =
          Math.max(
              0,
              Math.min(
                  BIN_COUNT - 1.001f, (BIN_COUNT - 1) / 2f + BINS_PER_DEVIATION * features[axis]));
      int bin = (int) position;
      features[index + bin] = 1 - (position - bin);
      features[index + bin + 1] = position - bin;
      index += BIN_COUNT;
    }
  }
}
