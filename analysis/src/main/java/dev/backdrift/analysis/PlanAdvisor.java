package dev.backdrift.analysis;

import dev.backdrift.sampler.GaussianModel;
import dev.backdrift.sampler.Plan;
import dev.backdrift.sampler.Rule;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;

/** Puts a plan's figures into plain sentences. */
final class PlanAdvisor {

  /** A total variation that a few thousand samples would reveal. */
  private static final double VISIBLE = 0.05;

  /** An alpha-bar at which the signal is a tenth of the state. */
  private static final double FAR_FROM_NOISE = 0.01;

  /** A relative error in the data's mean or deviation that is worth a remedy. */
  private static final double NOTABLE = 0.02;

  /** An excess that doubles the noise's variance. */
  private static final double UNTRAINED_EXCESS = 1;

  private final PlanReport report;
  private final Plan plan;
  private final List<String> sentences = new ArrayList<>();

  private PlanAdvisor(PlanReport report) {
    this.report = report;
    plan = report.plan();
  }

  /** Takes what noise matching would reach, if it can run. */
  static List<String> createAdvice(PlanReport report, Optional<Plan.Matching> reachable) {
    PlanAdvisor advice = new PlanAdvisor(report);
    advice.describeSafety();
    if (advice.plan.rule().equals(Rule.tuned())) {
      advice.addSentence(
          "These coefficients were fitted to the network, its errors included. The figures are for"
              + " an exact score, so an excess or a deficit of noise is no fault here.");
      return List.copyOf(advice.sentences);
    }
    advice.describeStart();
    advice.describeNoise(reachable);
    advice.describeData();
    return List.copyOf(advice.sentences);
  }

  private void describeSafety() {
    if (!plan.isSafe()) {
      addSentence(
          "These levels are unsafe for this model: one step multiplies its error by over 40, so"
              + " samples can blow up. Leave the spacing out, or use spacing highest.");
    }
  }

  private void describeStart() {
    if (plan.needsStart()) {
      return;
    }
    double last = report.schedule().lastAlphaBar();
    double first = report.visited().lastAlphaBar();
    String lost = percent(report.startError().meanLost());
    if (last > FAR_FROM_NOISE) {
      addSentence(
          "The schedule ends far from pure noise (abar %.2g), so a random start is not what the"
              + " model expects: about %s of the data's mean is lost, and more steps will not"
              + " correct that. Extend the schedule, or supply noised data as the start.",
          last, lost);
    } else if (first > FAR_FROM_NOISE && report.startError().meanLost() > NOTABLE) {
      addSentence(
          "The run starts far from pure noise (abar %.2g, where the schedule reaches %.2g): from a"
              + " random start about %s of the data's mean is lost. More steps or spacing"
              + " highest start higher.",
          first, last, lost);
    }
  }

  private void describeNoise(Optional<Plan.Matching> reachable) {
    if (report.steps().isEmpty()) {
      addSentence("With one level, the rule plays no part.");
    } else if (plan.learnsVariance()) {
      addSentence(
          "The model sets each element's variance, so there is no single effective noise; the"
              + " figures are for the least variance.");
      report
          .greatestLearnedDelta()
          .ifPresent(maximum ->
              addSentence("At the top of the learned range, delta_1 is %s.", rounded(maximum)));
    } else if (plan.matching().isPresent()) {
      double left = plan.matching().orElseThrow().mismatch();
      addSentence("With noise matching, the output holds %s.", formatExcess(left));
      if (describeVisibility(left)) {
        addSentence("Whole levels come no closer; ddpm or ddim with keep-noise is exact.");
      }
    } else {
      double delta = report.delta().orElseThrow();
      addSentence("At its lowest level, rule %s leaves %s.", plan.rule(), formatExcess(delta));
      if (describeVisibility(delta)) {
        describeRemedy(delta, reachable);
      }
    }
  }

  /** Says whether an excess shows at this width, and returns that. */
  private boolean describeVisibility(double delta) {
    if (PlanReport.withoutRounding(delta) == 0) {
      addSentence("That holds at any width, so the noise needs no correction.");
      return false;
    }
    int flat = report.width() - report.laws().map(laws -> laws.output().k()).orElse(0);
    if (flat == 0) {
      addSentence("This data fills every direction, so the excess is small beside it.");
      return false;
    }
    GaussianModel noise = new GaussianModel(0, flat);
    double distance =
        GaussianLaws.law(noise, 1, 1).totalVariation(GaussianLaws.law(noise, 1, 1 + delta));
    addSentence(
        "At width %d that %s: by itself it puts the noisy state %s%.2g from the true one in total"
            + " variation.",
        report.width(),
        distance >= VISIBLE ? "shows" : "hardly shows",
        report.laws().isPresent() ? "" : "up to ",
        distance);
    return distance >= VISIBLE;
  }

  private void describeRemedy(double delta, Optional<Plan.Matching> reachable) {
    String remedy =
        reachable
            .filter(matching -> Math.abs(matching.mismatch()) < Math.abs(delta) / 2)
            .map(this::describeMatching)
            .orElse("use ddpm or ddim, which are exact (matching cannot correct these levels)");
    boolean clean = plan.levels().getLast().isClean();
    if (clean && !report.hasExactScore() && delta > UNTRAINED_EXCESS) {
      addSentence(
          "An exact score would remove it in the final clean estimate, but a network is not"
              + " trained on so much noise and can leave some in. If samples look noisy, take"
              + " ddpm or ddim. If you need the noisy state, %s.",
          remedy);
    } else if (clean) {
      addSentence(
          "The excess lies off the data, and the final clean estimate removes it, so change"
              + " nothing for its sake. If you need the noisy state, %s.",
          remedy);
    } else {
      addSentence("The output keeps that noise: %s, or end on the clean estimate.", remedy);
    }
  }

  private String describeMatching(Plan.Matching matching) {
    return matching.target().equals(report.steps().getLast().to())
        ? "use match-noise"
        : "use match-noise, which then ends at level " + matching.target().formatTime();
  }

  private void describeData() {
    if (plan.learnsVariance()) {
      addSentence("Use 'backdrift compare' to measure this rule on the data's own directions.");
      return;
    }
    double deviation = report.unitDeviation();
    addSentence(
        "Along the data, a unit Gaussian comes out with deviation %.4g%s.",
        deviation,
        Math.abs(deviation - 1) < NOTABLE
            ? "; real data can fare worse, which 'backdrift compare' measures"
            : ", too %s: take more steps, or let 'backdrift compare' find a better rule"
                .formatted(deviation < 1 ? "narrow" : "wide"));
  }

  private static String formatExcess(double delta) {
    if (PlanReport.withoutRounding(delta) == 0) {
      return "exactly the right amount of noise";
    }
    return delta < 1
        ? percent(Math.abs(delta)) + (delta > 0 ? " too much" : " too little") + " noise variance"
        : rounded(1 + delta) + " times the right noise variance";
  }

  private static String percent(double share) {
    return rounded(100 * share) + "%";
  }

  private static String rounded(double value) {
    return value < 1e6
        ? BigDecimal.valueOf(value).round(new MathContext(2)).toPlainString()
        : String.format(Locale.ROOT, "%.2g", value);
  }

  @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a dependency.
  private void addSentence(String format, Object... values) {
    sentences.add(String.format(Locale.ROOT, format, values));
  }
}
