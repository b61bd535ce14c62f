package dev.backdrift.kernel;

import static java.lang.Float.NaN;
import static java.lang.Float.POSITIVE_INFINITY;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.kernel.Update.Spread;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs after warm-up, so full vectors use the vector loops and remainders use the scalar ones. */
class KernelTest {
  private final Arena arena = Arena.ofAuto();
  private final Kernel kernel = new Kernel(arena);

  @BeforeAll
  static void warmUp() {
    Kernel.warmUp();
  }

  @Test
  void stepMatchesItsFormulaAndLeavesOtherElementsAlone() {
    for (int caseIndex = 0; caseIndex < 400; caseIndex++) {
      StepTestCase testCase = StepTestCase.createRandom(caseIndex, List.of(arena));
      Operands before = StepTestCase.createRandom(caseIndex, List.of(arena)).operands();
      float[] z =
          NoiseTest.generateNormals(
              testCase.seed(), testCase.draw(), testCase.position(), testCase.count());
      assertThat(testCase.runStep(kernel)).isTrue();
      float[] state = testCase.readState();
      MemorySegment estimate = testCase.operands().estimate();
      double maxError = 0;
      for (int i = 0; i < state.length; i++) {
        int index = i - testCase.offset();
        boolean inside = index >= 0 && index < z.length;
        double[] expected =
            inside
                ? computeExpected(testCase.update(), before, i, z[index])
                : new double[] {readFloat(before.state(), i), readFloat(before.estimate(), i)};
        maxError = Math.max(maxError, Math.abs(state[i] - expected[0]));
        maxError =
            Math.max(
                maxError, estimate == null ? 0 : Math.abs(readFloat(estimate, i) - expected[1]));
      }
      assertThat(maxError).as("scenario %d", caseIndex).isLessThan(1e-5);
    }
  }

  @Test
  void splittingACallKeepsItsBits() {
    SplittableRandom random = new SplittableRandom(5);
    for (int caseIndex = 0; caseIndex < 300; caseIndex++) {
      StepTestCase whole = StepTestCase.createRandom(caseIndex, List.of(arena));
      StepTestCase split = StepTestCase.createRandom(caseIndex, List.of(arena));
      whole.runStep(kernel);
      for (int from = 0, to; from < split.count(); from = to) {
        to = Math.min(split.count(), from + 1 + random.nextInt(40));
        split.runStep(kernel, from, to);
      }
      assertThat(split.readState()).as("scenario %d", caseIndex).isEqualTo(whole.readState());
    }
  }

  @ParameterizedTest
  @ValueSource(floats = {NaN, POSITIVE_INFINITY, Float.NEGATIVE_INFINITY})
  void aNonFiniteInputShowsInItsElementAlone(float nonFiniteValue) {
    for (int caseIndex = 1; caseIndex < 300; caseIndex++) {
      StepTestCase testCase = StepTestCase.createRandom(caseIndex, List.of(arena));
      Operands operands = testCase.operands();
      MemorySegment corrupted = operands.output();
      if (caseIndex % 2 == 0 && operands.unconditional() != null) {
        corrupted = operands.unconditional();
      } else if (caseIndex % 2 == 0 && FusedStep.scalesNoise(testCase.update())) {
        corrupted = operands.head();
      }
      int corruptedIndex = testCase.offset() + caseIndex * 7919 % testCase.count();
      corrupted.setAtIndex(
          JAVA_FLOAT,
          corruptedIndex,
          caseIndex % 4 == 0
                  && corrupted.equals(operands.head())
                  && testCase.update().spread() == Spread.ROOT
              ? -1
              : nonFiniteValue);
      assertThat(testCase.runStep(kernel)).as("scenario %d", caseIndex).isFalse();
      float[] state = testCase.readState();
      for (int i = 0; i < state.length; i++) {
        if (Float.isFinite(state[i]) == (i == corruptedIndex)) {
          throw new AssertionError("case " + caseIndex + " has " + state[i] + " at " + i);
        }
      }
    }
  }

  @Test
  void operandsWithNoWeightAreNotRead() {
    MemorySegment state = allocateFilled(35, 2);
    MemorySegment unusedSegment = allocateFilled(35, NaN);
    Update update = new Update(0, 0, 1, 1, 0, 1, 0, 1, 0, 0, Spread.ROOT, 0);
    Operands operands =
        new Operands(
            state,
            allocateFilled(35, 3),
            null,
            0,
            null,
            List.of(unusedSegment, allocateFilled(35, 4), unusedSegment),
            unusedSegment,
            unusedSegment);
    assertThat(kernel.applyUpdate(update, operands, 0, 35, 0, 0, 0)).isTrue();
    assertThat(state.toArray(JAVA_FLOAT)).containsOnly(9);
  }

