package dev.backdrift.kernel;

import static dev.backdrift.kernel.Exponential.E1;
import static dev.backdrift.kernel.Exponential.E2;
import static dev.backdrift.kernel.Exponential.E3;
import static dev.backdrift.kernel.Exponential.E4;
import static dev.backdrift.kernel.Exponential.E5;
import static dev.backdrift.kernel.Exponential.LOG2_E;
import static dev.backdrift.kernel.Exponential.MAX_ARGUMENT;
import static dev.backdrift.kernel.Exponential.MINUS_LN2_HIGH;
import static dev.backdrift.kernel.Exponential.MINUS_LN2_LOW;
import static dev.backdrift.kernel.Exponential.MIN_ARGUMENT;
import static dev.backdrift.kernel.Exponential.ROUNDING_BIAS;
import static dev.backdrift.kernel.VectorConstants.BYTES;
import static dev.backdrift.kernel.VectorConstants.EXACT_FLOATS;
import static dev.backdrift.kernel.VectorConstants.FLOATS;
import static dev.backdrift.kernel.VectorConstants.INTS;
import static dev.backdrift.kernel.VectorConstants.LANES;
import static dev.backdrift.kernel.VectorConstants.NATIVE;
import static dev.backdrift.kernel.VectorConstants.ORDER;
import static jdk.incubator.vector.VectorOperators.EQ;
import static jdk.incubator.vector.VectorOperators.FMA;
import static jdk.incubator.vector.VectorOperators.GT;
import static jdk.incubator.vector.VectorOperators.LE;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LT;
import static jdk.incubator.vector.VectorOperators.OR;

import java.lang.foreign.MemorySegment;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;

/**
 * {@link ScalarPasses} on the Vector API, under the rules of {@link VectorConstants}. Stateless.
 */
final class VectorPasses implements Passes {
  @Override
  public int getLaneCount() {
    return LANES;
  }

  @Override
  public int getMaxCount() {
    // Long enough to stream from memory, short enough not to delay a safepoint.
    return 1 << 14;
  }

  @Override
  public void generateNormals(
      MemorySegment scratch, long seed, long draw, long position, int count) {
    int first = Noise.getIndexInBlock(position);
    int groups = (first + count - 1) / Noise.GROUP_SIZE + 1;
    VectorNoise.seedGenerators(
        scratch, seed, draw, Noise.getFirstGenerator(position), Noise.GENERATOR_COUNT);
    VectorNoise.generateWords(scratch, first / Noise.GROUP_SIZE, groups);
    VectorNoise.transformToNormals(scratch, first / Noise.GROUP_SIZE, groups);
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
    if (count == 0) {
      return;
    }
    assert count > 0 && count <= Noise.BLOCK_SIZE && count % LANES == 0 : "count " + count;
    assert offset >= 0 && 4 * (offset + count) <= head.byteSize() : "offset " + offset;
    assert zOffset >= 0 && 4 * (zOffset + count) <= z.byteSize() : "zOffset " + zOffset;
    MemorySegment heads = NATIVE.cast(head);
    MemorySegment noise = NATIVE.cast(z);
    MemorySegment out = NATIVE.cast(scratch);
    boolean root = update.spread() == Update.Spread.ROOT;
    if (!root) {
      computeExponentials(out, SCALED_NOISE_OFFSET, count, update.slope(), heads, offset);
    }
    for (int i = 0; i < 4 * count; i += BYTES) {
      FloatVector factor =
          root
              ? FloatVector.fromMemorySegment(FLOATS, heads, 4 * offset + i, ORDER).sqrt()
              : FloatVector.fromMemorySegment(FLOATS, out, 4L * SCALED_NOISE_OFFSET + i, ORDER);
      FloatVector.fromMemorySegment(FLOATS, noise, 4 * zOffset + i, ORDER)
          .mul(factor)
          .intoMemorySegment(out, 4L * SCALED_NOISE_OFFSET + i, ORDER);
    }
  }

