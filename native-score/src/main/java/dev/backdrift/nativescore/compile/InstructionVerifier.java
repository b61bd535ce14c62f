package dev.backdrift.nativescore.compile;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.binding.Structures;
import dev.backdrift.nativescore.compile.Instruction.AccessPattern;
import dev.backdrift.nativescore.compile.Instruction.Operand;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Checks that an instruction reaches nothing beyond its operands. It reads tables from the packed
 * weights, just as the engine will, and shares no code with what wrote them.
 */
final class InstructionVerifier {
  private static final int BLOCK = 4096;

  private final BufferAllocator allocator;
  private final int lanes;

  /** Many convolutions share a large table. */
  private final Map<List<Long>, Bounds> scanned = new HashMap<>();

  private record Bounds(long low, long high) {
    Bounds plus(Bounds other) {
      return new Bounds(low + other.low, high + other.high);
    }

    /** Leaves out padding. */
    Bounds filled() {
      return new Bounds(0, Math.max(0, high));
    }

    static Bounds steps(long count, long step) {
      return new Bounds(Math.min(0, (count - 1) * step), Math.max(0, (count - 1) * step));
    }
  }

  InstructionVerifier(BufferAllocator allocator) {
    this.allocator = allocator;
    lanes = allocator.tier().lanes();
  }

  void check(Instruction i) {
    boolean valid =
        i.width > 0 && i.taps > 0 && i.groups > 0 && i.in.size() <= Structures.INPUTS && fits(i);
    for (Operand operand : i.operands()) {
      BufferSlice slice = operand.slice();
      valid &=
          slice.buffer().space != MemorySpace.WEIGHTS
              || slice.start() + slice.span()
                  <= allocator.getMemory(slice.buffer()).byteSize() / Float.BYTES;
    }
    if (!valid) {
      throw new IllegalStateException("the compiler made an invalid instruction: " + i);
    }
  }

  /** Returns whether factors that were packed turned out to change nothing. */
  boolean isAllOnes(@Nullable Operand factors) {
    return factors != null
        && IntStream.range(0, factors.slice().channels())
            .allMatch(at -> entry(factors, at) == Float.floatToRawIntBits(1));
  }

  private boolean fits(Instruction i) {
    long width = i.width;
    boolean writesOwn = has(i, i.out, width) && i.out.slice().positions() == i.positions;
    return switch (i.opcode) {
      case DENSE -> dense(i);
      case ROUND_TO_INT16 ->
          i.extent > 0
              && has(i, in(i, 0), (i.groups - 1L) * i.pitch + i.extent)
              && i.outPitch > Math.ceilDiv(i.extent, 2)
              && has(i, i.out, (long) i.groups * i.outPitch)
              && (in(i, 1) == null || holds(in(i, 1), (long) i.groups * i.extent));
      case TO_TILES -> {
        long values = (i.function + 2L) * (i.function + 2);
        yield isTile(i)
            && i.pitch >= NativeMemory.roundUp(width, lanes)
            && has(i, i.out, values * i.pitch)
            && reaches(in(i, 0), scan(in(i, 1), 0, i.positions * values, 1).filled(), width)
            && holds(in(i, 2), width);
      }
      case FROM_TILES -> {
        long values = (i.function + 2L) * (i.function + 2);
        long last = scan(in(i, 1), 0, (long) i.positions * i.function * i.function, 1).high;
        boolean valid = isTile(i) && i.pitch >= width && has(i, in(i, 0), values * i.pitch);
        for (int extra = 3; extra < 6; extra++) {
          valid &= in(i, extra) == null || hasPosition(in(i, extra), last, width);
        }
        yield valid
            && holds(in(i, 2), NativeMemory.roundUp(width, lanes))
            && hasPosition(i.out, last, width);
      }
      case PRODUCT -> product(i);
      case ATTENTION -> attention(i);
      case RESAMPLE -> {
        long entries = (long) i.positions * i.taps;
        yield writesOwn
            && reaches(in(i, 0), scan(in(i, 1), 0, entries, 1).filled(), width)
            && (i.function == 2
                ? holds(in(i, 2), i.taps * width)
                : in(i, 2) == null || holds(in(i, 2), entries));
      }
      case REARRANGE -> writesOwn && i.extent > 0 && rearrange(i);
      case MOMENTS ->
          i.extent > 0
              && width % i.extent == 0
              && i.pitch > 0
              && i.pitch % i.extent == 0
              && (i.positions - 1L) * i.pitch < width
              && hasPosition(in(i, 0), i.taps - 1, width)
              && holds(i.out, 2 * width);
      case LOOKUP ->
          writesOwn && has(i, in(i, 0), 1) && i.extent > 0 && holds(in(i, 1), i.extent * width);
      case UNARY, COPY -> writesOwn && has(i, in(i, 0), width);
      case BINARY -> writesOwn && elements(i, 2);
      case SELECT -> writesOwn && elements(i, 3);
      case AFFINE -> writesOwn && elements(i, i.function == 1 || i.function == 2 ? 3 : 4);
      case SUM, LARGEST -> writesOwn && i.extent > 0 && has(i, in(i, 0), i.extent * width);
      case SOFTMAX, LAYER_NORM, RMS_NORM ->
          writesOwn
              && i.extent > 0
              && width % i.extent == 0
              && has(i, in(i, 0), width)
              && (in(i, 1) == null || has(i, in(i, 1), width))
              && (in(i, 2) == null || has(i, in(i, 2), width));
    };
  }

