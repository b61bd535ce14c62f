package dev.backdrift.analysis;

import dev.backdrift.sampler.EffectiveNoise;
import dev.backdrift.sampler.GaussianModel;
import dev.backdrift.sampler.Plan;
import dev.backdrift.sampler.Sampler;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * The exact laws at a plan's lowest level, for {@code gaussian:k=,d=}. They follow from the plan's
 * own coefficients, with no sampling.
 *
 * @param canonical the forward marginal {@code X_1}
 * @param auxiliary {@code Xhat_1}: the data under the noise that the rule really leaves
 * @param output the sampler's state {@code Y_1}
 * @param matched the output {@code Yhat_1} under noise matching, unless no schedule matches
 * @param delta the relative excess of that noise's variance, {@code delta_1}
 */
public record GaussianLaws(
    SubspaceGaussian canonical,
    SubspaceGaussian auxiliary,
    SubspaceGaussian output,
    Optional<SubspaceGaussian> matched,
    double delta) {

  /** A variance of zero or infinity is held here, where the distance is 1 already. */
  private static final double EXTREME = 1e100;

  /**
   * Works out the laws.
   *
   * @param options gives a fresh builder each time; whether it keeps or matches noise is ignored
   */
  public static GaussianLaws of(GaussianModel model, Supplier<Sampler.Builder> options) {
    Plan plan = options.get().matchNoise(false).keepNoise(true).plan();
    EffectiveNoise noise = EffectiveNoise.of(plan);
    double signal = plan.levels().getLast().alphaBar();
    double v = (1 - signal) * (1 + noise.lastDelta());
    return new GaussianLaws(
        law(model, 1, 1 - signal),
        law(model, signal + v, v),
        outputOf(model, noise),
        matchedPlan(options).map(matched -> outputOf(model, EffectiveNoise.of(matched))),
        noise.lastDelta());
  }

  /** Returns {@code TV(X_1, Y_1)}. */
  public double tvCanonical() {
    return canonical.totalVariation(output);
  }

  /** Returns {@code TV(Xhat_1, Y_1)}. */
  public double tvAuxiliary() {
    return auxiliary.totalVariation(output);
  }

  /** Returns {@code TV(X_1, Yhat_1)}. */
  public Optional<Double> tvMatched() {
    return matched.map(canonical::totalVariation);
  }

  /** Returns the plan with noise matching, or nothing where the planner finds no such levels. */
  static Optional<Plan> matchedPlan(Supplier<Sampler.Builder> options) {
    try {
      return Optional.of(options.get().matchNoise(true).plan());
    } catch (IllegalArgumentException _) {
      return Optional.empty();
    }
  }

  static SubspaceGaussian law(GaussianModel model, double on, double off) {
    return new SubspaceGaussian(model.k(), model.d(), held(on), held(off));
  }

  private static SubspaceGaussian outputOf(GaussianModel model, EffectiveNoise noise) {
    return law(model, noise.outputVariance(1), noise.outputVariance(0));
  }

  private static double held(double variance) {
    // Only an overflow in the recursion gives NaN.
    return Double.isNaN(variance) ? EXTREME : Math.clamp(variance, 1 / EXTREME, EXTREME);
  }
}
