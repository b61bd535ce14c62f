package dev.backdrift.sampler.plan;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import dev.backdrift.sampler.process.NoiseProcess;
import dev.backdrift.sampler.process.TimestepEncoder;
import dev.backdrift.sampler.rules.RuleFamily;
import java.util.List;
import java.util.function.ToDoubleFunction;
import java.util.function.UnaryOperator;

/** Creates the timestep grids of one kind of model. */
public interface TimestepGridFactory {
  /**
   * The parameters of a grid.
   *
   * @param raisesStart whether a default grid that starts far from pure noise is to be replaced
   */
  record TimestepGridRequest(
      RuleFamily family,
      Spacing spacing,
      int steps,
      boolean raisesStart,
      TimestepEncoder timestepEncoder,
      SamplingOptions options,
      List<Integer> sampleShape) {}

  /**
   * A grid, with the conventions at its two ends.
   *
   * @param callLevels the level at which each step starts; empty for optimal and listed levels
   * @param end where the last step lands
   * @param startDeviation of a random start at a level, at scale 1
   * @param dividesBySignal whether a run that ends with noise returns the state over its signal
   * @param snapper moves levels to those that the model accepts, and merges repeats
   * @param notes where the grid departs from the model's own
   * @param resolvedOptions the values that the factory used for the options that only it reads
   */
  record TimestepGrid(
      NoiseProcess process,
      Spacing spacing,
      List<Level> callLevels,
      Level end,
      ToDoubleFunction<Level> startDeviation,
      boolean dividesBySignal,
      UnaryOperator<List<Level>> snapper,
      List<String> notes,
      SamplingOptions resolvedOptions) {
    public TimestepGrid withResolved(SamplingOptions options, List<String> otherNotes) {
      return new TimestepGrid(
          process,
          spacing,
          callLevels,
          end,
          startDeviation,
          dividesBySignal,
          snapper,
          otherNotes,
          options);
    }
  }

  /** Returns the default step count, before {@link #getMaxDefaultStepCount} limits them. */
  default int getDefaultStepCount(RuleFamily family) {
    return family.defaultStepCount();
  }

  int getMaxDefaultStepCount(RuleFamily family, Spacing spacing);

  /** The spacing of the model's own sampler, or {@code AUTO} if that never departs from it. */
  default Spacing getConfiguredSpacing(RuleFamily family) {
    return Spacing.AUTO;
  }

  TimestepGrid createGrid(SchedulerDefinition scheduler, TimestepGridRequest request);
}
