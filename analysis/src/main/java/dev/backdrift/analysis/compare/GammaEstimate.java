package dev.backdrift.analysis.compare;

import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.Request;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.data.RowSource;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;

/**
 * Calibrates a model for the analytic rules. One thread describes and runs it; the sampler's model
 * stays the caller's.
 */
public final class GammaEstimate {

  private final Sampler sampler;
  private final Denoiser denoiser;
  private final Map<String, float[]> inputs;
  private final long seed;
  private final int threads;
  private final int width;

  /**
   * Starts an estimate.
   *
   * @param sampler draws the model's own samples
   * @param inputs for each condition, rows in the user's units, used in turn and again as needed
   */
  public GammaEstimate(Sampler sampler, Map<String, float[]> inputs, long seed, int threads) {
    this.sampler = sampler;
    this.inputs = Map.copyOf(inputs);
    this.seed = seed;
    this.threads = threads;
    denoiser = sampler.denoiser();
    width = denoiser.sampleWidth();
  }

  /** Estimates from examples in the user's units; {@code progress} hears how many are done. */
  public Calibration fromData(float[] data, LongConsumer progress) {
    Matrix examples = Matrix.checked("the data", data, width, 2);
    return estimate(examples, IntStream.range(0, examples.count()).toArray(), progress);
  }

  /**
   * Estimates from the model's own samples, or from a closed-form model's exact draws. Outliers are
   * left out, as one is enough to spoil Gamma at every level.
   *
   * @param progress hears a count that rises to twice the rows: each is drawn, and then used
   */
  public Calibration fromOwnSamples(int rows, LongConsumer progress) {
    int maxRows = Comparison.MAX_VALUES / width;
    if (rows < 2 || rows > maxRows) {
      throw new IllegalArgumentException(
          "a calibration takes 2 to " + maxRows + " rows, got " + rows);
    }
    int[] all = IntStream.range(0, rows).toArray();
    AtomicLong drawn = new AtomicLong();
    Matrix samples =
        denoiser
            .closedForm()
            .map(model -> Matrix.drawExact(model, seed, rows))
            .orElseGet(() ->
                SampleCollector.collectSamples(
                        request(all), rows, width, count -> progress.accept(drawn.addAndGet(count)))
                    .requireNoDivergence("the model's own run")
                    .rows);
    Matrix scaled = samples.toModelUnits(denoiser);
    int[] inliers = new OutlierFilter(scaled).findInliers(scaled);
    return estimate(samples.select(inliers), inliers, done -> progress.accept(rows + done));
  }

  private Calibration estimate(Matrix examples, int[] rowIndices, LongConsumer progress) {
    RowSource source = RowSource.of(examples.values, width);
    AtomicLong begun = new AtomicLong();
    return request(rowIndices)
        .calibrate(
            rowIndices.length,
            (into, count) -> {
              progress.accept(begun.getAndAdd(count));
              source.read(into, count);
            });
  }

  private Request request(int[] rowIndices) {
    Request request = sampler.request().seed(seed).threads(threads);
    inputs.forEach((name, values) -> {
      Matrix given =
          Matrix.checked("input '" + name + "'", values, denoiser.condition(name).width(), 1);
      int[] inputIndices = IntStream.of(rowIndices).map(row -> row % given.count()).toArray();
      request.inputRows(name, given.select(inputIndices).values);
    });
    return request;
  }
}
