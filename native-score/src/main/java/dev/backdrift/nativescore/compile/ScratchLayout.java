package dev.backdrift.nativescore.compile;

import dev.backdrift.nativescore.binding.NativeMemory;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;

/** Shares memory among buffers that are never in use together. */
final class ScratchLayout {
  /** Memory for one buffer at a time. */
  private static final class Slot {
    long size;
    long start;
  }

  private final Map<BufferSlice.Buffer, Slot> slots = new HashMap<>();
  private final int width;

  /**
   * Assigns buffers to slots.
   *
   * @param steps the buffers that each step uses
   * @param wholeRows whether sizes are for a row, or else for a position
   */
  ScratchLayout(List<Set<BufferSlice.Buffer>> steps, boolean wholeRows) {
    Map<BufferSlice.Buffer, Integer> lastUse = new HashMap<>();
    for (int index = 0; index < steps.size(); index++) {
      for (BufferSlice.Buffer buffer : steps.get(index)) {
        lastUse.put(buffer, index);
      }
    }
    List<Slot> all = new ArrayList<>();
    NavigableMap<Long, List<Slot>> free = new TreeMap<>();
    for (int index = 0; index < steps.size(); index++) {
      for (BufferSlice.Buffer buffer : steps.get(index)) {
        if (!slots.containsKey(buffer)) {
          long size =
              NativeMemory.roundUp(
                  wholeRows ? rowStride(buffer) : buffer.stride, NativeMemory.LINE);
          slots.put(buffer, allocateSlot(size, free, all));
        }
      }
      for (BufferSlice.Buffer buffer : steps.get(index)) {
        if (lastUse.remove(buffer, index)) {
          Slot slot = slotOf(buffer);
          free.computeIfAbsent(slot.size, _ -> new ArrayList<>()).add(slot);
        }
      }
    }
    long end = 0;
    for (Slot slot : all) {
      slot.start = end;
      end += slot.size;
    }
    width = (int) BufferAllocator.requireFits(end);
  }

  /** Returns the floats from one row of a buffer to the next, between stages. */
  static int rowStride(BufferSlice.Buffer buffer) {
    return buffer.positions == 1
        ? buffer.stride
        : (int) NativeMemory.roundUp((long) buffer.positions * buffer.stride, NativeMemory.LINE);
  }

  /** Returns the floats needed for each row or position. */
  int width() {
    return width;
  }

  boolean contains(BufferSlice.Buffer buffer) {
    return slots.containsKey(buffer);
  }

  /** Returns the floats that lie before a buffer, for each row or position. */
  int start(BufferSlice.Buffer buffer) {
    return (int) slotOf(buffer).start;
  }

  private Slot slotOf(BufferSlice.Buffer buffer) {
    return Objects.requireNonNull(slots.get(buffer));
  }

  /** Takes the smallest free slot that fits, or else enlarges the largest. */
  private static Slot allocateSlot(long size, NavigableMap<Long, List<Slot>> free, List<Slot> all) {
    Map.Entry<Long, List<Slot>> found =
        free.isEmpty() ? null : free.ceilingEntry(Math.min(size, free.lastKey()));
    Slot slot;
    if (found == null) {
      slot = new Slot();
      all.add(slot);
    } else {
      slot = found.getValue().removeLast();
      if (found.getValue().isEmpty()) {
        free.remove(found.getKey());
      }
    }
    slot.size = Math.max(slot.size, size);
    return slot;
  }
}
