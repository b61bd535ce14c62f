package dev.backdrift.kernel;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import java.lang.foreign.MemorySegment;

/** Dynamic thresholding of rows of up to {@code capacity} values. Not thread-safe. */
final class DynamicThreshold {
  private static final int ONE = Float.floatToRawIntBits(1);

  private final float[] row;

  /** Magnitudes as bits, which sort in the same order. */
  private final int[] keys;

  private int pivotRandomState = 1;

  DynamicThreshold(int capacity) {
    row = new float[capacity];
    keys = new int[capacity];
  }

  int getCapacity() {
    return row.length;
  }

  void thresholdRow(MemorySegment values, long offset, int width, double ratio, float max) {
    MemorySegment.copy(values, JAVA_FLOAT_UNALIGNED, 4 * offset, row, 0, width);
    float limit = Math.min(Math.max(computeQuantile(width, ratio), 1), max);
    for (int i = 0; i < width; i++) {
      // The last term keeps the clip from hiding an infinity.
      row[i] = Math.min(Math.max(row[i], -limit), limit) / limit + row[i] * 0;
    }
    MemorySegment.copy(row, 0, values, JAVA_FLOAT_UNALIGNED, 4 * offset, width);
  }

  /** Returns the quantile of the magnitudes, or 1 if it is no more: only larger ones are ranked. */
  private float computeQuantile(int width, double ratio) {
    int largeCount = 0;
    int largestSmall = 0;
    for (int i = 0; i < width; i++) {
      int key = Float.floatToRawIntBits(row[i]) & ~Noise.SIGN_MASK;
      int isLarge = (ONE - key) >>> 31;
      keys[largeCount] = key;
      largeCount += isLarge;
      largestSmall = Math.max(largestSmall, key & (isLarge - 1));
    }
    double rank = ratio * (width - 1);
    int upper = (int) Math.ceil(rank) - (width - largeCount);
    if (upper < 0) {
      return 1;
    }
    selectRank(largeCount, upper);
    int below = largestSmall;
    for (int i = 0; i < upper; i++) {
      below = Math.max(below, keys[i]);
    }
    double high = Float.intBitsToFloat(keys[upper]);
    return (float) (high - (Math.ceil(rank) - rank) * (high - Float.intBitsToFloat(below)));
  }

  /**
   * Quickselect with pseudo-random pivots: moves the key of {@code rank} to that index, with no
   * larger key before it.
   */
  private void selectRank(int count, int rank) {
    int from = 0;
    int to = count;
    while (to - from > 1) {
      pivotRandomState = pivotRandomState * 1664525 + 1013904223;
      int pivot =
          keys[from + (int) ((Integer.toUnsignedLong(pivotRandomState) * (to - from)) >>> 32)];
      int smaller = partitionKeys(from, to, pivot - 1);
      if (rank < smaller) {
        to = smaller;
      } else if (smaller > from) {
        from = smaller;
      } else {
        // The pivot is the minimum; skipping all equal keys keeps the time linear under many ties.
        from = partitionKeys(from, to, pivot);
        if (rank < from) {
          return;
        }
      }
    }
  }

  /**
   * Moves the keys up to {@code bound} to the front without branching, and returns their end index.
   */
  private int partitionKeys(int from, int to, int bound) {
    int end = from;
    for (int i = from; i < to; i++) {
      int key = keys[i];
      keys[i] = keys[end];
      keys[end] = key;
      end += ~(bound - key) >>> 31;
    }
    return end;
  }
}
