package dev.backdrift.nativescore.tensor;

import static dev.backdrift.nativescore.data.Unsupported.refuse;
import static dev.backdrift.nativescore.data.Unsupported.require;

import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.network.BinaryFunction;
import dev.backdrift.nativescore.network.UnaryFunction;

/**
 * The bounds of integers that the engine holds as floats.
 *
 * @param exact whether the floats are the integers; otherwise those beyond 2^24 may be rounded
 */
public record IntegerRange(double low, double high, boolean exact) {
  /** Float32 holds every integer up to here. */
  public static final double MAX_EXACT = 1 << 24;

  /** For floats, which need no range. */
  public static final IntegerRange ANY =
      new IntegerRange(Double.NEGATIVE_INFINITY, Double.POSITIVE_INFINITY, false);

  /** Far above the levels of any schedule. */
  public static final IntegerRange TIME = within(1 << 20);

  /** Returns exact integers of at most this magnitude. */
  public static IntegerRange within(double bound) {
    return new IntegerRange(-bound, bound, true);
  }

  /** Returns every integer of a type. */
  public static IntegerRange of(TensorType type) {
    double half = Math.scalb(1.0, Byte.SIZE * type.bytes() - 1);
    return switch (type) {
      case BOOL -> new IntegerRange(0, 1, true);
      case UINT8 -> new IntegerRange(0, 255, true);
      default -> type.isIntegral() ? new IntegerRange(-half, half - 1, half < MAX_EXACT) : ANY;
    };
  }

  public double maxMagnitude() {
    return Math.max(-low, high);
  }

  public IntegerRange union(IntegerRange other) {
    return new IntegerRange(
        Math.min(low, other.low), Math.max(high, other.high), exact && other.exact);
  }

  /** Refuses integers that may wrap around in a type, which floats would not do. */
  public IntegerRange requireFits(TensorType type) {
    if (!type.isIntegral()) {
      return ANY;
    }
    require(
        low >= of(type).low && high <= of(type).high,
        "integers from %.0f to %.0f may overflow %s",
        low,
        high,
        type);
    return this;
  }

  private void requireExact(boolean condition, IntegerRange other) {
    require(
        condition,
        "integers of magnitude up to %.0f and %.0f are too large for float32, which is exact up to 2^24",
        maxMagnitude(),
        other.maxMagnitude());
  }

  IntegerRange apply(UnaryFunction function) {
    return switch (function) {
      case NEG -> new IntegerRange(-high, -low, exact);
      case SIGN -> new IntegerRange(Math.signum(low), Math.signum(high), true);
      default -> new IntegerRange(0, maxMagnitude(), exact);
    };
  }

  /** Returns the range of a result, if float32 gives that result or its nearest float. */
  public IntegerRange apply(BinaryFunction function, IntegerRange other) {
    boolean bothExact = exact && other.exact;
    // Rounding cannot carry a large integer across a small one, nor can the two cancel.
    boolean apart = bothExact || Math.min(maxMagnitude(), other.maxMagnitude()) <= MAX_EXACT;
    switch (function) {
      case MIN, MAX -> {
        return union(other);
      }
      case LESS, LESS_OR_EQUAL, EQUAL -> {
        requireExact(apart, other);
        return of(TensorType.BOOL);
      }
      case DIV -> {
        requireExact(Math.max(maxMagnitude(), other.maxMagnitude()) <= MAX_EXACT, other);
        return low >= 0 && other.low >= 0
            ? new IntegerRange(0, high, true)
            : within(maxMagnitude());
      }
      case ADD, SUB -> requireExact(apart, other);
      case MUL -> {}
      default -> throw refuse(function + " requires floating-point operands, got integers");
    }
    double min = Double.POSITIVE_INFINITY;
    double max = Double.NEGATIVE_INFINITY;
    for (int corner = 0; corner < 4; corner++) {
      double result =
          ConstantFunctions.apply(
              function, corner < 2 ? low : high, corner % 2 == 0 ? other.low : other.high);
      min = Math.min(min, result);
      max = Math.max(max, result);
    }
    return new IntegerRange(min, max, bothExact && Math.max(-min, max) <= MAX_EXACT);
  }
}
