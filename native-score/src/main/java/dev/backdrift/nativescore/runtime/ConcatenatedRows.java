package dev.backdrift.nativescore.runtime;

import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;

/**
 * Presents several matrices as one whose rows are theirs, concatenated: the C engine has one state
 * and one output. A single matrix is used in place.
 */
final class ConcatenatedRows {
  final MemorySegment memory;
  private final MemorySegment[] buffers;
  private final long[] rowBytes;
  private final long totalRowBytes;

  ConcatenatedRows(
      List<Signature.Condition> tensors, List<MemorySegment> buffers, int rowCount, Arena arena) {
    int count = tensors.size();
    require(buffers.size() == count, "expected %d buffers, got %d", count, buffers.size());
    this.buffers = buffers.toArray(MemorySegment[]::new);
    rowBytes = tensors.stream().mapToLong(tensor -> (long) tensor.width() * Float.BYTES).toArray();
    totalRowBytes = Arrays.stream(rowBytes).sum();
    memory =
        count == 1
            ? buffers.getFirst()
            : NativeMemory.floats(rowCount * totalRowBytes / Float.BYTES, arena);
  }

  /** Copies rows from the matrices to {@link #memory}. */
  void gatherRows(int rowCount) {
    copyRows(rowCount, true);
  }

  /** Copies rows from {@link #memory} to the matrices. */
  void scatterRows(int rowCount) {
    copyRows(rowCount, false);
  }

  private void copyRows(int rowCount, boolean gather) {
    for (int row = 0; buffers.length > 1 && row < rowCount; row++) {
      long offset = row * totalRowBytes;
      for (int i = 0; i < buffers.length; offset += rowBytes[i++]) {
        if (gather) {
          MemorySegment.copy(buffers[i], row * rowBytes[i], memory, offset, rowBytes[i]);
        } else {
          MemorySegment.copy(memory, offset, buffers[i], row * rowBytes[i], rowBytes[i]);
        }
      }
    }
  }
}
