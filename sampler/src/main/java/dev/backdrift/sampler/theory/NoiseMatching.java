package dev.backdrift.sampler.theory;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;
import dev.backdrift.sampler.process.NoiseProcess;
import dev.backdrift.sampler.rules.ModelCall;
import dev.backdrift.sampler.rules.RuleDefinition;
import dev.backdrift.sampler.rules.SolverContext;
import java.util.ArrayList;
import java.util.List;

/**
 * Corollary 2 of Cai, Jiao and Li: keeps the rule, and stretches the levels in log sigma about the
 * first one until the noise that the rule really leaves is that of the target level.
 */
public final class NoiseMatching {
  /** A rule whose noise is off by less than this is left alone. */
  private static final double TOLERANCE = 1e-9;

  private static final double SCAN_STEP = 0.01;
  private static final double MIN_STRETCH = 0.25;
  private static final double MAX_STRETCH = 3;

  /**
   * The levels to visit, and what they reach.
   *
   * @param mismatch the relative error left in the variance of the target's noise
   */
  public record Result(List<Level> levels, Level target, double mismatch) {}

  private final RuleDefinition rule;
  private final SolverContext context;
  private final NoiseProcess process;
  private final boolean anyLevel;

  private final List<Level> levels;

  /** The level about which the others are stretched: the first that has a signal. */
  private final Level anchor;

  /**
   * Prepares a match.
   *
   * @param context the model calls, then one more level that only fixes the solver's orders
   * @param exact whether the model is known at every level
   */
  public NoiseMatching(RuleDefinition rule, SolverContext context, boolean exact) {
    this.rule = rule;
    this.context = context;
    process = context.process();
    anyLevel = exact || process.reachesData();

    levels = context.levels().subList(0, context.stepCount());
    anchor = levels.get(levels.getFirst().alphaBar() == 0 && levels.size() > 1 ? 1 : 0);
  }

  public Result match() {
    Level target = levels.getLast();
    if (Math.abs(computeLogError(levels, target)) < TOLERANCE) {
      return createResult(levels, target);
    }
    require(
        !anchor.equals(target),
        "match_noise needs two levels that have a signal, got %d in all; use more steps",
        levels.size());
    if (anyLevel) {
      return createResult(stretchLevels(findRoot(target, MAX_STRETCH)), target);
    }
    // A trained model cannot be called below its lowest level, so the target may have to rise.

    double maxStretch = computeStretchTo(process.level(0));
    List<Level> widest = context.snapper().apply(stretchLevels(maxStretch));
    double reached = computeNoiseToSignal(widest);
    if (!(reached <= square(target.sigma()))) {
      double index = process.alphaBarTable().locate(Level.alphaBarOf(Math.sqrt(reached))).time();
      target = process.level((int) Math.ceil(index));
    }
    List<Level> atRoot = context.snapper().apply(stretchLevels(findRoot(target, maxStretch)));
    double rootError = Math.abs(computeLogError(atRoot, target));
    boolean prefersRoot = Double.compare(rootError, Math.abs(computeLogError(widest, target))) <= 0;
    return createResult(prefersRoot ? atRoot : widest, target);
  }

  private Result createResult(List<Level> matchedLevels, Level target) {
    return new Result(
        matchedLevels, target, StrictMath.expm1(computeLogError(matchedLevels, target)));
  }

  /** The stretch nearest to the target's own at which the error is zero, or {@code maxStretch}. */
  private double findRoot(Level target, double maxStretch) {
    double near = Math.min(maxStretch, computeStretchTo(target));
    boolean tooNoisy = computeLogError(stretchLevels(near), target) > 0;
    double far = near;
    do {
      near = far;
      far = tooNoisy ? Math.min(maxStretch, near + SCAN_STEP) : near - SCAN_STEP;
      if (far == near && !anyLevel) {
        return maxStretch;
      }
      if (far == near
          || far < MIN_STRETCH * computeStretchTo(target)
          || far <= 0
          || underflowsNoise(far)) {
        throw invalid(
            "no stretch of %d levels matches the noise of rule %s; use more steps",
            levels.size(), rule.name());
      }
    } while ((computeLogError(stretchLevels(far), target) > 0) == tooNoisy);
    while (Math.abs(far - near) > 1e-13) {
      double middle = (near + far) / 2;
      if ((computeLogError(stretchLevels(middle), target) > 0) == tooNoisy) {
        near = middle;
      } else {
        far = middle;
      }
    }
    return near;
  }

  /** Whether the last level's noise would be lost in rounding. */
  private boolean underflowsNoise(double stretch) {
    return stretchLevels(stretch).getLast().noiseVariance() < 1e-12;
  }

  private double computeStretchTo(Level last) {
    return new Transition(anchor, last).length()
        / new Transition(anchor, levels.getLast()).length();
  }

  private List<Level> stretchLevels(double factor) {
    double top = anchor.logSigma();
    return levels.stream()
        .map(level ->
            level.alphaBar() == 0
                ? level
                : process.locate(
                    Level.alphaBarOf(StrictMath.exp(top + factor * (level.logSigma() - top)))))
        .toList();
  }

  private double computeLogError(List<Level> candidate, Level target) {
    return StrictMath.log(computeNoiseToSignal(candidate) / square(target.sigma()));
  }

  private double computeNoiseToSignal(List<Level> candidate) {
    List<Level> withEndLevel = new ArrayList<>(candidate);
    withEndLevel.add(Level.CLEAN);
    SolverContext candidateContext = context.withLevels(withEndLevel);
    GaussianDirection offManifold = new GaussianDirection(0, candidate.getFirst().noiseVariance());
    for (ModelCall call :
        ModelCall.flatten(rule.computeSteps(candidateContext, candidate.size() - 1))) {
      offManifold.advance(
          call.transition().from(), call.coefficients(), call.coefficients().variance());
    }
    return offManifold.variance() / candidate.getLast().alphaBar();
  }

  private static double square(double value) {
    return value * value;
  }
}
