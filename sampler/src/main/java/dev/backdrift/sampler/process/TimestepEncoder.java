package dev.backdrift.sampler.process;

import static dev.backdrift.sampler.text.Checks.invalid;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.model.ScoreModel;
import java.util.function.ToDoubleFunction;

/**
 * Gives a network its time input.
 *
 * @param integer whether the network takes an integer
 */
public record TimestepEncoder(
    ToDoubleFunction<Level> time, double offset, double scale, boolean integer) {
  public TimestepEncoder {
    if (!(Double.isFinite(offset) && Double.isFinite(scale) && scale != 0)) {
      throw invalid(
          "timestep.offset must be finite, and timestep.scale finite and nonzero, got %s and %s",
          offset, scale);
    }
  }

  /** The input, without the check that it is an integer. */
  public double computeInput(Level level) {
    return (time.applyAsDouble(level) + offset) * scale;
  }

  public ScoreModel.Time encode(Level level) {
    double input = computeInput(level);
    if (!Double.isFinite(input)) {
      throw invalid(
          "the model's time input is infinite at level %s, which has no signal; list levels below it",
          level.formatTime());
    }
    if (integer && Math.abs(input - Math.rint(input)) > 1e-6) {
      throw invalid(
          "the model's time is an integer, but timestep.offset and timestep.scale give %s at level %s",
          input, level.formatTime());
    }
    return new ScoreModel.Time(integer ? Math.rint(input) : input, level.alphaBar());
  }
}
