package dev.backdrift.nativescore.weights;

/** Transforms blocks of 3 x 3 weights for {@code winograd.h}, whose points these are. */
final class WinogradTransform {
  static final int TAPS = 9;
  static final int BLOCK_ROWS = 64;

  private static final double[][] FOR_TWO = {{1, 0, 0}, {.5, .5, .5}, {.5, -.5, .5}, {0, 0, 1}};
  private static final double[][] FOR_FOUR = evaluations(0, 0.625, -0.625, 1.5, -1.5);

  private final double[][] rule;
  private final float[][] taps;
  private final float[][] row;
  private final float[] value;

  WinogradTransform(int tile, int size) {
    rule = tile == 2 ? FOR_TWO : FOR_FOUR;
    taps = new float[TAPS][size];
    row = new float[3][size];
    value = new float[size];
  }

  /** Returns the block to fill with one tap's weights. */
  float[] tap(int index) {
    return taps[index];
  }

  /** Returns the weights for one of a tile's values, which must be asked for in order. */
  float[] value(int index) {
    for (int x = 0; index % rule.length == 0 && x < 3; x++) {
      combine(rule[index / rule.length], taps[x], taps[3 + x], taps[6 + x], row[x]);
    }
    combine(rule[index % rule.length], row[0], row[1], row[2], value);
    return value;
  }

  private static void combine(double[] factors, float[] a, float[] b, float[] c, float[] result) {
    float p = (float) factors[0];
    float q = (float) factors[1];
    float r = (float) factors[2];
    for (int i = 0; i < result.length; i++) {
      result[i] = p * a[i] + q * b[i] + r * c[i];
    }
  }

  /** The kernel's polynomial at each point, over Lagrange's denominator; and then at infinity. */
  private static double[][] evaluations(double... points) {
    double[][] rows = new double[points.length + 1][];
    for (int i = 0; i < points.length; i++) {
      double denominator = 1;
      for (int j = 0; j < points.length; j++) {
        denominator *= i == j ? 1 : points[i] - points[j];
      }
      rows[i] =
          new double[] {
            1 / denominator, points[i] / denominator, points[i] * points[i] / denominator
          };
    }
    rows[points.length] = new double[] {0, 0, 1};
    return rows;
  }
}