  @Test
  void exponentialSpreadIsAccurateOverItsWholeRange() {
    int count = 20_003;
    MemorySegment state = allocateFilled(count, 0);
    MemorySegment head = allocateFilled(count, 0);
    for (int i = 0; i < count; i++) {
      head.setAtIndex(JAVA_FLOAT, i, i * 0.01f - 100);
    }
    Update update = new Update(0, 0, 1, 0, 0, 0, 0, 0, 0, 1, Spread.EXPONENTIAL, 1);
    Operands operands =
        new Operands(state, state, null, 0, null, List.of(), head, allocateFilled(count, 1));
    assertThat(kernel.applyUpdate(update, operands, 0, count, 0, 0, 0)).isFalse();
    for (int i = 0; i < count; i++) {
      double t = readFloat(head, i);
      assertThat((float) readFloat(state, i)).isEqualTo(Exponential.of((float) t));
      if (t < 88) {
        assertThat(readFloat(state, i)).isCloseTo(Math.exp(t), within(3e-7 * Math.exp(t) + 1e-38));
      } else if (t > 89) {
        assertThat(readFloat(state, i)).isInfinite();
      }
    }
  }

  @Test
  void blendReplacesKnownElementsAlone() {
    int count = 1003;
    MemorySegment known = allocateFilled(count, NaN);
    for (int i = 0; i < count; i += 3) {
      known.setAtIndex(JAVA_FLOAT, i, i);
    }
    MemorySegment drawn = allocateFilled(count, 7);
    MemorySegment supplied = allocateFilled(count, 7);
    MemorySegment exact = allocateFilled(count, 7);
    kernel.blendKnown(0.5f, 2, Operands.of(drawn, known), 0, count, 1, 2, 3);
    kernel.blendKnown(
        0.5f,
        2,
        new Operands(supplied, known, null, 0, null, List.of(), null, allocateFilled(count, 4)),
        0,
        count,
        1,
        2,
        3);
    kernel.blendKnown(1, 0, Operands.of(exact, known), 0, count, 1, 2, 3);
    float[] z = NoiseTest.generateNormals(1, 2, 3, count);
    for (int i = 0; i < count; i++) {
      assertThat(readFloat(drawn, i)).isEqualTo(i % 3 == 0 ? 0.5f * i + 2 * z[i] : 7);
      assertThat(readFloat(supplied, i)).isEqualTo(i % 3 == 0 ? 0.5f * i + 8 : 7);
      assertThat(readFloat(exact, i)).isEqualTo(i % 3 == 0 ? i : 7);
    }
  }

  @Test
  void gaussianAndScaleMultiplyTheirRangeAlone() {
    int count = 20_001;
    MemorySegment drawn = allocateFilled(count + 6, 7);
    MemorySegment scaled = allocateFilled(count + 6, 7);
    kernel.fillGaussian(drawn, 3, count, 1.5f, 1, 2, 3);
    kernel.scaleValues(scaled, drawn, 3, count, -0.3f);
    float[] z = NoiseTest.generateNormals(1, 2, 3, count);
    for (int i = 0; i < count + 6; i++) {
      boolean inside = i >= 3 && i < count + 3;
      assertThat(readFloat(drawn, i)).isEqualTo(inside ? 1.5f * z[i - 3] : 7);
      assertThat(readFloat(scaled, i)).isEqualTo(inside ? -0.3f * (1.5f * z[i - 3]) : 7);
    }
  }

  @Test
  void thresholdMatchesASortedQuantile() {
    SplittableRandom random = new SplittableRandom(9);
    for (int trial = 0; trial < 1000; trial++) {
      int width = 1 + random.nextInt(trial % 2 == 0 ? 8 : 200);
      double ratio = new double[] {0, 0.5, 0.995, 1, random.nextDouble()}[trial % 5];
      float[] values = new float[2 * width];
      for (int i = 0; i < values.length; i++) {
        values[i] = trial % 3 == 0 ? random.nextInt(-3, 4) : (float) random.nextGaussian(0, 2);
      }
      MemorySegment rows = arena.allocateFrom(JAVA_FLOAT, values);
      kernel.thresholdRows(rows, 2, width, ratio, 2.5f);
      for (int start = 0; start < values.length; start += width) {
        double limit =
            Math.clamp(
                computeQuantile(Arrays.copyOfRange(values, start, start + width), ratio), 1, 2.5);
        for (int i = start; i < start + width; i++) {
          assertThat(readFloat(rows, i))
              .isCloseTo(Math.clamp(values[i], -limit, limit) / limit, within(1e-6));
        }
      }
    }
  }

  @Test
  void thresholdHandlesAMillionTiesAndPropagatesInfinity() {
    MemorySegment row = allocateFilled(1_000_000, 2);
    row.setAtIndex(JAVA_FLOAT, 0, POSITIVE_INFINITY);
    kernel.thresholdRows(row, 1, 1_000_000, 0.9, 10);
    assertThat(row.asSlice(0, 12).toArray(JAVA_FLOAT)).isEqualTo(new float[] {NaN, 1, 1});
  }

