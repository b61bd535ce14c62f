package dev.backdrift.sampler.rules;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;
import dev.backdrift.sampler.process.NoiseProcess;
import java.util.List;

/**
 * The second-order Runge-Kutta rules, in the variables in which the process is a straight line. An
 * Euler step goes part of the way, and the slope there corrects it. Both slopes are the state less
 * an estimate, over the noise, so the correction is a weight on the two estimates.
 *
 * @param stageFraction how far along the step the second call is: 1 for Heun's rule, 1/2 for the
 *     midpoint rule
 */
public record RungeKutta2(double stageFraction) implements RuleDefinition.Stepper {
  @Override
  public List<ModelCall> computeCalls(SolverContext context, int index) {
    Transition step = context.step(index);
    NoiseProcess process = context.process();
    double from = computeNoise(process, step.from());
    double to = computeNoise(process, step.to());
    if (step.to().isClean() && (stageFraction == 1 || context.endsOnEstimate())) {
      return List.of(new ModelCall(step, StepCoefficients.RETURN_ESTIMATE));
    }
    Level stageLevel = step.to();
    if (stageFraction != 1) {
      Level unsnapped = process.withNoise(from + stageFraction * (to - from));
      stageLevel = context.snapper().apply(List.of(unsnapped)).getFirst();
    }
    double stageNoise = computeNoise(process, stageLevel);
    if (stageNoise >= from) {
      return List.of(createEulerCall(step));
    }
    double correction = (to - from) * (to - from) / (2 * (stageNoise - from) * stageNoise);
    EstimateWeights weights =
        new EstimateWeights(-correction, 1 - to / stageNoise + correction, 0, 0);
    StepCoefficients secondStage =
        StepCoefficients.of(
                process.computeLinearPathScale(stageLevel) * to / stageNoise, weights, 0)
            .times(1 / process.computeLinearPathScale(step.to()));
    return List.of(
        createEulerCall(new Transition(step.from(), stageLevel)),
        new ModelCall(new Transition(stageLevel, step.to()), secondStage));
  }

  private static ModelCall createEulerCall(Transition step) {
    return new ModelCall(step, FirstOrder.ddim(step, 0, false));
  }

  private static double computeNoise(NoiseProcess process, Level level) {
    return process.computeLinearPathScale(level) * level.unitNoise();
  }
}
