package dev.backdrift.pipeline.job.migration;

import static dev.backdrift.sampler.options.SamplingOption.BASE_SPACING;
import static dev.backdrift.sampler.options.SamplingOption.FIRST_DRAW;
import static dev.backdrift.sampler.options.SamplingOption.GUIDANCE;
import static dev.backdrift.sampler.options.SamplingOption.KEEP_NOISE;
import static dev.backdrift.sampler.options.SamplingOption.LEVELS;
import static dev.backdrift.sampler.options.SamplingOption.MATCH_NOISE;
import static dev.backdrift.sampler.options.SamplingOption.PASSES;
import static dev.backdrift.sampler.options.SamplingOption.PROBES;
import static dev.backdrift.sampler.options.SamplingOption.RAISE_START;
import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static dev.backdrift.sampler.options.SamplingOption.SCHEDULE_LEVELS;
import static dev.backdrift.sampler.options.SamplingOption.SPACING;
import static dev.backdrift.sampler.options.SamplingOption.STEPS;

import dev.backdrift.sampler.Plan;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import java.util.Arrays;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Searches for the plan of a version 1 job. Each candidate keeps the options that the caller set,
 * and gives the others values that an earlier release may have chosen. Only the stored fingerprint
 * accepts one.
 */
final class OptionSearch {
  private static final Pattern DESCRIPTION =
      Pattern.compile(
          "(?<rule>.+?), (?<steps>\\d{1,6}) steps?, (?<spacing>\\S+) spacing"
              + "(, guidance (?<guidance>[^,]+))?(, (?<passes>\\d{1,4}) resampling passes)?.*");

  /** The default size of a closed-form model's schedule in release 0.1.0. */
  private static final int CLOSED_FORM_LEVELS = 500;

  private final Version1Job job;
  private final Sampler requested;
  private final Matcher description;
  private final boolean hasDescription;

  OptionSearch(Version1Job job, Sampler requested) {
    this.job = job;
    this.requested = requested;
    description = DESCRIPTION.matcher(job.planDescription());
    hasDescription = description.matches();
  }

  Optional<Plan> findPlan() {
    Stream<SamplingOptions> candidates = listRulesAndSteps().flatMap(this::varySpacing);
    if (job.isFromRelease010()) {
      candidates = candidates.flatMap(this::varyRelease010Defaults);
    }
    return candidates
        .distinct()
        .flatMap(options -> tryPlan(options).stream())
        .filter(plan -> plan.fingerprint().equals(job.settings().get("plan")))
        .findFirst();
  }

  /** Takes the rule and the steps from the model's defaults, its config, or the description. */
  private Stream<SamplingOptions> listRulesAndSteps() {
    SamplingOptions resolved = requested.plan().options();
    SamplingOptions modelDefaults =
        SamplingOptions.NONE.with(RULE, resolved.get(RULE)).with(STEPS, resolved.get(STEPS));
    // A finished job is the requested one only if the caller's options alone produce it.
    Optional<SamplingOptions> described = job.finished() ? Optional.empty() : parseDescription();
    return Stream.concat(Stream.of(resolved, modelDefaults, getConfigRule()), described.stream())
        .map(fallback -> fallback.with(requested.requestedOptions()));
  }

  /** Those releases took the config's rule at any step count, unless they imputed. */
  private SamplingOptions getConfigRule() {
    SamplingOptions resolved = requested.plan().options();
    if (resolved.imputes() || !resolved.has(RULE)) {
      return SamplingOptions.NONE;
    }
    try {
      return SamplingOptions.NONE.with(RULE, requested.denoiser().config().rule().toString());
    } catch (IllegalArgumentException _) {
      // The config's scheduler class has no rule here.
      return SamplingOptions.NONE;
    }
  }

  private Optional<SamplingOptions> parseDescription() {
    if (!hasDescription) {
      return Optional.empty();
    }
    SamplingOptions named = requested.requestedOptions();
    boolean omitsLastStep = named.get(KEEP_NOISE, false) || named.get(MATCH_NOISE, false);
    int steps = Integer.parseInt(description.group("steps")) + (omitsLastStep ? 1 : 0);
    String guidance = description.group("guidance");
    String passes = description.group("passes");
    try {
      return Optional.of(
          SamplingOptions.NONE
              .with(RULE, requested.plan().options().has(RULE) ? description.group("rule") : null)
              .with(STEPS, named.has(LEVELS) ? null : steps)
              .with(GUIDANCE, guidance == null ? null : Double.valueOf(guidance))
              .with(PASSES, passes == null ? null : Integer.valueOf(passes)));
    } catch (IllegalArgumentException _) {
      // The job had a rule that was defined in Java.
      return Optional.empty();
    }
  }

  /** The description has the spacing that was used, in which {@code even} may have an offset. */
  private Stream<SamplingOptions> varySpacing(SamplingOptions options) {
    if (!hasDescription
        || options.has(LEVELS)
        || options.get(SPACING, Spacing.AUTO) != Spacing.AUTO
        || (job.finished() && !describesDefaultSpacing(options))) {
      return Stream.of(options);
    }
    return Stream.concat(
        Stream.of(options),
        Arrays.stream(Spacing.values())
            .filter(spacing -> spacing != Spacing.LISTED)
            .filter(spacing -> spacing.toString().startsWith(description.group("spacing")))
            .map(spacing -> options.with(SPACING, spacing)));
  }

  private boolean describesDefaultSpacing(SamplingOptions options) {
    return tryPlan(options.with(RAISE_START, false))
        .filter(plan -> plan.spacing().startsWith(description.group("spacing")))
        .isPresent();
  }

  /**
   * Release 0.1.0 numbered all draws from 0, never raised a grid's start, had no probes, and took a
   * missing {@code timestep_spacing} from the config's class.
   */
  private Stream<SamplingOptions> varyRelease010Defaults(SamplingOptions candidate) {
    SamplingOptions options =
        SamplingOptions.NONE
            .with(FIRST_DRAW, 0L)
            .with(RAISE_START, false)
            .with(PROBES, candidate.imputes() ? 0 : null)
            .with(candidate);
    if (requested.plan().options().has(SCHEDULE_LEVELS)) {
      return varyScheduleLevels(options);
    }
    return Stream.of(Spacing.LEADING, Spacing.LINSPACE)
        .map(base -> SamplingOptions.NONE.with(BASE_SPACING, base).with(options))
        .flatMap(withBase -> Stream.of(options, withBase));
  }

  /** Its closed-form models had a level for each step, unless the plan picked its own levels. */
  private Stream<SamplingOptions> varyScheduleLevels(SamplingOptions options) {
    int defaultSteps =
        tryPlan(options).map(plan -> plan.options().get(STEPS)).orElse(CLOSED_FORM_LEVELS);
    int steps = options.get(STEPS, Math.min(defaultSteps, CLOSED_FORM_LEVELS));
    SamplingOptions withSteps = options.has(LEVELS) ? options : options.with(STEPS, steps);
    return Stream.of(steps, CLOSED_FORM_LEVELS)
        .map(size -> SamplingOptions.NONE.with(SCHEDULE_LEVELS, size).with(withSteps));
  }

  private Optional<Plan> tryPlan(SamplingOptions options) {
    try {
      return Optional.of(
          requested.toBuilder().defaults(SamplingOptions.NONE).options(options).plan());
    } catch (IllegalArgumentException _) {
      // The candidate does not suit this model, so the job did not have it.
      return Optional.empty();
    }
  }
}
