package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.MIXES_ROWS;

/** A reshape has a literal batch size from tracing, while the inputs' batch axis is dynamic. */
public final class TracedBatchException extends RuntimeException {
  private final int rows;

  TracedBatchException(int rows) {
    super(MIXES_ROWS);
    this.rows = rows;
  }

  /** Returns the size for which the graph may hold. */
  public int rows() {
    return rows;
  }
}
