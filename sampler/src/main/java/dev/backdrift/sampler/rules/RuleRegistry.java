package dev.backdrift.sampler.rules;

import static dev.backdrift.sampler.rules.RuleFamily.ANCESTRAL;
import static dev.backdrift.sampler.rules.RuleFamily.DDIM;
import static dev.backdrift.sampler.rules.RuleFamily.DDPM;
import static dev.backdrift.sampler.rules.RuleFamily.DPM_SOLVER;
import static dev.backdrift.sampler.rules.RuleFamily.EULER;
import static dev.backdrift.sampler.rules.RuleFamily.HEUN;
import static dev.backdrift.sampler.rules.RuleFamily.UNIPC;
import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;
import static dev.backdrift.sampler.text.ParameterizedName.formatNumber;

import dev.backdrift.sampler.level.Transition;
import dev.backdrift.sampler.rules.RuleDefinition.Stepper;
import dev.backdrift.sampler.text.NameSuggestions;
import dev.backdrift.sampler.text.ParameterizedName;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;

/** Every rule that has a name. Parsing, suggestions and help texts all come from this list. */
public final class RuleRegistry {
  /** The rule whose levels and coefficients are data. Planning supplies them. */
  public static final String TUNED = "tuned";

  /**
   * One rule.
   *
   * @param syntax the name and the parameters; those in brackets are optional
   * @param factory validates the parameters, and creates the rule
   */
  private record Entry(String syntax, Function<ParameterizedName, RuleDefinition> factory) {
    String name() {
      return syntax.replace("[", "").split(":", 2)[0];
    }
  }

  private static final List<Entry> ENTRIES =
      List.of(
          define("ddpm", DDPM, withDdpmMean(Transition::posteriorVariance)),
          define("ddpm-large", DDPM, withDdpmMean(Transition::beta)),
          define(createGeneral("simple", withDdpmMean(step -> step.beta() / step.alpha()))),
          new Entry("mixed:SHARE", text -> createMixed(text.numbers(1)[0])),
          define("improved-ddpm", DDPM, FirstOrder::learned),
          defineCalibrated("analytic-dpm", DDPM, FirstOrder::analyticDpm),
          defineCalibrated("analytic-ddim", DDIM, FirstOrder::analyticDdim),
          define(
              createCustom(
                  "exponential", step -> 2 * (1 - Math.sqrt(step.alpha())), Transition::beta)),
          new Entry("exact:E", text -> createExact(text.numbers(1))),
          new Entry("custom:E,S", text -> createCustom(text.numbers(2))),
          new Entry("ddim[:ETA]", text -> createDdim(text.numbersOr(0)[0])),
          define("euler", EULER, fromStep(step -> FirstOrder.ddim(step, 0, false))),
          define("euler-ancestral", ANCESTRAL, fromStep(step -> FirstOrder.ddim(step, 1, false))),
          define(new RuleDefinition("heun", HEUN, new RungeKutta2(1), false)),
          define(new RuleDefinition("midpoint", HEUN, new RungeKutta2(0.5), false)),
          define("renoise", ANCESTRAL, fromStep(FirstOrder::renoise)),
          defineMultistep("dpm++", DPM_SOLVER, n -> new DpmSolver(n, false).withPureNoiseStart(0)),
          defineMultistep(
              "sde-dpm++", DPM_SOLVER, n -> new DpmSolver(n, true).withPureNoiseStart(1)),
          defineMultistep("unipc", UNIPC, n -> new UniPc(n).withPureNoiseStart(0)),
          define(
              TUNED,
              DDPM,
              (_, _) -> {
                throw new IllegalArgumentException("rule tuned needs a step_table, got none");
              }));

  private RuleRegistry() {}

  /** Returns each rule's name with its parameters, such as {@code ddim[:ETA]}. */
  public static List<String> listSyntaxes() {
    return ENTRIES.stream().map(Entry::syntax).toList();
  }

