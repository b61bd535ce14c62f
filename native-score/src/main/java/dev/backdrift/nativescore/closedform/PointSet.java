package dev.backdrift.nativescore.closedform;

import static dev.backdrift.nativescore.closedform.LoweredModel.ofAlphaBar;
import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.sampler.ClosedFormModel;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.Prediction;
import dev.backdrift.sampler.SchedulerConfig;
import dev.backdrift.sampler.data.RowCodec;
import dev.backdrift.sampler.data.RowSource;
import dev.backdrift.sampler.data.Scaling;
import dev.backdrift.sampler.model.Signature;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;

/** The exact score of equally likely points. Enough of them trace any curved support. */
public final class PointSet {
  /** The most values in all points together. */
  public static final int MAX_VALUES = LoweredModel.MAX_VALUES;

  /** The most points. */
  public static final int MAX_POINTS = 1 << 20;

  /** Beyond this size the noisiest level does not hide the points, and some would be favoured. */
  private static final double LARGEST_RADIUS = 10;

  /** Below this spread the cleanest level does not tell the points apart. */
  private static final double SMALLEST_SPREAD = 0.1;

  private PointSet() {}

  /**
   * Returns a denoiser that the caller owns. Points that are much larger or smaller than the noise
   * are centred and scaled, by one factor for all columns, and samples are scaled back.
   *
   * @param points row by row; they are copied, in double if float32 cannot resolve some column
   * @param shape of one point
   * @param schedule as {@code Schedule.parse} reads it
   */
  public static Denoiser denoiser(double[] points, List<Integer> shape, String schedule) {
    int d = new Signature(shape, false, false, List.of()).width();
    int count = points.length / d;
    require(
        count >= 1 && count <= MAX_POINTS && points.length <= MAX_VALUES && points.length % d == 0,
        "a point set has 1 to 2^20 whole points, and at most 2^26 values in all");
    SchedulerConfig config = SchedulerConfig.forAnyLevels(schedule, Prediction.CLEAN);
    float[] scaled = new float[points.length];
    for (int i = 0; i < points.length; i++) {
      scaled[i] = (float) points[i];
      require(Float.isFinite(scaled[i]), "every point must be finite");
    }
    RowCodec exact = fitCodec(points, d);
    double[] given = exact.doubleColumns().isEmpty() ? widen(scaled) : points.clone();
    RowCodec codec = exact.doubleColumns().isEmpty() ? fitCodec(given, d) : exact;
    codec.encode(scaled, scaled, count);
    codec.doubleColumns().encode(given, scaled, count);
    Denoiser.Builder builder = Denoiser.builder(compile(scaled, given, shape, d), config);
    codec.scaling().ifPresent(builder::sampleScaling);
    return builder.build();
  }

  private static RowCodec fitCodec(double[] points, int d) {
    double[] centre = centre(points, d);
    double spread = radius(points, centre);
    if (radius(points, new double[d]) <= LARGEST_RADIUS && spread >= SMALLEST_SPREAD) {
      return new RowCodec(d, null);
    }
    double[] unit = new double[d];
    Arrays.fill(unit, spread);
    return new RowCodec(d, Scaling.standard(centre, unit));
  }

  static double[] widen(float[] values) {
    double[] doubles = new double[values.length];
    Arrays.setAll(doubles, i -> values[i]);
    return doubles;
  }

  private static ClosedFormModel compile(
      float[] points, double[] given, List<Integer> shape, int d) {
    int count = points.length / d;
    // Measuring from the centre keeps the terms that cancel in the logits small.
    double[] centre = centre(widen(points), d);
    float[] middle = new float[d];
    for (int column = 0; column < d; column++) {
      middle[column] = (float) centre[column];
    }
    float[] offsets = new float[points.length];
    float[] toLogits = new float[(d + 1) * count];
    for (int point = 0; point < count; point++) {
      double square = 0;
      for (int column = 0; column < d; column++) {
        float offset = points[point * d + column] - middle[column];
        offsets[point * d + column] = offset;
        toLogits[column * count + point] = offset;
        square += (double) offset * offset;
      }
      toLogits[d * count + point] = (float) (-square / 2);
    }
    Value signal = ofAlphaBar(Math::sqrt);
    Value estimate =
        Value.concat(List.of(Value.state(d).sub(Value.constant(middle).mul(signal)), signal))
            .mul(ofAlphaBar(abar -> Math.sqrt(abar) / (1 - abar)))
            .dense(Matrix.of(d + 1, count, toLogits))
            .softmax(count)
            .dense(Matrix.of(count, d, offsets), middle);
    return new LoweredModel(estimate, shape, seed -> data(given, d, seed));
  }

  private static RowSource data(double[] points, int d, long seed) {
    SplittableRandom random = new SplittableRandom(seed);
    return new RowSource() {
      @Override
      public void read(float[] into, int rows) {
        double[] values = new double[rows * d];
        read(values, rows);
        for (int i = 0; i < values.length; i++) {
          into[i] = (float) values[i];
        }
      }

      @Override
      public void read(double[] into, int rows) {
        for (int row = 0; row < rows; row++) {
          System.arraycopy(points, random.nextInt(points.length / d) * d, into, row * d, d);
        }
      }
    };
  }

  private static double[] centre(double[] points, int d) {
    double[] sums = new double[d];
    for (int i = 0; i < points.length; i++) {
      sums[i % d] += points[i];
    }
    return Arrays.stream(sums).map(sum -> sum * d / points.length).toArray();
  }

  /** The root mean square distance of the points from a place. */
  private static double radius(double[] points, double[] from) {
    double sum = 0;
    for (int i = 0; i < points.length; i++) {
      double offset = points[i] - from[i % from.length];
      sum += offset * offset;
    }
    return Math.sqrt(sum * from.length / points.length);
  }
}
