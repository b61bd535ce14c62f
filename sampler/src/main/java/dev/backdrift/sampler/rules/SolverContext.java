package dev.backdrift.sampler.rules;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;
import dev.backdrift.sampler.process.NoiseProcess;
import java.util.List;
import java.util.function.ToDoubleFunction;
import java.util.function.UnaryOperator;

/**
 * The inputs of a rule.
 *
 * @param levels the one at which each step starts, then the one where the last step lands
 * @param keepsEpsilon whether DDIM steps along the predicted noise as it was before any clip
 * @param snapper moves levels to those that the model accepts
 * @param endsOnEstimate whether the last step must return a clean estimate as it is
 * @param posteriorVariance the clean sample's mean variance per coordinate, given the state at a
 *     level
 */
public record SolverContext(
    List<Level> levels,
    SolverOptions options,
    boolean keepsEpsilon,
    NoiseProcess process,
    UnaryOperator<List<Level>> snapper,
    boolean endsOnEstimate,
    ToDoubleFunction<Level> posteriorVariance) {

  public int stepCount() {
    return levels.size() - 1;
  }

  public Transition step(int index) {
    return new Transition(levels.get(index), levels.get(index + 1));
  }

  public SolverContext withLevels(List<Level> otherLevels) {
    return new SolverContext(
        otherLevels, options, keepsEpsilon, process, snapper, endsOnEstimate, posteriorVariance);
  }
}