  @Test
  void invalidArgumentsAreRejectedBeforeAnyWrite() {
    MemorySegment state = allocateFilled(2000, 1);
    Operands plain = Operands.of(state, state);
    Update noisy = Update.linear(2, 0, 1);
    assertThatIndexOutOfBoundsException()
        .isThrownBy(() ->
            kernel.applyUpdate(
                noisy, Operands.of(state, allocateFilled(1999, 1)), 0, 2000, 0, 0, 0));
    assertThatIndexOutOfBoundsException()
        .isThrownBy(() -> kernel.fillGaussian(state, 1L << 62, 1, 1, 0, 0, 0));
    assertThatIndexOutOfBoundsException()
        .isThrownBy(() -> kernel.scaleValues(state, state, 0, -1, 2));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> kernel.scaleValues(state, MemorySegment.ofArray(new float[9]), 0, 9, 2))
        .withMessageContaining("'in'");
    assertThatIllegalArgumentException()
        .isThrownBy(() ->
            kernel.applyUpdate(
                new Update(0, 0, 1, 2, 0, 0, 1, 0, 0, 0, Spread.FIXED, 0), plain, 0, 9, 0, 0, 0))
        .withMessageContaining("earlier");
    assertThatIllegalArgumentException()
        .isThrownBy(() ->
            kernel.applyUpdate(
                new Update(0, 0, 1, 2, 0, 0, 0, 0, 0, 1, Spread.ROOT, 0), plain, 0, 9, 0, 0, 0))
        .withMessageContaining("head");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> kernel.thresholdRows(state, 1, 9, 1.5, 1))
        .withMessageContaining("ratio 1.5");
    assertThat(state.toArray(JAVA_FLOAT)).containsOnly(1);
  }

  @Test
  void aClosedArenaGivesAnException() {
    MemorySegment closed;
    try (Arena temporaryArena = Arena.ofConfined()) {
      closed = temporaryArena.allocate(JAVA_FLOAT, 7);
    }
    assertThatIllegalStateException()
        .isThrownBy(() -> kernel.fillGaussian(closed, 0, 7, 1, 0, 0, 0));
  }

  @Test
  void emulatedFmaRoundsOnce() {
    SplittableRandom random = new SplittableRandom(3);
    for (int i = 0; i < 300_000; i++) {
      // Thirteen-bit factors often multiply to a tie, which a tiny addend must then break.
      float a =
          i % 2 == 0
              ? Math.scalb((float) random.nextInt(-8191, 8192), -random.nextInt(160))
              : Float.intBitsToFloat(random.nextInt());
      float b = i % 2 == 0 ? random.nextInt(-8191, 8192) : Float.intBitsToFloat(random.nextInt());
      float c = Float.intBitsToFloat(random.nextInt());
      if (Float.compare(Fma.emulateFma(a, b, c), Math.fma(a, b, c)) != 0) {
        throw new AssertionError("fma(" + a + ", " + b + ", " + c + ")");
      }
    }
  }

  /** Returns the new state and the estimate. */
  private static double[] computeExpected(Update u, Operands o, int i, double drawn) {
    double x = readFloat(o.state(), i);
    double out = readFloat(o.output(), i);
    if (o.unconditional() != null) {
      out =
          readFloat(o.unconditional(), i) + o.guidance() * (out - readFloat(o.unconditional(), i));
    }
    double m = Math.clamp(u.p() * x + u.q() * out, -u.clip(), u.clip());
    double factor =
        switch (u.spread()) {
          case FIXED -> 1;
          case EXPONENTIAL -> Math.exp(u.slope() * readFloat(o.head(), i));
          case ROOT -> Math.sqrt(readFloat(o.head(), i));
        };
    double next =
        u.a() * x
            + u.b() * m
            + u.r() * out
            + u.c() * factor * (o.noise() == null ? drawn : readFloat(o.noise(), i));
    float[] weights = {u.w1(), u.w2(), u.w3()};
    for (int k = 0; k < o.earlier().size(); k++) {
      next += weights[k] * readFloat(o.earlier().get(k), i);
    }
    return new double[] {next, m};
  }

  private static double computeQuantile(float[] row, double ratio) {
    double[] sorted = new double[row.length];
    Arrays.setAll(sorted, i -> Math.abs(row[i]));
    Arrays.sort(sorted);
    double rank = ratio * (row.length - 1);
    int low = (int) rank;
    return sorted[low] + (rank - low) * (sorted[(int) Math.ceil(rank)] - sorted[low]);
  }

  private static double readFloat(MemorySegment segment, int index) {
    return segment == null ? 0 : segment.getAtIndex(JAVA_FLOAT, index);
  }

  private MemorySegment allocateFilled(int count, float value) {
    float[] values = new float[count];
    Arrays.fill(values, value);
    return arena.allocateFrom(JAVA_FLOAT, values);
  }
}
