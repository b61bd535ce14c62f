package dev.backdrift.cli;

import static dev.backdrift.analysis.PlanReport.withoutRounding;
import static dev.backdrift.cli.ReportWriter.digits;
import static dev.backdrift.cli.ReportWriter.object;
import static dev.backdrift.sampler.options.SamplingOption.STEP_TABLE;

import dev.backdrift.analysis.GaussianLaws;
import dev.backdrift.analysis.PlanReport;
import dev.backdrift.analysis.PlanReport.ScheduleFigures;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.sampler.EffectiveNoise.Step;
import dev.backdrift.sampler.Plan;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.options.StepTable;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

@Command(name = "plan", description = "Show a run's levels, coefficients and effective noise.")
final class PlanCommand implements Runnable {
  @Spec private CommandSpec spec;
  @Mixin private ModelOptions modelOptions;
  @Mixin private PlanOptions planOptions;

  @Option(names = "--json", order = 1, description = "Print JSON instead of the table.")
  private boolean json;

  @Option(names = "--plot", paramLabel = "FILE", order = 2, description = "Also draw a .png file.")
  private @Nullable Path plot;

  @Override
  public void run() {
    ReportWriter.requirePlot(plot);
    PrintWriter out = spec.commandLine().getOut();
    try (Pipeline model = modelOptions.load()) {
      PlanReport report =
          PlanReport.of(model.denoiser(), () -> model.sampler().options(planOptions.toOptions()));
      if (json) {
        ReportWriter.printJson(out, toJson(model, report));
      } else {
        report.advice().forEach(out::println);
        out.println();
        printSummary(out, report);
        out.println();
        printSteps(out, report);
        StepTable table = report.plan().options().get(STEP_TABLE);
        if (table != null) {
          out.println();
          printStepTable(out, table);
        }
      }
      if (plot != null) {
        ReportWriter.writePlot(plot, report.figure(model.name()));
      }
    }
  }

  private static void printSteps(PrintWriter out, PlanReport report) {
    List<List<String>> rows = new ArrayList<>();
    rows.add(List.of("step", "level", "abar", "to", "eta", "sigma^2", "v", "delta", "mismatch"));
    List<Level> levels = report.plan().levels();
    for (int i = 0; i < report.plan().steps(); i++) {
      Level from = levels.get(i);
      List<String> row = new ArrayList<>();
      row.addAll(List.of(Integer.toString(i + 1), format(from), digits(6, from.alphaBar())));
      if (i < report.steps().size()) {
        Step step = report.steps().get(i);
        row.addAll(
            List.of(
                format(step.to()),
                digits(5, step.eta()),
                digits(5, step.sigma2()),
                digits(5, step.v())));
        row.add(digits(4, withoutRounding(step.delta())));
        row.add(digits(4, withoutRounding(step.mismatch())));
      } else {
        row.addAll(List.of("clean", "", "", "", "", ""));
      }
      rows.add(row);
    }
    ReportWriter.printTable(out, rows);
  }

  private static void printStepTable(PrintWriter out, StepTable table) {
    List<List<String>> rows = new ArrayList<>();
    rows.add(List.of("level", "a", "b", "b1", "b2", "c", "guidance"));
    for (StepTable.Step step : table.steps()) {
      rows.add(
          Stream.of(
                  step.level(), step.a(), step.b(), step.b1(), step.b2(), step.c(), step.guidance())
              .map(value -> digits(5, value))
              .toList());
    }
    ReportWriter.printTable(out, rows);
  }

  private static void printSummary(PrintWriter out, PlanReport report) {
    Plan plan = report.plan();
    out.printf(
        Locale.ROOT,
        "plan      %s, %d steps, %s spacing, %d model calls, width %d%n",
        plan.rule(),
        plan.steps(),
        plan.spacing(),
        plan.evaluations(),
        report.width());
    out.println(
        "schedule  "
            + (plan.schedule().isContinuous() ? plan.schedule() : format(report.schedule())));
    out.println("visited   " + format(report.visited()));
    report
        .delta()
        .ifPresent(d -> out.println("rule      delta_1 " + digits(4, withoutRounding(d))));
    out.printf(
        "start     adds %s to delta_1, and loses %s of the data's mean%n",
        digits(2, withoutRounding(report.startError().delta())),
        digits(2, withoutRounding(report.startError().meanLost())));
    report.laws().ifPresent(laws -> out.println("exact TV  " + format(laws)));
    plan.notes().forEach(note -> out.println("note      " + note));
  }

  private static String format(Level level) {
    return level.time() % 1 == 0 ? level.formatTime() : digits(4, level.time());
  }

  private static String format(ScheduleFigures figures) {
    return "%s levels, last abar %s, largest beta / (1 - abar) %s"
        .formatted(
            figures.levels(), digits(3, figures.lastAlphaBar()), digits(3, figures.largestStep()));
  }

  private static String format(GaussianLaws laws) {
    return String.format(
        Locale.ROOT,
        "canonical %.4f, auxiliary %.4f, matched %s",
        laws.tvCanonical(),
        laws.tvAuxiliary(),
        laws.tvMatched().map(tv -> String.format(Locale.ROOT, "%.4f", tv)).orElse("out of reach"));
  }

  private static Map<String, @Nullable Object> toJson(Pipeline model, PlanReport report) {
    Plan plan = report.plan();
    var all =
        object("model", model.name(), "width", report.width(), "rule", plan.rule().toString());
    all.put("spacing", plan.spacing());
    all.put("model_calls", plan.evaluations());
    all.put("ends_clean", plan.levels().getLast().isClean());
    Double deviation = plan.learnsVariance() ? null : report.unitDeviation();
    all.putAll(object("delta_1", report.delta().orElse(null), "unit_deviation", deviation));
    report.laws().ifPresent(laws -> all.putAll(toJson(laws)));
    all.put("schedule", toJson(report.schedule()));
    all.put("visited", toJson(report.visited()));
    all.put(
        "start",
        object("delta", report.startError().delta(), "mean_lost", report.startError().meanLost()));
    all.put("matching", plan.matching().map(matching -> toJson(matching, plan)).orElse(null));
    all.put("step_table", plan.options().values().get(STEP_TABLE.toString()));
    all.put("notes", plan.notes());
    all.put("advice", report.advice());
    all.put("steps", report.steps().stream().map(PlanCommand::toJson).toList());
    return all;
  }

  private static Map<String, @Nullable Object> toJson(Plan.Matching matching, Plan plan) {
    double level = matching.target().time();
    return object("level", level, "mismatch", matching.mismatch(), "scale", plan.outputScale());
  }

  private static Map<String, @Nullable Object> toJson(GaussianLaws laws) {
    var all = object("var_on", laws.output().on(), "var_off", laws.output().off());
    all.put("tv_canonical", laws.tvCanonical());
    all.put("tv_auxiliary", laws.tvAuxiliary());
    all.put("tv_matched", laws.tvMatched().orElse(null));
    return all;
  }

  private static Map<String, @Nullable Object> toJson(ScheduleFigures figures) {
    return object(
        "levels",
        figures.levels(),
        "last_abar",
        figures.lastAlphaBar(),
        "largest_step",
        figures.largestStep());
  }

  private static Map<String, @Nullable Object> toJson(Step step) {
    var all = object("level", step.from().time(), "abar", step.from().alphaBar());
    all.putAll(object("to_level", step.to().time(), "to_abar", step.to().alphaBar()));
    all.putAll(object("eta", step.eta(), "sigma2", step.sigma2(), "v", step.v()));
    all.putAll(object("delta", step.delta(), "mismatch", step.mismatch()));
    return all;
  }
}
