package dev.backdrift.sampler.rules;

import static dev.backdrift.sampler.text.Checks.invalid;

import java.util.ArrayList;
import java.util.List;

/** A rule as the planner sees it. */
public record RuleDefinition(
    String name, RuleFamily family, Stepper stepper, boolean needsCalibration) {
  /** Gives the model calls of one step. */
  @FunctionalInterface
  public interface Stepper {
    List<ModelCall> computeCalls(SolverContext context, int index);
  }

  /** The calls of each of the first steps, refused if they cannot be run. */
  public List<List<ModelCall>> computeSteps(SolverContext context, int count) {
    List<List<ModelCall>> steps = new ArrayList<>();
    for (int index = 0; index < count; index++) {
      steps.add(stepper.computeCalls(context, index));
      for (ModelCall call : steps.getLast()) {
        validateCoefficients(call.coefficients(), context, index);
      }
    }
    return List.copyOf(steps);
  }

  private void validateCoefficients(
      StepCoefficients coefficients, SolverContext context, int index) {
    EstimateWeights weights = coefficients.onEstimates();
    double sum =
        coefficients.onState()
            + coefficients.onEpsilon()
            + (weights.now() + weights.back1() + weights.back2() + weights.back3());
    boolean badVariance =
        !(coefficients.variance() >= 0 && Float.isFinite((float) coefficients.variance()));
    if (badVariance || !Float.isFinite((float) sum)) {
      throw invalid(
          "rule %s gives %s at step %d of %d (level %s); choose another rule or other levels",
          name,
          badVariance
              ? "the variance " + coefficients.variance()
              : "a negative variance or a coefficient that is not finite",
          index + 1,
          context.stepCount(),
          context.levels().get(index).formatTime());
    }
  }
}
