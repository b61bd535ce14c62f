package dev.backdrift.kernel;

import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.LongVector;
import jdk.incubator.vector.VectorShape;
import jdk.incubator.vector.VectorSpecies;

/**
 * Constants of the vector loops. Under default flags C2 keeps their vectors in registers only while
 * they follow these rules, which the tests hold them to:
 *
 * <ul>
 *   <li>Each loop has a method to itself, of over 325 bytes, so that it is never inlined into a
 *       caller that has exhausted the compiler's inlining budget. Assertions count towards that
 *       size.
 *   <li>No vector is passed to a method of ours, since that might not be inlined.
 *   <li>A vector that is loop-carried is an argument, or is cast to its exact class, so that
 *       nothing depends on type profiles that the JDK shares with other code. In a large loop even
 *       an argument needs the cast, or C2 boxes it in some runs.
 *   <li>A count of zero returns at once: see {@link JitWarmUpWorkload}.
 * </ul>
 */
final class VectorConstants {
  static final VectorShape SHAPE = VectorShape.forBitSize(VectorApiSupport.getVectorBits());
  static final VectorSpecies<Float> FLOATS = VectorSpecies.of(float.class, SHAPE);
  static final VectorSpecies<Integer> INTS = VectorSpecies.of(int.class, SHAPE);
  static final VectorSpecies<Long> LONGS = VectorSpecies.of(long.class, SHAPE);
  static final int LANES = FLOATS.length();
  static final int BYTES = FLOATS.vectorByteSize();
  static final ByteOrder ORDER = ByteOrder.LITTLE_ENDIAN;

  static final Class<? extends LongVector> EXACT_LONGS = LongVector.zero(LONGS).getClass();
  static final Class<? extends FloatVector> EXACT_FLOATS = FloatVector.zero(FLOATS).getClass();

  /**
   * Casting to this removes each access's type test for heap segments, which the JDK's profiles
   * contain.
   */
  static final Class<? extends MemorySegment> NATIVE = MemorySegment.NULL.getClass();

  private VectorConstants() {}
}
