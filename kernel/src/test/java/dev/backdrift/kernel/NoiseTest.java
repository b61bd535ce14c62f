package dev.backdrift.kernel;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.random.RandomGeneratorFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class NoiseTest {
  /** The bound that docs/noise.md states, relative to the radius. */
  private static final double ACCURACY = 2e-6;

  static float[] generateNormals(long seed, long draw, long position, int count) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment out = arena.allocate(JAVA_FLOAT, count);
      new Kernel(arena).fillGaussian(out, 0, count, 1, seed, draw, position);
      return out.toArray(JAVA_FLOAT);
    }
  }

  /** Counter, key and answer, from Random123's kat_vectors. */
  @ParameterizedTest
  @CsvSource({
    "0 0 0 0 f167b032c3b480bd e91f9fee4b7a6fb5",
    "ffffffffffffffff ffffffffffffffff ffffffffffffffff ffffffffffffffff ccdec5c917a874b1"
        + " 4df53abca26ceb01",
    "243f6a8885a308d3 13198a2e03707344 a4093822299f31d0 082efa98ec4e6c89 c3aac71561042993"
        + " 3fe7ae8801aff316"
  })
  void threefryGivesThePublishedAnswers(String line) {
    long[] w =
        Arrays.stream(line.split(" ")).mapToLong(s -> Long.parseUnsignedLong(s, 16)).toArray();
    long[] out = new long[2];
    ScalarNoise.runThreefry(w[0], w[1], w[2], w[3], out);
    assertThat(out).containsExactly(w[4], w[5]);
  }

  /** Follows docs/noise.md, with the JDK's xoroshiro128++ and double-precision functions. */
  @Test
  void valuesFollowTheDocumentedDefinition() {
    SplittableRandom random = new SplittableRandom(1);
    for (int trial = 0; trial < 3000; trial++) {
      long seed = random.nextLong();
      long draw = random.nextLong() >>> 1;
      long position = random.nextLong();
      int radiusWord = generateJdkWord(seed, draw, position & ~16);
      double radius = Math.copySign(computeExactRadius(radiusWord), radiusWord);
      double angle = Math.PI * generateJdkWord(seed, draw, position | 16) * 0x1p-32;
      double expected = radius * ((position & 16) == 0 ? Math.cos(angle) : Math.sin(angle));
      assertThat(Math.abs(generateNormals(seed, draw, position, 1)[0] - expected))
          .isLessThan(ACCURACY * Math.abs(radius));
    }
  }

  @Test
  void transformIsAccurateForEveryMantissaAndAcrossAllWords() {
    double maxRadiusError = 0;
    double scale = ScalarNoise.computeCosine(0);
    for (long word = 0; word <= Integer.MAX_VALUE; word += Math.max(1, word >> 17)) {
      maxRadiusError = Math.max(maxRadiusError, computeRadiusError((int) word, scale));
    }
    for (int word = 1 << 30; word < Integer.MAX_VALUE - 127; word += 128) {
      maxRadiusError = Math.max(maxRadiusError, computeRadiusError(word, scale));
    }
    double maxAngleError = 0;
    for (long word = Integer.MIN_VALUE; word <= Integer.MAX_VALUE; word += 4099) {
      double angle = Math.PI * word * 0x1p-32;
      maxAngleError =
          Math.max(
              maxAngleError,
              Math.abs(ScalarNoise.computeCosine((int) word) / scale - Math.cos(angle)));
      maxAngleError =
          Math.max(
              maxAngleError,
              Math.abs(ScalarNoise.computeSine((int) word) / scale - Math.sin(angle)));
    }
    assertThat(maxRadiusError + maxAngleError).isLessThan(ACCURACY);
  }

  @ParameterizedTest
  @CsvSource({"0, 6.6604", "-1, -6.6604", "2147483647, 0", "-2147483648, 0"})
  void extremeWordsAreFiniteInEveryLane(int word, float expected) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment scratch = arena.allocate(4L * Passes.SCRATCH_FLOATS, 64);
      // From the state (0, b), the first output is b rotated.
      long state = Long.rotateRight(Integer.toUnsignedLong(word) * 0x1_0000_0001L, 17);
      for (int g = 0; g < Noise.GENERATOR_COUNT; g++) {
        scratch.setAtIndex(JAVA_LONG, Passes.STATES_OFFSET / 2 + Noise.GENERATOR_COUNT + g, state);
      }
      VectorNoise.generateWords(scratch, 0, 1);
      VectorNoise.transformToNormals(scratch, 0, 1);
      float[] values = scratch.toArray(JAVA_FLOAT);
      float first = computeScalarRadius(word) * ScalarNoise.computeCosine(word);
      float second = computeScalarRadius(word) * ScalarNoise.computeSine(word);
      assertThat(Arrays.copyOf(values, Noise.PAIR_COUNT)).containsOnly(first);
      assertThat(Arrays.copyOfRange(values, Noise.PAIR_COUNT, Noise.GROUP_SIZE))
          .containsOnly(second);
      assertThat(Math.hypot(first - expected, second)).isLessThan(1e-3);
    }
  }

  /** Users' seeds depend on these: they must never change. */
  @ParameterizedTest
  @CsvSource({
    "0, 0, 0, -0.6272815, -281182879",
    "42, 1, 16, -1.3944813, -1683041630",
    "42, 1000, 123456789012, 2.1450644, 858817855",
    "-1, 9223372036854775807, -1000, -2.3749757, -867419034",
  })
  void theStreamIsPinned(long seed, long draw, long position, float first, int hashOfThousand) {
    float[] values = generateNormals(seed, draw, position, 1000);
    assertThat(values[0]).isEqualTo(first);
    assertThat(Arrays.hashCode(values)).isEqualTo(hashOfThousand);
  }

  @Test
  void rowsAreTheSameInAnyBatch() {
    float[] all = generateNormals(42, 3, 0, 70);
    for (int batch : new int[] {1, 3}) {
      for (int row = 0; row < 10; row += batch) {
        int end = 7 * Math.min(10, row + batch);
        assertThat(generateNormals(42, 3, 7L * row, end - 7 * row))
            .isEqualTo(Arrays.copyOfRange(all, 7 * row, end));
      }
    }
  }

  @Test
  void shiftedSeedsRowsAndDrawsShareNoValue() {
    assertThat(generateNormals(42, 0, 7, 7)).doesNotContain(generateNormals(43, 0, 0, 7));
    assertThat(generateNormals(42, 0, 7L << 32, 7)).doesNotContain(generateNormals(42, 0, 0, 7));
    assertThat(generateNormals(42, 0, 1L << 63, 7)).doesNotContain(generateNormals(42, 0, 0, 7));
    assertThat(generateNormals(42, 1L << 32, 0, 7)).doesNotContain(generateNormals(42, 0, 0, 7));
    assertThat(generateNormals(42 + (1L << 32), 0, 0, 7))
        .doesNotContain(generateNormals(42, 0, 0, 7));
    assertThat(generateNormals(1, 2, 0, 7)).doesNotContain(generateNormals(2, 1, 0, 7));
    assertThat(generateNormals(16, 0, 0, 7)).doesNotContain(generateNormals(0, 0, 512, 7));
  }

  private static float computeScalarRadius(int word) {
    int uniform = ScalarNoise.toUniformBits(word);
    return ScalarNoise.computeRadius(uniform, ScalarNoise.computeMantissaTerm(uniform));
  }

  private static double computeRadiusError(int word, double scale) {
    return Math.abs(computeScalarRadius(word) * scale / computeExactRadius(word) - 1);
  }

  private static double computeExactRadius(int word) {
    return Math.sqrt(-2 * Math.log(Math.abs((float) word + 0.5f) * 0x1p-31));
  }

  private static int generateJdkWord(long seed, long draw, long position) {
    long[] state = new long[2];
    ScalarNoise.runThreefry((position >>> 9) * 16 + (position & 31) / 2, draw, seed, 0, state);
    byte[] bytes = ByteBuffer.allocate(16).putLong(state[0]).putLong(state[1]).array();
    RandomGenerator generator = RandomGeneratorFactory.of("Xoroshiro128PlusPlus").create(bytes);
    for (int skipped = 0; skipped < (position & 511) / 32; skipped++) {
      generator.nextLong();
    }
    return (int) (generator.nextLong() >>> (32 * (position & 1)));
  }
}
