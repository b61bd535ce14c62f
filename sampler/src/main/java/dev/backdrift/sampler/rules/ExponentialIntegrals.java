package dev.backdrift.sampler.rules;

/** The integrals of an exponential integrator. */
final class ExponentialIntegrals {
  private ExponentialIntegrals() {}

  /** The integral of {@code u^n h exp(h (u - 1))} over u from 0 to 1. */
  static double of(int n, double h) {
    if (n == 0) {
      return -StrictMath.expm1(-h);
    }
    if (Math.abs(h) >= 1) {
      return 1 - n * of(n - 1, h) / h;
    }
    // The recurrence cancels on short steps, where the series converges quickly.
    double term = h / (n + 1);
    double sum = 0;
    for (int j = 0; j < 20; j++) {
      sum += term;
      term *= -h / (n + j + 2);
    }
    return sum;
  }
}
