package dev.backdrift.analysis.experiment;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.analysis.GaussianLaws;
import dev.backdrift.analysis.SubspaceGaussian;
import dev.backdrift.analysis.chart.Axis;
import dev.backdrift.analysis.chart.Figure;
import dev.backdrift.analysis.chart.Panel;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.EffectiveNoise;
import dev.backdrift.sampler.GaussianModel;
import dev.backdrift.sampler.Prediction;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.SchedulerConfig;
import dev.backdrift.sampler.level.Transition;
import dev.backdrift.sampler.model.ScoreModel;
import java.util.ArrayList;
import java.util.List;

/**
 * Injects an error into the Gaussian model's score: along the data it becomes {@code -(1 + c) x}.
 * The error's root mean square is {@code c sqrt(k)} at every level, and the law stays exact.
 */
final class ScoreError {

  private static final GaussianModel MODEL = new GaussianModel(8, 32);
  private static final int ENOUGH_ROWS = 16_384;
  private static final int POINTS_A_DECADE = 6;

  private ScoreError() {}

  static Result run(ExperimentContext context) {
    List<Row> rows = new ArrayList<>();
    List<Panel> panels = new ArrayList<>();
    for (String rule : List.of("ddpm", "ddpm-large")) {
      Panel panel =
          new Panel(rule, Axis.log("score error, root mean square"), Axis.log("TV(Xhat₁, Y₁)"));
      for (int steps : List.of(25, 125, 500)) {
        List<Row> curve = new ArrayList<>();
        for (int i = -3 * POINTS_A_DECADE; i <= 0; i++) {
          double error = Math.pow(10, (double) i / POINTS_A_DECADE);
          curve.add(measure(context, rule, steps, error, error > 0.03 && i % 3 == 0));
        }
        Row.draw(panel, "T = " + steps, curve, "score_error", Distance.AUXILIARY.column);
        rows.addAll(curve);
      }
      panels.add(panel.spanning(5e-4, 1));
    }
    String note = "Gaussian data, k = 8, d = 32. " + GaussianSweeps.LEGEND;
    return Result.of(rows, new Figure("Distance against injected score error", note, 2, panels));
  }

  private static Row measure(
      ExperimentContext context, String rule, int steps, double error, boolean sampled) {
    double excess = error / Math.sqrt(MODEL.k());
    SchedulerConfig config =
        SchedulerConfig.forAnyLevels(ExperimentContext.SCHEDULE, Prediction.CLEAN);
    try (Denoiser denoiser = Denoiser.of(flawed(excess), config)) {
      var options = GaussianSweeps.options(denoiser, rule, steps);
      GaussianLaws flawless = GaussianLaws.of(MODEL, options);
      Sampler sampler = options.get().build();
      double variance = 1;
      for (EffectiveNoise.Step step : EffectiveNoise.of(sampler.plan()).steps()) {
        double kept = 1 - step.eta() * (1 + excess);
        variance =
            (kept * kept * variance + step.sigma2())
                / new Transition(step.from(), step.to()).alpha();
      }
      var output = new SubspaceGaussian(MODEL.k(), MODEL.d(), variance, flawless.output().off());
      Row row = new Row(rule).put("T", steps).put("k", MODEL.k()).put("d", MODEL.d());
      row.put("score_error", error).put("var_on", variance);
      row.put(Distance.AUXILIARY.column, flawless.auxiliary().totalVariation(output));
      if (sampled) {
        int count = context.getRowBudget(steps * MODEL.d(), ENOUGH_ROWS);
        SumsOfSquares squares = SumsOfSquares.of(MODEL, context.createRequest(sampler), count);
        row.put("rows", count).put("var_on", squares.varianceOn());
        row.put(Distance.AUXILIARY.column, squares.distanceFrom(flawless.auxiliary(), output));
      }
      return row;
    }
  }

  /** The clean estimate is {@code (x + (1 - alphaBar) score) / sqrt(alphaBar)}. */
  private static ScoreModel flawed(double excess) {
    return ScoreModel.of(
        MODEL.signature(),
        (time, buffers, rows) -> {
          double signal = time.alphaBar();
          float factor = (float) ((signal - (1 - signal) * excess) / Math.sqrt(signal));
          buffers.output().fill((byte) 0);
          for (long start = 0; start < (long) rows * MODEL.d(); start += MODEL.d()) {
            for (long i = start; i < start + MODEL.k(); i++) {
              float value = buffers.state().getAtIndex(JAVA_FLOAT, i);
              buffers.output().setAtIndex(JAVA_FLOAT, i, factor * value);
            }
          }
        });
  }
}
