package dev.backdrift.analysis.compare;

import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static dev.backdrift.sampler.options.SamplingOption.SPACING;
import static dev.backdrift.sampler.options.SamplingOption.STEPS;

import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import java.util.Optional;

/**
 * One way to sample.
 *
 * @param spacing empty for {@link Spacing#AUTO}
 */
public record Candidate(Rule rule, Optional<Spacing> spacing, int steps) {

  /** Gives a builder this setting, and returns it. */
  public Sampler.Builder applyTo(Sampler.Builder builder) {
    return builder.rule(rule).steps(steps).spacing(spacing.orElse(Spacing.AUTO));
  }

  Candidate at(int otherSteps) {
    return new Candidate(rule, spacing, otherSteps);
  }

  /** Returns the setting as a model's defaults. */
  public SamplingOptions asDefaults() {
    return SamplingOptions.NONE
        .with(RULE, rule.toString())
        .with(STEPS, steps)
        .with(SPACING, spacing.orElse(null));
  }

  /** Returns the rule's name, and the spacing's if one is named. */
  public String method() {
    return rule + spacing.map(named -> " " + named).orElse("");
  }

  /** Returns the setting in words. */
  @Override
  public String toString() {
    return rule + ", " + steps + " steps" + spacing.map(s -> ", " + s + " spacing").orElse("");
  }

  /** Returns whether the rule or the spacing depends on Gamma. */
  public boolean needsCalibration() {
    return rule.needsCalibration() || spacing.equals(Optional.of(Spacing.OPTIMAL));
  }
}
