package dev.backdrift.sampler.plan;

import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.sampler.level.Transition;
import dev.backdrift.sampler.process.NoiseProcess;
import dev.backdrift.sampler.process.Parameterization;
import dev.backdrift.sampler.rules.SolverOptions;

/**
 * How a model was trained, and how its config samples it.
 *
 * @param anyLevel whether the model is exact at every level
 */
public record SchedulerDefinition(
    NoiseProcess process,
    Parameterization network,
    TimestepGridFactory gridFactory,
    SchedulerDefaults defaults,
    Clipping clipping,
    boolean anyLevel) {
  /** The most that a safe step multiplies the model's error by. */
  public static final int MAX_ERROR_GAIN = 40;

  /**
   * The config's sampler settings.
   *
   * @param rule its name; empty if it is not implemented
   * @param className the scheduler's class, for error messages
   * @param keepsEpsilon whether DDIM steps along the predicted noise as it was before any clip
   * @param allowsVarianceHead whether the output may hold a variance too
   */
  public record SchedulerDefaults(
      String rule,
      String className,
      SolverOptions solverOptions,
      boolean keepsEpsilon,
      boolean allowsVarianceHead) {
    public String requireRule() {
      require(
          !rule.isEmpty(),
          "the rule of %s is not supported; name another rule, such as dpm++:2",
          className);
      return rule;
    }
  }

  /**
   * Whether estimates are clipped.
   *
   * @param whenEnabled the clip that applies if the user enables clipping
   * @param explicit whether clipping was set by the user and not by the config
   */
  public record Clipping(Clip active, Clip whenEnabled, boolean explicit) {}

  public Clip clip() {
    return clipping.active();
  }

  public SchedulerDefinition withNetwork(Parameterization other) {
    return new SchedulerDefinition(process, other, gridFactory, defaults, clipping, anyLevel);
  }

  public SchedulerDefinition withClip(boolean clips) {
    Clip requested = clipping.whenEnabled();
    var changed = new Clipping(clips ? requested : Clip.NONE, requested, true);
    return new SchedulerDefinition(process, network, gridFactory, defaults, changed, anyLevel);
  }

  /** About how much a step multiplies the model's error by, if nothing is clipped. */
  public double computeErrorGain(Transition step) {
    return network.dividesBySignal() ? 1 / Math.sqrt(step.alpha()) : 1;
  }

  public boolean isUnsafe(Transition step) {
    return !clip().isActive() && computeErrorGain(step) > MAX_ERROR_GAIN;
  }
}
