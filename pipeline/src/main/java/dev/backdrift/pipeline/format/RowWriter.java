package dev.backdrift.pipeline.format;

import dev.backdrift.sampler.Tile;
import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * Encodes one output as heap buffers, which the caller appends. A row's bytes must not depend on
 * the tile or on earlier rows: a resumed job appends to what another writer encoded.
 */
public interface RowWriter {

  /** Returns the bytes that come before this many rows. */
  ByteBuffer encodeHeader(long rowCount);

  /**
   * Starts encoding a tile. Several threads may call this at once. The results are evaluated one at
   * a time, in row order, when the tile's arrays are no longer valid.
   */
  Supplier<ByteBuffer> encodeRows(Tile tile);

  /**
   * Returns a hash of what these rows copy from an input file beyond the model's values, if any.
   */
  default Optional<String> hashCopiedCells(long firstRow, long rowCount) {
    return Optional.empty();
  }
}
