package dev.backdrift.sampler;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;
import dev.backdrift.sampler.rules.ModelCall;
import dev.backdrift.sampler.rules.StepCoefficients;
import dev.backdrift.sampler.theory.GaussianDirection;
import java.util.ArrayList;
import java.util.List;

/**
 * What a plan does with an exact score, before any clipping. Variances are of the state at
 * {@linkplain Level#scale scale} 1. Immutable.
 *
 * <p>Where the data has no extent the score is linear, so the noise there has an exact variance v,
 * which a perfect rule keeps at {@code 1 - alphaBar}.
 */
public final class EffectiveNoise {

  /**
   * One step, in the notation of the general update. A multistep rule shows the first-order
   * coefficients that act alike off the data.
   *
   * @param v the noise's variance after the step, given an exact start
   * @param delta {@code v / (1 - alphaBar) - 1} at the level reached
   * @param mismatch the delta that this step would leave if it began at delta 0
   */
  public record Step(
      Level from, Level to, double eta, double sigma2, double v, double delta, double mismatch) {}

  private final Plan plan;
  private final double head;
  private final List<Step> steps;

  private EffectiveNoise(Plan plan, double head) {
    this.plan = plan;
    this.head = head;
    List<Step> noisy = new ArrayList<>();
    GaussianDirection off = new GaussianDirection(0, plan.levels().getFirst().noiseVariance());
    for (int i = 0; i < plan.steps() && !plan.levels().get(i + 1).isClean(); i++) {
      Transition step = new Transition(plan.levels().get(i), plan.levels().get(i + 1));
      double gain = 1;
      double added = 0;
      for (ModelCall call : plan.resolved.steps().get(i)) {
        double own = off.gain(call.transition().from(), call.coefficients());
        gain *= own;
        added = added * own * own + addedVariance(call.coefficients());
        off.advance(
            call.transition().from(), call.coefficients(), addedVariance(call.coefficients()));
      }

      double before = step.from().noiseVariance();
      double wanted = step.to().noiseVariance();
      noisy.add(
          new Step(
              step.from(),
              step.to(),
              before * (1 - gain * Math.sqrt(step.alpha())),
              added * step.alpha(),
              off.variance(),
              off.variance() / wanted - 1,
              (gain * gain * before + added) / wanted - 1));
    }
    steps = List.copyOf(noisy);
  }

  /**
   * Analyses a plan with scalar coefficients.
   *
   * @throws IllegalArgumentException if the plan's variance is learned
   */
  public static EffectiveNoise of(Plan plan) {
    if (plan.learnsVariance()) {
      throw new IllegalArgumentException(
          "rule " + plan.rule() + " has no single effective noise: each element has its own");
    }
    return new EffectiveNoise(plan, 0);
  }

  /** Analyses a plan as if its variance head always gave this value; -1 and 1 end the range. */
  public static EffectiveNoise of(Plan plan, double head) {
    return new EffectiveNoise(plan, head);
  }

  /** Returns the steps that land on a noisy level: all but the final clean estimate. */
  public List<Step> steps() {
    return steps;
  }

  /** Returns delta at the last noisy level, the paper's {@code delta_1}. */
  public double lastDelta() {
    return steps.isEmpty() ? 0 : steps.getLast().delta();
  }

  /**
   * Returns the variance of the plan's output from its real start, along a direction in which the
   * data is Gaussian with this variance: 0 for a direction off the data.
   */
  public double outputVariance(double dataVariance) {
    return outputVariance(dataVariance, plan.startDeviation() * plan.startDeviation());
  }

  /** Returns the same from a start with another variance. */
  public double outputVariance(double dataVariance, double startVariance) {
    return computeVariance(dataVariance, startVariance, plan.steps())
        * plan.outputScale()
        * plan.outputScale();
  }

  /** Returns the variance off the data at the last noisy level, from a start with this variance. */
  public double lastNoisyVariance(double startVariance) {
    return computeVariance(0, startVariance, steps.size());
  }

  private double computeVariance(double dataVariance, double startVariance, int stepCount) {
    GaussianDirection direction = new GaussianDirection(dataVariance, startVariance);
    for (List<ModelCall> step : plan.resolved.steps().subList(0, stepCount)) {
      step.forEach(call ->
          direction.advance(
              call.transition().from(), call.coefficients(), addedVariance(call.coefficients())));
    }
    return direction.variance();
  }

  private double addedVariance(StepCoefficients move) {
    return switch (move.spread()) {
      case FIXED -> move.variance();
      case EXPONENTIAL -> move.variance() * StrictMath.exp(2 * move.slope() * head);
      case ROOT -> move.variance() * Math.max(0, head);
    };
  }
}
