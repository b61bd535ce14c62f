package dev.backdrift.kernel;

import static java.util.Objects.requireNonNull;

import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Composes an {@link Update} from passes over one tile, which share the L1 cache. A single loop
 * with a branch for each term ran at half the speed and took seconds to compile. Not thread-safe.
 */
final class FusedStep {
  /** The output, the estimate, the noise and the earlier estimates. */
  private static final int MAX_TERMS = 3 + Operands.MAX_EARLIER_COUNT;

  private final MemorySegment scratch;
  private final float[] weights = new float[MAX_TERMS];
  private final MemorySegment[] values = new MemorySegment[MAX_TERMS];
  private final long[] offsets = new long[MAX_TERMS];
  private int termCount;

  FusedStep(MemorySegment scratch) {
    this.scratch = scratch;
  }

  /** Whether a tile goes through one pass alone, and so need not be short. */
  static boolean isOnePass(Update update, Operands operands) {
    return !needsEstimate(update, operands)
        && !scalesNoise(update)
        && operands.earlier().isEmpty()
        && (operands.unconditional() == null || update.c() == 0);
  }

  static boolean scalesNoise(Update update) {
    return update.c() != 0 && update.spread() != Update.Spread.FIXED;
  }

  static float getEarlierWeight(Update update, int index) {
    return index == 0 ? update.w1() : index == 1 ? update.w2() : update.w3();
  }

  /** Returns zero if every new state value is finite. */
  int applyUpdate(
      Passes passes,
      Update update,
      Operands operands,
      long offset,
      int count,
      @Nullable MemorySegment z,
      long zOffset) {
    termCount = 0;
    if (needsEstimate(update, operands)) {
      addThroughEstimate(passes, update, operands, offset, count);
    } else {
      // Even with a weight of zero, these terms propagate a non-finite output into the state.
      float weight = operands.unconditional() == null ? 1 : operands.guidance();
      addTerm(update.r() * weight, operands.output(), offset);
      if (operands.unconditional() != null) {
        addTerm(update.r() * (1 - weight), operands.unconditional(), offset);
      }
    }
    if (z != null && scalesNoise(update)) {
      passes.scaleNoise(
          update, requireNonNull(operands.head()), offset, count, z, zOffset, scratch);
      addTerm(update.c(), scratch, Passes.SCALED_NOISE_OFFSET);
    } else if (z != null) {
      addTerm(update.c(), z, zOffset);
    }
    for (int k = 0; k < Operands.MAX_EARLIER_COUNT; k++) {
      if (getEarlierWeight(update, k) != 0) {
        addTerm(getEarlierWeight(update, k), operands.earlier().get(k), offset);
      }
    }
    return accumulateTerms(passes, update.a(), operands.state(), offset, count);
  }

  private void addThroughEstimate(
      Passes passes, Update update, Operands operands, long offset, int count) {
    MemorySegment output = operands.output();
    long outputOffset = offset;
    if (operands.unconditional() != null) {
      writeGuidedOutput(passes, operands, offset, count);
      output = scratch;
      outputOffset = Passes.GUIDED_OFFSET;
    }
    MemorySegment estimate = operands.estimate() == null ? scratch : operands.estimate();
    long estimateOffset = operands.estimate() == null ? Passes.ESTIMATE_OFFSET : offset;
    passes.combineAndClamp(
        estimate,
        estimateOffset,
        count,
        update.p(),
        operands.state(),
        offset,
        update.q(),
        output,
        outputOffset,
        update.clip());
    // One of these two terms propagates a non-finite output into the state.
    if (update.r() != 0 || update.b() == 0) {
      addTerm(update.r(), output, outputOffset);
    }
    if (update.b() != 0) {
      addTerm(update.b(), estimate, estimateOffset);
    }
  }

  /** Writes the output under guidance to the scratch, from {@link Passes#GUIDED_OFFSET} on. */
  void writeGuidedOutput(Passes passes, Operands operands, long offset, int count) {
    passes.combineAndClamp(
        scratch,
        Passes.GUIDED_OFFSET,
        count,
        1 - operands.guidance(),
        requireNonNull(operands.unconditional()),
        offset,
        operands.guidance(),
        operands.output(),
        offset,
        Float.POSITIVE_INFINITY);
  }

  private static boolean needsEstimate(Update update, Operands operands) {
    return update.b() != 0 || operands.estimate() != null;
  }

  @SuppressWarnings({"MemorySegmentReferenceEquality", "ReferenceEquality"})
  private void addTerm(float weight, MemorySegment segment, long offset) {
    weights[termCount] = weight;
    offsets[termCount] = offset;
    // Mostly unchanged, and storing a reference costs a GC write barrier.
    if (values[termCount] != segment) {
      values[termCount] = segment;
    }
    termCount++;
  }

  /**
   * Accumulates the terms in pairs. The output is among the first, so it may be the state itself.
   */
  private int accumulateTerms(Passes passes, float a, MemorySegment state, long offset, int count) {
    if (termCount % 2 == 1) {
      addTerm(0, values[termCount - 1], offsets[termCount - 1]);
    }
    int nonFinite = 0;
    for (int t = 0; t < termCount; t += 2) {
      nonFinite =
          passes.accumulateTerms(
              state,
              offset,
              count,
              t == 0 ? a : 1,
              weights[t],
              values[t],
              offsets[t],
              weights[t + 1],
              values[t + 1],
              offsets[t + 1]);
    }
    return nonFinite;
  }
}
