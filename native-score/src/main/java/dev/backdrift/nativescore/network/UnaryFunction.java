package dev.backdrift.nativescore.network;

/** Functions of one value {@code x}, some with parameters alpha and beta. Each keeps NaN. */
public enum UnaryFunction {
  /** {@code max(x, 0)}. */
  RELU,
  /** {@code x < 0 ? alpha x : x}. */
  LEAKY_RELU,
  /** {@code x < 0 ? alpha (exp(x) - 1) : x}. */
  ELU,
  /** Beta times {@link #ELU}. */
  SELU,
  /** {@code x < 0 ? alpha (exp(x / alpha) - 1) : x}. */
  CELU,
  /** {@code x sigmoid(x)}. */
  SILU,
  /** {@code x tanh(softplus(x))}. */
  MISH,
  /** {@code x (1 + erf(x / sqrt 2)) / 2}. */
  GELU,
  /** {@code x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2}. */
  GELU_TANH,
  /** {@code 1 / (1 + exp(-x))}. */
  SIGMOID,
  /** {@code alpha x + beta}, clamped to [0, 1]. */
  HARD_SIGMOID,
  /** {@code x} times {@code x / 6 + 1 / 2} clamped to [0, 1]. */
  HARD_SWISH,
  /** The hyperbolic tangent. */
  TANH,
  /** {@code log(1 + exp(x))}. */
  SOFTPLUS,
  /** {@code x / (1 + |x|)}. */
  SOFTSIGN,
  /** The exponential. */
  EXP,
  /** The natural logarithm. */
  LOG,
  /** The sine. */
  SIN,
  /** The cosine. */
  COS,
  /** The square root. */
  SQRT,
  /** {@code 1 / x}. */
  RECIPROCAL,
  /** The error function. */
  ERF,
  /** {@code |x|}. */
  ABS,
  /** {@code -x}. */
  NEG,
  /** -1, 0 or 1. */
  SIGN,
  /** Rounds down. */
  FLOOR,
  /** Rounds up. */
  CEIL,
  /** Rounds toward zero. */
  TRUNC,
  /** Rounds to the nearest integer, and halves to the even one. */
  ROUND,
  /** {@code min(max(x, alpha), beta)}; either bound may be infinite. */
  CLAMP
}
