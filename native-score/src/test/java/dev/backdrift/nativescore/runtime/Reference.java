package dev.backdrift.nativescore.runtime;

import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.BinaryFunction;
import dev.backdrift.nativescore.network.Concat;
import dev.backdrift.nativescore.network.Dense;
import dev.backdrift.nativescore.network.Lookup;
import dev.backdrift.nativescore.network.Normalize;
import dev.backdrift.nativescore.network.Operation;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Reduce;
import dev.backdrift.nativescore.network.Select;
import dev.backdrift.nativescore.network.Slice;
import dev.backdrift.nativescore.network.Softmax;
import dev.backdrift.nativescore.network.Source;
import dev.backdrift.nativescore.network.Unary;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.sampler.model.ScoreModel;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;

/** One row of a network by the definitions, in double and with the JDK's functions. */
final class Reference {
  private final ScoreModel.Time time;
  private final float[] state;
  private final List<float[]> conditions;
  private final Map<Value, double[]> known = new HashMap<>();

  Reference(ScoreModel.Time time, float[] state, List<float[]> conditions) {
    this.time = time;
    this.state = state;
    this.conditions = conditions;
  }

  double[] of(Value value) {
    if (!known.containsKey(value)) {
      IntToDoubleFunction column = columnsOf(value.operation());
      known.put(value, IntStream.range(0, value.width()).mapToDouble(column).toArray());
    }
    return known.get(value);
  }

  private double at(Value value, int column) {
    return of(value)[value.width() == 1 ? 0 : column];
  }

  private double[] group(Value value, int width, int index) {
    return Arrays.copyOfRange(of(value), index * width, (index + 1) * width);
  }

  private IntToDoubleFunction columnsOf(Operation operation) {
    return switch (operation) {
      case Source.State _ -> c -> state[c];
      case Source.Condition op -> c -> conditions.get(op.index())[c];
      case Source.OfTime op -> c -> op.function().apply(List.of(time.input(), time.alphaBar()))[c];
      case Source.Constant op -> c -> op.values().get(0, c);
      case Dense op ->
          c -> {
            double[] input = of(op.input());
            double sum = op.bias().get(0, c);
            for (int k = 0; k < input.length; k++) {
              sum += input[k] * op.weights().get(k, c);
            }
            return sum;
          };
      case Lookup op -> c -> op.table().get((int) at(op.index(), 0), c);
      case Unary op -> c -> unary(op.function(), at(op.input(), c), op.alpha(), op.beta());
      case Binary op -> c -> binary(op.function(), at(op.left(), c), at(op.right(), c));
      case Select op -> c -> at(at(op.test(), c) != 0 ? op.ifTrue() : op.ifFalse(), c);
      case Slice op -> c -> of(op.input())[op.from() + c];
      case Rearrange op -> c -> of(op.input())[op.channels().at(c)];
      case Concat op -> {
        double[] all = op.parts().stream().map(this::of).flatMapToDouble(Arrays::stream).toArray();
        yield c -> all[c];
      }
      case Reduce op ->
          c -> {
            var values = Arrays.stream(group(op.input(), op.groupWidth(), c));
            return op.largest() ? values.max().orElseThrow() : values.sum();
          };
      case Softmax op ->
          c -> {
            double own = at(op.input(), c);
            double[] values = group(op.input(), op.groupWidth(), c / op.groupWidth());
            return 1 / Arrays.stream(values).map(x -> Math.exp(x - own)).sum();
          };
      case Normalize op ->
          c -> {
            double[] values = group(op.input(), op.groupWidth(), c / op.groupWidth());
            double mean = op.centered() ? Arrays.stream(values).sum() / values.length : 0;
            double squares = Arrays.stream(values).map(x -> (x - mean) * (x - mean)).sum();
            return (at(op.input(), c) - mean) / Math.sqrt(squares / values.length + op.epsilon());
          };
      default -> throw new AssertionError("ONNX Runtime judges operations across positions");
    };
  }

  static double unary(UnaryFunction function, double x, double alpha, double beta) {
    return switch (function) {
      case RELU -> Math.max(x, 0);
      case LEAKY_RELU -> x < 0 ? alpha * x : x;
      case ELU -> x < 0 ? alpha * Math.expm1(x) : x;
      case SELU -> beta * (x < 0 ? alpha * Math.expm1(x) : x);
      case CELU -> x < 0 ? alpha * Math.expm1(x / alpha) : x;
      case SILU -> x / (1 + Math.exp(-x));
      case MISH -> x * Math.tanh(softplus(x));
      case GELU -> x * (1 + erf(x / Math.sqrt(2))) / 2;
      case GELU_TANH ->
          x * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x * x * x))) / 2;
      case SIGMOID -> 1 / (1 + Math.exp(-x));
      case HARD_SIGMOID -> Math.clamp(alpha * x + beta, 0, 1);
      case HARD_SWISH -> x * Math.clamp(x / 6 + 0.5, 0, 1);
      case TANH -> Math.tanh(x);
      case SOFTPLUS -> softplus(x);
      case SOFTSIGN -> x / (1 + Math.abs(x));
      case EXP -> Math.exp(x);
      case LOG -> Math.log(x);
      case SIN -> Math.sin(x);
      case COS -> Math.cos(x);
      case SQRT -> Math.sqrt(x);
      case RECIPROCAL -> 1 / x;
      case ERF -> erf(x);
      case ABS -> Math.abs(x);
      case NEG -> -x;
      case SIGN -> Math.signum(x);
      case FLOOR -> Math.floor(x);
      case CEIL -> Math.ceil(x);
      case TRUNC -> x < 0 ? Math.ceil(x) : Math.floor(x);
      case ROUND -> Math.rint(x);
      case CLAMP -> Math.min(Math.max(x, alpha), beta);
    };
  }

  static double binary(BinaryFunction function, double a, double b) {
    return switch (function) {
      case ADD -> a + b;
      case SUB -> a - b;
      case MUL -> a * b;
      case DIV -> a / b;
      case MIN -> Math.min(a, b);
      case MAX -> Math.max(a, b);
      case POW -> Math.pow(a, b);
      case PRELU -> a < 0 ? a * b : a;
      case LESS -> a < b ? 1 : 0;
      case LESS_OR_EQUAL -> a <= b ? 1 : 0;
      case EQUAL -> a == b ? 1 : 0;
    };
  }

  private static double softplus(double x) {
    return Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)));
  }

  /** By the series of positive terms, which does not cancel. */
  private static double erf(double x) {
    if (Math.abs(x) > 6) {
      return Math.signum(x);
    }
    double sum = 0;
    double term = x;
    for (int n = 1; n < 150; n++) {
      sum += term;
      term *= 2 * x * x / (2 * n + 1);
    }
    return 2 / Math.sqrt(Math.PI) * Math.exp(-x * x) * sum;
  }
}
