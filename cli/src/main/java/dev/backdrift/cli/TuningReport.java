package dev.backdrift.cli;

import static dev.backdrift.cli.ReportWriter.digits;
import static dev.backdrift.cli.ReportWriter.fixed;
import static dev.backdrift.cli.ReportWriter.object;
import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static dev.backdrift.sampler.options.SamplingOption.SPACING;

import dev.backdrift.analysis.compare.SampleSet.ColumnGap;
import dev.backdrift.analysis.tune.TuningResult;
import dev.backdrift.analysis.tune.Validation;
import dev.backdrift.pipeline.Pipeline;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The result of {@code tune}, as text and as JSON. */
record TuningReport(Pipeline model, long seed, TuningResult result) {
  private static final int REPORTED_COLUMNS = 3;

  void print(PrintWriter out) {
    out.println(describeOutcome());
    if (result.fitted().isPresent() || result.named().isPresent()) {
      out.printf(
          "%nAgainst %s, with seed %d. The limits are distance %s and accuracy %s.%n%n",
          result.reference(), seed, fixed(result.target()), fixed(result.maxAccuracy()));
      List<List<String>> rows = new ArrayList<>();
      rows.add(
          List.of(
              "plan",
              "calls",
              "distance",
              "worst",
              "accuracy",
              "outliers",
              "trajectory",
              "accepted"));
      result.fitted().ifPresent(plan -> rows.add(toRow(describePlan(plan), plan)));
      result.named().ifPresent(plan -> rows.add(toRow(describePlan(plan), plan)));
      result.rival().ifPresent(plan -> rows.add(toRow(describePlan(plan) + ", int16", plan)));
      ReportWriter.printTable(out, rows);
    }
    result
        .selected()
        .filter(plan -> !plan.columnGaps().isEmpty())
        .ifPresent(plan -> printColumnGaps(out, plan));
    result.notes().forEach(note -> out.printf("%n%s%n", note));
  }

  private void printColumnGaps(PrintWriter out, Validation plan) {
    out.printf("%nThe largest gaps in your units, sampling error included:%n%n");
    List<List<String>> rows = new ArrayList<>();
    rows.add(List.of("column", "mean gap", "deviation gap", "reference deviation"));
    plan.columnGaps().stream()
        .limit(REPORTED_COLUMNS)
        .forEach(gap ->
            rows.add(
                List.of(
                    getColumnName(gap),
                    digits(3, gap.meanGap()),
                    digits(3, gap.deviationGap()),
                    digits(3, gap.referenceDeviation()))));
    ReportWriter.printTable(out, rows);
  }

  private String describeOutcome() {
    if (result.selected().isEmpty()) {
      return "No fitted plan and no named rule was validated at the target.";
    }
    Validation plan = result.selected().orElseThrow();
    return (plan.isFitted()
            ? "A fitted plan"
            : "Fitting did not beat the best named rule. " + describePlan(plan))
        + " takes %d model calls, at distance %s, and %s validation."
            .formatted(
                plan.calls(),
                fixed(plan.distance()),
                plan.isAccepted() ? "passes" : "does not pass");
  }

  private static String describePlan(Validation plan) {
    return plan.isFitted()
        ? "fitted"
        : "%s, %d steps, %s spacing"
            .formatted(
                plan.options().get(RULE), plan.options().countSteps(), plan.options().get(SPACING));
  }

  private static List<String> toRow(String name, Validation plan) {
    return List.of(
        name,
        Long.toString(plan.calls()),
        fixed(plan.distance()),
        plan.quality().worst().toString(),
        fixed(plan.accuracy().value()),
        digits(2, plan.quality().outlierShare()),
        plan.trajectoryError().isPresent() ? fixed(plan.trajectoryError().getAsDouble()) : "-",
        plan.isAccepted() ? "yes" : "no");
  }

  private String getColumnName(ColumnGap gap) {
    return model.layout().column(gap.column());
  }

  Map<String, @Nullable Object> toDocument() {
    Optional<Validation> selected = result.selected();
    var document = object("model", model.name(), "seed", seed, "reference", result.reference());
    document.putAll(object("target", result.target(), "max_accuracy", result.maxAccuracy()));
    document.putAll(selected.map(this::toDocument).orElse(object("calls", null, "distance", null)));
    document.put("fitted", result.fitted().map(this::toDocument).orElse(null));
    document.put("named", result.named().map(this::toDocument).orElse(null));
    document.put("int16", result.rival().map(TuningReport::toFigures).orElse(null));
    document.putAll(object("row_calls", result.rowCalls(), "notes", result.notes()));
    return document;
  }

  /** Returns what is stored beside a plan. */
  Map<String, @Nullable Object> toValidationRecord(Validation plan) {
    var document = object("reference", result.reference(), "seed", seed, "target", result.target());
    document.putAll(toFigures(plan));
    document.put("notes", result.notes());
    return document;
  }

  private Map<String, @Nullable Object> toDocument(Validation plan) {
    var document = toFigures(plan);
    document.put("options", plan.options().values());
    document.put(
        "column_gaps",
        plan.columnGaps().stream()
            .limit(REPORTED_COLUMNS)
            .map(gap ->
                object(
                    "column",
                    getColumnName(gap),
                    "mean_gap",
                    gap.meanGap(),
                    "deviation_gap",
                    gap.deviationGap(),
                    "reference_deviation",
                    gap.referenceDeviation()))
            .toList());
    return document;
  }

  private static Map<String, @Nullable Object> toFigures(Validation plan) {
    var figures =
        object(
            "calls",
            plan.calls(),
            "distance",
            plan.distance(),
            "accuracy",
            plan.accuracy().value());
    figures.put("outlier_fraction", plan.quality().outlierShare());
    plan.trajectoryError().ifPresent(error -> figures.put("trajectory_error", error));
    figures.put("accepted", plan.isAccepted());
    return figures;
  }
}
