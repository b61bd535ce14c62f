package dev.backdrift.kernel;

import static dev.backdrift.kernel.Noise.A1;
import static dev.backdrift.kernel.Noise.A2;
import static dev.backdrift.kernel.Noise.A3;
import static dev.backdrift.kernel.Noise.B1;
import static dev.backdrift.kernel.Noise.B2;
import static dev.backdrift.kernel.Noise.B3;
import static dev.backdrift.kernel.Noise.BLOCK_SIZE;
import static dev.backdrift.kernel.Noise.C0;
import static dev.backdrift.kernel.Noise.C1;
import static dev.backdrift.kernel.Noise.C2;
import static dev.backdrift.kernel.Noise.C3;
import static dev.backdrift.kernel.Noise.C4;
import static dev.backdrift.kernel.Noise.EXPONENT_MASK;
import static dev.backdrift.kernel.Noise.GENERATOR_COUNT;
import static dev.backdrift.kernel.Noise.GROUP_SIZE;
import static dev.backdrift.kernel.Noise.LOG_PER_EXPONENT;
import static dev.backdrift.kernel.Noise.MANTISSA_MASK;
import static dev.backdrift.kernel.Noise.MAX_EXPONENT_FIELD;
import static dev.backdrift.kernel.Noise.PAIR_COUNT;
import static dev.backdrift.kernel.Noise.PARITY;
import static dev.backdrift.kernel.Noise.S0;
import static dev.backdrift.kernel.Noise.S1;
import static dev.backdrift.kernel.Noise.S2;
import static dev.backdrift.kernel.Noise.S3;

/** The specification of the noise. The work is split into flat loops that the JIT can vectorise. */
final class ScalarNoise {
  private final long[] state = new long[2];
  private final int[] radiusWords = new int[BLOCK_SIZE / 2];
  private final int[] angleWords = new int[BLOCK_SIZE / 2];
  private final int[] uniforms = new int[BLOCK_SIZE / 2];
  private final float[] radii = new float[BLOCK_SIZE / 2];
  private final float[] cosines = new float[BLOCK_SIZE / 2];
  private final float[] sines = new float[BLOCK_SIZE / 2];

  /** Writes the noise of some positions of one block, each at its index in the block. */
  void generateNormals(float[] block, long seed, long draw, long position, int count) {
    int first = Noise.getIndexInBlock(position);
    int last = first + count - 1;
    boolean withinHalfGroup = first / PAIR_COUNT == last / PAIR_COUNT;
    int firstPair = withinHalfGroup ? first % PAIR_COUNT : 0;
    int lastPair = withinHalfGroup ? last % PAIR_COUNT : PAIR_COUNT - 1;
    int groupCount = last / GROUP_SIZE + 1;
    generateWords(seed, draw, position, firstPair, lastPair, groupCount);
    int from = first / GROUP_SIZE * PAIR_COUNT + firstPair;
    int to = last / GROUP_SIZE * PAIR_COUNT + lastPair + 1;
    // Box-Muller. The radius has a random sign, so the angle need only cover half a turn.
    computeUniforms(from, to);
    computeMantissaTerms(from, to);
    computeRadii(from, to);
    computeCosines(from, to);
    computeSines(from, to);
    for (int group = first / GROUP_SIZE; group < groupCount; group++) {
      System.arraycopy(cosines, group * PAIR_COUNT, block, group * GROUP_SIZE, PAIR_COUNT);
      System.arraycopy(
          sines, group * PAIR_COUNT, block, group * GROUP_SIZE + PAIR_COUNT, PAIR_COUNT);
    }
  }

  /** Generates the words of some pairs, in the first groups of the block that holds a position. */
  void generateWords(
      long seed, long draw, long position, int firstPair, int lastPair, int groupCount) {
    long generator = Noise.getFirstGenerator(position);
    for (int g = firstPair / 2; g <= lastPair / 2; g++) {
      runThreefry(generator + g, draw, seed, 0, state);
      runXoroshiro(state[0], state[1], radiusWords, 2 * g, groupCount);
      runThreefry(generator + g + GENERATOR_COUNT / 2, draw, seed, 0, state);
      runXoroshiro(state[0], state[1], angleWords, 2 * g, groupCount);
    }
  }

  /** Returns a word that {@link #generateWords} has generated, by its index in the block. */
  int getWord(int index) {
    return (index % GROUP_SIZE < PAIR_COUNT ? radiusWords : angleWords)
        [index / GROUP_SIZE * PAIR_COUNT + index % PAIR_COUNT];
  }

