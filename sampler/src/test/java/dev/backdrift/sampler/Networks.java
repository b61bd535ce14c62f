package dev.backdrift.sampler;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.UnaryOperator;

/**
 * Exact networks in every parameterization, written from each process's own definition and its time
 * input alone.
 */
final class Networks {
  static final List<String> KINDS =
      List.of(
          "cosine",
          "linear",
          "velocity-1",
          "velocity-0",
          "flow-sample",
          "flow-epsilon",
          "edm-raw",
          "edm-wrapped");
  private static final double SIGMA_DATA = 0.5;

  /** Gives the function from {@code signal data + noise z} to the mean of the data. */
  interface Posterior {
    UnaryOperator<double[]> at(double signal, double noise);
  }

  private Networks() {}

  static Denoiser of(String kind, int width, Posterior posterior) {
    return builder(kind, width, posterior).build();
  }

  static Denoiser.Builder builder(String kind, int width, Posterior posterior) {
    Schedule edm = Schedule.edm(SIGMA_DATA, 0.002, 80, 7);
    SchedulerConfig config =
        switch (kind) {
          case "cosine" -> SchedulerConfig.of(Schedule.cosine(100), Prediction.EPSILON);
          case "linear" ->
              SchedulerConfig.of(Schedule.linear(1000, 1e-4, 0.02), Prediction.EPSILON);
          case "velocity-1" -> SchedulerConfig.of(Schedule.flow(1), Prediction.VELOCITY);
          case "velocity-0" -> SchedulerConfig.of(Schedule.flow(0), Prediction.VELOCITY);
          case "flow-sample" -> SchedulerConfig.of(Schedule.flow(1), Prediction.CLEAN);
          case "flow-epsilon" -> SchedulerConfig.of(Schedule.flow(1), Prediction.EPSILON);
          case "edm-raw" -> SchedulerConfig.of(edm, Prediction.RESIDUAL);
          default -> SchedulerConfig.of(edm, Prediction.CLEAN);
        };
    return Denoiser.builder(
        ScoreModel.of(
            Signature.of(width),
            (time, buffers, rows) -> evaluate(kind, width, posterior, time, buffers, rows)),
        config);
  }

  private static void evaluate(
      String kind,
      int width,
      Posterior posterior,
      ScoreModel.Time time,
      ScoreModel.Buffers buffers,
      int rows) {
    double t = time.input();
    double noise =
        switch (kind) {
          case "cosine", "linear" -> Math.sqrt(1 - time.alphaBar());
          case "velocity-0", "edm-wrapped" -> t;
          case "edm-raw" -> Math.exp(4 * t);
          default -> 1 - t;
        };
    double signal =
        kind.startsWith("edm")
            ? 1
            : kind.matches("cosine|linear") ? Math.sqrt(time.alphaBar()) : 1 - noise;
    double spread = kind.equals("edm-raw") ? Math.hypot(noise, SIGMA_DATA) : 1;
    double[] onStateAndMean =
        switch (kind) {
          case "velocity-1" -> new double[] {-1 / noise, 1 / noise};
          case "velocity-0" -> new double[] {1 / noise, -1 / noise};
          case "flow-sample", "edm-wrapped" -> new double[] {0, 1};
          case "edm-raw" ->
              new double[] {-SIGMA_DATA / (spread * noise), spread / (noise * SIGMA_DATA)};
          default -> new double[] {1 / noise, -signal / noise};
        };
    UnaryOperator<double[]> mean = posterior.at(signal, noise);
    double[] x = new double[width];
    for (long row = 0; row < rows; row++) {
      for (int i = 0; i < width; i++) {
        x[i] = spread * buffers.state().getAtIndex(JAVA_FLOAT, row * width + i);
      }
      double[] m = mean.apply(x);
      for (int i = 0; i < width; i++) {
        buffers
            .output()
            .setAtIndex(
                JAVA_FLOAT,
                row * width + i,
                (float) (onStateAndMean[0] * x[i] + onStateAndMean[1] * m[i]));
      }
    }
  }

  static Posterior normal(double mean, double variance) {
    return (a, n) ->
        x -> new double[] {mean + a * variance / (a * a * variance + n * n) * (x[0] - a * mean)};
  }

  /** Two equally likely Gaussians, at a centre and at its negative. */
  static Posterior pair(double[] centre, double[][] covariance) {
    Map<List<Double>, double[][]> precisions = new ConcurrentHashMap<>();
    return (a, n) -> {
      double[][] precision =
          precisions.computeIfAbsent(List.of(a, n), _ -> inverse(covariance, a * a, n * n));
      double[] towards = times(precision, centre);
      return x -> {
        double side = Math.tanh(a * dot(towards, x));
        double[] pull = times(precision, x);
        Arrays.setAll(pull, i -> a * (pull[i] - side * a * towards[i]));
        double[] mean = times(covariance, pull);
        Arrays.setAll(mean, i -> mean[i] + side * centre[i]);
        return mean;
      };
    };
  }

  /** Of {@code weight matrix + ridge I}, by Gauss-Jordan elimination in place. */
  private static double[][] inverse(double[][] matrix, double weight, double ridge) {
    int size = matrix.length;
    double[][] m = new double[size][size];
    for (int i = 0; i < size * size; i++) {
      m[i / size][i % size] =
          weight * matrix[i / size][i % size] + (i / size == i % size ? ridge : 0);
    }
    for (int p = 0; p < size; p++) {
      double[] line = m[p];
      double pivot = line[p];
      line[p] = 1;
      Arrays.setAll(line, j -> line[j] / pivot);
      for (int i = 0; i < size; i++) {
        double[] other = m[i];
        double factor = other[p];
        if (i != p) {
          other[p] = 0;
          Arrays.setAll(other, j -> other[j] - factor * line[j]);
        }
      }
    }
    return m;
  }

  private static double[] times(double[][] matrix, double[] vector) {
    double[] product = new double[matrix.length];
    Arrays.setAll(product, i -> dot(matrix[i], vector));
    return product;
  }

  private static double dot(double[] a, double[] b) {
    double sum = 0;
    for (int i = 0; i < a.length; i++) {
      sum += a[i] * b[i];
    }
    return sum;
  }
}
