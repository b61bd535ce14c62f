package dev.backdrift.analysis.experiment;

import dev.backdrift.analysis.Estimate;
import dev.backdrift.analysis.GaussianLaws;
import dev.backdrift.analysis.PlanReport;
import dev.backdrift.analysis.chart.Axis;
import dev.backdrift.analysis.chart.Figure;
import dev.backdrift.analysis.chart.Panel;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.GaussianModel;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Sampler;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/** The experiments on {@code gaussian:k=,d=}, whose laws are known exactly. */
final class GaussianSweeps {

  static final String LEGEND = "Lines are exact; marks are sampler runs, with two standard errors.";

  private static final Axis LOG_DISTANCE = Axis.log("total variation", 1e-3);
  private static final String LEFT_OUT =
      " Log axes omit values below 0.001, and runs too small to resolve theirs.";
  private static final int K = 8;
  private static final int D = 1024;
  private static final int ENOUGH_ROWS = 16_384;
  private static final List<Integer> STEPS = List.of(25, 50, 125, 250, 500, 1000, 2000);

  private GaussianSweeps() {}

  static Result againstDimension(ExperimentContext context) {
    List<Row> rows = new ArrayList<>();
    List<Panel> panels = new ArrayList<>();
    for (int steps : List.of(50, 500)) {
      List<Integer> sampled = steps == 50 ? List.of(16, 256, 4096, 65_536) : List.of(16, 256, 1024);
      List<Row> part = new ArrayList<>();
      for (int d = 16; d <= 65_536; d *= 2) {
        part.addAll(measure(context, steps, new GaussianModel(K, d), sampled.contains(d)));
      }
      Axis across = Axis.log("ambient dimension d (T = " + steps + ")");
      Axis up = steps == 50 ? Axis.linear("total variation") : LOG_DISTANCE;
      panels.addAll(Distance.panels(part, "d", across, up));
      rows.addAll(part);
    }
    String title = "Excess noise shows as d grows, and noise matching removes it";
    return Result.of(
        rows, new Figure(title, "Gaussian data, k = 8. " + LEGEND + LEFT_OUT, 3, panels));
  }

  static Result againstSteps(ExperimentContext context) {
    List<Row> rows = new ArrayList<>();
    for (int steps : STEPS) {
      rows.addAll(measure(context, steps, new GaussianModel(K, D), steps <= 125));
    }
    return logarithmic(rows, "T", "steps T", "k = 8, d = 1,024");
  }

  static Result againstRank(ExperimentContext context) {
    List<Row> rows = new ArrayList<>();
    for (int k = 1; k < D; k *= 2) {
      rows.addAll(measure(context, 125, new GaussianModel(k, D), k == 8 || k == 64 || k == 512));
    }
    return logarithmic(rows, "k", "intrinsic dimension k", "T = 125, d = 1,024");
  }

  /** Corollary 1: delta is of the order of a step's {@code beta / (1 - alphaBar)}. */
  static Result delta(ExperimentContext context) {
    GaussianModel model = new GaussianModel(K, D);
    List<Row> rows = new ArrayList<>();
    try (Denoiser denoiser = Denoiser.of(model, ExperimentContext.SCHEDULE)) {
      for (int steps : STEPS) {
        for (String rule : ExperimentContext.RULES) {
          Supplier<Sampler.Builder> options = options(denoiser, rule, steps);
          PlanReport report = PlanReport.of(denoiser, options);
          double largest =
              report.steps().stream().mapToDouble(s -> Math.abs(s.delta())).max().orElseThrow();
          double step = report.visited().largestStep();
          Row row = new Row(rule).put("T", steps).put("k", K).put("d", D);
          row.put("delta_1", report.delta().orElseThrow()).put("largest_delta", largest);
          row.put("largest_step", step).put("ratio", largest / step);
          if (steps <= 500) {
            int count = context.getRowBudget(steps * D, 512);
            Estimate off =
                SumsOfSquares.of(model, context.createRequest(options.get().build()), count)
                    .varianceOff();
            double exact = 1 - report.plan().levels().getLast().alphaBar();
            double delta = off.value() / exact - 1 - report.startError().delta();
            row.put("rows", count).put("delta_1", new Estimate(delta, off.error() / exact));
          }
          rows.add(row);
        }
      }
    }
    List<Row> inexact =
        rows.stream()
            .filter(row -> PlanReport.withoutRounding(row.number("delta_1")) != 0)
            .toList();
    Axis steps = Axis.log("steps T");
    Panel last = new Panel("At the lowest level", steps, Axis.log("delta_1"));
    Panel scaled =
        new Panel("Against the step size", steps, Axis.log("max |delta| / max beta / (1 - abar)"));
    return Result.of(
        rows,
        new Figure(
            "Excess noise against steps (ddpm and ddim leave none)",
            "Gaussian data, k = 8, d = 1,024. " + LEGEND,
            2,
            List.of(
                Row.drawRules(last, inexact, "T", "delta_1"),
                Row.drawRules(scaled, inexact, "T", "ratio"))));
  }

  static Supplier<Sampler.Builder> options(Denoiser denoiser, String rule, int steps) {
    return () -> denoiser.sampler().rule(Rule.parse(rule)).steps(steps).keepNoise(true);
  }

  private static Result logarithmic(List<Row> rows, String column, String label, String fixed) {
    List<Panel> panels = Distance.panels(rows, column, Axis.log(label), LOG_DISTANCE);
    String note = "Gaussian data, " + fixed + ". " + LEGEND + LEFT_OUT;
    return Result.of(rows, new Figure("Distance against " + label, note, 3, panels));
  }

  private static List<Row> measure(
      ExperimentContext context, int steps, GaussianModel model, boolean sampled) {
    List<Row> rows = new ArrayList<>();
    try (Denoiser denoiser = Denoiser.of(model, ExperimentContext.SCHEDULE)) {
      for (String rule : ExperimentContext.RULES) {
        Supplier<Sampler.Builder> options = options(denoiser, rule, steps);
        GaussianLaws laws = GaussianLaws.of(model, options);
        Row row = new Row(rule).put("T", steps).put("k", model.k()).put("d", model.d());
        row.put("var_on", laws.output().on()).put("var_off", laws.output().off());
        row.put("delta_1", laws.delta());
        row.put(Distance.CANONICAL.column, laws.tvCanonical());
        row.put(Distance.AUXILIARY.column, laws.tvAuxiliary());
        laws.tvMatched().ifPresent(distance -> row.put(Distance.MATCHED.column, distance));
        if (sampled) {
          sample(context, model, options, laws, row);
        }
        rows.add(row);
      }
    }
    return rows;
  }

  private static void sample(
      ExperimentContext context,
      GaussianModel model,
      Supplier<Sampler.Builder> options,
      GaussianLaws laws,
      Row row) {
    int count = context.getRowBudget(row.number("T") * model.d(), ENOUGH_ROWS);
    SumsOfSquares plain =
        SumsOfSquares.of(model, context.createRequest(options.get().build()), count);
    row.put("rows", count).put("var_on", plain.varianceOn()).put("var_off", plain.varianceOff());
    row.put(Distance.CANONICAL.column, plain.distanceFrom(laws.canonical(), laws.output()));
    row.put(Distance.AUXILIARY.column, plain.distanceFrom(laws.auxiliary(), laws.output()));
    laws.matched()
        .ifPresent(law -> {
          Sampler matching = options.get().matchNoise(true).build();
          SumsOfSquares matched = SumsOfSquares.of(model, context.createRequest(matching), count);
          row.put(Distance.MATCHED.column, matched.distanceFrom(laws.canonical(), law));
        });
  }
}
