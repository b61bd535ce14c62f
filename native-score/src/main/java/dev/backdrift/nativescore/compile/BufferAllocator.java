package dev.backdrift.nativescore.compile;

import static dev.backdrift.nativescore.data.Unsupported.require;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.compile.Instruction.Operand;
import dev.backdrift.nativescore.network.Extent;
import dev.backdrift.nativescore.weights.ConstantLayout;
import dev.backdrift.nativescore.weights.PackedConstant;
import dev.backdrift.nativescore.weights.PackedWeights;
import dev.backdrift.nativescore.weights.WeightStore;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;

/** Hands out the memory of every space. It stops changing once a network is compiled. */
final class BufferAllocator {
  /** The most floats that one row may need in one space. */
  private static final int MAX_ROW = 1 << 27;

  /** Positions whose distance is a multiple of this would collide in one cache set. */
  private static final int CACHE_WAY = 256;

  private final WeightStore store;
  private final ConstantLayout constantLayout;
  private final Map<PackedWeights.Key, PackedWeights> requiredWeights = new LinkedHashMap<>();
  private final Map<MemorySpace, Long> used = new EnumMap<>(MemorySpace.class);

  private Map<PackedWeights.Key, WeightStore.Entry> weights = Map.of();
  private MemorySegment constants = MemorySegment.NULL;
  private boolean finiteWeights;

  BufferAllocator(WeightStore store) {
    this.store = store;
    constantLayout = new ConstantLayout(store.tier());
  }

  Tier tier() {
    return store.tier();
  }

  /** Reserves a value without gaps. */
  BufferSlice reserve(MemorySpace space, Extent extent) {
    long width = (long) extent.positions() * extent.channels();
    long start = 0;
    if (space == MemorySpace.WEIGHTS) {
      start = constantLayout.reserveWords(width);
    } else if (space != MemorySpace.SCRATCH) {
      start =
          NativeMemory.roundUp(
              used.getOrDefault(space, 0L), width >= NativeMemory.LINE ? NativeMemory.LINE : 1);
      used.put(space, requireFits(start + width));
    }
    return BufferSlice.of(space, start, extent.positions(), extent.channels(), extent.channels());
  }

  /**
   * Returns a scratch buffer, which {@link ScratchLayout} will assign. Its positions lie without
   * gaps, so that functions fill their vectors, unless they are to start on cache lines.
   */
  static BufferSlice scratch(int positions, long channels, boolean aligned) {
    long padded = NativeMemory.roundUp(requireFits(channels), NativeMemory.LINE);
    long stride =
        padded % CACHE_WAY == 0
            ? padded + NativeMemory.LINE
            : aligned && channels > NativeMemory.LINE ? padded : channels;
    return BufferSlice.of(MemorySpace.SCRATCH, 0, positions, (int) channels, (int) stride);
  }

  /** Reserves a constant that belongs to this executable alone, as one long position. */
  BufferSlice addConstant(PackedConstant packed) {
    long start = constantLayout.addConstant(packed);
    int words = (int) packed.countWords(tier());
    return BufferSlice.of(MemorySpace.WEIGHTS, start, 1, words, words);
  }

  /** Reserves weights that are shared through the store, as one long position. */
  BufferSlice addWeights(PackedWeights packed) {
    PackedWeights.Key key = packed.toKey();
    requiredWeights.putIfAbsent(key, packed);
    long words = packed.countWords(tier());
    require(words <= Extent.MAX_WIDTH, ConstantLayout.TOO_MANY_WEIGHTS);
    var buffer = new BufferSlice.Buffer(MemorySpace.WEIGHTS, 0, 1, (int) words, key);
    return new BufferSlice(buffer, 0, 1, buffer.stride, buffer.stride);
  }

  /** Reserves a constant as an operand: in the store if it can be shared. */
  Operand addOperand(PackedConstant packed) {
    return Operand.whole(
        packed instanceof PackedWeights shared ? addWeights(shared) : addConstant(packed));
  }

  /** Packs all that was reserved, and returns the base of {@link MemorySpace#WEIGHTS}. */
  MemorySegment writeConstants(Arena arena) {
    weights = store.acquire(requiredWeights, arena);
    finiteWeights = weights.values().stream().allMatch(WeightStore.Entry::finite);
    constants = constantLayout.write(arena);
    return constants;
  }

  /** Returns the memory within which a buffer of {@link MemorySpace#WEIGHTS} has its start. */
  MemorySegment getMemory(BufferSlice.Buffer buffer) {
    return buffer.weightsKey == null
        ? constants
        : Objects.requireNonNull(weights.get(buffer.weightsKey)).memory();
  }

  /** Returns a slice's signed byte offset from its space's base. */
  long getByteOffset(BufferSlice slice) {
    return getMemory(slice.buffer()).address() - constants.address() + slice.start() * Float.BYTES;
  }

  /** Returns whether the layers' weights are all finite, so that zero inputs may be skipped. */
  boolean hasFiniteWeights() {
    return finiteWeights;
  }

  /** Returns the floats from one row of a space to the next. */
  int stride(MemorySpace space) {
    long width = used.getOrDefault(space, 0L);
    boolean callers = space == MemorySpace.STATE || space == MemorySpace.OUTPUT;
    return (int)
        (callers || width < NativeMemory.LINE
            ? width
            : NativeMemory.roundUp(width, NativeMemory.LINE));
  }

  static long requireFits(long floats) {
    require(
        floats <= MAX_ROW,
        "a row needs over %d MB of intermediate values, the native engine's limit",
        MAX_ROW >> 18);
    return floats;
  }
}
