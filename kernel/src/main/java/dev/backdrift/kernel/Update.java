package dev.backdrift.kernel;

/**
 * The coefficients of one fused step. For each element:
 *
 * <pre>
 * out = output, or under guidance: unconditional + weight (output - unconditional)
 * m   = clamp(p x + q out, -clip, clip)
 * x   = a x + b m + r out + w1 earlier1 + w2 earlier2 + w3 earlier3 + deviation z
 * </pre>
 *
 * <p>An earlier estimate whose weight is zero is never read, and no noise is made when {@code c} is
 * zero. Immutable.
 *
 * @param clip positive; infinite for no clipping
 * @param c the noise's deviation, or a factor of it when {@code spread} is not {@code FIXED}
 * @param slope used by {@link Spread#EXPONENTIAL} alone
 */
public record Update(
    float p,
    float q,
    float clip,
    float a,
    float b,
    float r,
    float w1,
    float w2,
    float w3,
    float c,
    Spread spread,
    float slope) {

  /** How an element's noise deviation follows from the model's variance head. */
  public enum Spread {
    /** {@code c}; the head is not read. */
    FIXED,
    /** {@code c exp(slope head)}. */
    EXPONENTIAL,
    /** {@code c sqrt(head)}. */
    ROOT
  }

  /** Returns {@code x = a x + r out + c z}. */
  public static Update linear(float a, float r, float c) {
    return new Update(0, 0, Float.POSITIVE_INFINITY, a, 0, r, 0, 0, 0, c, Spread.FIXED, 0);
  }
}
