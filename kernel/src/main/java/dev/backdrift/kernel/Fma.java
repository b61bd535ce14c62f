package dev.backdrift.kernel;

/** Fused multiply-add, with the same bits and acceptable speed where the CPU has none. */
final class Fma {
  /** Whether {@link Math#fma} is an instruction. The answer affects speed alone. */
  static final boolean IN_HARDWARE = detectHardwareSupport();

  private Fma() {}

  static float of(float a, float b, float c) {
    return IN_HARDWARE ? Math.fma(a, b, c) : emulateFma(a, b, c);
  }

  /** The product is exact in double, and rounding the sum to odd avoids double-rounding errors. */
  static float emulateFma(float a, float b, float c) {
    double product = (double) a * b;
    double sum = product + c;
    long bits = Double.doubleToRawLongBits(sum);
    boolean mayBeTie = (bits & 0xFFFFFFF) == 0;
    if (mayBeTie && Double.isFinite(sum)) {
      double addend = sum - product;
      double error = (product - (sum - addend)) + (c - addend);
      if (error != 0) {
        return (float) (error > 0 ? Math.nextUp(sum) : Math.nextDown(sum));
      }
    }
    return (float) sum;
  }

  /**
   * Without the instruction the JDK uses BigDecimal, which takes microseconds on these operands.
   * Timing it is far cheaper at start-up than loading the management beans to read the JVM's flag.
   */
  private static boolean detectHardwareSupport() {
    float sum = Float.MAX_VALUE;
    for (int attempt = 0; attempt < 16; attempt++) {
      long start = System.nanoTime();
      for (int i = 0; i < 16; i++) {
        sum = Math.fma(Float.MIN_NORMAL, Float.MIN_NORMAL, sum);
      }
      if (System.nanoTime() - start < 8_000) {
        return sum > 0;
      }
    }
    return false;
  }
}
