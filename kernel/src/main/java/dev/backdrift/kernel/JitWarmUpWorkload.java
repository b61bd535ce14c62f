package dev.backdrift.kernel;

import static dev.backdrift.kernel.Update.Spread.EXPONENTIAL;
import static dev.backdrift.kernel.Update.Spread.ROOT;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * Triggers JIT compilation of the vector loops at minimal cost. Until then they run lane by lane,
 * hundreds of times slower, and running them much would also make C2 compile all of that emulation.
 * So they are mostly called with a count of zero, which counts equally towards the compile
 * threshold, and given real work only often enough for the profile to see every branch.
 */
final class JitWarmUpWorkload {
  private enum Loop {
    SEED,
    WORDS,
    TRANSFORM,
    EXP,
    SPREAD,
    COMBINE,
    ACCUMULATE,
    BLEND,
    DOT,
    CHOOSE
  }

  private static final int EMPTY_CALL_COUNT = 400;

  /** The vector count of the run that confirms a loop's speed. */
  private static final int LONG_RUN_VECTOR_COUNT = 16;

  /** Compiled loops need a fraction of these times, and the others a multiple. */
  private static final long SHORT_RUN_NANOS = 300;

  private static final long LONG_RUN_NANOS = 1000;

  private static final Update[] NOISE_SCALING_UPDATES = {
    new Update(0, 0, 1, 1, 0, 0, 0, 0, 0, 1, EXPONENTIAL, 1),
    new Update(0, 0, 1, 1, 0, 0, 0, 0, 0, 1, ROOT, 0)
  };

  private final VectorPasses passes = new VectorPasses();
  private final MemorySegment unconfinedMemory = allocateScratch(Arena.ofAuto());
  private boolean classesLoaded;

  JitWarmUpWorkload() {
    try {
      // C2 would assume that this class does not exist, and discard every loop at the first
      // memory-mapped file.
      Class.forName("jdk.internal.foreign.MappedMemorySegmentImpl", false, null);
    } catch (ClassNotFoundException renamed) {
      // The loops would then be compiled again, through use.
    }
  }

  Passes getPasses() {
    return passes;
  }

  /** Runs every loop briefly, and returns whether all of them ran compiled. */
  boolean runRound() {
    // Segments with and without an owning thread take different branches on every access.
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment confinedMemory = allocateScratch(arena);
      boolean compiled = true;
      for (Loop loop : Loop.values()) {
        // A class that is loaded later could invalidate a loop, so the first round compiles none.
        for (int i = 0; classesLoaded && i < EMPTY_CALL_COUNT; i++) {
          runLoop(loop, 0, unconfinedMemory, 0);
        }
        compiled &= isCompiled(loop, 0, confinedMemory);
        compiled &= isCompiled(loop, 1, unconfinedMemory);
      }
      classesLoaded = true;
      return compiled;
    }
  }

  /**
   * The profile must see single iterations only. From longer ones C2 would hoist checks out of the
   * loop's branches, fail on them, and compile the loop all over again.
   */
  private boolean isCompiled(Loop loop, int variant, MemorySegment memory) {
    return runsWithin(SHORT_RUN_NANOS, loop, variant, memory, 1)
        && runsWithin(LONG_RUN_NANOS, loop, variant, memory, LONG_RUN_VECTOR_COUNT);
  }

  private boolean runsWithin(
      long limitNanos, Loop loop, int variant, MemorySegment memory, int vectorCount) {
    long coldOverhead = measureNanos(loop, variant, memory, 0);
    long overhead = Math.min(coldOverhead, measureNanos(loop, variant, memory, 0));
    long nanos = measureNanos(loop, variant, memory, vectorCount) - overhead;
    if (nanos >= limitNanos && nanos < 10 * limitNanos) {
      // A cold cache may explain the first measurement.
      nanos = measureNanos(loop, variant, memory, vectorCount) - overhead;
    }
    return nanos < limitNanos;
  }

  private long measureNanos(Loop loop, int variant, MemorySegment memory, int vectorCount) {
    long start = System.nanoTime();
    runLoop(loop, variant, memory, vectorCount);
    return System.nanoTime() - start;
  }

  private void runLoop(Loop loop, int variant, MemorySegment memory, int vectorCount) {
    int count = vectorCount * VectorConstants.LANES;
    int groups = Math.ceilDiv(count, Noise.GROUP_SIZE);
    switch (loop) {
      case SEED ->
          VectorNoise.seedGenerators(memory, 1, 2, 3, Math.min(count / 2, Noise.GENERATOR_COUNT));
      case WORDS -> VectorNoise.generateWords(memory, variant, variant + groups);
      case TRANSFORM -> VectorNoise.transformToNormals(memory, 0, groups);
      case EXP -> VectorPasses.computeExponentials(memory, 0, count, 1, memory, 0);
      case SPREAD ->
          passes.scaleNoise(NOISE_SCALING_UPDATES[variant], memory, 0, count, memory, 0, memory);
      case COMBINE -> passes.combineAndClamp(memory, 0, count, 1, memory, 0, 1, memory, 0, 1);
      case ACCUMULATE -> passes.accumulateTerms(memory, 0, count, 1, 1, memory, 0, 1, memory, 0);
      case CHOOSE -> passes.sampleClasses(memory, vectorCount, 1, 0, 1);
      case DOT -> passes.computePartialDots(memory, memory, 0, count, memory);
      case BLEND -> passes.blendKnown(memory, 0, count, 1, memory, 1, memory, 0);
    }
  }

  private static MemorySegment allocateScratch(Arena arena) {
    return arena.allocate(4L * Passes.SCRATCH_FLOATS, 64);
  }
}
