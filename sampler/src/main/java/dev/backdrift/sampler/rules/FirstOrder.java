package dev.backdrift.sampler.rules;

import dev.backdrift.kernel.Update.Spread;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;

/** The coefficients of rules that depend on the current step only. */
public final class FirstOrder {
  /** A variance this far below zero, as a fraction of its terms, is rounding. */
  private static final double ROUNDING_TOLERANCE = 1e-12;

  private FirstOrder() {}

  /** The general update, with the score written as {@code (a m - x) / s^2}. */
  public static StepCoefficients general(Transition step, double eta, double sigma2) {
    double scoreWeight = eta / step.from().noiseVariance();
    return StepCoefficients.of(
        (1 - scoreWeight) / Math.sqrt(step.alpha()),
        EstimateWeights.on(0).times(scoreWeight * step.to().unitSignal()),
        sigma2 / step.alpha());
  }

  public static StepCoefficients exactVariance(Transition step, double eta) {
    StepCoefficients mean = general(step, eta, 0);
    double target = step.to().noiseVariance();
    double variance = target - mean.onState() * mean.onState() * step.from().noiseVariance();
    return mean.withVariance(
        variance < 0 && variance > -ROUNDING_TOLERANCE * target ? 0 : variance);
  }

  /** The general update at {@code eta = beta}, in a form that holds at zero signal too. */
  public static StepCoefficients ddpm(Transition step) {
    double noise = step.from().noiseVariance();
    return StepCoefficients.of(
        Math.sqrt(step.alpha()) * step.to().noiseVariance() / noise,
        EstimateWeights.on(0).times(step.to().unitSignal() * step.beta() / noise),
        step.posteriorVariance());
  }

  /** Nichol and Dhariwal: the head interpolates the log variance, or is the variance itself. */
  public static StepCoefficients learned(SolverContext context, int index) {
    Transition step = context.step(index);
    if (context.options().headIsVariance()) {
      return ddpm(step).withVariance(1, Spread.ROOT, 0);
    }
    double low = step.posteriorVariance();
    double high = step.beta();
    return ddpm(step)
        .withVariance(Math.sqrt(low * high), Spread.EXPONENTIAL, StrictMath.log(high / low) / 4);
  }

  public static StepCoefficients ddim(Transition step, double eta, boolean keepsEpsilon) {
    Level from = step.from();
    Level to = step.to();
    // s'^2 - eta^2 v as a sum, so that nothing cancels at eta = 1.
    double retainedFraction = step.alpha() * to.noiseVariance() / from.noiseVariance();
    double onEpsilon =
        Math.sqrt(to.noiseVariance() * (1 - eta * eta + eta * eta * retainedFraction));
    double variance = eta * eta * step.posteriorVariance();
    if (keepsEpsilon) {
      EstimateWeights weights = EstimateWeights.on(0).times(to.unitSignal());
      return new StepCoefficients(0, weights, onEpsilon, variance, Spread.FIXED, 0, false);
    }
    double onState = onEpsilon / from.unitNoise();
    return StepCoefficients.of(
        onState,
        EstimateWeights.on(0).times(to.unitSignal() - onState * from.unitSignal()),
        variance);
  }

  public static StepCoefficients renoise(Transition step) {
    return StepCoefficients.of(
        0, EstimateWeights.on(0).times(step.to().unitSignal()), step.to().noiseVariance());
  }

  public static StepCoefficients analyticDpm(SolverContext context, int index) {
    Transition step = context.step(index);
    StepCoefficients coefficients = ddpm(step);
    return coefficients.withVariance(
        analyticVariance(coefficients, context.posteriorVariance().applyAsDouble(step.from())));
  }

  public static StepCoefficients analyticDdim(SolverContext context, int index) {
    Transition step = context.step(index);
    double posteriorVariance = context.posteriorVariance().applyAsDouble(step.from());
    return ddim(step, 0, context.keepsEpsilon())
        .withVariance(analyticVariance(ddim(step, 0, false), posteriorVariance));
  }

  /** Bao et al.: the step's own variance, plus what the unknown clean sample passes on. */
  public static double analyticVariance(StepCoefficients coefficients, double posteriorVariance) {
    double onEstimate = coefficients.onEstimates().now();
    return coefficients.variance() + onEstimate * onEstimate * posteriorVariance;
  }
}
