package dev.backdrift.sampler.rules;

import dev.backdrift.kernel.Update.Spread;

/**
 * The coefficients of one step, whatever the model predicts:
 *
 * <pre>
 * x' = onState x + sum(onEstimates[k] m_k) + onEpsilon epsilon + sqrt(variance) z
 * </pre>
 *
 * @param onEstimates weights on this step's estimate and on earlier ones, newest first
 * @param onEpsilon the weight on the predicted noise, which no clip touches
 * @param estimatesNoise whether the estimates are of the noise, not of the clean sample
 */
public record StepCoefficients(
    double onState,
    EstimateWeights onEstimates,
    double onEpsilon,
    double variance,
    Spread spread,
    double slope,
    boolean estimatesNoise) {

  public static final StepCoefficients RETURN_ESTIMATE = of(0, EstimateWeights.on(0), 0);

  public static StepCoefficients of(double onState, EstimateWeights onEstimates, double variance) {
    return new StepCoefficients(onState, onEstimates, 0, variance, Spread.FIXED, 0, false);
  }

  public StepCoefficients withVariance(double newVariance) {
    return withVariance(newVariance, Spread.FIXED, 0);
  }

  public StepCoefficients withVariance(double newVariance, Spread newSpread, double newSlope) {
    return new StepCoefficients(
        onState, onEstimates, onEpsilon, newVariance, newSpread, newSlope, estimatesNoise);
  }

  /** This update, followed by a multiplication of the state. */
  public StepCoefficients times(double factor) {
    return new StepCoefficients(
        onState * factor,
        onEstimates.times(factor),
        onEpsilon * factor,
        variance * factor * factor,
        spread,
        slope,
        estimatesNoise);
  }
}
