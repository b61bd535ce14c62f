package dev.backdrift.nativescore.network;

import static dev.backdrift.nativescore.data.Unsupported.requireAtMost;

/**
 * The table's row at each integer index of one channel. Any other index fails the model's call.
 *
 * @param wraps whether a negative index counts from the end
 */
public record Lookup(Value index, Matrix table, boolean wraps) implements Operation {

  @Override
  public Extent extent() {
    Extent.checkEqual("the channel count of index", index.channels(), 1);
    requireAtMost("the row count of a table with float32 indices", table.rows(), 1 << 24);
    return Extent.of(index.positions(), table.columns());
  }
}
