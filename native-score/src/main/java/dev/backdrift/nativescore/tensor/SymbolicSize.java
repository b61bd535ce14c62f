package dev.backdrift.nativescore.tensor;

import static dev.backdrift.nativescore.data.Unsupported.BATCH_SIZE;
import static dev.backdrift.nativescore.data.Unsupported.refuse;
import static dev.backdrift.nativescore.data.Unsupported.require;

import dev.backdrift.nativescore.network.BinaryFunction;

/** The integer {@code offset + slope * rows}, for any number of rows from 1 up. */
public record SymbolicSize(double offset, double slope) {

  public boolean dependsOnBatch() {
    return slope != 0;
  }

  /** Returns the size for one row, which must be a fixed size or a multiple of the batch. */
  public int perRow() {
    require(slope == 0 || (offset == 0 && slope > 0), BATCH_SIZE);
    return (int) (offset + slope);
  }

  /** Applies a function, if its result has this form for every batch. */
  public SymbolicSize apply(BinaryFunction function, SymbolicSize other) {
    return switch (function) {
      case ADD -> new SymbolicSize(offset + other.offset, slope + other.slope);
      case SUB -> new SymbolicSize(offset - other.offset, slope - other.slope);
      case MUL -> {
        require(!dependsOnBatch() || !other.dependsOnBatch(), BATCH_SIZE);
        yield new SymbolicSize(offset * other.offset, slope * other.offset + offset * other.slope);
      }
      case DIV -> dividedBy(other);
      case MAX -> isAtMost(other) ? other : requireThat(other.isAtMost(this));
      case MIN -> other.isAtMost(this) ? other : requireThat(isAtMost(other));
      case LESS -> toBoolean(isLessThan(other), other.isAtMost(this));
      case LESS_OR_EQUAL -> toBoolean(isAtMost(other), other.isLessThan(this));
      case EQUAL ->
          toBoolean(
              isAtMost(other) && other.isAtMost(this), isLessThan(other) || other.isLessThan(this));
      default -> throw refuse(BATCH_SIZE);
    };
  }

  public boolean isAtMost(SymbolicSize other) {
    return slope <= other.slope && offset + slope <= other.offset + other.slope;
  }

  private boolean isLessThan(SymbolicSize other) {
    return new SymbolicSize(offset + 1, slope).isAtMost(other);
  }

  private SymbolicSize dividedBy(SymbolicSize other) {
    if (other.dependsOnBatch()) {
      require(offset == 0 && other.offset == 0, BATCH_SIZE);
      return new SymbolicSize((double) (long) (slope / other.slope), 0);
    }
    // Truncation drops the remainder of a positive offset, as in chunk's (2 * rows + 1) / 2.
    boolean positive = offset > 0 && slope > 0 && other.offset > 0;
    require((positive || offset % other.offset == 0) && slope % other.offset == 0, BATCH_SIZE);
    return new SymbolicSize(Math.floor(offset / other.offset), slope / other.offset);
  }

  private SymbolicSize requireThat(boolean holds) {
    require(holds, BATCH_SIZE);
    return this;
  }

  private static SymbolicSize toBoolean(boolean always, boolean never) {
    require(always || never, BATCH_SIZE);
    return new SymbolicSize(always ? 1 : 0, 0);
  }
}