  /** Returns the rule that the text names. Parsing the result's name gives the same rule. */
  public static RuleDefinition parse(String text) {
    var parsed = new ParameterizedName("rule", text);
    return ENTRIES.stream()
        .filter(entry -> entry.name().equals(parsed.name()))
        .findFirst()
        .orElseThrow(
            () -> NameSuggestions.unknown("rule", text, ENTRIES.stream().map(Entry::name).toList()))
        .factory()
        .apply(parsed);
  }

  /** Returns the general update with these two coefficients. */
  public static RuleDefinition createCustom(
      String name, ToDoubleFunction<Transition> eta, ToDoubleFunction<Transition> sigma2) {
    return createGeneral(
        name,
        fromStep(
            step -> FirstOrder.general(step, eta.applyAsDouble(step), sigma2.applyAsDouble(step))));
  }

  private static RuleDefinition createCustom(double[] factors) {
    return createCustom(
        formatName("custom", factors),
        step -> factors[0] * step.beta(),
        step -> factors[1] * step.beta());
  }

  /** Returns the general update with this eta, and the sigma that keeps the noise exact. */
  public static RuleDefinition createExact(String name, ToDoubleFunction<Transition> eta) {
    return createGeneral(
        name, fromStep(step -> FirstOrder.exactVariance(step, eta.applyAsDouble(step))));
  }

  private static RuleDefinition createExact(double[] factors) {
    return createExact(formatName("exact", factors), step -> factors[0] * step.beta());
  }

  private static RuleDefinition createMixed(double weight) {
    require(weight >= 0 && weight <= 1, "rule mixed: share must be from 0 to 1, got %s", weight);
    return createGeneral(
        formatName("mixed", weight),
        withDdpmMean(step ->
            StrictMath.pow(step.posteriorVariance(), 1 - weight)
                * StrictMath.pow(step.beta() / step.alpha(), weight)));
  }

  private static RuleDefinition createDdim(double eta) {
    require(
        eta >= 0 && Double.isFinite(eta),
        "rule ddim: eta must be finite and 0 or more, got %s",
        eta);
    SingleStageSolver solver =
        (context, i) -> FirstOrder.ddim(context.step(i), eta, context.keepsEpsilon());
    return new RuleDefinition(eta == 0 ? "ddim" : formatName("ddim", eta), DDIM, solver, false);
  }

  /** The general update divides by alpha, so from zero signal it takes DDPM's step. */
  private static RuleDefinition createGeneral(String name, SingleStageSolver solver) {
    return new RuleDefinition(name, DDPM, solver.withPureNoiseStart(1), false);
  }

  private static SingleStageSolver withDdpmMean(ToDoubleFunction<Transition> variance) {
    return fromStep(step -> FirstOrder.ddpm(step).withVariance(variance.applyAsDouble(step)));
  }

  private static SingleStageSolver fromStep(Function<Transition, StepCoefficients> coefficients) {
    return (context, index) -> coefficients.apply(context.step(index));
  }

  private static Entry define(String name, RuleFamily family, SingleStageSolver solver) {
    return define(new RuleDefinition(name, family, solver, false));
  }

  private static Entry define(RuleDefinition rule) {
    return new Entry(rule.name(), text -> text.bare(rule));
  }

  private static Entry defineCalibrated(String name, RuleFamily family, SingleStageSolver solver) {
    return define(new RuleDefinition(name, family, solver, true));
  }

  private static Entry defineMultistep(
      String name, RuleFamily family, Function<Integer, Stepper> stepperOfOrder) {
    return new Entry(
        name + "[:ORDER]",
        text -> {
          double order = text.numbersOr(2)[0];
          if (order != 1 && order != 2 && order != 3) {
            throw invalid("rule %s: order must be 1, 2 or 3, got %s", name, formatNumber(order));
          }
          return new RuleDefinition(
              formatName(name, order), family, stepperOfOrder.apply((int) order), false);
        });
  }

  private static String formatName(String name, double... parameters) {
    return Arrays.stream(parameters)
        .mapToObj(ParameterizedName::formatNumber)
        .collect(Collectors.joining(",", name + ":", ""));
  }
}
