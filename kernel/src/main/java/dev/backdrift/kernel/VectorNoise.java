package dev.backdrift.kernel;

import static dev.backdrift.kernel.Noise.A1;
import static dev.backdrift.kernel.Noise.A2;
import static dev.backdrift.kernel.Noise.A3;
import static dev.backdrift.kernel.Noise.B1;
import static dev.backdrift.kernel.Noise.B2;
import static dev.backdrift.kernel.Noise.B3;
import static dev.backdrift.kernel.Noise.C0;
import static dev.backdrift.kernel.Noise.C1;
import static dev.backdrift.kernel.Noise.C2;
import static dev.backdrift.kernel.Noise.C3;
import static dev.backdrift.kernel.Noise.C4;
import static dev.backdrift.kernel.Noise.EXPONENT_MASK;
import static dev.backdrift.kernel.Noise.GROUP_SIZE;
import static dev.backdrift.kernel.Noise.HALF_BITS;
import static dev.backdrift.kernel.Noise.LOG_PER_EXPONENT;
import static dev.backdrift.kernel.Noise.MANTISSA_MASK;
import static dev.backdrift.kernel.Noise.MAX_EXPONENT_FIELD;
import static dev.backdrift.kernel.Noise.PARITY;
import static dev.backdrift.kernel.Noise.S0;
import static dev.backdrift.kernel.Noise.S1;
import static dev.backdrift.kernel.Noise.S2;
import static dev.backdrift.kernel.Noise.S3;
import static dev.backdrift.kernel.Noise.SIGN_MASK;
import static dev.backdrift.kernel.VectorConstants.BYTES;
import static dev.backdrift.kernel.VectorConstants.EXACT_LONGS;
import static dev.backdrift.kernel.VectorConstants.FLOATS;
import static dev.backdrift.kernel.VectorConstants.INTS;
import static dev.backdrift.kernel.VectorConstants.LONGS;
import static dev.backdrift.kernel.VectorConstants.NATIVE;
import static dev.backdrift.kernel.VectorConstants.ORDER;
import static jdk.incubator.vector.VectorOperators.FMA;
import static jdk.incubator.vector.VectorOperators.I2F;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.ROL;
import static jdk.incubator.vector.VectorOperators.XOR;

import java.lang.foreign.MemorySegment;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.LongVector;

/**
 * {@link ScalarNoise} in three passes over the scratch, under the rules of {@link VectorConstants}.
 */
final class VectorNoise {
  private static final int GROUP_BYTES = 4 * GROUP_SIZE;

  /** From a radius word to its angle word, and likewise between their generators. */
  private static final int HALF_GROUP_BYTES = GROUP_BYTES / 2;

  /** From a vector to its neighbour in half a group; zero if one vector fills that. */
  private static final int NEXT_VECTOR_OFFSET = BYTES % HALF_GROUP_BYTES;

  private static final long FIRST_STATES = 4L * Passes.STATES_OFFSET;
  private static final long SECOND_STATES = FIRST_STATES + GROUP_BYTES;
  private static final long[] LANE_INDICES = {0, 1, 2, 3, 4, 5, 6, 7};

  private VectorNoise() {}

