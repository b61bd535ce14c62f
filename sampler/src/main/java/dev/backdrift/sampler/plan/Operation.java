package dev.backdrift.sampler.plan;

import dev.backdrift.kernel.PosteriorCorrector;
import dev.backdrift.kernel.Update;
import java.util.List;

/**
 * One instruction of the sampling loop. The start takes draw 0 of the noise, and each {@link
 * Advance}, {@link WriteKnown}, {@link Renoise}, {@link DrawPathTarget} and {@link
 * ResampleParticles} the next, whether it adds noise or not. Steps count from 1.
 */
public sealed interface Operation {
  /** Occurs only in a program with known values. */
  sealed interface Imputation extends Operation {}

  /** Occurs only in a program with more than one particle. */
  sealed interface ParticleOperation extends Imputation {}

  /** The buffers that hold the model's output. */
  enum OutputSource {
    CONDITIONAL,
    GUIDED,
    CORRECTED
  }

  /** The clean estimate, as {@code onState state + onOutput output}. */
  record Estimate(OutputSource source, float onState, float onOutput) {}

  /**
   * Calls the model at the prepared time with this index; if guided, without its conditions too.
   */
  record Evaluate(int timeIndex, boolean guided) implements Operation {}

  /**
   * Corrects the estimate of the call before for the known values, by repeating that call at
   * perturbed states, at most {@code maxProbeCount} times.
   */
  record CorrectEstimate(
      Evaluate call, Estimate estimate, int maxProbeCount, PosteriorCorrector.Parameters parameters)
      implements Imputation {}

  /** Passes a step's last estimate to the listener, and makes it the result at a timeout. */
  record PublishEstimate(Estimate estimate, int step, boolean last) implements Operation {}

  /** The fused step. Its estimate, if estimates are kept, is written at {@code ringIndex}. */
  record Advance(Update update, OutputSource source, int ringIndex, int step)
      implements Operation {}

  /**
   * Thresholds the estimate at {@code ringIndex}, and adds it to the state, which the advance left
   * out.
   */
  record Threshold(Update update, int ringIndex, int step) implements Operation {}

  /** Sets the known cells of the state to {@code signal known + noise z}. */
  record WriteKnown(float signal, float noise) implements Imputation {}

  /** Adds noise to return to a step's start level, between resampling passes. */
  record Renoise(Update update, int step) implements Imputation {}

  /**
   * Draws the multinomial classes at the next level, given as alpha-bars. Each operation on classes
   * follows its Gaussian counterpart, and shares its draw.
   */
  record AdvanceClasses(double from, double to, boolean guided, int step) implements Operation {}

  /** Gives each known cell its class. Without noise it is still a state that training saw. */
  record WriteKnownClasses() implements Imputation {}

  /** Lets each cell keep its class with this probability, and otherwise gives it any. */
  record RenoiseClasses(double keepProbability) implements Imputation {}

  /** Makes every particle a copy of the state, whose known cells begin their path. */
  record InitializeParticles() implements ParticleOperation {}

  /**
   * Draws the clean estimate that would take the known numbers one step along their path: {@code
   * known + noise z}.
   */
  record DrawPathTarget(float noise) implements ParticleOperation {}

  /**
   * Runs the body once for each particle, as the current one. Outside it, particle 0 is current.
   */
  record ForEachParticle(List<Operation> body) implements ParticleOperation {}

  /** Makes the current particle the state, with the known cells where their path is. */
  record LoadParticle() implements ParticleOperation {}

  /**
   * Weights the current particle by the probability that its step would keep the known cells on
   * their path.
   *
   * @param precision the logarithm lost for each squared distance of an estimate from the path
   *     target
   * @param finalVariance of a known number about its estimate
   */
  record WeightParticle(
      Estimate estimate, double precision, double finalVariance, AdvanceClasses classes)
      implements ParticleOperation {}

  /** Keeps the state as a particle of the next level. */
  record StoreParticle() implements ParticleOperation {}

  /**
   * Moves the path to {@code onPath path + onTarget target}, and draws a row's particles anew by
   * their weights if those are uneven. The last one always resamples, to one particle.
   */
  record ResampleParticles(float onPath, float onTarget, boolean last)
      implements ParticleOperation {}
}
