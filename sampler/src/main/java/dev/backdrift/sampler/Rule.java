package dev.backdrift.sampler;

import dev.backdrift.sampler.level.Transition;
import dev.backdrift.sampler.rules.RuleDefinition;
import dev.backdrift.sampler.rules.RuleRegistry;
import java.util.List;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/**
 * How one step turns the model's prediction into the next state. Immutable.
 *
 * <p>Rules of first order are pairs of coefficients in the general update of Cai, Jiao and Li,
 * {@code Y' = (Y + eta score + sigma Z) / sqrt(alpha)}. The state is taken at scale 1, so every
 * rule works on every process. A step that lands on the data returns the model's clean estimate,
 * but for {@link #midpoint} on a flow.
 */
public final class Rule {
  /** The two coefficients of the general update; the variance added is {@code sigma2 / alpha}. */
  public record Coefficients(double eta, double sigma2) {}

  final RuleDefinition definition;

  /** False for a rule made of the caller's functions, which its name cannot restore. */
  final boolean registered;

  private Rule(RuleDefinition definition, boolean registered) {
    this.definition = definition;
    this.registered = registered;
  }

  /** Returns DDPM with the posterior's variance, diffusers' {@code fixed_small}. */
  public static Rule ddpm() {
    return parse("ddpm");
  }

  /** Returns DDPM with {@code sigma^2 = alpha beta}, diffusers' {@code fixed_large}. */
  public static Rule ddpmLarge() {
    return parse("ddpm-large");
  }

  /** Returns {@code eta = sigma^2 = beta}. */
  public static Rule simple() {
    return parse("simple");
  }

  /** Returns the geometric mix of the variances of {@link #ddpm} (0) and {@link #simple} (1). */
  public static Rule mixed(double weight) {
    return parse("mixed:" + weight);
  }

  /** Returns DDPM with each element's variance from the second half of the model's output. */
  public static Rule improvedDdpm() {
    return parse("improved-ddpm");
  }

  /** Returns DDPM with the optimal variance of Bao et al., which needs a calibration. */
  public static Rule analyticDpm() {
    return parse("analytic-dpm");
  }

  /** Returns DDIM's mean with the optimal variance of Bao et al., which needs a calibration. */
  public static Rule analyticDdim() {
    return parse("analytic-ddim");
  }

  /** Returns the reverse SDE integrated with the score frozen. */
  public static Rule exponential() {
    return parse("exponential");
  }

  /** Returns the caller's own rule. The function must be pure; it is called while planning. */
  public static Rule custom(String name, Function<Transition, Coefficients> coefficients) {
    return new Rule(
        RuleRegistry.createCustom(
            name,
            step -> coefficients.apply(step).eta(),
            step -> coefficients.apply(step).sigma2()),
        false);
  }

  /** Returns the rule with this eta, and the sigma that keeps the effective noise exact. */
  public static Rule exactVariance(String name, ToDoubleFunction<Transition> eta) {
    return new Rule(RuleRegistry.createExact(name, eta), false);
  }

  /** Returns deterministic DDIM. */
  public static Rule ddim() {
    return ddim(0);
  }

  /** Returns DDIM whose noise is {@code eta} times DDPM's. */
  public static Rule ddim(double eta) {
    return parse("ddim:" + eta);
  }

  /** Returns Euler's rule, on any process. */
  public static Rule euler() {
    return parse("euler");
  }

  /** Returns diffusers' ancestral Euler scheduler. */
  public static Rule eulerAncestral() {
    return parse("euler-ancestral");
  }

  /** Returns Heun's rule, at two model calls a step. Its last step is Euler's. */
  public static Rule heun() {
    return parse("heun");
  }

  /**
   * Returns the midpoint rule, at two model calls a step. Its last step is Euler's, but on a flow
   * that does not clip.
   */
  public static Rule midpoint() {
    return parse("midpoint");
  }

  /** Returns the rule of distilled models, which noises each clean estimate afresh. */
  public static Rule renoise() {
    return parse("renoise");
  }

  /** Returns multistep DPM-Solver++ of order 1 to 3. */
  public static Rule dpmSolver(int order) {
    return parse("dpm++:" + order);
  }

  /** Returns stochastic multistep DPM-Solver++ of order 1 to 3. */
  public static Rule sdeDpmSolver(int order) {
    return parse("sde-dpm++:" + order);
  }

  /** Returns UniPC of order 1 to 3. */
  public static Rule uniPc(int order) {
    return parse("unipc:" + order);
  }

  /**
   * Returns the plan that tuning stored with the model. The steps select one of several. It is
   * refused with options that it was not validated for, such as other guidance or known values.
   */
  public static Rule tuned() {
    return parse(RuleRegistry.TUNED);
  }

  /**
   * Reads a name as {@link #toString} gives it. An order defaults to 2. Two names stand for the
   * functions that only Java can give: {@code custom:E,S} has {@code eta = E beta} and {@code
   * sigma^2 = S beta}, and {@code exact:E} has that eta with the exact variance.
   */
  public static Rule parse(String text) {
    return new Rule(RuleRegistry.parse(text), true);
  }

  /** Returns the syntax of each name that {@link #parse} reads, such as {@code ddim[:ETA]}. */
  public static List<String> listSyntaxes() {
    return RuleRegistry.listSyntaxes();
  }

  /** Returns whether the rule depends on a calibration. */
  public boolean needsCalibration() {
    return definition.needsCalibration();
  }

  /** Rules are equal if their names are. */
  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Rule rule && rule.definition.name().equals(definition.name());
  }

  @Override
  public int hashCode() {
    return definition.name().hashCode();
  }

  @Override
  public String toString() {
    return definition.name();
  }
}