  /** Sets {@code out = exp(slope x)}, as {@link Exponential#of} does. */
  static void computeExponentials(
      MemorySegment out, long offset, int count, float slope, MemorySegment x, long xOffset) {
    if (count == 0) {
      return;
    }
    assert count > 0 && count % LANES == 0 : "count " + count;
    assert offset >= 0 && 4 * (offset + count) <= out.byteSize() : "offset " + offset;
    assert xOffset >= 0 && 4 * (xOffset + count) <= x.byteSize() : "xOffset " + xOffset;
    MemorySegment outs = NATIVE.cast(out);
    MemorySegment xs = NATIVE.cast(x);
    FloatVector zero = FloatVector.zero(FLOATS);
    for (int i = 0; i < 4 * count; i += BYTES) {
      FloatVector t = FloatVector.fromMemorySegment(FLOATS, xs, 4 * xOffset + i, ORDER).mul(slope);
      FloatVector clamped =
          t.fma(
              zero,
              t.blend(MIN_ARGUMENT, t.compare(LT, MIN_ARGUMENT))
                  .blend(MAX_ARGUMENT, t.compare(GT, MAX_ARGUMENT)));
      FloatVector rounded = clamped.lanewise(FMA, LOG2_E, ROUNDING_BIAS);
      FloatVector n = rounded.sub(ROUNDING_BIAS);
      FloatVector f = n.lanewise(FMA, MINUS_LN2_LOW, n.lanewise(FMA, MINUS_LN2_HIGH, clamped));
      f.lanewise(FMA, E5, E4)
          .lanewise(FMA, f, E3)
          .lanewise(FMA, f, E2)
          .lanewise(FMA, f, E1)
          .lanewise(FMA, f, 1f)
          .mul(rounded.reinterpretAsInts().lanewise(LSHL, 23).reinterpretAsFloats())
          .intoMemorySegment(outs, 4 * offset + i, ORDER);
    }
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
    if (count == 0) {
      return;
    }
    assert count > 0 && count <= getMaxCount() && count % LANES == 0 : "count " + count;
    assert offset >= 0 && 4 * (offset + count) <= out.byteSize() : "offset " + offset;
    assert xOffset >= 0 && 4 * (xOffset + count) <= x.byteSize() : "xOffset " + xOffset;
    assert yOffset >= 0 && 4 * (yOffset + count) <= y.byteSize() : "yOffset " + yOffset;
    MemorySegment outs = NATIVE.cast(out);
    MemorySegment xs = NATIVE.cast(x);
    MemorySegment ys = NATIVE.cast(y);
    FloatVector xWeight = FloatVector.broadcast(FLOATS, p);
    FloatVector yWeight = FloatVector.broadcast(FLOATS, q);
    FloatVector high = FloatVector.broadcast(FLOATS, clip);
    FloatVector low = FloatVector.broadcast(FLOATS, -clip);
    FloatVector zero = FloatVector.zero(FLOATS);
    for (int i = 0; i < 4 * count; i += BYTES) {
      FloatVector first = FloatVector.fromMemorySegment(FLOATS, xs, 4 * xOffset + i, ORDER);
      FloatVector second = FloatVector.fromMemorySegment(FLOATS, ys, 4 * yOffset + i, ORDER);
      FloatVector sum = yWeight.fma(second, xWeight.mul(first));
      // Java's min and max take several times as many instructions.
      FloatVector clamped = sum.blend(low, sum.compare(LT, low)).blend(high, sum.compare(GT, high));
      zero.fma(second, clamped).intoMemorySegment(outs, 4 * offset + i, ORDER);
    }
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
    if (count == 0) {
      return 0;
    }
    assert count > 0 && count <= getMaxCount() && count % LANES == 0 : "count " + count;
    assert offset >= 0 && 4 * (offset + count) <= state.byteSize() : "offset " + offset;
    assert yOffset >= 0 && 4 * (yOffset + count) <= y.byteSize() : "yOffset " + yOffset;
    assert zOffset >= 0 && 4 * (zOffset + count) <= z.byteSize() : "zOffset " + zOffset;
    MemorySegment xs = NATIVE.cast(state);
    MemorySegment ys = NATIVE.cast(y);
    MemorySegment zs = NATIVE.cast(z);
    FloatVector xWeight = FloatVector.broadcast(FLOATS, a);
    FloatVector yWeight = FloatVector.broadcast(FLOATS, b);
    FloatVector zWeight = FloatVector.broadcast(FLOATS, c);
    IntVector nonFinite = IntVector.zero(INTS);
    for (int i = 0; i < 4 * count; i += BYTES) {
      FloatVector first = FloatVector.fromMemorySegment(FLOATS, xs, 4 * offset + i, ORDER);
      FloatVector second = FloatVector.fromMemorySegment(FLOATS, ys, 4 * yOffset + i, ORDER);
      FloatVector third = FloatVector.fromMemorySegment(FLOATS, zs, 4 * zOffset + i, ORDER);
      FloatVector next = zWeight.fma(third, yWeight.fma(second, xWeight.mul(first)));
      next.intoMemorySegment(xs, 4 * offset + i, ORDER);
      nonFinite = next.sub(next).reinterpretAsInts().or(nonFinite);
    }
    return IntVector.zero(INTS).or(nonFinite).reduceLanes(OR);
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
    if (count == 0) {
      return;
    }
    assert count > 0 && count <= getMaxCount() && count % LANES == 0 : "count " + count;
    assert offset >= 0 && 4 * (offset + count) <= state.byteSize() : "offset " + offset;
    assert offset >= 0 && 4 * (offset + count) <= known.byteSize() : "offset " + offset;
    assert zOffset >= 0 && 4 * (zOffset + count) <= z.byteSize() : "zOffset " + zOffset;
    MemorySegment xs = NATIVE.cast(state);
    MemorySegment ys = NATIVE.cast(known);
    MemorySegment zs = NATIVE.cast(z);
    FloatVector knownWeight = FloatVector.broadcast(FLOATS, a);
    FloatVector zWeight = FloatVector.broadcast(FLOATS, c);
    for (int i = 0; i < 4 * count; i += BYTES) {
      FloatVector old = FloatVector.fromMemorySegment(FLOATS, xs, 4 * offset + i, ORDER);
      FloatVector value = FloatVector.fromMemorySegment(FLOATS, ys, 4 * offset + i, ORDER);
      FloatVector noise = FloatVector.fromMemorySegment(FLOATS, zs, 4 * zOffset + i, ORDER);
      FloatVector next = zWeight.fma(noise, knownWeight.mul(value));
      old.blend(next, value.compare(EQ, value)).intoMemorySegment(xs, 4 * offset + i, ORDER);
    }
  }

