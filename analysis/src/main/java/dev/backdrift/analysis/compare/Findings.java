package dev.backdrift.analysis.compare;

import dev.backdrift.analysis.chart.Axis;
import dev.backdrift.analysis.chart.Figure;
import dev.backdrift.analysis.chart.Panel;
import dev.backdrift.sampler.data.Calibration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BinaryOperator;
import java.util.function.ToDoubleFunction;

/**
 * What a {@link Comparison} found.
 *
 * @param reference what the samples were measured against, in words
 * @param rows the samples in each run
 * @param resolution about the largest gap that could hide in the noise of so many rows
 * @param target the distance to reach
 * @param baseline the run of {@code ddpm} that set the target, or else the many-step run's distance
 *     from the data, if that is the reference
 * @param failures the settings that could not be planned, were unsafe, or diverged
 * @param notes what the reader must know to trust the figures
 * @param calibration what the analytic rules ran with, if the model had none of its own
 * @param rival the pick on the rival copy, unless there is neither or it diverged
 */
public record Findings(
    String reference,
    int rows,
    double resolution,
    double target,
    Optional<Outcome> baseline,
    List<Outcome> trials,
    List<Failure> failures,
    List<String> notes,
    Optional<Calibration> calibration,
    Optional<Outcome> rival) {

  /** A setting that gave no samples. */
  public record Failure(Candidate setting, String reason) {}

  private static final int CURVES = 4;

  /** Distances beyond these would squeeze all others into a corner of the plot. */
  private static final double MIN_PLOTTED_DISTANCE = 0.005;

  private static final double MAX_PLOTTED_DISTANCE = 3;

  /** Clear trials by their model calls, and then all by distance. */
  private static final Comparator<Outcome> BEST_FIRST =
      Comparator.comparingLong(
              (Outcome trial) -> trial.isClear() ? trial.evaluations() : Long.MAX_VALUE)
          .thenComparingDouble(Outcome::distance);

  /**
   * Returns whether one standard error of a spread is within the target, without which no pick is
   * made.
   */
  public boolean hasEnoughRows() {
    return resolution <= SampleQualityEvaluator.DETECTABLE_Z_SCORE * target;
  }

  /** Returns the clear trial with the fewest model calls; ties go by distance. */
  public Optional<Outcome> pick() {
    return trials.stream().min(BEST_FIRST).filter(best -> best.isClear() && hasEnoughRows());
  }

  Findings withRival(Outcome trial) {
    return new Findings(
        reference,
        rows,
        resolution,
        target,
        baseline,
        trials,
        failures,
        notes,
        calibration,
        Optional.of(trial));
  }

  /** Returns each rule's cheapest clear trial, or else its nearest, with the best rule first. */
  public List<Outcome> bestByRule() {
    Map<String, Outcome> best = new LinkedHashMap<>();
    trials.forEach(trial ->
        best.merge(trial.setting().rule().toString(), trial, BinaryOperator.minBy(BEST_FIRST)));
    return best.values().stream().sorted(BEST_FIRST).toList();
  }

  /** Plots the best few rules: distance and spread against steps, and distance against time. */
  public Figure figure(String title, boolean withTime) {
    ToDoubleFunction<Outcome> steps = trial -> trial.setting().steps();
    List<Panel> panels = new ArrayList<>();
    panels.add(distances("Distance", "steps", steps));
    panels.add(
        curves(
                new Panel("Spread", Axis.log("steps"), Axis.linear("ratio of deviations")),
                steps,
                trial -> trial.quality().deviationRatio().value())
            .level("reference", 1));
    if (withTime) {
      panels.add(distances("Cost", "microseconds per sample", t -> 1e6 * t.secondsPerSample()));
    }
    String note =
        "The best rules against %s. %s"
            .formatted(
                reference,
                pick()
                    .map(pick -> "Pick: " + pick.setting())
                    .orElse("None is clear of the target."));
    return new Figure(title, note, panels.size(), panels);
  }

  private Panel distances(String title, String across, ToDoubleFunction<Outcome> x) {
    Panel panel = new Panel(title, Axis.log(across), Axis.log("largest gap"));
    return curves(panel, x, trial -> Math.max(MIN_PLOTTED_DISTANCE, trial.distance()))
        .level("target", target);
  }

  private Panel curves(Panel panel, ToDoubleFunction<Outcome> x, ToDoubleFunction<Outcome> y) {
    for (Outcome best : bestByRule().stream().limit(CURVES).toList()) {
      String method = best.setting().method();
      List<Outcome> shown =
          trials.stream()
              .filter(trial ->
                  trial.setting().method().equals(method)
                      && trial.distance() <= Math.max(MAX_PLOTTED_DISTANCE, 2 * target))
              .toList();
      panel.line(method, shown, x, y).marks(method, shown, x, y, _ -> 0);
    }
    pick().ifPresent(pick -> panel.ring("pick", x.applyAsDouble(pick), y.applyAsDouble(pick)));
    return panel;
  }
}
