package dev.backdrift.sampler.plan;

import static dev.backdrift.sampler.options.SamplingOption.GUIDANCE;
import static dev.backdrift.sampler.options.SamplingOption.GUIDANCE_INTERVAL;
import static dev.backdrift.sampler.options.SamplingOption.KEEP_NOISE;
import static dev.backdrift.sampler.options.SamplingOption.LEVELS;
import static dev.backdrift.sampler.options.SamplingOption.MATCH_NOISE;
import static dev.backdrift.sampler.options.SamplingOption.MU;
import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static dev.backdrift.sampler.options.SamplingOption.SPACING;
import static dev.backdrift.sampler.options.SamplingOption.START_LEVEL;
import static dev.backdrift.sampler.options.SamplingOption.STEPS;
import static dev.backdrift.sampler.options.SamplingOption.STEP_TABLE;
import static dev.backdrift.sampler.rules.RuleRegistry.TUNED;

import dev.backdrift.sampler.options.SamplingOption;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import dev.backdrift.sampler.options.StepTable;
import dev.backdrift.sampler.rules.EstimateWeights;
import dev.backdrift.sampler.rules.ModelCall;
import dev.backdrift.sampler.rules.RuleDefinition;
import dev.backdrift.sampler.rules.RuleFamily;
import dev.backdrift.sampler.rules.StepCoefficients;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Resolves rule {@code tuned} to a stored plan, and refuses uses that were not validated. */
public final class TunedPlans {
  private static final String REMEDY = "; set another rule, such as ddpm or euler";

  /** The requested options and the model's defaults, as the planner is to see them. */
  public record Selection(SamplingOptions requested, SamplingOptions defaults) {}

  private TunedPlans() {}

  /**
   * Merges a stored plan into the requested options if the rule is {@code tuned}. The default steps
   * of a tuned plan never apply to a named rule, nor those of a named rule to a tuned plan.
   *
   * @param storedPlans in order of preference; called only if a stored plan is needed
   */
  public static Selection select(
      SamplingOptions requested,
      SamplingOptions defaults,
      boolean hasCustomRule,
      Supplier<List<SamplingOptions>> storedPlans) {
    boolean isDefault = TUNED.equals(defaults.get(RULE));
    // Imputation has a default rule of its own.
    boolean isTuned =
        requested.has(RULE)
            ? TUNED.equals(requested.get(RULE))
            : !hasCustomRule && (requested.has(STEP_TABLE) || (isDefault && !requested.imputes()));
    if (!isTuned) {
      if (requested.has(STEP_TABLE)) {
        throw new IllegalArgumentException(
            "step_table needs rule tuned, got rule " + requested.get(RULE, "of the caller"));
      }
      return new Selection(requested, isDefault ? SamplingOptions.NONE : defaults);
    }
    requireValidatedUse(requested);
    List<SamplingOptions> plans =
        requested.has(STEP_TABLE) ? List.of(requested.with(RULE, TUNED)) : storedPlans.get();
    Integer stepCount = requested.get(STEPS);
    double guidance = requested.get(GUIDANCE, 1.0);
    if (stepCount == null && isDefault && guidance == 1 && !requested.has(STEP_TABLE)) {
      stepCount = defaults.get(STEPS);
    }
    SamplingOptions plan = findPlan(plans, stepCount, guidance);
    SamplingOptions merged = requested.with(SPACING, null).with(plan);
    StepTable table = plan.get(STEP_TABLE);
    if (table != null) {
      if (guidance == 1 && table.steps().stream().anyMatch(step -> step.guidance() != 1)) {
        throw new IllegalArgumentException(
            "step_table has guidance weights other than 1, so guidance must not be 1");
      }
      merged = merged.with(STEPS, null).with(SPACING, null);
    }
    return new Selection(merged, SamplingOptions.NONE);
  }

  private static SamplingOptions findPlan(
      List<SamplingOptions> plans, @Nullable Integer stepCount, double guidance) {
    List<SamplingOptions> candidates =
        plans.stream().filter(plan -> plan.get(GUIDANCE, 1.0) == guidance).toList();
    if (candidates.isEmpty()) {
      throw new IllegalArgumentException(
          "rule tuned was validated for guidance %s, got %s; tune the model for that guidance, or set another rule"
              .formatted(
                  plans.stream().map(plan -> plan.get(GUIDANCE, 1.0)).distinct().toList(),
                  guidance));
    }
    return candidates.stream()
        .filter(plan -> stepCount == null || plan.countSteps() == stepCount)
        .findFirst()
        .orElseThrow(() ->
            new IllegalArgumentException(
                "steps must be one of %s under rule tuned, got %d; tune the model for that size, or set another rule"
                    .formatted(
                        candidates.stream().map(SamplingOptions::countSteps).sorted().toList(),
                        stepCount)));
  }

  private static void requireValidatedUse(SamplingOptions requested) {
    if (requested.imputes()) {
      throw new IllegalArgumentException("rule tuned was not validated with known values" + REMEDY);
    }
    for (SamplingOption<?> option :
        List.of(START_LEVEL, LEVELS, SPACING, MU, GUIDANCE_INTERVAL, KEEP_NOISE, MATCH_NOISE)) {
      Object value = requested.get(option);
      if (value != null && !value.equals(false) && !value.equals(Spacing.AUTO)) {
        throw new IllegalArgumentException(
            "rule tuned was not validated with %s, got %.80s%s".formatted(option, value, REMEDY));
      }
    }
  }

  /** Returns the rule that reads its coefficients from a table. Its runs end on the data. */
  static RuleDefinition createRule(StepTable table) {
    return new RuleDefinition(
        TUNED,
        RuleFamily.DDPM,
        (context, index) -> {
          StepTable.Step step = table.steps().get(index);
          var weights = new EstimateWeights(step.b(), step.b1(), step.b2(), 0);
          return List.of(
              new ModelCall(
                  context.step(index),
                  StepCoefficients.of(step.a(), weights, step.c() * step.c())));
        },
        false);
  }
}
