package dev.backdrift.nativescore.rewrite;

import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;

/** A cubic in one value, by its coefficients from the constant up; all NaN for anything else. */
record Polynomial(double c0, double c1, double c2, double c3) {
  private static final int MAX_DEPTH = 6;
  private static final Polynomial NONE =
      new Polynomial(Double.NaN, Double.NaN, Double.NaN, Double.NaN);

  /** Authors write constants such as the root of 2 to about six digits. */
  private static final double TOLERANCE = 5e-6;

  static Polynomial of(Value value, Value x) {
    return of(value, x, 0);
  }

  /** Returns whether this is {@code linear x + cubic x^3}. */
  boolean isOdd(double linear, double cubic) {
    return c0 == 0
        && c2 == 0
        && Math.abs(c1 - linear) <= TOLERANCE * Math.abs(linear)
        && Math.abs(c3 - cubic) <= TOLERANCE * Math.abs(cubic);
  }

  private static Polynomial of(Value value, Value x, int depth) {
    if (value.equals(x)) {
      return new Polynomial(0, 1, 0, 0);
    }
    if (depth < MAX_DEPTH && value.operation() instanceof Binary binary) {
      Polynomial left = of(binary.left(), x, depth + 1);
      if (Double.isNaN(left.c0)) {
        return NONE;
      }
      return switch (binary.function()) {
        case ADD -> left.plus(of(binary.right(), x, depth + 1));
        case MUL -> left.times(of(binary.right(), x, depth + 1));
        case DIV -> left.times(number(1.0 / Graphs.asScalar(binary.right())));
        default -> NONE;
      };
    }
    Value negated = depth < MAX_DEPTH ? Graphs.matchUnary(value, UnaryFunction.NEG) : null;
    return negated == null
        ? number(Graphs.asScalar(value))
        : of(negated, x, depth + 1).times(number(-1));
  }

  private static Polynomial number(double number) {
    return Double.isFinite(number) ? new Polynomial(number, 0, 0, 0) : NONE;
  }

  private Polynomial plus(Polynomial p) {
    return new Polynomial(c0 + p.c0, c1 + p.c1, c2 + p.c2, c3 + p.c3);
  }

  private Polynomial times(Polynomial p) {
    if (degree() + p.degree() > 3) {
      return NONE;
    }
    return new Polynomial(
        c0 * p.c0,
        c0 * p.c1 + c1 * p.c0,
        c0 * p.c2 + c1 * p.c1 + c2 * p.c0,
        c0 * p.c3 + c1 * p.c2 + c2 * p.c1 + c3 * p.c0);
  }

  private int degree() {
    return c3 != 0 ? 3 : c2 != 0 ? 2 : c1 != 0 ? 1 : 0;
  }
}