  private boolean dense(Instruction i) {
    int scales = (i.function & Instruction.INT16) == 0 ? 0 : 1;
    long padded = i.groups * NativeMemory.roundUp(i.width, lanes);
    long read = (i.groups - 1L) * i.pitch + i.extent + scales;
    long written = (i.groups - 1L) * i.outPitch + i.width;
    Operand packed = in(i, 1);
    boolean valid =
        i.extent > 0
            && i.pitch >= 0
            && i.outPitch >= i.width
            && packed != null
            && packed.slice().start() % lanes == 0
            && holds(packed, padded * i.taps * i.extent)
            && (in(i, 2) == null ? scales == 0 : holds(in(i, 2), (1 + scales) * padded))
            && has(i, i.out, written)
            && i.out.slice().positions() == i.positions;
    for (int extra = 3; extra < 6; extra++) {
      valid &= in(i, extra) == null || has(i, in(i, extra), written);
    }
    if (in(i, 6) == null) {
      return valid && i.taps == 1 && has(i, in(i, 0), read);
    }
    Bounds numbers = scan(in(i, 6), 0, i.positions, 1);
    return valid
        && i.count == i.positions
        && reaches(in(i, 0), scan(in(i, 6), i.count, (long) i.count * i.taps, 1).filled(), read)
        && holds(in(i, 7), read)
        && numbers.low >= 0
        && numbers.high < i.positions
        && (i.out.access() == AccessPattern.RENUMBERED || counts(in(i, 6), i.positions));
  }

  private boolean rearrange(Instruction i) {
    boolean transposes = i.function == TableEmitter.POSITIONS;
    int run = transposes ? 1 : i.extent;
    Bounds channels = scan(in(i, 1), 0, i.width / run, 1).filled();
    long length = i.function == TableEmitter.RUNS ? run : 1;
    Operand table = in(i, 2);
    if (table == null) {
      return i.width % run == 0 && !transposes && has(i, in(i, 0), channels.high + length);
    }
    Bounds positions = scan(table, 0, i.positions, 1);
    boolean valid =
        i.width % run == 0 && reaches(in(i, 0), positions.filled().plus(channels), length);
    for (int at = 0; valid && transposes && at < i.positions; at++) {
      valid =
          positions.low >= 0
              && (at % i.extent == 0 || entry(table, at) == entry(table, at - 1) + 1);
    }
    return valid;
  }

  private boolean product(Instruction i) {
    Operand tables = in(i, 2);
    long rows = 3L * i.groups;
    boolean byColumns = i.function != 0;
    Bounds left = scan(tables, 0, i.groups, 3).plus(scan(tables, rows, i.count, 2));
    Bounds lines = scan(tables, rows + 2L * i.count, byColumns ? i.width : i.extent, 1);
    return i.extent > 0
        && i.positions == (long) i.groups * Math.ceilDiv(i.width, Instruction.UNIT)
        && reaches(in(i, 0), left.plus(Bounds.steps(i.extent, i.pitch)), 1)
        && reaches(
            in(i, 1), scan(tables, 1, i.groups, 3).plus(lines), byColumns ? i.extent : i.width)
        && reaches(
            i.out, scan(tables, 2, i.groups, 3).plus(scan(tables, rows + 1, i.count, 2)), i.width)
        && holds(in(i, 3), (long) Math.min(TableEmitter.SLAB, i.extent) * Instruction.UNIT);
  }

