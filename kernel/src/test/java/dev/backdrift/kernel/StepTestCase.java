package dev.backdrift.kernel;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/**
 * A random call of the step, with any mix of terms, an unaligned range and arenas of mixed kinds.
 */
record StepTestCase(
    Update update, Operands operands, int offset, int count, long seed, long draw, long position) {

  static StepTestCase createRandom(long caseIndex, List<Arena> arenas) {
    SplittableRandom random = new SplittableRandom(caseIndex);
    int count =
        caseIndex < 70 ? (int) caseIndex : random.nextInt(caseIndex % 50 == 0 ? 40_000 : 1500);
    int offset = random.nextInt(20);
    List<MemorySegment> arrays =
        Stream.generate(() -> createArray(random, arenas, offset + count + 20)).limit(9).toList();
    Update.Spread spread = List.of(Update.Spread.values()).get(random.nextInt(3));
    MemorySegment head = arrays.get(4);
    for (int i = 0; spread == Update.Spread.ROOT && i < offset + count; i++) {
      head.setAtIndex(JAVA_FLOAT, i, Math.abs(head.getAtIndex(JAVA_FLOAT, i)));
    }
    int earlier = random.nextBoolean() ? 0 : random.nextInt(4);
    Update update =
        new Update(
            drawWeight(random),
            drawWeight(random),
            random.nextBoolean() ? 1 : Float.POSITIVE_INFINITY,
            drawWeight(random),
            drawWeight(random),
            drawWeight(random),
            earlier > 0 ? drawWeight(random) : 0,
            earlier > 1 ? drawWeight(random) : 0,
            earlier > 2 ? drawWeight(random) : 0,
            drawWeight(random),
            spread,
            drawWeight(random));
    Operands operands =
        new Operands(
            arrays.get(0),
            arrays.get(random.nextInt(8) == 0 ? 0 : 1),
            random.nextInt(3) == 0 ? arrays.get(2) : null,
            3 * drawWeight(random),
            random.nextInt(3) == 0 ? arrays.get(3) : null,
            arrays.subList(6, 6 + earlier),
            head,
            random.nextInt(4) == 0 ? arrays.get(5) : null);
    long position = random.nextInt(10) == 0 ? Long.MAX_VALUE - count / 2 : random.nextLong();
    return new StepTestCase(
        update, operands, offset, count, random.nextLong(), random.nextLong() >>> 1, position);
  }

  boolean runStep(Kernel kernel) {
    return runStep(kernel, 0, count);
  }

  boolean runStep(Kernel kernel, int from, int to) {
    return kernel.applyUpdate(
        update, operands, offset + from, to - from, seed, draw, position + from);
  }

  float[] readState() {
    return operands.state().toArray(JAVA_FLOAT);
  }

  private static float drawWeight(SplittableRandom random) {
    return random.nextInt(3) == 0 ? 0 : random.nextFloat(-1, 1);
  }

  private static MemorySegment createArray(
      SplittableRandom random, List<Arena> arenas, int length) {
    float[] values = new float[length];
    for (int i = 0; i < length; i++) {
      values[i] = (random.nextInt() >> 8) * 0x1p-22f;
    }
    return arenas.get((random.nextInt() >>> 1) % arenas.size()).allocateFrom(JAVA_FLOAT, values);
  }
}
