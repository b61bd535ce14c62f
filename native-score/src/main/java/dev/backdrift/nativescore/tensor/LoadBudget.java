package dev.backdrift.nativescore.tensor;

import static dev.backdrift.nativescore.data.Unsupported.refuse;
import static dev.backdrift.nativescore.data.Unsupported.requireInRange;

import dev.backdrift.nativescore.data.ConstantPool;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;

/**
 * Bounds the work of a load by the size of its files, so that a small graph cannot exhaust memory.
 */
public final class LoadBudget {
  /** The cost of one node of the network, in stored numbers. */
  public static final int NODE_COST = 64;

  private final ConstantPool pool;
  private final long limit;
  private long remaining;

  /** Starts a load, whose large constants lie in the pool. */
  public LoadBudget(long fileBytes, ConstantPool pool) {
    this.pool = pool;
    limit = (1 << 25) + 4 * fileBytes;
    remaining = limit;
  }

  /** Charges for numbers that are about to be stored. */
  public void charge(long elementCount) {
    if (elementCount > remaining) {
      throw refuse(
          "constant folding is too large: %d more elements are needed, but %d remain of the limit of %d"
              .formatted(elementCount, remaining, limit));
    }
    remaining -= elementCount;
  }

  /** Allocates an index array on the heap. */
  public int[] allocateIndices(long count) {
    requireInRange("the index count", (double) count, 0, Shape.MAX_SIZE);
    charge(4 * count);
    return new int[(int) count];
  }

  /** Returns the indices that {@code generator} gives for 0 to {@code count - 1}. */
  public int[] createIndices(long count, IntUnaryOperator generator) {
    int[] indices = allocateIndices(count);
    Arrays.setAll(indices, generator);
    return indices;
  }

  public ConstantPool pool() {
    return pool;
  }
}
