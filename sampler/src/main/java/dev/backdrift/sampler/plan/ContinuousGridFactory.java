package dev.backdrift.sampler.plan;

import static dev.backdrift.sampler.text.Checks.invalid;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import dev.backdrift.sampler.plan.SchedulerDefinition.SchedulerDefaults;
import dev.backdrift.sampler.process.ContinuousProcess;
import dev.backdrift.sampler.process.FlowProcess;
import dev.backdrift.sampler.process.OutputType;
import dev.backdrift.sampler.process.Parameterization;
import dev.backdrift.sampler.process.TimestepEncoder;
import dev.backdrift.sampler.rules.RuleFamily;
import dev.backdrift.sampler.rules.SolverOptions;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.ToDoubleFunction;
import java.util.function.UnaryOperator;

/**
 * The grids of flows and EDM.
 *
 * @param defaultLevels gives the levels of the model's own sampler, whose spacing is {@code
 *     ownKind}
 * @param endsAtLowest whether rules that work in sigma end on the table's lowest level, not on the
 *     data
 * @param startDeviation of a random start at a level, at scale 1
 */
public record ContinuousGridFactory(
    ContinuousProcess process,
    Spacing defaultSpacing,
    IntFunction<List<Level>> defaultLevels,
    boolean endsAtLowest,
    ToDoubleFunction<Level> startDeviation)
    implements TimestepGridFactory {
  private static final int FLOW_STEPS = 20;

  /** A flow's, whose start is a standard normal at any time. */
  public static ContinuousGridFactory ofFlow(
      FlowProcess flow, Spacing spacing, IntFunction<List<Level>> defaultLevels) {
    return new ContinuousGridFactory(
        flow, spacing, defaultLevels, false, first -> 1 / first.scale());
  }

  /**
   * Returns the scheduler of the process's original paper: Euler's rule on even steps for a flow,
   * and Heun's on Karras levels for EDM.
   */
  public static SchedulerDefinition createDefaultScheduler(
      ContinuousProcess process, OutputType output, boolean exact) {
    TimestepGridFactory grids =
        process instanceof FlowProcess flow
            ? ofFlow(flow, Spacing.EVEN, flow::even)
            : new ContinuousGridFactory(
                process, Spacing.KARRAS, process::karras, false, Level::unitNoise);
    String rule = process instanceof FlowProcess ? "euler" : "heun";
    var defaults = new SchedulerDefaults(rule, "", SolverOptions.DEFAULT, false, false);
    var clipping = new SchedulerDefinition.Clipping(Clip.NONE, Clip.fixed(1), true);
    var network = new Parameterization(output, exact);
    return new SchedulerDefinition(process, network, grids, defaults, clipping, exact);
  }

  @Override
  public int getDefaultStepCount(RuleFamily family) {
    return process instanceof FlowProcess && family != RuleFamily.DDPM
        ? FLOW_STEPS
        : family.defaultStepCount();
  }

  @Override
  public int getMaxDefaultStepCount(RuleFamily family, Spacing spacing) {
    return ContinuousProcess.TABLE_SIZE;
  }

  public boolean selectsDefaultGrid(Spacing spacing) {
    return spacing == Spacing.AUTO || spacing == Spacing.HIGHEST || spacing == defaultSpacing;
  }

  @Override
  public TimestepGrid createGrid(SchedulerDefinition scheduler, TimestepGridRequest request) {
    Spacing spacing = selectsDefaultGrid(request.spacing()) ? defaultSpacing : request.spacing();
    if (spacing == Spacing.OPTIMAL && request.steps() > ContinuousProcess.TABLE_SIZE) {
      throw invalid(
          "steps must be from 1 to %d under optimal spacing on this process, got %d",
          ContinuousProcess.TABLE_SIZE, request.steps());
    }
    UnaryOperator<List<Level>> snapper = levels -> snapLevels(levels, request.timestepEncoder());
    Level end = endsAtLowest && request.family().worksInSigma() ? process.level(0) : Level.CLEAN;
    return new TimestepGrid(
        process,
        spacing,
        snapper.apply(computeLevels(spacing, request.steps())),
        end,
        startDeviation,
        false,
        snapper,
        List.of(),
        SamplingOptions.NONE);
  }

  private List<Level> computeLevels(Spacing spacing, int steps) {
    if (spacing == defaultSpacing) {
      return defaultLevels.apply(steps);
    }
    return switch (spacing) {
      case EVEN -> process.even(steps);
      case KARRAS -> process.karras(steps);
      case LOG_SNR -> process.logSnr(steps);
      case OPTIMAL, LISTED -> List.of();
      default ->
          throw invalid(
              "%s spacing picks from trained levels, but this model is %s; use log-snr, even or karras",
              spacing, process.describe());
    };
  }

  /**
   * Moves a flow's levels to where its time input is an integer, if it must be, and merges repeats.
   */
  private List<Level> snapLevels(List<Level> levels, TimestepEncoder timestepEncoder) {
    if (!timestepEncoder.integer() || !(process instanceof FlowProcess)) {
      return levels;
    }
    double atData = timestepEncoder.computeInput(process.withNoise(0));
    double span = timestepEncoder.computeInput(process.withNoise(1)) - atData;
    return levels.stream()
        .map(level -> {
          double input = timestepEncoder.computeInput(level);
          double noise = (Math.rint(input) - atData) / span;
          return Math.abs(input - Math.rint(input)) < 1e-6
              ? level
              : process.withNoise(Math.clamp(noise, Math.min(1, 1 / Math.abs(span)), 1));
        })
        .distinct()
        .toList();
  }
}
