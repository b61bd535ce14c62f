package dev.backdrift.cli;

import static dev.backdrift.sampler.options.SamplingOption.GUIDANCE;
import static dev.backdrift.sampler.options.SamplingOption.GUIDANCE_INTERVAL;
import static dev.backdrift.sampler.options.SamplingOption.KEEP_NOISE;
import static dev.backdrift.sampler.options.SamplingOption.LEVELS;
import static dev.backdrift.sampler.options.SamplingOption.MATCH_NOISE;
import static dev.backdrift.sampler.options.SamplingOption.MU;
import static dev.backdrift.sampler.options.SamplingOption.RECOMPUTE_EPSILON;
import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static dev.backdrift.sampler.options.SamplingOption.SPACING;
import static dev.backdrift.sampler.options.SamplingOption.START_LEVEL;
import static dev.backdrift.sampler.options.SamplingOption.STEPS;

import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that decide a plan. What is not given follows the model's defaults and config. */
public final class PlanOptions {
  @Option(names = "--steps", paramLabel = "S", order = 20, description = "Noise levels to visit.")
  private @Nullable Integer steps;

  @Option(
      names = "--rule",
      paramLabel = "NAME[:ARG]",
      order = 21,
      completionCandidates = RuleSyntaxes.class,
      description = "${COMPLETION-CANDIDATES}. Default: the model's.")
  private @Nullable String rule;

  @Option(
      names = "--spacing",
      paramLabel = "NAME",
      order = 22,
      completionCandidates = SpacingNames.class,
      description = "${COMPLETION-CANDIDATES}.")
  private @Nullable String spacing;

  @Option(
      names = "--mu",
      paramLabel = "MU",
      order = 22,
      description = "A flow's dynamic shift. Default: from the config and the sample's shape.")
  private @Nullable Double mu;

  @Option(
      names = "--levels",
      paramLabel = "L",
      split = ",",
      order = 22,
      description =
          "Visit exactly these levels (a flow's t, EDM's sigma), noisiest first, in place of steps"
              + " and spacing.")
  private @Nullable List<Double> levels;

  @Option(
      names = "--guidance",
      paramLabel = "W",
      order = 23,
      description = "Classifier-free guidance: unconditional + W times the difference.")
  private @Nullable Double guidance;

  @Option(
      names = "--guidance-interval",
      paramLabel = "LOW,HIGH",
      hideParamSyntax = true,
      split = ",",
      order = 23,
      description = "Guide only between these levels (a flow's t, EDM's sigma).")
  private @Nullable List<Double> guidanceInterval;

  @Option(
      names = "--start-level",
      paramLabel = "L",
      order = 24,
      description = "The level that the states of --start are at, or that --from is noised to.")
  private @Nullable Double startLevel;

  @Option(
      names = "--match-noise",
      order = 25,
      description = "Move the levels so that the rule leaves the right amount of noise.")
  private @Nullable Boolean matchNoise;

  @Option(
      names = "--keep-noise",
      order = 26,
      description = "Stop on the lowest level, and write the state there, for --start.")
  private @Nullable Boolean keepNoise;

  @Option(
      names = "--recompute-epsilon",
      negatable = true,
      order = 27,
      description =
          "Whether ddim derives the noise from the clipped estimate. Default: unless the config's"
              + " class is DDIM.")
  private @Nullable Boolean recomputeEpsilon;

  /** Returns the options that the command line sets. */
  public SamplingOptions toOptions() {
    return SamplingOptions.NONE
        .with(STEPS, steps)
        .with(RULE, rule)
        .with(SPACING, spacing == null ? null : Spacing.parse(spacing))
        .with(MU, mu)
        .with(LEVELS, levels)
        .with(GUIDANCE, guidance)
        .with(GUIDANCE_INTERVAL, guidanceInterval)
        .with(START_LEVEL, startLevel)
        .with(MATCH_NOISE, matchNoise)
        .with(KEEP_NOISE, keepNoise)
        .with(RECOMPUTE_EPSILON, recomputeEpsilon);
  }

  static final class RuleSyntaxes implements Iterable<String> {
    @Override
    public Iterator<String> iterator() {
      return Rule.listSyntaxes().iterator();
    }
  }

  static final class SpacingNames implements Iterable<String> {
    @Override
    public Iterator<String> iterator() {
      return Spacing.listNames().iterator();
    }
  }
}
