package dev.backdrift.nativescore.binding;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/**
 * The layout of a C structure that has no implicit padding. Fields are found by name without method
 * handles, which are slow to start. It is complete before it is shared.
 */
public final class Struct {
  private record Field(int offset, int byteCount) {}

  private final Map<String, Field> fields = new HashMap<>();
  private int byteCount;

  /** Appends fields of {@code fieldBytes} each. */
  public Struct add(int fieldBytes, String... names) {
    for (String name : names) {
      fields.put(name, new Field(byteCount, fieldBytes));
      byteCount += fieldBytes;
    }
    return this;
  }

  public int bytes() {
    return byteCount;
  }

  public int offset(String field) {
    return getField(field).offset;
  }

  /** Returns a zeroed array of {@code count} structures. */
  public MemorySegment allocate(long count, Arena arena) {
    return arena.allocate(count * byteCount, Long.BYTES).fill((byte) 0);
  }

  /** Returns the element with this index of an array. */
  public View at(MemorySegment array, long index) {
    return new View(this, array.asSlice(index * byteCount, byteCount));
  }

  private Field getField(String name) {
    return Objects.requireNonNull(fields.get(name), name);
  }

  /** One structure in memory. */
  public record View(Struct struct, MemorySegment memory) {
    public MemorySegment slice(String field) {
      return memory.asSlice(struct.offset(field), struct.getField(field).byteCount);
    }

    public int getInt(String field) {
      return memory.get(JAVA_INT, struct.offset(field));
    }

    public View setInt(String field, int value) {
      memory.set(JAVA_INT, struct.offset(field), value);
      return this;
    }

    public View setLong(String field, long value) {
      memory.set(JAVA_LONG, struct.offset(field), value);
      return this;
    }
  }
}
