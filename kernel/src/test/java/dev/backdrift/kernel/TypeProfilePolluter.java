package dev.backdrift.kernel;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import java.util.List;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.LongVector;
import jdk.incubator.vector.Vector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorShape;

/** Simulates another library in the same JVM, filling the JDK's shared profiles with its types. */
final class TypeProfilePolluter {
  private TypeProfilePolluter() {}

  static void polluteProfiles() {
    List<MemorySegment> segments =
        List.of(
            MemorySegment.ofArray(new byte[64]),
            MemorySegment.ofArray(new float[16]),
            Arena.ofAuto().allocate(64));
    for (int i = 0; i < 300; i++) {
      for (VectorShape shape :
          List.of(VectorShape.S_128_BIT, VectorShape.S_256_BIT, VectorShape.S_512_BIT)) {
        for (Class<?> lane :
            List.<Class<?>>of(float.class, int.class, long.class, double.class, byte.class)) {
          MemorySegment memory = segments.get(i % segments.size());
          applyOperations(
              shape.withLanes(lane).fromMemorySegment(memory, 0, ByteOrder.LITTLE_ENDIAN), memory);
        }
      }
    }
  }

  private static <E> void applyOperations(Vector<E> v, MemorySegment memory) {
    Vector<E> result = v.add(v).mul(v).sub(v).blend(v, v.lt(v));
    switch (result) {
      case FloatVector f -> f.fma(f, f).sqrt().add(1).reinterpretAsInts();
      case IntVector n -> n.and(1).or(n).convert(VectorOperators.I2F, 0);
      case LongVector n -> n.add(1).lanewise(VectorOperators.ROL, 3);
      default -> result.reinterpretAsFloats();
    }
    result.intoMemorySegment(memory, 0, ByteOrder.LITTLE_ENDIAN);
  }
}
