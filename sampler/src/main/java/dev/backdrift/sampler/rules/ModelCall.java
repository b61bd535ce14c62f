package dev.backdrift.sampler.rules;

import dev.backdrift.kernel.Update;
import dev.backdrift.sampler.level.Transition;
import java.util.List;

/**
 * One model call, and the update that follows it.
 *
 * @param transition from the level of the call to the level that the update reaches
 */
public record ModelCall(Transition transition, StepCoefficients coefficients) {
  /** The calls of all steps. */
  public static List<ModelCall> flatten(List<List<ModelCall>> steps) {
    return steps.stream().flatMap(List::stream).toList();
  }

  public boolean learnsVariance() {
    return coefficients.spread() != Update.Spread.FIXED;
  }
}
