package dev.backdrift.sampler.plan;

import static dev.backdrift.sampler.options.SamplingOption.IMPUTE;
import static dev.backdrift.sampler.options.SamplingOption.KEEP_NOISE;
import static dev.backdrift.sampler.options.SamplingOption.MATCH_NOISE;
import static dev.backdrift.sampler.options.SamplingOption.MAX_PROBES;
import static dev.backdrift.sampler.options.SamplingOption.PARTICLES;
import static dev.backdrift.sampler.options.SamplingOption.PASSES;
import static dev.backdrift.sampler.options.SamplingOption.PROBES;
import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.rules.RuleDefinition;

/**
 * How a run uses known values.
 *
 * @param passes over each step; 0 if no values are known
 * @param probes the most model calls that correct each estimate; with none, known values are
 *     written into the state
 * @param particles the initial candidates for each row, which are weighed by the known values; 1
 *     for none
 * @param clean whether known values are written in without noise
 */
public record Conditioning(int passes, int probes, int particles, boolean clean) {
  /** A row's particle count can grow to this multiple of the initial count. */
  public static final int MAX_PARTICLE_GROWTH = 256;

  private static final int RESAMPLING_PASSES = 10;
  private static final int DEFAULT_PARTICLES = 20;
  private static final int DEFAULT_STEPS = 100;

  /**
   * Returns the default rule. Resampling makes earlier estimates stale, so it needs one of first
   * order.
   */
  public static String selectDefaultRule(SamplingOptions options, ModelProperties properties) {
    boolean resamples = options.has(PASSES) && (options.get(PASSES, 1) > 1 || !options.has(PROBES));
    return resamples || properties.multinomial() || options.get(PROBES, MAX_PROBES) == 0
        ? "ddpm-large"
        : "sde-dpm++:2";
  }

  static Conditioning resolve(
      SamplingOptions options, ModelProperties properties, RuleDefinition rule) {
    if (!options.imputes()) {
      return new Conditioning(0, 0, 1, false);
    }
    boolean trainedClean = properties.knownClean();
    boolean canProbe = !trainedClean && !properties.multinomial();
    int probes = options.get(PROBES, !options.has(PASSES) && canProbe ? MAX_PROBES : 0);
    int particles = resolveParticleCount(options, properties);
    boolean resamples = probes == 0 && particles == 1 && !trainedClean;
    int passes = options.get(PASSES, resamples ? RESAMPLING_PASSES : 1);
    if (trainedClean && (probes > 0 || passes > 1)) {
      throw invalid(
          "this model was trained on clean known values, so probes must be 0 and passes 1, got %d and %d",
          probes, passes);
    }
    require(
        probes == 0 || !properties.multinomial(),
        "probes must be 0 for multinomial columns, whose known values take particles, got %s",
        probes);
    if (passes > 1 && rule.family().isMultistep()) {
      throw invalid(
          "rule %s reuses earlier estimates, which resampling makes stale, so passes must be"
              + " 1, got %s; use ddpm-large",
          rule.name(), passes);
    }
    require(
        !options.get(KEEP_NOISE, false) && !options.get(MATCH_NOISE, false),
        "imputation returns the known values clean, so keep_noise and match_noise must be false");
    return new Conditioning(passes, probes, particles, trainedClean);
  }

  private static int resolveParticleCount(SamplingOptions options, ModelProperties properties) {
    boolean supportsParticles =
        properties.multinomial() && !properties.knownClean() && !options.has(PASSES);
    Integer requested = options.get(PARTICLES);
    if (requested == null) {
      return supportsParticles ? DEFAULT_PARTICLES : 1;
    }
    require(
        supportsParticles,
        "particles is %s, but it applies only to multinomial columns, in place of resampling"
            + " or clean known values",
        requested);
    return requested;
  }

  /** Returns the options that give this conditioning, whatever the defaults are. */
  SamplingOptions toOptions() {
    SamplingOptions options = SamplingOptions.NONE.with(IMPUTE, passes > 0);
    if (passes == 0) {
      return options;
    }
    return particles > 1
        ? options.with(PROBES, probes).with(PARTICLES, particles)
        : options.with(PROBES, probes).with(PASSES, passes);
  }

  /** Returns the default step count, given that of the rule. */
  int getDefaultStepCount(int ruleDefault, ModelProperties properties) {
    return passes == 0 || (clean && !properties.tokenTimes())
        ? ruleDefault
        : probes > 0 ? DEFAULT_STEPS : Math.max(ruleDefault, DEFAULT_STEPS);
  }

  boolean writesKnown() {
    return passes > 0 && probes == 0;
  }
}
