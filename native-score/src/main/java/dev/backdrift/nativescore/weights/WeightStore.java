package dev.backdrift.nativescore.weights;

import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.data.TypedBuffer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The packed weights of one network, which its executables share. Thread-safe.
 *
 * <p>Weights that are first needed together are packed into one block, in the order of their use. A
 * block is reference-counted, and freed with the last executable that reads it.
 */
public final class WeightStore {
  private final Tier tier;
  private final Map<PackedWeights.Key, Entry> entries = new HashMap<>();

  /**
   * Packed weights.
   *
   * @param finite false for a layer with a weight that is infinite or NaN
   */
  public record Entry(MemorySegment memory, boolean finite, Block block) {}

  /** It has no reference to the store, so an executable keeps no source of weights reachable. */
  private static final class Block {
    @SuppressWarnings("MustBeClosedChecker") // The last reference closes it.
    final Arena arena = Arena.ofShared();

    final AtomicInteger referenceCount = new AtomicInteger(1);

    boolean tryRetain() {
      return referenceCount.getAndUpdate(count -> count == 0 ? 0 : count + 1) > 0;
    }

    /** Drops one reference when {@code owner} closes. */
    void releaseWith(Arena owner) {
      var _ =
          MemorySegment.NULL.reinterpret(
              owner,
              _ -> {
                if (referenceCount.decrementAndGet() == 0) {
                  arena.close();
                }
              });
    }
  }

  public WeightStore(Tier tier) {
    this.tier = tier;
  }

  public Tier tier() {
    return tier;
  }

  /** Returns the weights, valid until {@code owner} closes, and packs those that are missing. */
  public synchronized Map<PackedWeights.Key, Entry> acquire(
      Map<PackedWeights.Key, PackedWeights> required, Arena owner) {
    entries.values().removeIf(entry -> !entry.memory.scope().isAlive());
    Map<PackedWeights.Key, Entry> acquired = new HashMap<>();
    Map<PackedWeights.Key, PackedWeights> missing = new LinkedHashMap<>();
    required.forEach((key, weights) -> {
      Entry entry = entries.get(key);
      if (entry != null && entry.block.tryRetain()) {
        entry.block.releaseWith(owner);
        acquired.put(key, entry);
      } else {
        missing.put(key, weights);
      }
    });
    if (!missing.isEmpty()) {
      Block block = new Block();
      block.releaseWith(owner);
      ConstantLayout layout = new ConstantLayout(tier);
      missing.values().forEach(layout::addConstant);
      MemorySegment memory = layout.write(block.arena);
      missing.forEach((key, weights) -> {
        TypedBuffer packed = layout.slice(memory, weights);
        boolean finite = !(weights instanceof Float32Panels) || Float32Panels.isFinite(packed);
        acquired.put(key, new Entry(packed.bytes(), finite, block));
      });
      entries.putAll(acquired);
    }
    return acquired;
  }

  /** Returns the size of the packed weights that are in memory. */
  public synchronized long countBytes() {
    return entries.values().stream()
        .map(Entry::memory)
        .filter(memory -> memory.scope().isAlive())
        .mapToLong(MemorySegment::byteSize)
        .sum();
  }
}