  /** Initializes the states of {@code count} generators with Threefry. */
  static void seedGenerators(
      MemorySegment memory, long seed, long draw, long firstGenerator, int count) {
    if (count == 0) {
      return;
    }
    MemorySegment scratch = NATIVE.cast(memory);
    long parity = seed ^ PARITY;
    LongVector lanes = LongVector.fromArray(LONGS, LANE_INDICES, 0);
    for (int g = 0; g < count; g += BYTES / 8) {
      LongVector x = lanes.add(firstGenerator + g + seed);
      LongVector y = LongVector.broadcast(LONGS, draw);
      x = x.add(y);
      y = y.lanewise(ROL, 16).lanewise(XOR, x);
      x = x.add(y);
      y = y.lanewise(ROL, 42).lanewise(XOR, x);
      x = x.add(y);
      y = y.lanewise(ROL, 12).lanewise(XOR, x);
      x = x.add(y);
      y = y.lanewise(ROL, 31).lanewise(XOR, x);
      y = y.add(parity + 1);

      x = x.add(y);
      y = y.lanewise(ROL, 16).lanewise(XOR, x);
      x = x.add(y);
      y = y.lanewise(ROL, 32).lanewise(XOR, x);
      x = x.add(y);
      y = y.lanewise(ROL, 24).lanewise(XOR, x);
      x = x.add(y);
      y = y.lanewise(ROL, 21).lanewise(XOR, x);
      x = x.add(parity);
      y = y.add(seed + 2);

      x = x.add(y);
      y = y.lanewise(ROL, 16).lanewise(XOR, x);
      x = x.add(y);
      y = y.lanewise(ROL, 42).lanewise(XOR, x);
      x = x.add(y);
      y = y.lanewise(ROL, 12).lanewise(XOR, x);
      x = x.add(y);
      y = y.lanewise(ROL, 31).lanewise(XOR, x);
      x = x.add(seed);
      y = y.add(3);

      x = x.add(y);
      y = y.lanewise(ROL, 16).lanewise(XOR, x);

      x.intoMemorySegment(scratch, FIRST_STATES + 8L * g, ORDER);
      y.intoMemorySegment(scratch, SECOND_STATES + 8L * g, ORDER);
    }
  }

  /**
   * Writes the words of some groups as floats: word + 1/2 for a radius, word / 2^31 for an angle.
   * Each output depends on the previous one, so up to four vectors of generators are interleaved,
   * and the conversions use execution ports that are idle here and saturated in {@link
   * #transformToNormals}.
   */
  static void generateWords(MemorySegment memory, int fromGroup, int toGroup) {
    if (fromGroup == toGroup) {
      return;
    }
    MemorySegment scratch = NATIVE.cast(memory);
    for (int lane = 0; lane < HALF_GROUP_BYTES; lane += 2 * BYTES) {
      int angles = lane + HALF_GROUP_BYTES;
      LongVector a = LongVector.fromMemorySegment(LONGS, scratch, FIRST_STATES + lane, ORDER);
      LongVector b = LongVector.fromMemorySegment(LONGS, scratch, SECOND_STATES + lane, ORDER);
      LongVector c = LongVector.fromMemorySegment(LONGS, scratch, FIRST_STATES + angles, ORDER);
      LongVector d = LongVector.fromMemorySegment(LONGS, scratch, SECOND_STATES + angles, ORDER);
      LongVector e =
          LongVector.fromMemorySegment(
              LONGS, scratch, FIRST_STATES + lane + NEXT_VECTOR_OFFSET, ORDER);
      LongVector f =
          LongVector.fromMemorySegment(
              LONGS, scratch, SECOND_STATES + lane + NEXT_VECTOR_OFFSET, ORDER);
      LongVector g =
          LongVector.fromMemorySegment(
              LONGS, scratch, FIRST_STATES + angles + NEXT_VECTOR_OFFSET, ORDER);
      LongVector h =
          LongVector.fromMemorySegment(
              LONGS, scratch, SECOND_STATES + angles + NEXT_VECTOR_OFFSET, ORDER);
      for (int i = lane; i < toGroup * GROUP_BYTES; i += GROUP_BYTES) {
        long offset = i;
        a = EXACT_LONGS.cast(a);
        b = EXACT_LONGS.cast(b);
        c = EXACT_LONGS.cast(c);
        d = EXACT_LONGS.cast(d);
        if (i >= fromGroup * GROUP_BYTES) {
          IntVector word = a.add(b).lanewise(ROL, 17).add(a).reinterpretAsInts();
          ((FloatVector) word.convert(I2F, 0)).add(0.5f).intoMemorySegment(scratch, offset, ORDER);
          IntVector angle = c.add(d).lanewise(ROL, 17).add(c).reinterpretAsInts();
          ((FloatVector) angle.convert(I2F, 0))
              .mul(0x1p-31f)
              .intoMemorySegment(scratch, offset + HALF_GROUP_BYTES, ORDER);
        }
        b = a.lanewise(XOR, b);
        d = c.lanewise(XOR, d);
        a = a.lanewise(ROL, 49).lanewise(XOR, b).lanewise(XOR, b.lanewise(LSHL, 21));
        c = c.lanewise(ROL, 49).lanewise(XOR, d).lanewise(XOR, d.lanewise(LSHL, 21));
        b = b.lanewise(ROL, 28);
        d = d.lanewise(ROL, 28);
        if (NEXT_VECTOR_OFFSET != 0) {
          e = EXACT_LONGS.cast(e);
          f = EXACT_LONGS.cast(f);
          g = EXACT_LONGS.cast(g);
          h = EXACT_LONGS.cast(h);
          if (i >= fromGroup * GROUP_BYTES) {
            IntVector word = e.add(f).lanewise(ROL, 17).add(e).reinterpretAsInts();
            ((FloatVector) word.convert(I2F, 0))
                .add(0.5f)
                .intoMemorySegment(scratch, offset + NEXT_VECTOR_OFFSET, ORDER);
            IntVector angle = g.add(h).lanewise(ROL, 17).add(g).reinterpretAsInts();
            ((FloatVector) angle.convert(I2F, 0))
                .mul(0x1p-31f)
                .intoMemorySegment(scratch, offset + HALF_GROUP_BYTES + NEXT_VECTOR_OFFSET, ORDER);
          }
          f = e.lanewise(XOR, f);
          h = g.lanewise(XOR, h);
          e = e.lanewise(ROL, 49).lanewise(XOR, f).lanewise(XOR, f.lanewise(LSHL, 21));
          g = g.lanewise(ROL, 49).lanewise(XOR, h).lanewise(XOR, h.lanewise(LSHL, 21));
          f = f.lanewise(ROL, 28);
          h = h.lanewise(ROL, 28);
        }
      }
    }
  }