  @Override
  public void seedGenerators(MemorySegment scratch, long seed, long draw, long firstGenerator) {
    VectorNoise.seedGenerators(scratch, seed, draw, firstGenerator, Noise.GENERATOR_COUNT);
  }

  @Override
  public void sampleClasses(
      MemorySegment table, int classCount, float signal, float floor, float currentClassWeight) {
    if (classCount == 0) {
      return;
    }
    MemorySegment rows = NATIVE.cast(table);
    int end = (FIRST_LOGIT_ROW + classCount) * BYTES;
    FloatVector largest = FloatVector.broadcast(FLOATS, Float.NEGATIVE_INFINITY);
    for (int i = FIRST_LOGIT_ROW * BYTES; i < end; i += BYTES) {
      FloatVector logit = FloatVector.fromMemorySegment(FLOATS, rows, i, ORDER);
      largest = EXACT_FLOATS.cast(largest).blend(logit, logit.compare(GT, largest));
    }
    for (int i = FIRST_LOGIT_ROW * BYTES; i < end; i += BYTES) {
      FloatVector.fromMemorySegment(FLOATS, rows, i, ORDER)
          .sub(largest)
          .intoMemorySegment(rows, i, ORDER);
    }
    computeExponentials(
        rows,
        (long) FIRST_LOGIT_ROW * LANES,
        classCount * LANES,
        1,
        rows,
        (long) FIRST_LOGIT_ROW * LANES);
    FloatVector zero = FloatVector.zero(FLOATS);
    FloatVector one = FloatVector.broadcast(FLOATS, 1f);
    FloatVector currentClass = FloatVector.fromMemorySegment(FLOATS, rows, BYTES, ORDER);
    FloatVector total = zero;
    FloatVector currentWeight = zero;
    FloatVector distanceToCurrent = currentClass;
    for (int i = FIRST_LOGIT_ROW * BYTES; i < end; i += BYTES) {
      FloatVector weight = FloatVector.fromMemorySegment(FLOATS, rows, i, ORDER);
      total = weight.add(total);
      currentWeight =
          EXACT_FLOATS.cast(currentWeight).blend(weight, zero.compare(EQ, distanceToCurrent));
      distanceToCurrent = EXACT_FLOATS.cast(distanceToCurrent).sub(one);
    }
    FloatVector signals = FloatVector.broadcast(FLOATS, signal);
    FloatVector base = FloatVector.broadcast(FLOATS, floor).mul(total);
    FloatVector target =
        FloatVector.fromMemorySegment(FLOATS, rows, 0, ORDER)
            .mul(
                signals
                    .fma(currentWeight, base)
                    .fma(FloatVector.broadcast(FLOATS, currentClassWeight), total));
    EXACT_FLOATS.cast(currentWeight).div(total).intoMemorySegment(rows, BYTES, ORDER);
    FloatVector sum = zero;
    FloatVector exceededCount = zero;
    for (int i = FIRST_LOGIT_ROW * BYTES; i < end; i += BYTES) {
      sum = FloatVector.fromMemorySegment(FLOATS, rows, i, ORDER).fma(signals, base).add(sum);
      exceededCount =
          zero.blend(one, EXACT_FLOATS.cast(sum).compare(LE, target)).add(exceededCount);
    }
    exceededCount = EXACT_FLOATS.cast(exceededCount);
    zero.fma(
            total, exceededCount.blend(currentClass, exceededCount.compare(EQ, (float) classCount)))
        .intoMemorySegment(rows, 0, ORDER);
  }

