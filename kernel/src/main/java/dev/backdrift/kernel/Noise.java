package dev.backdrift.kernel;

/**
 * The constants that define the noise, which {@code docs/noise.md} describes. Users' seeds depend
 * on every one of them.
 */
final class Noise {
  /** The xoroshiro128++ generators of a block. */
  static final int GENERATOR_COUNT = 16;

  /** The values made from one 64-bit output of each generator. */
  static final int GROUP_SIZE = 2 * GENERATOR_COUNT;

  /** The Box-Muller pairs of a group: its first half holds radius words, its second half angles. */
  static final int PAIR_COUNT = GROUP_SIZE / 2;

  /**
   * Sixteen outputs of each generator: enough to amortize seeding, and few enough for fast random
   * access.
   */
  static final int BLOCK_SIZE = 16 * GROUP_SIZE;

  /** The uniform numbers of a block of cells: the 32-bit words of its generators' states. */
  static final int UNIFORM_COUNT = 4 * GENERATOR_COUNT;

  /** The constant of Threefry's key schedule. */
  static final long PARITY = 0x1BD11BDAA9FC1A22L;

  static final int SIGN_MASK = 0x80000000;
  static final int EXPONENT_MASK = 0x7F800000;
  static final int MANTISSA_MASK = 0x007FFFFF;

  /** The bits of 1/2, which put a mantissa in [1/2, 1). */
  static final int HALF_BITS = 0x3F000000;

  /** The exponent field, read as a number, of the words that map into [1/2, 1). */
  static final float MAX_EXPONENT_FIELD = 157 * 0x1p23f;

  // Minimax to 1.5e-6, with k = 2.05405534: -2 ln(m) / k = (1 - m) product(m^2 + Bi m + Ai).
  // Its error is positive at m = 1/2, so that u = 1 does not give a negative square.
  // Three independent factors take half the time of Horner's chain; sqrt(k) is left to the angle.
  static final float B1 = -3.3835776f;
  static final float A1 = 3.0741246f;
  static final float B2 = -1.8548976f;
  static final float A2 = 1.859058f;
  static final float B3 = -0.091296576f;
  static final float A3 = 0.4954742f;

  /** -2 ln(2) / k, per unit of the exponent field. */
  static final float LOG_PER_EXPONENT = -8.045507e-8f;

  // Minimax to 6e-7 on [-1, 1]: sqrt(k) sin(x pi/2) = x (S0 + S1 x^2 + ...).
  static final float S0 = 2.2512538f;
  static final float S1 = -0.9256921f;
  static final float S2 = 0.11384509f;
  static final float S3 = -0.0062101674f;

  // Minimax to 5e-8 on [-1, 1]: sqrt(k) cos(x pi/2) = C0 + C1 x^2 + ...
  static final float C0 = 1.4331975f;
  static final float C1 = -1.7681333f;
  static final float C2 = 0.36353165f;
  static final float C3 = -0.029825738f;
  static final float C4 = 0.0012299548f;

  private Noise() {}

  /** Returns the index of a position in its block. */
  static int getIndexInBlock(long position) {
    return (int) position & (BLOCK_SIZE - 1);
  }

  /** Returns the index of the first generator of the block that holds a position. */
  static long getFirstGenerator(long position) {
    return Long.divideUnsigned(position, BLOCK_SIZE) * GENERATOR_COUNT;
  }
}
