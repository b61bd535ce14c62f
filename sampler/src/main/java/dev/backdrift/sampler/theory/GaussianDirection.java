package dev.backdrift.sampler.theory;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.rules.EstimateWeights;
import dev.backdrift.sampler.rules.StepCoefficients;

/**
 * Follows the exact variance of the state along one direction in which the data is Gaussian. The
 * score is linear there, so the state and the kept estimates stay jointly Gaussian.
 */
public final class GaussianDirection {
  private static final int SIZE = 4;

  private final double dataVariance;

  /** Of the state and the three newest estimates. */
  private double[][] covariance = new double[SIZE][SIZE];

  public GaussianDirection(double dataVariance, double startVariance) {
    this.dataVariance = dataVariance;
    covariance[0][0] = startVariance;
  }

  public double variance() {
    return covariance[0][0];
  }

  /** The factor by which an update multiplies the state, apart from earlier estimates. */
  public double gain(Level from, StepCoefficients coefficients) {
    return coefficients.onState()
        + coefficients.onEstimates().now()
            * computeEstimateGain(from, coefficients.estimatesNoise())
        + coefficients.onEpsilon() * computeEstimateGain(from, true);
  }

  public void advance(Level from, StepCoefficients coefficients, double addedVariance) {
    EstimateWeights weights = coefficients.onEstimates();
    double[][] map = {
      {gain(from, coefficients), weights.back1(), weights.back2(), weights.back3()},
      {computeEstimateGain(from, coefficients.estimatesNoise()), 0, 0, 0},
      {0, 1, 0, 0},
      {0, 0, 1, 0}
    };
    covariance = multiplyTransposed(map, multiplyTransposed(map, covariance));
    covariance[0][0] += addedVariance;
  }

  /** The exact estimate of the noise or of the clean sample, as a multiple of the state. */
  private double computeEstimateGain(Level level, boolean ofNoise) {
    double total = level.alphaBar() * dataVariance + level.noiseVariance();
    return (ofNoise ? level.unitNoise() : level.unitSignal() * dataVariance) / total;
  }

  private static double[][] multiplyTransposed(double[][] left, double[][] right) {
    double[][] product = new double[SIZE][SIZE];
    for (int i = 0; i < SIZE; i++) {
      for (int j = 0; j < SIZE; j++) {
        for (int k = 0; k < SIZE; k++) {
          product[i][j] += left[i][k] * right[j][k];
        }
      }
    }
    return product;
  }
}
