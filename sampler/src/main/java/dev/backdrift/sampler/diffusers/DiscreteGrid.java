package dev.backdrift.sampler.diffusers;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;
import dev.backdrift.sampler.options.Spacing;
import dev.backdrift.sampler.plan.SchedulerDefinition;
import dev.backdrift.sampler.process.AlphaBarTable;
import dev.backdrift.sampler.process.ContinuousProcess;
import dev.backdrift.sampler.rules.RuleFamily;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;

/**
 * The levels at which diffusers' scheduler for a rule's family would call the model, noisiest
 * first.
 *
 * @param baseSpacing the config's {@code timestep_spacing}, or the value that replaces it
 * @param integerTime whether the model accepts integer levels only
 */
record DiscreteGrid(
    AlphaBarTable schedule,
    DiscreteGridFactory config,
    SchedulerDefinition scheduler,
    RuleFamily family,
    Spacing baseSpacing,
    boolean integerTime) {
  private static final double KARRAS_POWER = 7;

  /** Log-SNR levels start at or below this sigma, as steps above it would change almost nothing. */
  private static final double MAX_LOG_SNR_SIGMA = 200;

  /**
   * Returns the levels of a spacing that is a fixed grid. They may repeat: see {@link
   * #isDescending}.
   *
   * @param offset added to even and leading levels
   */
  List<Level> computeLevels(Spacing spacing, int steps, int offset) {
    int size = countUsableLevels(spacing);
    // Multistep solvers take one point more and drop the lowest.
    int points = family.isMultistep() ? steps + 1 : steps;
    double stride = (size - (double) size / steps) - size;
    double gap = (size - 1.0) / Math.max(1, points - 1);
    return switch (spacing) {
      case EVEN, EVEN_OFFSET ->
          mapToLevels(steps, i -> Math.floorDiv((points - 1L - i) * size, points) + offset);
      case LEADING ->
          mapToLevels(steps, i -> (points - 1 - i) * Math.floorDiv(size, points) + offset);
      case TRAILING -> mapToLevels(steps, i -> Math.rint(size + i * stride) - 1);
      case LINSPACE ->
          family.isEuler() && !integerTime
              ? mapToLevels(steps, i -> Math.min(size - 1, (points - 1 - i) * gap))
              : mapToLevels(steps, i -> Math.rint((points - 1 - i) * gap));
      case KARRAS -> computeKarras(steps);
      default -> throw new IllegalStateException(spacing + " is no fixed grid");
    };
  }

  /** Equal strides down from the highest level whose first step is safe. */
  List<Level> computeHighest(int steps) {
    return computeFromSafeTop(
        steps, top -> mapToLevels(steps, i -> Math.ceilDiv((top + 1L) * (steps - i), steps) - 1));
  }

  /** Karras levels from the highest level whose first step is safe. */
  List<Level> computeHighestKarras(int steps) {
    return computeFromSafeTop(
        steps, top -> computeKarras(schedule.level(top), schedule.level(0), steps));
  }

  /** Levels that are even in log sigma, from the highest whose first step is safe. */
  List<Level> computeLogSnr(int steps) {
    int maxTop = schedule.size() - 1;
    while (maxTop > 0 && schedule.level(maxTop).sigma() > MAX_LOG_SNR_SIGMA) {
      maxTop--;
    }
    int limit = maxTop;
    return computeFromSafeTop(
        steps,
        top -> {
          Level first = schedule.level(Math.min(top, limit));
          Level last = schedule.level(0);
          double[] sigmas =
              ContinuousProcess.evenInLog(first.sigma(), last.sigma(), steps).toArray();
          return snapLevels(
              IntStream.range(0, steps)
                  .mapToObj(i -> i == 0 ? first : i == steps - 1 ? last : locateSigma(sigmas[i]))
                  .toList());
        });
  }

  private List<Level> computeFromSafeTop(int steps, IntFunction<List<Level>> from) {
    for (int top = Math.max(steps, countUsableLevels(Spacing.HIGHEST)) - 1; ; top--) {
      List<Level> levels = from.apply(top);
      // A clip would bound the error, but leave nothing of the estimate.
      if (top < steps
          || scheduler.computeErrorGain(getFirstStep(levels))
              <= SchedulerDefinition.MAX_ERROR_GAIN) {
        return levels;
      }
    }
  }

  static Transition getFirstStep(List<Level> calls) {
    return new Transition(calls.getFirst(), calls.size() > 1 ? calls.get(1) : Level.CLEAN);
  }

  /** Euler's {@code log_linear}: even in log sigma, and ending on the lowest trained level. */
  List<Level> computeLogLinear(int steps) {
    Level top = schedule.level(schedule.size() - 1);
    double span = new Transition(top, schedule.level(0)).length();
    List<Level> levels = new ArrayList<>(List.of(top));
    for (int i = 1; i < steps; i++) {
      levels.add(locateSigma(top.sigma() * StrictMath.exp(-span * i / steps)));
    }
    return snapLevels(levels);
  }

  /** Moves levels to the nearest integer ones where the model needs that, and merges repeats. */
  List<Level> snapLevels(List<Level> levels) {
    return integerTime
        ? levels.stream().map(l -> schedule.level((int) Math.rint(l.time()))).distinct().toList()
        : levels;
  }

  static boolean isDescending(List<Level> levels) {
    return IntStream.range(1, levels.size())
        .allMatch(i -> levels.get(i).time() < levels.get(i - 1).time());
  }

  private List<Level> computeKarras(int steps) {
    List<Level> ends =
        family.isEuler()
            ? computeLevels(baseSpacing, steps, config.stepsOffset())
            : List.of(schedule.level(schedule.size() - 1), schedule.level(0));
    return computeKarras(ends.getFirst(), ends.getLast(), steps);
  }

  private List<Level> computeKarras(Level first, Level last, int steps) {
    double[] sigmas =
        ContinuousProcess.evenInRoot(first.sigma(), last.sigma(), KARRAS_POWER, steps).toArray();
    List<Level> levels = new ArrayList<>(List.of(first));
    for (int i = 1; i < steps; i++) {
      levels.add(i == steps - 1 ? last : locateSigma(sigmas[i]));
    }
    // diffusers' multistep solvers round the time but not sigma, which fails once times repeat.
    List<Level> rounded =
        levels.stream().map(level -> new Level(Math.rint(level.time()), level.alphaBar())).toList();
    return family.isMultistep() && isDescending(rounded) ? rounded : snapLevels(levels);
  }

  private Level locateSigma(double sigma) {
    return schedule.locate(Level.alphaBarOf(sigma));
  }

  /** DPM-Solver's {@code lambda_min_clipped} leaves out the noisiest levels. */
  private int countUsableLevels(Spacing spacing) {
    int size = schedule.size();
    if (family == RuleFamily.DPM_SOLVER) {
      while (size > 1 && -schedule.level(size - 1).logSigma() < config.lambdaMin()) {
        size--;
      }
    }
    require(
        size >= schedule.size() || spacing != Spacing.TRAILING,
        "lambda_min_clipped is not supported with trailing spacing; name another spacing");
    return size;
  }

  private List<Level> mapToLevels(int steps, IntToDoubleFunction index) {
    if (index.applyAsDouble(0) >= schedule.size()) {
      throw invalid(
          "steps_offset %d moves the first of %d steps past the last trained level, %d; use fewer"
              + " steps or spacing highest",
          config.stepsOffset(), steps, schedule.size() - 1);
    }
    return IntStream.range(0, steps).mapToDouble(index).mapToObj(schedule::interpolate).toList();
  }
}
