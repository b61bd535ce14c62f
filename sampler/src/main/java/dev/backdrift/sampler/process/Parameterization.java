package dev.backdrift.sampler.process;

import dev.backdrift.sampler.level.Level;
import java.util.function.ToDoubleFunction;

/**
 * How a network takes the state and the level, and what its output means.
 *
 * @param unitState whether the network takes the state at scale 1 in every process, as closed forms
 *     do
 * @param time the time input, before the user's offset and scale
 */
public record Parameterization(OutputType output, boolean unitState, ToDoubleFunction<Level> time) {
  /** The weights of a sum of the state, at scale 1, and the output. */
  public record Weights(double state, double output) {}

  /** Uses the default time input of the output type. */
  public Parameterization(OutputType output, boolean unitState) {
    this(
        output,
        unitState,
        output instanceof OutputType.Residual
            ? level -> StrictMath.log(level.time()) / 4
            : Level::time);
  }

  public Parameterization withTime(ToDoubleFunction<Level> other) {
    return new Parameterization(output, unitState, other);
  }

  /** Returns the scale of the state as the network takes it, which is how the loop stores it. */
  public double computeStateScale(Level level) {
    return unitState ? 1 : level.scale() * output.computeInputFactor(level);
  }

  public Weights computeCleanWeights(Level level) {
    return output.computeCleanWeights(level);
  }

  public Weights computeNoiseWeights(Level level) {
    return output.computeNoiseWeights(level);
  }

  /** Returns whether the clean estimate divides the output by the signal. */
  public boolean dividesBySignal() {
    return output instanceof OutputType.Epsilon || output instanceof OutputType.Score;
  }
}
