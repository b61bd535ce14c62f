package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.DIV;
import static dev.backdrift.nativescore.network.BinaryFunction.EQUAL;
import static dev.backdrift.nativescore.network.BinaryFunction.LESS;
import static dev.backdrift.nativescore.network.BinaryFunction.MAX;
import static dev.backdrift.nativescore.network.BinaryFunction.MIN;
import static dev.backdrift.nativescore.network.BinaryFunction.MUL;
import static dev.backdrift.nativescore.network.BinaryFunction.POW;
import static dev.backdrift.nativescore.network.BinaryFunction.SUB;
import static dev.backdrift.nativescore.tensor.Elementwise.apply;

import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.network.BinaryFunction;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.onnx.OnnxNode;
import dev.backdrift.nativescore.tensor.Elementwise;
import dev.backdrift.nativescore.tensor.IntegerRange;
import dev.backdrift.nativescore.tensor.Shape;
import dev.backdrift.nativescore.tensor.Tensor;
import java.util.List;

/** Element-wise operators that take more than one call of a function. */
final class ArithmeticOperators {
  /** The series' remainder at tan(pi / 8) is 3e-9. */
  private static final int ARCTANGENT_TERMS = 9;

  private ArithmeticOperators() {}

  static Tensor fold(BinaryFunction function, List<Tensor> operands) {
    return operands.stream().reduce((left, right) -> left.apply(function, right)).orElseThrow();
  }

  static Tensor not(Tensor input) {
    return input.apply(EQUAL, 0);
  }

  static Tensor isInfinite(NodeCall call) {
    // Nothing equals NaN, which turns one side off.
    double high =
        call.node().integer("detect_positive", 1) == 0 ? Double.NaN : Double.POSITIVE_INFINITY;
    double low =
        call.node().integer("detect_negative", 1) == 0 ? Double.NaN : Double.NEGATIVE_INFINITY;
    return call.floatInput().apply(EQUAL, high).apply(MAX, call.floatInput().apply(EQUAL, low));
  }

  static Tensor cast(Tensor input, TensorType to) {
    TensorType from = input.type();
    if (from == to) {
      return input;
    }
    if (input.hasConstantData()) {
      return Elementwise.castConstant(input, to);
    }
    if (to == TensorType.BOOL) {
      return not(not(input));
    }
    if (!to.isIntegral() || from.isIntegral()) {
      input.range().requireFits(to);
      return input.withType(to);
    }
    require(
        to.bytes() >= Integer.BYTES,
        "a float cast to an integer must be to INT32 or INT64, got %s",
        to);
    Value source = input.source();
    // A float may be any integer. These bounds let small sums pass, but no product or division.
    IntegerRange range =
        source.dependence().state() || source.dependence().conditions()
            ? IntegerRange.within(to == TensorType.INT32 ? 0x1p30 : 0x1p40)
            : IntegerRange.TIME;
    return input.apply(UnaryFunction.TRUNC).withType(to).withRange(range);
  }

  static Tensor mod(NodeCall call) {
    TensorType type = call.input(0).type();
    boolean likeDividend = call.node().integer("fmod", 0) != 0;
    if (type == TensorType.FLOAT && likeDividend) {
      // Every step is exact for such a divisor, as in a phase modulo 1.
      double divisor = call.input(1).toDouble();
      require(
          divisor >= 1
              && divisor == Math.scalb(1.0, Math.getExponent(divisor))
              && Double.isFinite(divisor),
          "a floating-point divisor must be a power of two of at least 1, got %s",
          divisor);
      Tensor quotient = call.input(0).apply(DIV, call.input(1)).apply(UnaryFunction.TRUNC);
      return call.input(0).apply(SUB, quotient.apply(MUL, divisor));
    }
    require(
        type.isIntegral(), "input 0 must be an integer type, or FLOAT with fmod 1, got %s", type);
    Tensor a = call.input(0).withType(TensorType.INT64);
    Tensor b = call.input(1).withType(TensorType.INT64);
    Tensor remainder = a.apply(SUB, a.apply(DIV, b).apply(MUL, b));
    if (!remainder.hasConstantData()) {
      remainder = remainder.withRange(IntegerRange.within(b.range().maxMagnitude()));
    }
    if (!likeDividend) {
      Tensor signsDiffer = remainder.apply(MUL, b.apply(UnaryFunction.SIGN)).apply(LESS, 0);
      remainder = signsDiffer.select(remainder.apply(ADD, b), remainder);
    }
    if (remainder.hasConstantData()) {
      return remainder.withType(type);
    }
    IntegerRange range = (likeDividend ? a : b).range().union(IntegerRange.within(0));
    double bound = b.range().maxMagnitude();
    IntegerRange both =
        new IntegerRange(Math.max(range.low(), -bound), Math.min(range.high(), bound), true);
    return remainder.withType(type).withRange(both);
  }