  private boolean attention(Instruction i) {
    Operand tables = in(i, 5);
    long queries = 6L * i.groups;
    long keys = queries + 2L * i.count;
    IntFunction<Bounds> heads = column -> scan(tables, column, i.groups, 6);
    boolean valid =
        i.extent > 0
            && i.positions == (long) i.groups * Math.ceilDiv(i.count, Instruction.UNIT)
            && reaches(in(i, 0), heads.apply(0).plus(scan(tables, queries, i.count, 2)), i.extent)
            && reaches(in(i, 1), heads.apply(1).plus(scan(tables, keys, i.taps, 3)), i.extent)
            && reaches(in(i, 2), heads.apply(2).plus(Bounds.steps(i.taps, i.pitch)), i.width)
            && reaches(i.out, heads.apply(5).plus(scan(tables, queries + 1, i.count, 2)), i.width)
            && holds(in(i, 6), (i.extent + (long) i.width + TableEmitter.KEYS) * Instruction.UNIT);
    for (int index = 3; index < 5; index++) {
      Operand mask = in(i, index);
      Bounds starts = heads.apply(index).plus(scan(tables, keys + index - 2, i.taps, 3));
      valid &= mask == null || reaches(mask, starts, mask.broadcast() ? 1 : i.count);
    }
    return valid;
  }

  private static boolean isTile(Instruction i) {
    return i.function == 2 || i.function == 4;
  }

  private static boolean elements(Instruction i, int count) {
    boolean valid = i.in.size() == count;
    for (Operand input : i.in) {
      valid &= input != null && has(i, input, input.broadcast() ? 1 : i.width);
    }
    return valid;
  }

  private static @Nullable Operand in(Instruction i, int index) {
    return index < i.in.size() ? i.in.get(index) : null;
  }

  /** Returns whether an operand has {@code channels} at each of the instruction's positions. */
  private static boolean has(Instruction i, @Nullable Operand operand, long channels) {
    return operand != null
        && (operand.access() == AccessPattern.OWN || operand.access() == AccessPattern.RENUMBERED)
        && operand.slice().channels() >= channels
        && (operand.slice().positions() == i.positions || operand.slice().positions() == 1);
  }

  private static boolean hasPosition(@Nullable Operand operand, long position, long channels) {
    long stride =
        operand == null || operand.slice().positions() == 1 ? 0 : operand.slice().stride();
    return reaches(operand, new Bounds(0, position * stride), channels);
  }

  private static boolean holds(@Nullable Operand operand, long floats) {
    return reaches(operand, new Bounds(0, 0), floats);
  }

  private static boolean reaches(@Nullable Operand operand, Bounds starts, long length) {
    return operand != null
        && (operand.access() == AccessPattern.WHOLE || operand.access() == AccessPattern.WORK)
        && starts.low >= 0
        && starts.high + length <= operand.slice().span();
  }

  /** Returns the bounds of entries that lie a step apart in a table. */
  private Bounds scan(@Nullable Operand table, long first, long count, int step) {
    if (table == null
        || table.slice().buffer().space != MemorySpace.WEIGHTS
        || table.slice().buffer().weightsKey != null
        || count < 1
        || !holds(table, first + (count - 1) * step + 1)) {
      throw new IllegalStateException("the compiler made a table that is too short");
    }
    long start = table.slice().start() + first;
    List<Long> key = List.of(start, count, (long) step);
    Bounds bounds = scanned.get(key);
    if (bounds == null) {
      MemorySegment memory = allocator.getMemory(table.slice().buffer());
      int low = Integer.MAX_VALUE;
      int high = Integer.MIN_VALUE;
      int together = (int) Math.min(count, Math.max(1, BLOCK / step));
      int[] block = new int[(together - 1) * step + 1];
      for (long done = 0; done < count; done += together) {
        int length = (int) (Math.min(together, count - done) - 1) * step + 1;
        MemorySegment.copy(
            memory, JAVA_INT, (start + done * step) * Integer.BYTES, block, 0, length);
        for (int at = 0; at < length; at += step) {
          low = Math.min(low, block[at]);
          high = Math.max(high, block[at]);
        }
      }
      bounds = new Bounds(low, high);
      scanned.put(key, bounds);
    }
    return bounds;
  }

  private boolean counts(@Nullable Operand table, int count) {
    return table != null && IntStream.range(0, count).allMatch(at -> entry(table, at) == at);
  }

  private int entry(Operand table, long index) {
    return allocator
        .getMemory(table.slice().buffer())
        .getAtIndex(JAVA_INT, table.slice().start() + index);
  }
}
