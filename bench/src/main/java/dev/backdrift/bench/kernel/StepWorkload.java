package dev.backdrift.bench.kernel;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.kernel.Kernel;
import dev.backdrift.kernel.Operands;
import dev.backdrift.kernel.Update;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;
import org.apache.commons.rng.sampling.distribution.ZigguratSampler;
import org.apache.commons.rng.simple.RandomSource;

/**
 * Consecutive rows, and the step {@code x = 0.9 x + 0.1 out + 0.4 z} over them by each Java means.
 */
final class StepWorkload {
  private static final Update STOCHASTIC = Update.linear(0.9f, 0.1f, 0.4f);

  /** Odd, so that narrow rows do not start on a boundary of the noise's blocks. */
  private static final long FIRST_ROW = 1_000_003;

  final int count;
  final MemorySegment state;
  final MemorySegment output;

  private final Arena arena;
  private final Kernel kernel;
  private final Operands operands;
  private final int width;
  private final float[] heapState;
  private final float[] heapOutput;
  private final SplittableRandom jdk = new SplittableRandom(1);
  private final ZigguratSampler.NormalizedGaussian ziggurat =
      ZigguratSampler.NormalizedGaussian.of(RandomSource.XO_RO_SHI_RO_128_PP.create(1L));
  private long draw;

  /** Holds as many whole rows as fit in so many values, and at least one. */
  StepWorkload(Arena arena, int width, int values) {
    this.arena = arena;
    this.width = width;
    count = Math.max(1, values / width) * width;
    kernel = new Kernel(arena);
    state = newArray();
    output = newArray();
    operands = Operands.of(state, output);
    heapState = state.toArray(JAVA_FLOAT);
    heapOutput = output.toArray(JAVA_FLOAT);
  }

  /** Returns another array of normal values, as long as the state. */
  MemorySegment newArray() {
    MemorySegment array = arena.allocate((long) Float.BYTES * count, 64);
    kernel.fillGaussian(array, 0, count, 1, 1, draw++, 0);
    return array;
  }

  boolean backdrift() {
    return step(STOCHASTIC, operands);
  }

  boolean step(Update update, Operands arrays) {
    return kernel.applyUpdate(update, arrays, 0, count, 1, draw++, FIRST_ROW * width);
  }

  /** Steps one row, a different one each time, as a control loop does. */
  boolean oneRow() {
    draw++;
    return kernel.applyUpdate(STOCHASTIC, operands, 0, width, 1, draw, draw * width);
  }

  void jdk() {
    for (int i = 0; i < count; i++) {
      heapState[i] = 0.9f * heapState[i] + 0.1f * heapOutput[i] + 0.4f * (float) jdk.nextGaussian();
    }
  }

  void commonsRng() {
    for (int i = 0; i < count; i++) {
      heapState[i] = 0.9f * heapState[i] + 0.1f * heapOutput[i] + 0.4f * (float) ziggurat.sample();
    }
  }
}
