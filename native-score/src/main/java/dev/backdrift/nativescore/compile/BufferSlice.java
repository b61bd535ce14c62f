package dev.backdrift.nativescore.compile;

import static dev.backdrift.nativescore.data.Unsupported.requireAtMost;

import dev.backdrift.nativescore.network.Extent;
import dev.backdrift.nativescore.weights.PackedWeights;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Where a value lies in a row of a buffer.
 *
 * @param offset the floats from the start of the buffer's row
 * @param stride the floats from one position to the next
 */
public record BufferSlice(Buffer buffer, int offset, int positions, int channels, int stride) {

  /** Checks that the slice lies within its buffer. */
  public BufferSlice {
    Objects.checkFromIndexSize(
        offset, (positions - 1L) * stride + channels, (long) buffer.positions * buffer.stride);
  }

  /** Returns all of a new buffer. */
  static BufferSlice of(MemorySpace space, long start, int positions, int channels, int stride) {
    return new BufferSlice(
        new Buffer(space, start, positions, stride, null), 0, positions, channels, stride);
  }

  BufferSlice sliceChannels(int from, int count) {
    Objects.checkFromIndexSize(from, count, channels);
    return new BufferSlice(buffer, offset + from, positions, count, stride);
  }

  BufferSlice slicePositions(int from, int count) {
    Objects.checkFromIndexSize(from, count, positions);
    return new BufferSlice(buffer, offset + from * stride, count, channels, stride);
  }

  /** Returns a range of a slice without gaps, under another extent. */
  BufferSlice reshapeRange(int from, Extent extent) {
    if (hasGaps()) {
      throw new IllegalStateException("the compiler regrouped a value with gaps");
    }
    return new BufferSlice(
        buffer, offset + from, extent.positions(), extent.channels(), extent.channels());
  }

  boolean hasGaps() {
    return positions > 1 && stride != channels;
  }

  /** Returns the floats from the first value to the last. */
  long span() {
    return (positions - 1L) * stride + channels;
  }

  /** Returns the first value's distance from the start of a row of the space. */
  public long start() {
    return buffer.start + offset;
  }

  /** Returns whether each position lies within the buffer's own position of that number. */
  boolean keepsPositions() {
    return positions == buffer.positions
        && (positions == 1 || (stride == buffer.stride && offset + channels <= stride));
  }

  /** Floats of a space that are reserved together. Equal only to itself. */
  static final class Buffer {
    final MemorySpace space;
    final long start;
    final int positions;
    final int stride;

    /** For a buffer that lies in the weight store, its key there. */
    final PackedWeights.@Nullable Key weightsKey;

    Buffer(
        MemorySpace space,
        long start,
        int positions,
        int stride,
        PackedWeights.@Nullable Key weightsKey) {
      this.weightsKey = weightsKey;
      requireAtMost(
          "the padded element count of a row", (double) positions * stride, Extent.MAX_WIDTH);
      this.space = space;
      this.start = start;
      this.positions = positions;
      this.stride = stride;
    }
  }
}
