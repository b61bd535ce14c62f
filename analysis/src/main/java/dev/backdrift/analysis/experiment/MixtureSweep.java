package dev.backdrift.analysis.experiment;

import dev.backdrift.analysis.chart.Axis;
import dev.backdrift.analysis.chart.Figure;
import dev.backdrift.analysis.chart.Panel;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.EffectiveNoise;
import dev.backdrift.sampler.Sampler;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;

/**
 * The three distances on data that is not Gaussian. No law is known here, so each is bounded from
 * below by how well a {@link Discriminant} tells the sampler's rows from exact draws.
 */
final class MixtureSweep {

  private static final int STEPS = 50;
  private static final int ENOUGH_ROWS = 8192;

  /** The mixture's cost for each value, against the Gaussian model's. */
  private static final int COST = 4;

  private final ExperimentContext lab;
  private final Denoiser denoiser;
  private final int width;
  private final int count;
  private final Sampler cleaning;
  private final double signal;

  private MixtureSweep(ExperimentContext context, Denoiser denoiser) {
    this.lab = context;
    this.denoiser = denoiser;
    width = denoiser.signature().width();
    count = context.getRowBudget(COST * STEPS * width, ENOUGH_ROWS);
    cleaning = denoiser.sampler().steps(STEPS).startLevel(0).build();
    signal = cleaning.plan().levels().getFirst().alphaBar();
  }

  static Result run(ExperimentContext context, Experiment.Target target) {
    List<Row> rows = new ArrayList<>();
    for (int d = 16; d <= 4096; d *= 4) {
      target.use(d, denoiser -> rows.addAll(new MixtureSweep(context, denoiser).measure()));
    }
    List<Panel> panels =
        Distance.panels(
            rows, "d", Axis.log("ambient dimension d"), Axis.linear("total variation, at least"));

    String note =
        target.description()
            + ", T = 50. Marks are lower bounds from sampler runs, with two standard errors.";
    return Result.of(
        rows, new Figure("Distance against d, on data that is not Gaussian", note, 3, panels));
  }

  private List<Row> measure() {
    double[][] canonical = features(noisedData(1 - signal));
    List<Row> rows = new ArrayList<>();
    for (String rule : ExperimentContext.RULES) {
      var options = GaussianSweeps.options(denoiser, rule, STEPS);
      Sampler plain = options.get().build();
      double delta = EffectiveNoise.of(plain.plan()).lastDelta();
      double[][] output = features(lab.createRequest(plain).sample(count));
      double[][] auxiliary = features(noisedData((1 - signal) * (1 + delta)));
      double[][] matched =
          features(lab.createRequest(options.get().matchNoise(true).build()).sample(count));
      rows.add(
          new Row(rule)
              .put("T", STEPS)
              .put("d", width)
              .put("delta_1", delta)
              .put("rows", count)
              .put(Distance.CANONICAL.column, Discriminant.distance(canonical, output))
              .put(Distance.AUXILIARY.column, Discriminant.distance(auxiliary, output))
              .put(Distance.MATCHED.column, Discriminant.distance(canonical, matched)));
    }
    return rows;
  }

  private float[] noisedData(double noiseVariance) {
    float[] values = new float[count * width];
    try {
      denoiser.closedForm().orElseThrow().data(lab.nextSeed()).read(values, count);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    SplittableRandom random = new SplittableRandom(lab.nextSeed());
    for (int i = 0; i < values.length; i++) {
      values[i] =
          (float)
              (Math.sqrt(signal) * values[i] + Math.sqrt(noiseVariance) * random.nextGaussian());
    }
    return values;
  }

  /** Each row's length along the data and off it, as the exact clean estimate splits it. */
  private double[][] features(float[] states) {
    float[] clean = lab.createRequest(cleaning).start(states).sample(count);
    for (int i = 0; i < states.length; i++) {
      states[i] -= (float) (Math.sqrt(signal) * clean[i]);
    }
    double[][] lengths = new double[2][count];
    for (int row = 0; row < count; row++) {
      lengths[0][row] = Math.sqrt(SumsOfSquares.sum(clean, row * width, (row + 1) * width));
      lengths[1][row] = Math.sqrt(SumsOfSquares.sum(states, row * width, (row + 1) * width));
    }
    return lengths;
  }
}