  private void computeUniforms(int from, int to) {
    for (int i = from; i < to; i++) {
      uniforms[i] = toUniformBits(radiusWords[i]);
    }
  }

  private void computeMantissaTerms(int from, int to) {
    for (int i = from; i < to; i++) {
      radii[i] = computeMantissaTerm(uniforms[i]);
    }
  }

  private void computeRadii(int from, int to) {
    for (int i = from; i < to; i++) {
      radii[i] = computeRadius(uniforms[i], radii[i]);
    }
  }

  private void computeCosines(int from, int to) {
    for (int i = from; i < to; i++) {
      cosines[i] = computeCosine(angleWords[i]) * radii[i];
    }
  }

  private void computeSines(int from, int to) {
    for (int i = from; i < to; i++) {
      sines[i] = computeSine(angleWords[i]) * radii[i];
    }
  }

  /** Threefry-2x64 with 13 rounds (Salmon, Moraes, Dror and Shaw, 2011). */
  static void runThreefry(long counter0, long counter1, long key0, long key1, long[] out) {
    long key2 = key0 ^ key1 ^ PARITY;
    long x = counter0 + key0;
    long y = counter1 + key1;
    x += y;
    y = Long.rotateLeft(y, 16) ^ x;
    x += y;
    y = Long.rotateLeft(y, 42) ^ x;
    x += y;
    y = Long.rotateLeft(y, 12) ^ x;
    x += y;
    y = Long.rotateLeft(y, 31) ^ x;
    x += key1;
    y += key2 + 1;

    x += y;
    y = Long.rotateLeft(y, 16) ^ x;
    x += y;
    y = Long.rotateLeft(y, 32) ^ x;
    x += y;
    y = Long.rotateLeft(y, 24) ^ x;
    x += y;
    y = Long.rotateLeft(y, 21) ^ x;
    x += key2;
    y += key0 + 2;

    x += y;
    y = Long.rotateLeft(y, 16) ^ x;
    x += y;
    y = Long.rotateLeft(y, 42) ^ x;
    x += y;
    y = Long.rotateLeft(y, 12) ^ x;
    x += y;
    y = Long.rotateLeft(y, 31) ^ x;
    x += key0;
    y += key1 + 3;

    x += y;
    y = Long.rotateLeft(y, 16) ^ x;

    out[0] = x;
    out[1] = y;
  }

  /** xoroshiro128++ (Blackman and Vigna, 2021): each output gives two words of a group. */
  static void runXoroshiro(long a, long b, int[] words, int pair, int groupCount) {
    for (int index = pair; index < groupCount * PAIR_COUNT; index += PAIR_COUNT) {
      long output = Long.rotateLeft(a + b, 17) + a;
      words[index] = (int) output;
      words[index + 1] = (int) (output >>> 32);
      b ^= a;
      a = Long.rotateLeft(a, 49) ^ b ^ (b << 21);
      b = Long.rotateLeft(b, 28);
    }
  }

  /** Returns the bits of the float word + 1/2, whose magnitude is 2^31 u for a u in (0, 1]. */
  static int toUniformBits(int word) {
    return Float.floatToRawIntBits((float) word + 0.5f);
  }

  /** Returns -2 ln(m) / k, where u is m in [1/2, 1) times a power of two. */
  static float computeMantissaTerm(int uniform) {
    float m = (float) (uniform & MANTISSA_MASK) * 0x1p-24f + 0.5f;
    float mm = m * m;
    float left = Fma.of(m, B1, mm + A1) * (1 - m);
    float right = Fma.of(m, B2, mm + A2) * Fma.of(m, B3, mm + A3);
    return left * right;
  }

  /** Returns sqrt(-2 ln(u) / k), with the sign of the word. */
  static float computeRadius(int uniform, float mantissaTerm) {
    float exponent = (float) (uniform & EXPONENT_MASK) - MAX_EXPONENT_FIELD;
    float sign = (float) ((uniform >> 31) | 1);
    return sign * (float) Math.sqrt(Fma.of(exponent, LOG_PER_EXPONENT, mantissaTerm));
  }

  /** Returns sqrt(k) cos(pi word / 2^32). */
  static float computeCosine(int word) {
    float x = (float) word * 0x1p-31f;
    float xx = x * x;
    return Fma.of(Fma.of(Fma.of(Fma.of(C4, xx, C3), xx, C2), xx, C1), xx, C0);
  }

  /** Returns sqrt(k) sin(pi word / 2^32). */
  static float computeSine(int word) {
    float x = (float) word * 0x1p-31f;
    float xx = x * x;
    return Fma.of(Fma.of(Fma.of(S3, xx, S2), xx, S1), xx, S0) * x;
  }
}
