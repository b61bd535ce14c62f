package dev.backdrift.kernel;

/** A polynomial exp, since the JDK's vector and scalar versions need not give the same bits. */
final class Exponential {
  /** Arguments are clamped to these, which give exactly zero and infinity. */
  static final float MIN_ARGUMENT = -88;

  static final float MAX_ARGUMENT = 89;

  static final float LOG2_E = 1.442695f;

  /** Adding this rounds to an integer and leaves it, with the exponent's bias, in the low bits. */
  static final float ROUNDING_BIAS = 0x1.8p23f + 127;

  // -ln(2) in two parts; multiples of the first are exact.
  static final float MINUS_LN2_HIGH = -0x1.63p-1f;
  static final float MINUS_LN2_LOW = 2.1219444e-4f;

  // Minimax to 1e-7 for |f| <= ln(2) / 2: exp(f) = 1 + E1 f + E2 f^2 + ...
  static final float E1 = 0.9999997f;
  static final float E2 = 0.4999915f;
  static final float E3 = 0.16667637f;
  static final float E4 = 0.041897982f;
  static final float E5 = 0.008290315f;

  private Exponential() {}

  /** Returns exp(t), or NaN if t is not finite. */
  static float of(float t) {
    float clamped = Fma.of(t, 0, Math.min(Math.max(t, MIN_ARGUMENT), MAX_ARGUMENT));
    float rounded = Fma.of(clamped, LOG2_E, ROUNDING_BIAS);
    float n = rounded - ROUNDING_BIAS;
    float f = Fma.of(n, MINUS_LN2_LOW, Fma.of(n, MINUS_LN2_HIGH, clamped));
    float series = Fma.of(Fma.of(Fma.of(Fma.of(Fma.of(E5, f, E4), f, E3), f, E2), f, E1), f, 1);
    return series * Float.intBitsToFloat(Float.floatToRawIntBits(rounded) << 23);
  }
}