  static Tensor pow(NodeCall call) {
    Tensor base = call.input(0);
    Tensor exponent = call.input(1);
    if (base.hasConstantData() && exponent.hasConstantData()) {
      return base.apply(POW, exponent);
    }
    double power =
        exponent.isConstant() && exponent.shape().size() == 1 ? exponent.toDouble() : Double.NaN;
    Shape common = Shape.broadcast(List.of(base.shape(), exponent.shape()));
    if (power == 1 || power == 2 || power == 3) {
      Tensor product = base;
      for (int factors = 1; factors < power; factors++) {
        product = product.apply(MUL, base);
      }
      return product.broadcastTo(common);
    }
    require(
        !base.type().isIntegral(), "the exponent of an integer base must be a constant 1, 2 or 3");
    if (Math.abs(power) == 0.5 || power == -1) {
      Tensor root = power == -1 ? base : base.apply(UnaryFunction.SQRT);
      return (power < 0 ? root.apply(UnaryFunction.RECIPROCAL) : root).broadcastTo(common);
    }
    return base.apply(POW, exponent);
  }

  /** Reduces the argument to at most tan(pi / 8), and sums the Taylor series. */
  static Tensor computeArctangent(Tensor x) {
    require(x.type() == TensorType.FLOAT, "input 0 must be FLOAT, got %s", x.type());
    Tensor magnitude = x.apply(UnaryFunction.ABS);
    Tensor ratio = magnitude.apply(MIN, magnitude.apply(UnaryFunction.RECIPROCAL));
    Tensor secant = ratio.apply(MUL, ratio).apply(ADD, 1).apply(UnaryFunction.SQRT);
    Tensor halfTangent = ratio.apply(DIV, secant.apply(ADD, 1));
    Tensor square = halfTangent.apply(MUL, halfTangent);
    Tensor series = x.scalar(0);
    for (int k = ARCTANGENT_TERMS - 1; k >= 0; k--) {
      series = square.apply(MUL, series).apply(ADD, (k % 2 == 0 ? 2.0 : -2.0) / (2 * k + 1));
    }
    Tensor angle = halfTangent.apply(MUL, series);
    return magnitude
        .apply(LESS, 1)
        .select(angle, x.scalar(Math.PI / 2).apply(SUB, angle))
        .apply(MUL, x.apply(UnaryFunction.SIGN));
  }

  static Tensor clip(NodeCall call) {
    Tensor raised = call.has(1) ? call.input(0).apply(MAX, call.input(1)) : call.input(0);
    return call.has(2) ? raised.apply(MIN, call.input(2)) : raised;
  }

  /** Lowers an activation that has attributes. */
  static Tensor activation(NodeCall call) {
    OnnxNode node = call.node();
    Tensor x = call.floatInput();
    float alpha = node.real("alpha", 1);
    return switch (node.operator()) {
      case "LeakyRelu" -> apply(x, UnaryFunction.LEAKY_RELU, node.real("alpha", 0.01f), 0);
      case "Elu" -> apply(x, UnaryFunction.ELU, alpha, 0);
      case "Celu" -> {
        require(alpha > 0, "alpha must be positive, got %s", alpha);
        yield apply(x, UnaryFunction.CELU, alpha, 0);
      }
      case "Selu" ->
          apply(
              x, UnaryFunction.SELU, node.real("alpha", 1.6732632f), node.real("gamma", 1.050701f));
      case "HardSigmoid" ->
          apply(x, UnaryFunction.HARD_SIGMOID, node.real("alpha", 0.2f), node.real("beta", 0.5f));
      case "Swish" -> x.apply(MUL, x.apply(MUL, alpha).apply(UnaryFunction.SIGMOID));
      case "ThresholdedRelu" -> x.scalar(alpha).apply(LESS, x).select(x, x.scalar(0));
      case "Gelu" ->
          x.apply(
              node.choice("approximate", "none", "tanh").equals("tanh")
                  ? UnaryFunction.GELU_TANH
                  : UnaryFunction.GELU);
      default -> throw new IllegalStateException(node.operator() + " is not an activation");
    };
  }
}
