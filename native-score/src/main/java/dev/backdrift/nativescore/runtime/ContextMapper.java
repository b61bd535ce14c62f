package dev.backdrift.nativescore.runtime;

import java.lang.foreign.MemorySegment;

/** Sorts a workspace's rows by their conditions. Used by one thread at a time. */
sealed interface ContextMapper permits LabelContextMapper, HashContextMapper {
  /** Writes each row's context into the map, and returns how many contexts must be computed. */
  int assignContexts(int rows, MemorySegment map);
}
