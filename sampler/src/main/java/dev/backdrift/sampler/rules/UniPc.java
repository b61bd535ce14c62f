package dev.backdrift.sampler.rules;

import dev.backdrift.kernel.Update.Spread;
import dev.backdrift.sampler.level.Transition;

/**
 * UniPC (Zhao et al. 2023). The corrector and the predictor that it redoes start from the same
 * state, so their difference is a sum of estimates, and folds into the next step's weights.
 */
public record UniPc(int order) implements SingleStageSolver {

  @Override
  public StepCoefficients computeCoefficients(SolverContext context, int index) {
    boolean clean = context.options().predictsClean();
    Transition step = context.step(index);
    double onState =
        clean
            ? step.to().unitNoise() / step.from().unitNoise()
            : step.to().unitSignal() / step.from().unitSignal();
    EstimateWeights weights =
        step.length() == 0 ? EstimateWeights.NONE : integrate(context, index, 0, false);
    if (index > 0 && !context.options().disabledCorrectors().contains(index - 1)) {
      EstimateWeights correction =
          integrate(context, index - 1, 1, true).minus(integrate(context, index - 1, 1, false));
      weights = weights.plus(correction.times(onState));
    }
    return new StepCoefficients(onState, weights, 0, 0, Spread.FIXED, 0, !clean);
  }

  /** What a step adds to the state, as seen {@code age} steps after its own model call. */
  private EstimateWeights integrate(SolverContext context, int index, int age, boolean corrected) {
    SolverOptions options = context.options();
    Transition step = context.step(index);
    int effectiveOrder = Math.min(order, index + 1);
    if (options.lowerOrderFinal()) {
      effectiveOrder = Math.min(effectiveOrder, context.stepCount() - index);
    }
    // Nodes count back from the step's own estimate; -1 is the one at its end.
    int[] nodeAges = new int[corrected ? effectiveOrder : effectiveOrder - 1];
    double[] nodePositions = new double[nodeAges.length];
    for (int k = 0; k < nodeAges.length; k++) {
      nodeAges[k] = k < effectiveOrder - 1 ? k + 1 : -1;
      nodePositions[k] =
          new Transition(step.from(), context.levels().get(index - nodeAges[k])).length()
              / step.length();
    }
    double h = options.predictsClean() ? step.length() : -step.length();
    EstimateWeights current = EstimateWeights.on(age);
    EstimateWeights sum = current.times(ExponentialIntegrals.of(0, h));
    for (int k = 0; k < nodeAges.length; k++) {
      double weight =
          nodeAges.length > 1
              ? computeQuadratureWeight(nodePositions, k, h)
              : (options.linearCorrection() ? h : ExponentialIntegrals.of(0, h)) / 2;
      sum =
          sum.plus(
              EstimateWeights.on(age + nodeAges[k])
                  .minus(current)
                  .times(weight / nodePositions[k]));
    }
    return sum.times(options.predictsClean() ? step.to().unitSignal() : step.to().unitNoise());
  }

  /** Solves {@code sum(w_k r_k^(n-1)) = moment(n)} for one w, through its Lagrange polynomial. */
  private static double computeQuadratureWeight(double[] nodePositions, int node, double h) {
    double[] polynomial = new double[nodePositions.length];
    polynomial[0] = 1;
    for (int other = 0; other < nodePositions.length; other++) {
      if (other != node) {
        for (int n = polynomial.length - 1; n >= 0; n--) {
          double shifted = n == 0 ? 0 : polynomial[n - 1];
          polynomial[n] =
              (shifted - nodePositions[other] * polynomial[n])
                  / (nodePositions[node] - nodePositions[other]);
        }
      }
    }
    double weight = 0;
    for (int n = 0; n < polynomial.length; n++) {
      weight += polynomial[n] * ExponentialIntegrals.of(n + 1, h);
    }
    return weight;
  }
}
