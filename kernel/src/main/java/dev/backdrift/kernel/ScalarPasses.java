package dev.backdrift.kernel;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * The scalar reference implementation, which specifies every pass. It works on copies in arrays,
 * because those are fast in every tier of the JVM. Not thread-safe.
 */
final class ScalarPasses implements Passes {
  private final ScalarNoise noise = new ScalarNoise();
  private final float[] xs = new float[Noise.BLOCK_SIZE];
  private final float[] ys = new float[Noise.BLOCK_SIZE];
  private final float[] zs = new float[Noise.BLOCK_SIZE];
  private final long[] state = new long[2];
  private final int[] words = new int[Noise.UNIFORM_COUNT];

  @Override
  public int getLaneCount() {
    return 1;
  }

  @Override
  public int getMaxCount() {
    return Noise.BLOCK_SIZE;
  }

  @Override
  public void generateNormals(
      MemorySegment scratch, long seed, long draw, long position, int count) {
    noise.generateNormals(zs, seed, draw, position, count);
    int first = Noise.getIndexInBlock(position);
    MemorySegment.copy(zs, first, scratch, JAVA_FLOAT_UNALIGNED, 4L * first, count);
  }

  @Override
  public void scaleNoise(
      Update update,
      MemorySegment head,
      long offset,
      int count,
      MemorySegment z,
      long zOffset,
      MemorySegment scratch) {
    loadFloats(head, offset, xs, count);
    loadFloats(z, zOffset, zs, count);
    if (update.spread() == Update.Spread.ROOT) {
      for (int i = 0; i < count; i++) {
        zs[i] *= (float) Math.sqrt(xs[i]);
      }
    } else {
      for (int i = 0; i < count; i++) {
        zs[i] *= Exponential.of(update.slope() * xs[i]);
      }
    }
    storeFloats(zs, scratch, SCALED_NOISE_OFFSET, count);
  }

  @Override
  public void combineAndClamp(
      MemorySegment out,
      long offset,
      int count,
      float p,
      MemorySegment x,
      long xOffset,
      float q,
      MemorySegment y,
      long yOffset,
      float clip) {
    loadFloats(x, xOffset, xs, count);
    loadFloats(y, yOffset, ys, count);
    if (clip == Float.POSITIVE_INFINITY) {
      // On a short row, min and max are not vectorized, and take most of the time.
      for (int i = 0; i < count; i++) {
        xs[i] = Fma.of(0, ys[i], Fma.of(q, ys[i], p * xs[i]));
      }
    } else {
      for (int i = 0; i < count; i++) {
        float sum = Fma.of(q, ys[i], p * xs[i]);
        xs[i] = Fma.of(0, ys[i], Math.min(Math.max(sum, -clip), clip));
      }
    }
    storeFloats(xs, out, offset, count);
  }

  @Override
  public int accumulateTerms(
      MemorySegment state,
      long offset,
      int count,
      float a,
      float b,
      MemorySegment y,
      long yOffset,
      float c,
      MemorySegment z,
      long zOffset) {
    loadFloats(state, offset, xs, count);
    loadFloats(y, yOffset, ys, count);
    loadFloats(z, zOffset, zs, count);
    for (int i = 0; i < count; i++) {
      xs[i] = Fma.of(c, zs[i], Fma.of(b, ys[i], a * xs[i]));
    }
    storeFloats(xs, state, offset, count);
    int nonFinite = 0;
    for (int i = 0; i < count; i++) {
      // Zero times a finite value is a zero; times any other, it is NaN.
      nonFinite |= Float.floatToRawIntBits(xs[i] * 0);
    }
    return nonFinite & ~Noise.SIGN_MASK;
  }

  @Override
  public void blendKnown(
      MemorySegment state,
      long offset,
      int count,
      float a,
      MemorySegment known,
      float c,
      MemorySegment z,
      long zOffset) {
    loadFloats(state, offset, xs, count);
    loadFloats(known, offset, ys, count);
    loadFloats(z, zOffset, zs, count);
    for (int i = 0; i < count; i++) {
      if (!Float.isNaN(ys[i])) {
        xs[i] = Fma.of(c, zs[i], a * ys[i]);
      }
    }
    storeFloats(xs, state, offset, count);
  }

