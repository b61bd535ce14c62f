package dev.backdrift.nativescore.weights;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.data.TypedBuffer;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.Window;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A table of 32-bit offsets. A gap is written as -1. */
public sealed interface OffsetTable extends PackedConstant {
  /** Gives every entry to a writer, in order. */
  void list(Entries entries);

  @Override
  default void write(TypedBuffer memory, Tier tier) {
    Entries entries = new Entries(memory.bytes());
    list(entries);
    entries.flush();
  }

  /** Collects entries, and copies them a block at a time. */
  final class Entries {
    private final MemorySegment memory;
    private final int[] block = new int[1024];
    private long written;
    private int count;

    private Entries(MemorySegment memory) {
      this.memory = memory;
    }

    void add(int offset) {
      if (count == block.length) {
        flush();
      }
      block[count++] = offset;
    }

    /** Adds the offset of a position, from its image, row and column. */
    void add(int image, int row, int column, int stride) {
      add(
          row == AxisOffsets.GAP || column == AxisOffsets.GAP
              ? -1
              : (image + row + column) * stride);
    }

    private void flush() {
      MemorySegment.copy(block, 0, memory, JAVA_INT, written * Integer.BYTES, count);
      written += count;
      count = 0;
    }
  }

  /** Lists in turn, each with the offsets of several axes of one size side by side. */
  record OfAxes(List<List<AxisOffsets>> lists) implements OffsetTable {
    @Override
    public long countWords(Tier tier) {
      return lists.stream().mapToLong(list -> (long) list.size() * list.getFirst().size()).sum();
    }

    @Override
    public void list(Entries entries) {
      for (List<AxisOffsets> list : lists) {
        for (int index = 0; index < list.getFirst().size(); index++) {
          for (AxisOffsets axis : list) {
            int offset = axis.at(index);
            entries.add(offset == AxisOffsets.GAP ? -1 : offset);
          }
        }
      }
    }
  }

  /**
   * For each output of a window, each tap's input.
   *
   * @param byTap whether it is instead each output's own position, and then a list for each tap
   * @param sorted whether outputs whose taps have the same gaps stand together
   */
  record OfWindow(Window window, int stride, boolean byTap, boolean sorted) implements OffsetTable {
    @Override
    public long countWords(Tier tier) {
      return (long) window.outputs() * (window.taps() + (byTap ? 1 : 0));
    }

    @Override
    public void list(Entries entries) {
      Collection<List<Integer>> down = classes(window.vertical());
      Collection<List<Integer>> across = classes(window.horizontal());
      int[] ys = window.vertical().sources().offsets(0, window.vertical().sources().size());
      int[] xs = window.horizontal().sources().offsets(0, window.horizontal().sources().size());
      for (int first = byTap ? -1 : 0; first < (byTap ? window.taps() : 1); first++) {
        for (List<Integer> rows : down) {
          for (List<Integer> columns : across) {
            list(entries, rows, columns, ys, xs, first);
          }
        }
      }
    }

    /** Lists one tap, or all from the first; tap -1 is the output's own position. */
    private void list(
        Entries entries, List<Integer> rows, List<Integer> columns, int[] ys, int[] xs, int first) {
      int height = window.vertical().count();
      int width = window.horizontal().count();
      for (int image = 0; image < window.images().size(); image++) {
        int start = window.images().at(image);
        for (int row : rows) {
          for (int column : columns) {
            if (first < 0) {
              entries.add((image * (ys.length / height) + row) * (xs.length / width) + column);
            }
            for (int tap = Math.max(0, first); tap < (byTap ? first + 1 : height * width); tap++) {
              entries.add(
                  start, ys[row * height + tap / width], xs[column * width + tap % width], stride);
            }
          }
        }
      }
    }

    private Collection<List<Integer>> classes(Window.Taps taps) {
      Map<BitSet, List<Integer>> classes = new LinkedHashMap<>();
      for (int output = 0; output < taps.outputs(); output++) {
        BitSet gaps = new BitSet();
        for (int tap = 0; sorted && tap < taps.count(); tap++) {
          gaps.set(tap, taps.source(output, tap) == AxisOffsets.GAP);
        }
        classes.computeIfAbsent(gaps, _ -> new ArrayList<>()).add(output);
      }
      return classes.values();
    }
  }

  /** For each entry of a window, the bits of its weight. */
  record WeightsOfWindow(Window window, Matrix down, Matrix across) implements OffsetTable {
    @Override
    public long countWords(Tier tier) {
      return (long) window.outputs() * window.taps();
    }

    @Override
    public void list(Entries entries) {
      float[] xs = across.toArray();
      for (int row = 0; row < window.images().size() * down.rows(); row++) {
        float[] ys = down.row(row % down.rows());
        for (int first = 0; first < xs.length; first += across.columns()) {
          for (float y : ys) {
            for (int x = 0; x < across.columns(); x++) {
              entries.add(Float.floatToRawIntBits(y * xs[first + x]));
            }
          }
        }
      }
    }
  }
}