  /** Converts the output of {@link #generateWords} for some groups into normal values, in place. */
  static void transformToNormals(MemorySegment memory, int fromGroup, int toGroup) {
    if (fromGroup == toGroup) {
      return;
    }
    MemorySegment scratch = NATIVE.cast(memory);
    FloatVector one = FloatVector.broadcast(FLOATS, 1f);
    FloatVector b1 = FloatVector.broadcast(FLOATS, B1);
    FloatVector b2 = FloatVector.broadcast(FLOATS, B2);
    FloatVector b3 = FloatVector.broadcast(FLOATS, B3);
    FloatVector logPerExponent = FloatVector.broadcast(FLOATS, LOG_PER_EXPONENT);
    for (int i = fromGroup * HALF_GROUP_BYTES; i < toGroup * HALF_GROUP_BYTES; i += BYTES) {
      long first = (long) i + (i & -HALF_GROUP_BYTES);
      long second = first + HALF_GROUP_BYTES;
      IntVector bits = IntVector.fromMemorySegment(INTS, scratch, first, ORDER);
      FloatVector x = FloatVector.fromMemorySegment(FLOATS, scratch, second, ORDER);

      FloatVector m = bits.and(MANTISSA_MASK).or(HALF_BITS).reinterpretAsFloats();
      FloatVector mm = m.mul(m);
      FloatVector exponent =
          ((FloatVector) bits.and(EXPONENT_MASK).convert(I2F, 0)).sub(MAX_EXPONENT_FIELD);
      FloatVector left = m.fma(b1, mm.add(A1)).mul(one.sub(m));
      FloatVector right = m.fma(b2, mm.add(A2)).mul(m.fma(b3, mm.add(A3)));
      FloatVector root = exponent.fma(logPerExponent, left.mul(right)).sqrt();
      FloatVector radius =
          root.reinterpretAsInts().lanewise(XOR, bits.and(SIGN_MASK)).reinterpretAsFloats();

      FloatVector xx = x.mul(x);
      FloatVector cosine =
          xx.lanewise(FMA, C4, C3)
              .lanewise(FMA, xx, C2)
              .lanewise(FMA, xx, C1)
              .lanewise(FMA, xx, C0);
      FloatVector sine =
          xx.lanewise(FMA, S3, S2).lanewise(FMA, xx, S1).lanewise(FMA, xx, S0).mul(x);
      cosine.mul(radius).intoMemorySegment(scratch, first, ORDER);
      sine.mul(radius).intoMemorySegment(scratch, second, ORDER);
    }
  }
}
