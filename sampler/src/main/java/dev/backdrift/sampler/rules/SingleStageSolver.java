package dev.backdrift.sampler.rules;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;
import java.util.List;

/** A rule that calls the model once a step. */
public interface SingleStageSolver extends RuleDefinition.Stepper {
  StepCoefficients computeCoefficients(SolverContext context, int index);

  @Override
  default List<ModelCall> computeCalls(SolverContext context, int index) {
    Transition step = context.step(index);
    StepCoefficients coefficients =
        step.to().isClean()
            ? StepCoefficients.RETURN_ESTIMATE
            : computeCoefficients(context, index);
    return List.of(new ModelCall(step, coefficients));
  }

  /**
   * This rule, for levels that may start at zero signal, where it is not defined. That first step
   * is DDIM's with this eta, and the rule begins after it.
   */
  default SingleStageSolver withPureNoiseStart(double eta) {
    return (context, index) -> {
      List<Level> levels = context.levels();
      if (levels.getFirst().alphaBar() > 0) {
        return computeCoefficients(context, index);
      }
      return index == 0
          ? FirstOrder.ddim(context.step(0), eta, false)
          : computeCoefficients(context.withLevels(levels.subList(1, levels.size())), index - 1);
    };
  }
}
