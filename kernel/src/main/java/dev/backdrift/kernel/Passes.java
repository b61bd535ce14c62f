package dev.backdrift.kernel;

import java.lang.foreign.MemorySegment;

/**
 * The loops behind {@link Kernel}, which has checked their arguments. Offsets and counts are in
 * floats. Every implementation gives the same bits, except for the payloads of NaNs.
 */
interface Passes {
  /** The scratch offset, in floats, of the result of {@link #scaleNoise}. */
  int SCALED_NOISE_OFFSET = Noise.BLOCK_SIZE;

  /** The scratch offset, in floats, of the guided output. */
  int GUIDED_OFFSET = SCALED_NOISE_OFFSET + Noise.BLOCK_SIZE;

  /** The scratch offset, in floats, of an estimate that the caller did not request. */
  int ESTIMATE_OFFSET = GUIDED_OFFSET + Noise.BLOCK_SIZE;

  /** The scratch offset, in floats, of the generators' states. */
  int STATES_OFFSET = ESTIMATE_OFFSET + Noise.BLOCK_SIZE;

  int SCRATCH_FLOATS = STATES_OFFSET + 4 * Noise.GENERATOR_COUNT;

  /** The upper bound of {@link #getLaneCount}. */
  int MAX_LANES = Noise.PAIR_COUNT;

  /** The row of {@link #sampleClasses}'s table at which the logits start. */
  int FIRST_LOGIT_ROW = 2;

  /** A power of two that divides the count of every pass but {@link #generateNormals}. */
  int getLaneCount();

  /** The largest count of a pass that does not use the scratch; the others take up to a block. */
  int getMaxCount();

  /** Writes the noise of some positions of one block, each at its index in the block. */
  void generateNormals(MemorySegment scratch, long seed, long draw, long position, int count);

  /** Writes z times the factor that the head gives, from {@link #SCALED_NOISE_OFFSET} on. */
  void scaleNoise(
      Update update,
      MemorySegment head,
      long offset,
      int count,
      MemorySegment z,
      long zOffset,
      MemorySegment scratch);

  /** Sets {@code out = clamp(p x + q y, -clip, clip)}, or NaN where y is not finite. */
  void combineAndClamp(
      MemorySegment out,
      long offset,
      int count,
      float p,
      MemorySegment x,
      long xOffset,
      float q,
      MemorySegment y,
      long yOffset,
      float clip);

  /** Sets {@code state = a state + b y + c z}, and returns zero if every result is finite. */
  int accumulateTerms(
      MemorySegment state,
      long offset,
      int count,
      float a,
      float b,
      MemorySegment y,
      long yOffset,
      float c,
      MemorySegment z,
      long zOffset);

  /** Sets {@code state = a known + c z} where {@code known} is not NaN. */
  void blendKnown(
      MemorySegment state,
      long offset,
      int count,
      float a,
      MemorySegment known,
      float c,
      MemorySegment z,
      long zOffset);

  /**
   * Writes the first halves of a block's generator states at {@link #STATES_OFFSET}, then the
   * second.
   */
  void seedGenerators(MemorySegment scratch, long seed, long draw, long firstGenerator);

  /**
   * Draws the next class of one cell in each lane of a table. Its rows have {@link #getLaneCount}
   * floats: a uniform u, the current class c, then the logits, which are overwritten.
   *
   * <p>With {@code q = signal softmax + floor}, the first row becomes the first class at which the
   * sum of q exceeds {@code u (1 + currentClassWeight q[c])}, or c if there is none; or NaN, unless
   * every logit is finite. The second row becomes the softmax at c.
   */
  void sampleClasses(
      MemorySegment table, int classCount, float signal, float floor, float currentClassWeight);

  /**
   * Writes {@link #MAX_LANES} sums of products at the start of the scratch. Sum j takes every
   * element whose index is j modulo that, in ascending order. The count is any multiple of that.
   */
  void computePartialDots(
      MemorySegment x, MemorySegment y, long offset, int count, MemorySegment scratch);
}
