package dev.backdrift.nativescore.runtime;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.backdrift.nativescore.compile.BufferAssignment;
import dev.backdrift.nativescore.compile.CompiledProgram;
import dev.backdrift.nativescore.compile.MemorySpace;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;

/** Makes one context of the rows whose conditions have the same bits, without allocating. */
final class HashContextMapper implements ContextMapper {
  private static final int EMPTY = -1;

  private final List<BufferAssignment.ConditionInput> inputs;
  private final List<MemorySegment> buffers;
  private final MemorySegment contexts;
  private final long stride;
  private final int[] hashTable;

  HashContextMapper(
      CompiledProgram executable, List<MemorySegment> buffers, int rows, MemorySegment contexts) {
    inputs = executable.conditionInputs();
    this.buffers = buffers;
    this.contexts = contexts;
    stride = executable.stride(MemorySpace.CONDITION_INPUTS);
    hashTable = new int[capacityFor(rows)];
  }

  @Override
  public int assignContexts(int rows, MemorySegment map) {
    int capacity = capacityFor(rows);
    Arrays.fill(hashTable, 0, capacity, EMPTY);
    int count = 0;
    for (int row = 0; row < rows; row++) {
      int slot = (int) ((copyAndHashRow(row, count) * capacity) >>> 32);
      while (hashTable[slot] != EMPTY && !hasEqualContexts(hashTable[slot], count)) {
        slot = slot + 1 == capacity ? 0 : slot + 1;
      }
      if (hashTable[slot] == EMPTY) {
        hashTable[slot] = count++;
      }
      map.setAtIndex(JAVA_INT, row, hashTable[slot]);
    }
    return count;
  }

  private static int capacityFor(int rows) {
    return Math.multiplyExact(2, rows);
  }

  /** Copies a row's conditions to a context, and returns their unsigned 32-bit hash. */
  private long copyAndHashRow(int row, int context) {
    long hash = 0;
    for (int i = 0; i < inputs.size(); i++) {
      MemorySegment buffer = buffers.get(inputs.get(i).index());
      int width = inputs.get(i).slice().channels();
      long to = context * stride + inputs.get(i).slice().start();
      for (int column = 0; column < width; column++) {
        int bits = buffer.getAtIndex(JAVA_INT, (long) row * width + column);
        contexts.setAtIndex(JAVA_INT, to + column, bits);
        hash = (Long.rotateLeft(hash, 29) ^ bits) * 0x9e3779b97f4a7c15L;
      }
    }
    return hash >>> 32;
  }

  private boolean hasEqualContexts(int first, int second) {
    long bytes = stride * Float.BYTES;
    long a = first * bytes;
    long b = second * bytes;
    return MemorySegment.mismatch(contexts, a, a + bytes, contexts, b, b + bytes) < 0;
  }
}
