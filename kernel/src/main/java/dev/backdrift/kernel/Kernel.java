package dev.backdrift.kernel;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Gaussian noise and the fused step, over native segments of floats that the caller owns. Offsets
 * and counts are in floats. Arguments are checked before anything is written.
 *
 * <p>A noise value is a pure function of a seed, a draw and a position. The {@code position}
 * argument is that of element {@code offset}: row times width plus column, as an unsigned number.
 * Results have the same bits however the work is split into calls, on every CPU and JVM.
 *
 * <p>One thread at a time may use an instance. After {@link #warmUp()}, calls do not allocate.
 */
public final class Kernel {
  /** Scalar work is reported in batches of this many values, to limit contention on the counter. */
  private static final long WORK_REPORT_THRESHOLD = 1 << 17;

  /** From this count on, a step's arrays are assumed to stream from memory. */
  private static final long STREAMING_THRESHOLD = 1 << 21;

  /**
   * Passes that alternate this often keep all their prefetch streams active; see KernelComparison.
   */
  private static final int STREAMING_TILE = 128;

  final MemorySegment scratch;
  private final FusedStep step;
  private final ScalarPasses scalarPasses = new ScalarPasses();
  private final boolean vectorsAvailable = VectorApiSupport.isAvailable();
  private @Nullable DynamicThreshold threshold;
  private long scalarWork;

  /** Takes a few kilobytes from an arena of any kind, and is usable until that is closed. */
  public Kernel(Arena arena) {
    scratch = arena.allocate(4L * Passes.SCRATCH_FLOATS, 64);
    step = new FusedStep(scratch);
  }

  /** Fills with normal values of mean zero and the given deviation. */
  public void fillGaussian(
      MemorySegment out,
      long offset,
      long count,
      float deviation,
      long seed,
      long draw,
      long position) {
    checkSegment(out, "out", offset, count);
    Passes passes = selectPasses(count);
    for (long done = 0; done < count; ) {
      int n = generateNoise(passes, seed, draw, position + done, count - done);
      multiplyRange(
          passes,
          out,
          offset + done,
          n,
          deviation,
          scratch,
          Noise.getIndexInBlock(position + done));
      done += n;
    }
  }

  /**
   * Applies an update. A non-finite output, even one that the clip would hide, leaves a non-finite
   * state at its index; so does a non-finite head, or a negative one under {@code ROOT}.
   *
   * @return whether every new state value is finite
   */
  public boolean applyUpdate(
      Update update,
      Operands operands,
      long offset,
      long count,
      long seed,
      long draw,
      long position) {
    checkSegment(operands.state(), "state", offset, count);
    checkSegment(operands.output(), "output", offset, count);
    checkSegment(operands.unconditional(), "unconditional", offset, count);
    checkSegment(operands.estimate(), "estimate", offset, count);
    checkEarlier(update, operands.earlier(), offset, count);
    checkHead(update, operands.head(), offset, count);
    MemorySegment noise = selectNoiseSegment(update.c(), operands, offset, count);
    boolean generated = noise != null && operands.noise() == null;
    Passes passes = selectPasses(count);
    int tile = count < STREAMING_THRESHOLD ? Noise.BLOCK_SIZE : STREAMING_TILE;
    int span = FusedStep.isOnePass(update, operands) ? passes.getMaxCount() : tile;
    int nonFinite = 0;
    for (long done = 0; done < count; ) {
      long start = offset + done;
      int n =
          generated
              ? generateNoise(passes, seed, draw, position + done, count - done)
              : (int) Math.min(count - done, span);
      long noiseAt = generated ? Noise.getIndexInBlock(position + done) : start;
      int vectorizedCount = n & -passes.getLaneCount();
      if (vectorizedCount > 0) {
        nonFinite |=
            step.applyUpdate(passes, update, operands, start, vectorizedCount, noise, noiseAt);
      }
      if (vectorizedCount < n) {
        nonFinite |=
            step.applyUpdate(
                scalarPasses,
                update,
                operands,
                start + vectorizedCount,
                n - vectorizedCount,
                noise,
                noiseAt + vectorizedCount);
      }
      done += n;
    }
    return nonFinite == 0;
  }

  /**
   * Sets the state to {@code a known + c z} wherever {@code known}, the operands' output, is not
   * NaN. Of the other operands only the noise is used.
   */
  public void blendKnown(
      float a,
      float c,
      Operands operands,
      long offset,
      long count,
      long seed,
      long draw,
      long position) {
    MemorySegment state = operands.state();
    MemorySegment known = operands.output();
    checkSegment(state, "state", offset, count);
    checkSegment(known, "output", offset, count);
    MemorySegment noise = selectNoiseSegment(c, operands, offset, count);
    MemorySegment z = noise == null ? known : noise;
    boolean generated = noise != null && operands.noise() == null;
    Passes passes = selectPasses(count);
    for (long done = 0; done < count; ) {
      long start = offset + done;
      int n =
          generated
              ? generateNoise(passes, seed, draw, position + done, count - done)
              : (int) Math.min(count - done, passes.getMaxCount());
      long noiseAt = generated ? Noise.getIndexInBlock(position + done) : start;
      int vectorizedCount = n & -passes.getLaneCount();
      if (vectorizedCount > 0) {
        passes.blendKnown(state, start, vectorizedCount, a, known, c, z, noiseAt);
      }
      if (vectorizedCount < n) {
        scalarPasses.blendKnown(
            state,
            start + vectorizedCount,
            n - vectorizedCount,
            a,
            known,
            c,
            z,
            noiseAt + vectorizedCount);
      }
      done += n;
    }
  }

  /**
   * Sets {@code out = clamp(p x + q output, -clip, clip)}, the estimate that a step would make,
   * under guidance if the operands have it. {@code out} may be the state, which is otherwise left
   * as it is.
   */
  public void computeEstimate(
      float p, float q, float clip, Operands operands, MemorySegment out, long count) {
    MemorySegment state = operands.state();
    MemorySegment unconditional = operands.unconditional();
    checkSegment(state, "state", 0, count);
    checkSegment(operands.output(), "output", 0, count);
    checkSegment(unconditional, "unconditional", 0, count);
    checkSegment(out, "out", 0, count);
    Passes preferredPasses = selectPasses(count);
    for (long start = 0; start < count; ) {
      Passes passes =
          count - start < preferredPasses.getLaneCount() ? scalarPasses : preferredPasses;
      int n = (int) Math.min(count - start, Noise.BLOCK_SIZE) & -passes.getLaneCount();
      if (unconditional == null) {
        passes.combineAndClamp(out, start, n, p, state, start, q, operands.output(), start, clip);
      } else {
        step.writeGuidedOutput(passes, operands, start, n);
        passes.combineAndClamp(
            out, start, n, p, state, start, q, scratch, Passes.GUIDED_OFFSET, clip);
      }
      start += n;
    }
  }

  /** Sets {@code out = factor in}. The two may be the same segment. Infinities become NaN. */
  public void scaleValues(
      MemorySegment out, MemorySegment in, long offset, long count, float factor) {
    checkSegment(out, "out", offset, count);
    checkSegment(in, "in", offset, count);
    Passes passes = selectPasses(count);
    for (long done = 0; done < count; done += passes.getMaxCount()) {
      int n = (int) Math.min(count - done, passes.getMaxCount());
      multiplyRange(passes, out, offset + done, n, factor, in, offset + done);
    }
  }

  /**
   * Dynamic thresholding, in place and in linear time. Each row is clipped to, and divided by, the
   * linearly interpolated quantile of its magnitudes, clamped to [1, max]. A non-finite value stays
   * so. Allocates when the width exceeds that of every earlier call.
   */
  public void thresholdRows(MemorySegment values, int rows, int width, double ratio, float max) {
    if (rows < 0 || width < 1 || !(ratio >= 0 && ratio <= 1) || !(max > 0)) {
      throw new IllegalArgumentException(
          "thresholding requires ratio in [0, 1], max > 0, rows >= 0 and width >= 1, got ratio %s, max %s, rows %d, width %d"
              .formatted(ratio, max, rows, width));
    }
    checkSegment(values, "values", 0, (long) rows * width);
    if (threshold == null || threshold.getCapacity() < width) {
      threshold = new DynamicThreshold(width);
    }
    for (long row = 0; row < rows; row++) {
      threshold.thresholdRow(values, row * width, width, ratio, max);
    }
  }

  /**
   * Returns when the vector code is compiled, which takes about a second once per JVM. Without
   * this, calls start in scalar code, and after a few million values they run the same warm-up in
   * rounds, pausing and allocating until it is done. If the compiler is idle or too busy, or the
   * caller is interrupted, this returns early; calls then use scalar code while a daemon thread
   * continues the warm-up.
   */
  public static void warmUp() {
    JitWarmUp.runUntilCompiled();
  }

  /**
   * Leaves warming up to a daemon thread, so that no call pauses for it; meanwhile calls use scalar
   * code. The thread starts once about a billion values have been processed, since a shorter job
   * would lose more to the compiler than it gained.
   */
  public static void warmUpInBackground() {
    JitWarmUp.enableBackgroundMode();
  }

  /** Names the code that runs once warm: for example "512-bit vectors", or "scalar: " and why. */
  public static String describe() {
    return JitWarmUp.describeImplementation();
  }

  Passes selectPasses(long count) {
    Passes compiled = JitWarmUp.getCompiledPasses();
    if (compiled != null) {
      return compiled;
    }
    // A call costs about as much as 128 more values.
    scalarWork += count + 128;
    if (vectorsAvailable && scalarWork >= WORK_REPORT_THRESHOLD) {
      JitWarmUp.recordScalarWork(scalarWork);
      scalarWork = 0;
    }
    return scalarPasses;
  }

  /**
   * Generates the remaining values that lie in the block of {@code position}, and returns their
   * count.
   */
  private int generateNoise(
      Passes passes, long seed, long draw, long position, long remainingCount) {
    int count = (int) Math.min(remainingCount, Noise.BLOCK_SIZE - Noise.getIndexInBlock(position));
    passes.generateNormals(scratch, seed, draw, position, count);
    return count;
  }

  private void multiplyRange(
      Passes passes,
      MemorySegment out,
      long offset,
      int count,
      float factor,
      MemorySegment in,
      long inOffset) {
    float unclipped = Float.POSITIVE_INFINITY;
    int vectorizedCount = count & -passes.getLaneCount();
    if (vectorizedCount > 0) {
      passes.combineAndClamp(
          out, offset, vectorizedCount, factor, in, inOffset, 0, in, inOffset, unclipped);
    }
    if (vectorizedCount < count) {
      long rest = inOffset + vectorizedCount;
      scalarPasses.combineAndClamp(
          out,
          offset + vectorizedCount,
          count - vectorizedCount,
          factor,
          in,
          rest,
          0,
          in,
          rest,
          unclipped);
    }
  }

  /** Returns where the noise will be read from, or null if none is needed. */
  private @Nullable MemorySegment selectNoiseSegment(
      float deviation, Operands operands, long offset, long count) {
    if (deviation == 0) {
      return null;
    }
    checkSegment(operands.noise(), "noise", offset, count);
    return operands.noise() == null ? scratch : operands.noise();
  }

  private static void checkHead(
      Update update, @Nullable MemorySegment head, long offset, long count) {
    if (FusedStep.scalesNoise(update)) {
      if (head == null) {
        throw new IllegalArgumentException(
            "operands.head must not be null when the noise scaling is " + update.spread());
      }
      checkSegment(head, "head", offset, count);
    }
  }

  private static void checkEarlier(
      Update update, List<MemorySegment> earlier, long offset, long count) {
    for (int k = 0; k < Operands.MAX_EARLIER_COUNT; k++) {
      if (FusedStep.getEarlierWeight(update, k) != 0) {
        if (k >= earlier.size()) {
          throw new IllegalArgumentException(
              "update.w%d is nonzero, but operands.earlier has size %d"
                  .formatted(k + 1, earlier.size()));
        }
        checkSegment(earlier.get(k), "earlier", offset, count);
      }
    }
  }

  static void checkSegment(@Nullable MemorySegment segment, String name, long offset, long count) {
    if (segment != null) {
      if (!segment.isNative()) {
        throw new IllegalArgumentException(
            "segment '" + name + "' must be native memory from an Arena, got a heap segment");
      }
      Objects.checkFromIndexSize(offset, count, segment.byteSize() >> 2);
    }
  }
}
