package dev.backdrift.nativescore.data;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.List;

/** Little-endian numbers of one type, in a mapped file, in an arena or on the heap. */
public record TypedBuffer(TensorType type, MemorySegment bytes) {
  private static final int MAX_HEAP_ELEMENTS = 4096;

  /** Wraps an array, which must not change afterwards. */
  public static TypedBuffer of(float[] values) {
    return new TypedBuffer(TensorType.FLOAT, MemorySegment.ofArray(values));
  }

  /** Wraps an array, which must not change afterwards. */
  public static TypedBuffer of(double[] values) {
    return new TypedBuffer(TensorType.DOUBLE, MemorySegment.ofArray(values));
  }

  /** Allocates zeroed floats or doubles. Only small buffers are on the heap. */
  public static TypedBuffer allocate(boolean floats, int count, Arena arena) {
    if (count <= MAX_HEAP_ELEMENTS) {
      return floats ? of(new float[count]) : of(new double[count]);
    }
    TensorType type = floats ? TensorType.FLOAT : TensorType.DOUBLE;
    return new TypedBuffer(type, arena.allocate((long) count * type.bytes(), Double.BYTES));
  }

  public long count() {
    return bytes.byteSize() / type.bytes();
  }

  /** Returns whether this is a small array, such as a bias, which each lowering computes anew. */
  boolean isKeyedByValue() {
    return !bytes.isNative() && count() <= MatrixView.BLOCK_SIZE;
  }

  /** Returns a key that is equal only for equal numbers: their values, or else their location. */
  Object toKey() {
    // The scope tells apart buffers that had the same address at different times.
    return isKeyedByValue()
        ? List.of(type, ByteBuffer.wrap(bytes.toArray(JAVA_BYTE)))
        : List.of(this, bytes.scope());
  }

  /** Returns the numbers from an index on. */
  public TypedBuffer sliceFrom(long index) {
    return new TypedBuffer(type, bytes.asSlice(index * type.bytes()));
  }

  public double get(long index) {
    return switch (type) {
      case FLOAT -> bytes.getAtIndex(JAVA_FLOAT_UNALIGNED, index);
      case DOUBLE -> bytes.getAtIndex(JAVA_DOUBLE_UNALIGNED, index);
      case FLOAT16 -> Float.float16ToFloat(bytes.getAtIndex(JAVA_SHORT_UNALIGNED, index));
      case INT64 -> (double) bytes.getAtIndex(JAVA_LONG_UNALIGNED, index);
      case INT32 -> bytes.getAtIndex(JAVA_INT_UNALIGNED, index);
      case INT16 -> bytes.getAtIndex(JAVA_SHORT_UNALIGNED, index);
      default -> type.convert(bytes.get(JAVA_BYTE, index));
    };
  }

  /** Reads a range as floats. */
  public void read(long from, float[] to, int at, int count) {
    if (type == TensorType.FLOAT) {
      // One bulk copy: a call for each weight is slow before the JIT has run.
      MemorySegment.copy(bytes, JAVA_FLOAT_UNALIGNED, from * Float.BYTES, to, at, count);
    } else {
      for (int i = 0; i < count; i++) {
        to[at + i] = (float) get(from + i);
      }
    }
  }

  /** Writes floats into a float buffer that {@link #allocate} returned. */
  public void write(long to, float[] from, int count) {
    MemorySegment.copy(from, 0, bytes, JAVA_FLOAT_UNALIGNED, to * Float.BYTES, count);
  }

  /** Writes doubles into a buffer that {@link #allocate} returned. */
  public void write(long to, double[] from, int count) {
    if (type == TensorType.DOUBLE) {
      MemorySegment.copy(from, 0, bytes, JAVA_DOUBLE_UNALIGNED, to * Double.BYTES, count);
    } else {
      float[] floats = new float[count];
      for (int i = 0; i < count; i++) {
        floats[i] = (float) from[i];
      }
      write(to, floats, count);
    }
  }
}
