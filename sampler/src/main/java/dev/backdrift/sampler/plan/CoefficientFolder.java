package dev.backdrift.sampler.plan;

import static dev.backdrift.sampler.text.Checks.invalid;

import dev.backdrift.kernel.PosteriorCorrector;
import dev.backdrift.kernel.Update;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;
import dev.backdrift.sampler.process.OutputType;
import dev.backdrift.sampler.process.Parameterization;
import dev.backdrift.sampler.process.Parameterization.Weights;
import dev.backdrift.sampler.rules.EstimateWeights;
import dev.backdrift.sampler.rules.StepCoefficients;

/**
 * Folds a network's parameterization into a rule's coefficients, and the estimate too where nothing
 * clips it.
 */
record CoefficientFolder(Parameterization network, Clip clip, double noiseDeviation) {

  /**
   * A probe perturbs the state by this many deviations of its noise, which makes it insensitive to
   * rounding.
   */
  private static final double PERTURBATION_SCALE = 2;

  /** As a fraction of the noise's variance. At 0.1, some rows end in the wrong mode. */
  private static final double RIDGE = 0.005;

  /** A row has converged when its residual is this fraction of the noise's deviation. */
  private static final double TOLERANCE = 0.02;

  /** The noise's deviation, relative to the data's, above which the tolerance no longer grows. */
  private static final double MAX_TOLERANCE_NOISE = 0.3;

  /** Bounds the covariance's eigenvalues, in units of {@code (noise / signal)^2}. */
  private static final double MAX_EIGENVALUE = 8;

  Operation.Estimate createEstimate(Level level, Operation.OutputSource source) {
    Weights weights = getOutputType(source).computeCleanWeights(level);
    double onState = weights.state() / network.computeStateScale(level);
    return new Operation.Estimate(source, (float) onState, (float) weights.output());
  }

  /**
   * By Tweedie's formula, the clean sample's covariance is {@code noise^2 / signal} times the
   * estimate's derivative.
   *
   * @param dataDeviation the typical deviation of one cell, in the model's units
   */
  Operation.CorrectEstimate createCorrection(
      Level level,
      Operation.Evaluate call,
      Operation.OutputSource source,
      int count,
      double dataDeviation) {
    double signal = level.unitSignal();
    double noise = level.unitNoise() * noiseDeviation;
    // The noise's deviation if the state were scaled to keep the data's variance.
    double scaledNoise =
        noise * dataDeviation / StrictMath.hypot(signal * dataDeviation, level.unitNoise());
    double sigma = noise / signal;
    // With no signal, the estimate does not depend on the state.
    return new Operation.CorrectEstimate(
        call,
        createEstimate(level, source),
        signal == 0 ? 0 : count,
        new PosteriorCorrector.Parameters(
            (float) (PERTURBATION_SCALE * noise * network.computeStateScale(level)),
            (float) (sigma / PERTURBATION_SCALE),
            (float) (RIDGE * scaledNoise * scaledNoise),
            (float) (MAX_EIGENVALUE * sigma * sigma),
            (float) (dataDeviation * dataDeviation),
            (float) (TOLERANCE * Math.min(scaledNoise, MAX_TOLERANCE_NOISE * dataDeviation))));
  }

  private OutputType getOutputType(Operation.OutputSource source) {
    return source == Operation.OutputSource.CORRECTED ? new OutputType.Clean() : network.output();
  }

  /** The fused step for an update from a level, whose result is multiplied by a factor. */
  Update createUpdate(
      Level from, Operation.OutputSource source, StepCoefficients unscaled, double factor) {
    if (clip.isActive() && unscaled.estimatesNoise()) {
      throw invalid("predict_x0 must be true in a config that clips, got false");
    }
    StepCoefficients coefficients = unscaled.times(factor);
    double stateScale = network.computeStateScale(from);
    OutputType output = getOutputType(source);
    Weights epsilon = output.computeNoiseWeights(from);
    Weights estimate = coefficients.estimatesNoise() ? epsilon : output.computeCleanWeights(from);
    EstimateWeights weights = coefficients.onEstimates();
    double folded = clip.isActive() ? 0 : weights.now();
    double onState =
        coefficients.onState()
            + coefficients.onEpsilon() * epsilon.state()
            + folded * estimate.state();
    return new Update(
        (float) (estimate.state() / stateScale),
        (float) estimate.output(),
        (float) clip.range(),
        (float) (onState / stateScale),
        clip.thresholding() ? 0 : (float) (weights.now() - folded),
        (float) (coefficients.onEpsilon() * epsilon.output() + folded * estimate.output()),
        (float) weights.back1(),
        (float) weights.back2(),
        (float) weights.back3(),
        (float) (Math.sqrt(coefficients.variance()) * noiseDeviation),
        coefficients.spread(),
        (float) coefficients.slope());
  }

  /**
   * The known numbers follow the forward process backwards, which is DDPM's step towards them. A
   * particle's own step for them is normal about its estimate's, with a variance between the
   * posterior's, where the other cells decide them, and beta, where they are free.
   */
  record Bridge(
      Operation.DrawPathTarget drawTarget,
      double precision,
      Operation.ResampleParticles resample) {}

  Bridge createBridge(Transition step) {
    Level from = step.from();
    Level to = step.to();
    if (step.beta() == 0) {
      return new Bridge(
          new Operation.DrawPathTarget(0), 0, new Operation.ResampleParticles(1, 0, false));
    }
    double onClean = to.unitSignal() * step.beta() / from.noiseVariance();
    double onState = Math.sqrt(step.alpha()) * to.noiseVariance() / from.noiseVariance();
    double stateScale = network.computeStateScale(to);
    double variance = (step.posteriorVariance() + step.beta()) / 2;
    return new Bridge(
        new Operation.DrawPathTarget(
            (float) (Math.sqrt(step.posteriorVariance()) * noiseDeviation / onClean)),
        onClean * onClean / (2 * variance * noiseDeviation * noiseDeviation),
        new Operation.ResampleParticles(
            (float) (onState * stateScale / network.computeStateScale(from)),
            (float) (onClean * stateScale),
            false));
  }

  /** The forward process, from the end of a step back to its start. */
  Update createRenoiseUpdate(Transition step) {
    double stateScale = network.computeStateScale(step.from());
    return Update.linear(
        (float) (Math.sqrt(step.alpha()) * stateScale / network.computeStateScale(step.to())),
        0,
        (float) (Math.sqrt(step.beta()) * stateScale * noiseDeviation));
  }
}
