package dev.backdrift.sampler.rules;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;

/** Multistep DPM-Solver++ (Lu et al. 2022), with diffusers' choice of order at each step. */
public record DpmSolver(int order, boolean stochastic) implements SingleStageSolver {
  /** Runs with fewer steps than this lower their order towards the end. */
  private static final int LOWER_ORDER_STEP_LIMIT = 15;

  @Override
  public StepCoefficients computeCoefficients(SolverContext context, int index) {
    Transition step = context.step(index);
    double h = step.length();
    if (h == 0) {
      return StepCoefficients.of(1, EstimateWeights.NONE, 0);
    }
    double decay = stochastic ? 2 * h : h;
    double estimateWeight = ExponentialIntegrals.of(0, decay);
    Level to = step.to();
    return StepCoefficients.of(
        to.unitNoise() / step.from().unitNoise() * StrictMath.exp(h - decay),
        EstimateWeights.on(0)
            .times(estimateWeight)
            .plus(computeCorrection(context, index, decay))
            .times(to.unitSignal()),
        stochastic ? to.noiseVariance() * estimateWeight : 0);
  }

  private EstimateWeights computeCorrection(SolverContext context, int index, double decay) {
    int effectiveOrder = selectOrder(context, index);
    if (effectiveOrder == 1) {
      return EstimateWeights.NONE;
    }
    double h = context.step(index).length();
    double h1 = context.step(index - 1).length();
    EstimateWeights slope = EstimateWeights.on(0).minus(EstimateWeights.on(1)).times(h / h1);
    if (effectiveOrder == 2) {
      boolean heun = context.options().heunCorrection();
      return slope.times(
          heun ? ExponentialIntegrals.of(1, decay) : ExponentialIntegrals.of(0, decay) / 2);
    }
    double h2 = context.step(index - 2).length();
    EstimateWeights earlierSlope = EstimateWeights.on(1).minus(EstimateWeights.on(2)).times(h / h2);
    EstimateWeights curvature = slope.minus(earlierSlope).times(h / (h1 + h2));
    // The authors halve the last term, and diffusers' results depend on that.
    return slope
        .plus(curvature.times(h1 / h))
        .times(ExponentialIntegrals.of(1, decay))
        .plus(curvature.times(ExponentialIntegrals.of(2, decay) / 2));
  }

  private int selectOrder(SolverContext context, int index) {
    int remainingSteps = context.stepCount() - index;
    if (remainingSteps == 1 && context.options().eulerAtFinal()) {
      return 1;
    }
    int effectiveOrder = Math.min(order, index + 1);
    return context.options().lowerOrderFinal() && context.stepCount() < LOWER_ORDER_STEP_LIMIT
        ? Math.min(effectiveOrder, remainingSteps)
        : effectiveOrder;
  }
}
