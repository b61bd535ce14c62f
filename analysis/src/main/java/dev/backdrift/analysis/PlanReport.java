package dev.backdrift.analysis;

import dev.backdrift.analysis.chart.Axis;
import dev.backdrift.analysis.chart.Figure;
import dev.backdrift.analysis.chart.Panel;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.EffectiveNoise;
import dev.backdrift.sampler.EffectiveNoise.Step;
import dev.backdrift.sampler.GaussianModel;
import dev.backdrift.sampler.Plan;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.Schedule;
import dev.backdrift.sampler.level.Transition;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * What a plan does to noise and to data, given an exact score and no clipping. Nothing here calls
 * the model. Immutable.
 */
public final class PlanReport {

  /**
   * The figures that the theory wants small.
   *
   * @param lastAlphaBar at the noisiest level
   * @param largestStep the largest {@code beta / (1 - alphaBar)} from one noisy level to another
   */
  public record ScheduleFigures(int levels, double lastAlphaBar, double largestStep) {}

  /**
   * What is left in the output from starting at plain noise and not at the noised data.
   *
   * @param delta its share of the variance off the data at the lowest level, to add to the rule's
   * @param meanLost the share of the data's mean that is missing, where the data has deviation 1
   */
  public record StartError(double delta, double meanLost) {}

  private final Plan plan;
  private final int width;
  private final boolean exactScore;
  private final EffectiveNoise noise;
  private final StartError startError;
  private final Optional<GaussianLaws> laws;
  private final Optional<Plan.Matching> reachable;

  private PlanReport(Denoiser denoiser, Supplier<Sampler.Builder> options) {
    plan = options.get().plan();
    width = denoiser.signature().width();
    exactScore = denoiser.closedForm().isPresent();
    noise = EffectiveNoise.of(plan, -1);
    double top = plan.levels().getFirst().alphaBar();
    double lowest =
        plan.matching()
            .map(Plan.Matching::target)
            .orElse(plan.levels().get(noise.steps().size()))
            .alphaBar();
    double startExcess =
        noise.lastNoisyVariance(plan.startDeviation() * plan.startDeviation())
            - noise.lastNoisyVariance(1 - top);
    double scale = plan.levels().getLast().isClean() ? 1 : plan.outputScale();
    double passedOn = Math.max(0, noise.outputVariance(1, 1) - noise.outputVariance(1, 0));
    startError =
        new StartError(startExcess * scale * scale / (1 - lowest), Math.sqrt(top * passedOn));
    laws =
        denoiser.closedForm().orElse(null) instanceof GaussianModel model
                && !plan.rule().equals(Rule.tuned())
            ? Optional.of(GaussianLaws.of(model, options))
            : Optional.empty();
    reachable = GaussianLaws.matchedPlan(options).flatMap(Plan::matching);
  }

  /**
   * Analyses a plan.
   *
   * @param options gives a fresh builder of this denoiser's samplers each time
   */
  public static PlanReport of(Denoiser denoiser, Supplier<Sampler.Builder> options) {
    return new PlanReport(denoiser, options);
  }

  /** Returns the plan. */
  public Plan plan() {
    return plan;
  }

  /** Returns the number of values in a sample. */
  public int width() {
    return width;
  }

  /** Returns the steps that land on a noisy level; a learned variance is taken at its least. */
  public List<Step> steps() {
    return noise.steps();
  }

  /** Returns {@code delta_1}, unless each element has its own learned variance. */
  public Optional<Double> delta() {
    return plan.learnsVariance() ? Optional.empty() : Optional.of(noise.lastDelta());
  }

  /** Returns {@code delta_1} at the top of a learned range of variances, if there is a range. */
  public Optional<Double> greatestLearnedDelta() {
    // A head that is the variance itself has no range, and adds nothing at its least.
    boolean ranged = plan.learnsVariance() && steps().getFirst().sigma2() > 0;
    return ranged ? Optional.of(EffectiveNoise.of(plan, 1).lastDelta()) : Optional.empty();
  }

  /** Returns the output's deviation along a direction in which the data is a unit Gaussian. */
  public double unitDeviation() {
    return Math.sqrt(noise.outputVariance(1));
  }

  /** Returns the figures of the whole schedule. */
  public ScheduleFigures schedule() {
    Schedule all = plan.schedule();
    return new ScheduleFigures(
        all.size(),
        all.level(all.size() - 1).alphaBar(),
        largestStep(
            IntStream.range(1, all.size())
                .mapToObj(i -> new Transition(all.level(i), all.level(i - 1)))));
  }

  /** Returns the figures of the levels that the plan visits. */
  public ScheduleFigures visited() {
    return new ScheduleFigures(
        steps().size() + 1,
        plan.levels().getFirst().alphaBar(),
        largestStep(steps().stream().map(step -> new Transition(step.from(), step.to()))));
  }

  /** Returns the start's error, which is no part of the rule's delta. */
  public StartError startError() {
    return startError;
  }

  /** Returns the exact laws, if the model is {@code gaussian:k=,d=}. */
  public Optional<GaussianLaws> laws() {
    return laws;
  }

  /** Returns a few sentences: how much noise is left, whether it matters, and what to change. */
  public List<String> advice() {
    return PlanAdvisor.createAdvice(this, reachable);
  }

  /** Plots the coefficients, the effective noise and its excess along the steps. */
  public Figure figure(String title) {
    List<Integer> all = IntStream.range(0, steps().size()).boxed().toList();
    ToDoubleFunction<Integer> number = i -> i + 1;
    Axis step = Axis.linear("step");
    Panel coefficients =
        new Panel("Coefficients", step, Axis.log("coefficient", 1e-12))
            .line("eta", all, number, i -> steps().get(i).eta())
            .line("sigma²", all, number, i -> steps().get(i).sigma2());
    Panel variance =
        new Panel("Noise off the data", step, Axis.log("variance"))
            .line("v", all, number, i -> steps().get(i).v())
            .line("1 - abar", all, number, i -> 1 - steps().get(i).to().alphaBar());
    boolean steep = steps().stream().anyMatch(one -> one.delta() > 10);
    Axis share = steep ? Axis.log("share of 1 - abar", 1e-8) : Axis.linear("share of 1 - abar");
    Panel excess =
        new Panel("Excess noise", step, share)
            .line("delta", all, number, i -> withoutRounding(steps().get(i).delta()))
            .line("mismatch", all, number, i -> withoutRounding(steps().get(i).mismatch()));
    String note =
        "Rule %s, %d steps, %s spacing%s. An exact rule keeps v at 1 - abar."
            .formatted(
                plan.rule(),
                plan.steps(),
                plan.spacing(),
                plan.learnsVariance() ? ", at the least learned variance" : "");
    return new Figure(title, note, 3, List.of(coefficients, variance, excess));
  }

  /** Returns zero for a delta that only the rounding of {@code 1 - alphaBar} can have caused. */
  public static double withoutRounding(double delta) {
    return Math.abs(delta) < 1e-8 ? 0 : delta;
  }

  boolean hasExactScore() {
    return exactScore;
  }

  private static double largestStep(Stream<Transition> steps) {
    return steps.mapToDouble(step -> step.beta() / (1 - step.from().alphaBar())).max().orElse(0);
  }
}
