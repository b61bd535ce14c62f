package dev.backdrift.nativescore.tensor;

import dev.backdrift.nativescore.network.BinaryFunction;
import dev.backdrift.nativescore.network.UnaryFunction;

/**
 * The functions that sizes and weights are computed with, in the same bits on every machine. The
 * engine evaluates any other function of a constant.
 */
public final class ConstantFunctions {
  private ConstantFunctions() {}

  public static boolean isFoldable(UnaryFunction function) {
    return switch (function) {
      case ABS, NEG, SIGN, FLOOR, CEIL, ROUND, TRUNC, SQRT, RECIPROCAL, EXP, LOG, SIN, COS -> true;
      case RELU, TANH, SIGMOID -> true;
      default -> false;
    };
  }

  public static double apply(UnaryFunction function, double x) {
    return switch (function) {
      case ABS -> Math.abs(x);
      case NEG -> -x;
      case SIGN -> Math.signum(x);
      case FLOOR -> Math.floor(x);
      case CEIL -> Math.ceil(x);
      case ROUND -> Math.rint(x);
      case TRUNC -> x < 0 ? Math.ceil(x) : Math.floor(x);
      case SQRT -> Math.sqrt(x);
      case RECIPROCAL -> 1 / x;
      case EXP -> StrictMath.exp(x);
      case LOG -> StrictMath.log(x);
      case SIN -> StrictMath.sin(x);
      case COS -> StrictMath.cos(x);
      case RELU -> Math.max(x, 0);
      case TANH -> StrictMath.tanh(x);
      case SIGMOID -> 1 / (1 + StrictMath.exp(-x));
      default -> throw new IllegalStateException(function + " is not folded");
    };
  }

  public static double apply(BinaryFunction function, double a, double b) {
    return switch (function) {
      case ADD -> a + b;
      case SUB -> a - b;
      case MUL -> a * b;
      case DIV -> a / b;
      case MIN -> Math.min(a, b);
      case MAX -> Math.max(a, b);
      case POW -> StrictMath.pow(a, b);
      case PRELU -> a < 0 ? a * b : a;
      case LESS -> a < b ? 1 : 0;
      case LESS_OR_EQUAL -> a <= b ? 1 : 0;
      case EQUAL -> a == b ? 1 : 0;
    };
  }
}