  @Override
  public void seedGenerators(MemorySegment scratch, long seed, long draw, long firstGenerator) {
    for (int g = 0; g < Noise.GENERATOR_COUNT; g++) {
      ScalarNoise.runThreefry(firstGenerator + g, draw, seed, 0, state);
      for (int half = 0; half < 2; half++) {
        int index = 2 * (half * Noise.GENERATOR_COUNT + g);
        words[index] = (int) state[half];
        words[index + 1] = (int) (state[half] >>> 32);
      }
    }
    MemorySegment.copy(words, 0, scratch, JAVA_INT_UNALIGNED, 4L * STATES_OFFSET, words.length);
  }

  @Override
  public void sampleClasses(
      MemorySegment table, int classCount, float signal, float floor, float currentClassWeight) {
    float currentClass = table.getAtIndex(JAVA_FLOAT_UNALIGNED, 1);
    float largest = Float.NEGATIVE_INFINITY;
    for (int k = 0; k < classCount; k++) {
      largest =
          Math.max(largest, table.getAtIndex(JAVA_FLOAT_UNALIGNED, FIRST_LOGIT_ROW + (long) k));
    }
    float total = 0;
    for (int k = 0; k < classCount; k++) {
      long index = FIRST_LOGIT_ROW + (long) k;
      float weight = Exponential.of(table.getAtIndex(JAVA_FLOAT_UNALIGNED, index) - largest);
      table.setAtIndex(JAVA_FLOAT_UNALIGNED, index, weight);
      total += weight;
    }
    // From here on everything is scaled by the total, which saves dividing by it.
    float base = floor * total;
    float currentWeight =
        table.getAtIndex(JAVA_FLOAT_UNALIGNED, FIRST_LOGIT_ROW + (long) currentClass);
    float target =
        table.getAtIndex(JAVA_FLOAT_UNALIGNED, 0)
            * Fma.of(Fma.of(currentWeight, signal, base), currentClassWeight, total);
    float sum = 0;
    int exceededCount = 0;
    for (int k = 0; k < classCount; k++) {
      sum +=
          Fma.of(table.getAtIndex(JAVA_FLOAT_UNALIGNED, FIRST_LOGIT_ROW + (long) k), signal, base);
      exceededCount += sum <= target ? 1 : 0;
    }
    float choice = exceededCount == classCount ? currentClass : (float) exceededCount;
    table.setAtIndex(JAVA_FLOAT_UNALIGNED, 0, Fma.of(total, 0, choice));
    table.setAtIndex(JAVA_FLOAT_UNALIGNED, 1, currentWeight / total);
  }

  @Override
  public void computePartialDots(
      MemorySegment x, MemorySegment y, long offset, int count, MemorySegment scratch) {
    Arrays.fill(zs, 0, MAX_LANES, 0);
    for (int done = 0; done < count; done += Noise.BLOCK_SIZE) {
      int n = Math.min(count - done, Noise.BLOCK_SIZE);
      loadFloats(x, offset + done, xs, n);
      loadFloats(y, offset + done, ys, n);
      for (int first = 0; first < n; first += MAX_LANES) {
        for (int lane = 0; lane < MAX_LANES; lane++) {
          zs[lane] = Fma.of(xs[first + lane], ys[first + lane], zs[lane]);
        }
      }
    }
    storeFloats(zs, scratch, 0, MAX_LANES);
  }

  private static void loadFloats(MemorySegment from, long offset, float[] to, int count) {
    MemorySegment.copy(from, JAVA_FLOAT_UNALIGNED, 4 * offset, to, 0, count);
  }

  private static void storeFloats(float[] from, MemorySegment to, long offset, int count) {
    MemorySegment.copy(from, 0, to, JAVA_FLOAT_UNALIGNED, 4 * offset, count);
  }
}
