package dev.backdrift.bench.kernel;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.kernel.Kernel;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import org.apache.commons.statistics.distribution.ChiSquaredDistribution;
import org.apache.commons.statistics.distribution.NormalDistribution;

/** A long test of the noise's distribution, tails and independence, printed as a table. */
public final class NoiseBattery {
  private static final NormalDistribution NORMAL = NormalDistribution.of(0, 1);
  private static final double LEAST_P_VALUE = 1e-4;

  /** The values taken from each draw, and the draws from each seed. */
  private static final int CHUNK = 1 << 14;

  private static final int DRAWS = 1000;
  private static final int BINS_PER_UNIT = 128;
  private static final int CENTRE = 8 * BINS_PER_UNIT;

  /** Beyond this, bins are too thin for the chi-squared test and are pooled. */
  private static final int POOLED_FROM = 5 * BINS_PER_UNIT;

  /** Within an output, a pair, a generator and between blocks. */
  private static final int[] LAGS = {1, 16, 32, 512};

  private final long[] bins = new long[2 * CENTRE];
  private final double[] powers = new double[4];
  private final CorrelationSums[] lags = {
    new CorrelationSums(), new CorrelationSums(), new CorrelationSums(), new CorrelationSums()
  };
  private final CorrelationSums draws = new CorrelationSums();
  private final CorrelationSums seeds = new CorrelationSums();
  private long count;
  private float largest;
  private boolean passed = true;

  private NoiseBattery() {}

  /** Takes the number of values, by default 1e10. Exits with 1 if a p-value is below 0.0001. */
  public static void main(String[] args) {
    NoiseBattery battery = new NoiseBattery();
    battery.gather(args.length == 0 ? 1e10 : Double.parseDouble(args[0]));
    battery.report();
    System.exit(battery.passed ? 0 : 1);
  }

  private void gather(double values) {
    Kernel.warmUp();
    try (Arena arena = Arena.ofConfined()) {
      Kernel kernel = new Kernel(arena);
      MemorySegment buffer = arena.allocate(JAVA_FLOAT, CHUNK);
      float[] z = new float[CHUNK];
      float[] neighbour = new float[CHUNK];
      for (long chunk = 0; count < values; chunk++) {
        long seed = chunk / DRAWS;
        long draw = chunk % DRAWS;
        fill(kernel, buffer, seed, draw, z);
        tally(z);
        // Each chunk serves one test of independence, in turn.
        int test = (int) (chunk % (LAGS.length + 2));
        if (test < LAGS.length) {
          lags[test].add(z, z, LAGS[test]);
        } else if (test == LAGS.length) {
          fill(kernel, buffer, seed, draw + 1, neighbour);
          draws.add(z, neighbour, 0);
        } else {
          fill(kernel, buffer, seed + 1, draw, neighbour);
          seeds.add(z, neighbour, 0);
        }
      }
    }
  }

  private static void fill(Kernel kernel, MemorySegment buffer, long seed, long draw, float[] z) {
    kernel.fillGaussian(buffer, 0, CHUNK, 1, seed, draw, 0);
    MemorySegment.copy(buffer, JAVA_FLOAT, 0, z, 0, CHUNK);
  }

  private void tally(float[] values) {
    double first = 0;
    double second = 0;
    double third = 0;
    double fourth = 0;
    for (double z : values) {
      bins[(int) (z * BINS_PER_UNIT + CENTRE)]++;
      first += z;
      second += z * z - 1;
      third += z * z * z;
      fourth += z * z * (z * z) - 3;
      if (Math.abs(z) > largest) {
        largest = (float) Math.abs(z);
      }
    }
    powers[0] += first;
    powers[1] += second;
    powers[2] += third;
    powers[3] += fourth;
    count += values.length;
  }

  private void report() {
    System.out.printf("%,d values; largest magnitude %.3f%n%n", count, largest);
    System.out.printf("| Test | Result | p |%n|---|---|---|%n");
    String[] names = {"Mean of z", "Mean of z² − 1", "Mean of z³", "Mean of z⁴ − 3"};
    double[] variances = {1, 2, 15, 96};
    for (int k = 0; k < names.length; k++) {
      mean(names[k], powers[k], variances[k], count);
    }
    reportHistogram();
    for (double bound : new double[] {3, 4, 5, 5.5, 6}) {
      int edge = (int) (bound * BINS_PER_UNIT);
      long seen = count - between(CENTRE - edge, CENTRE + edge);
      double expected = 2 * count * NORMAL.survivalProbability(bound);
      row(
          "Beyond ±" + bound,
          "%,d, expected %,.1f".formatted(seen, expected),
          twoSided((seen - expected) / Math.sqrt(expected)));
    }
    for (int i = 0; i < LAGS.length; i++) {
      reportDependence("positions " + LAGS[i] + " apart", lags[i]);
    }
    reportDependence("consecutive draws", draws);
    reportDependence("consecutive seeds", seeds);
  }

  private void reportHistogram() {
    double chiSquared = 0;
    for (int bin = -POOLED_FROM - 1; bin <= POOLED_FROM; bin++) {
      int from = bin < -POOLED_FROM ? -CENTRE : bin;
      int to = bin == POOLED_FROM ? CENTRE : bin + 1;
      double expected =
          count * NORMAL.probability((double) from / BINS_PER_UNIT, (double) to / BINS_PER_UNIT);
      chiSquared += Math.pow(between(CENTRE + from, CENTRE + to) - expected, 2) / expected;
    }
    int freedom = 2 * POOLED_FROM + 1;
    row(
        "Histogram, %,d bins".formatted(freedom + 1),
        "χ² = %.0f".formatted(chiSquared),
        ChiSquaredDistribution.of(freedom).survivalProbability(chiSquared));
  }

  private void reportDependence(String between, CorrelationSums dependence) {
    mean("Correlation of " + between, dependence.products, 1, dependence.pairs);
    mean("The same, of squares", dependence.squares, 1, dependence.pairs);
  }

  private void mean(String name, double sum, double variance, long terms) {
    row(name, "%.1e".formatted(sum / terms), twoSided(sum / Math.sqrt(variance * terms)));
  }

  private void row(String name, String result, double p) {
    passed &= p >= LEAST_P_VALUE;
    System.out.printf("| %s | %s | %.3f |%n", name, result, p);
  }

  private long between(int from, int to) {
    return Arrays.stream(bins, from, to).sum();
  }

  private static double twoSided(double standardErrors) {
    return 2 * NORMAL.survivalProbability(Math.abs(standardErrors));
  }

  /** Sums whose terms have mean zero and variance one if the two values are independent. */
  private static final class CorrelationSums {
    double products;
    double squares;
    long pairs;

    void add(float[] x, float[] y, int lag) {
      for (int i = 0; i < CHUNK - lag; i++) {
        double a = x[i];
        double b = y[i + lag];
        products += a * b;
        squares += (a * a - 1) * (b * b - 1) / 2;
      }
      pairs += CHUNK - lag;
    }
  }
}
