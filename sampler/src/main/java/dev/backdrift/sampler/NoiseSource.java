package dev.backdrift.sampler;

import java.lang.foreign.MemorySegment;

/** Standard normal values in place of the seeded generator. Called from every sampling thread. */
@FunctionalInterface
public interface NoiseSource {

  /**
   * Writes float32 noise for consecutive rows.
   *
   * @param draw 0 for the start, and i + 1 for step i; imputation numbers its blends and passes in
   *     the same sequence
   */
  void fill(long draw, long firstRow, int rows, MemorySegment into);
}
