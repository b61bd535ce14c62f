package dev.backdrift.nativescore.weights;

import static dev.backdrift.nativescore.data.Unsupported.require;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.data.TypedBuffer;
import dev.backdrift.nativescore.network.Extent;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashMap;
import java.util.Map;

/** Reserves memory for constants, in the order of their use, and later writes them. */
public final class ConstantLayout {
  public static final String TOO_MANY_WEIGHTS =
      "its weights are over 16 GB, or one layer's over 4 GB, the native engine's limits";

  private static final long MAX_WORDS = 1L << 32;

  /** Tables do not grow with the file, so a small file could ask for any amount of them. */
  private static final long MAX_TABLE_WORDS = 1 << 27;

  private final Tier tier;
  private final Map<PackedConstant, Long> starts = new LinkedHashMap<>();
  private long words;
  private long tableWords;

  public ConstantLayout(Tier tier) {
    this.tier = tier;
  }

  /** Returns the word at which something will lie. */
  public long addConstant(PackedConstant packed) {
    Long start = starts.get(packed);
    if (start == null) {
      start = reserveWords(packed.countWords(tier));
      starts.put(packed, start);
      tableWords += packed instanceof OffsetTable ? packed.countWords(tier) : 0;
      require(tableWords <= MAX_TABLE_WORDS, "its tables of offsets would take over 512 MB");
    }
    return start;
  }

  /** Returns the start of words that the caller fills. */
  public long reserveWords(long count) {
    long start = NativeMemory.roundUp(words, NativeMemory.LINE);
    words = start + count;
    require(count <= Extent.MAX_WIDTH && words <= MAX_WORDS, TOO_MANY_WEIGHTS);
    return start;
  }

  /** Writes everything into new memory. */
  public MemorySegment write(Arena arena) {
    MemorySegment memory = NativeMemory.floats(words, arena);
    starts.keySet().forEach(packed -> packed.write(slice(memory, packed), tier));
    return memory;
  }

  /** Returns the part of the written memory that holds a constant. */
  TypedBuffer slice(MemorySegment memory, PackedConstant packed) {
    return new TypedBuffer(
        TensorType.FLOAT,
        memory.asSlice(addConstant(packed) * Float.BYTES, packed.countWords(tier) * Float.BYTES));
  }
}