  @Override
  public void computePartialDots(
      MemorySegment x, MemorySegment y, long offset, int count, MemorySegment scratch) {
    if (count == 0) {
      return;
    }
    assert count > 0 && count % LANES == 0 : "count " + count;
    assert offset >= 0 && 4 * (offset + count) <= x.byteSize() : "offset " + offset;
    assert offset >= 0 && 4 * (offset + count) <= y.byteSize() : "offset " + offset;
    assert 4L * MAX_LANES <= scratch.byteSize() : "scratch " + scratch.byteSize();
    assert x.isNative() && y.isNative() && scratch.isNative() : "segments " + x + y + scratch;
    assert count <= Integer.MAX_VALUE / 4 : "count " + count;
    MemorySegment xs = NATIVE.cast(x);
    MemorySegment ys = NATIVE.cast(y);
    MemorySegment sums = NATIVE.cast(scratch);
    for (int lane = 0; lane < 4 * MAX_LANES; lane += BYTES) {
      FloatVector sum = FloatVector.zero(FLOATS);
      for (int i = lane; i < 4 * count; i += 4 * MAX_LANES) {
        FloatVector first = FloatVector.fromMemorySegment(FLOATS, xs, 4 * offset + i, ORDER);
        FloatVector second = FloatVector.fromMemorySegment(FLOATS, ys, 4 * offset + i, ORDER);
        sum = first.fma(second, sum);
      }
      FloatVector.zero(FLOATS).add(sum).intoMemorySegment(sums, lane, ORDER);
    }
  }
}
