package dev.backdrift.nativescore.lower;

import static dev.backdrift.nativescore.data.TensorType.DOUBLE;
import static dev.backdrift.nativescore.data.Unsupported.refuse;
import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requirePresent;
import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.DIV;
import static dev.backdrift.nativescore.network.BinaryFunction.MUL;
import static dev.backdrift.nativescore.network.BinaryFunction.SUB;

import dev.backdrift.nativescore.lower.op.NodeCall;
import dev.backdrift.nativescore.lower.op.Operators;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Source;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.tensor.Tensor;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Lowers nodes so that what a graph computes in double gets double's result on a float32 engine, or
 * refuses them. Used for one graph.
 *
 * <ul>
 *   <li>Constants are folded in double.
 *   <li>Arithmetic on the timestep is evaluated by a {@link TimeFunction} where float32 is too
 *       inaccurate.
 *   <li>Values of the sample or a condition may pass through one rounding operation, since no
 *       cancellation can follow it. The sine or cosine of such a value times a constant is computed
 *       from an angle that is reduced modulo 2 pi.
 * </ul>
 */
final class DoublePrecision {
  private static final String UNSUPPORTED =
      "the node computes in double on the sample or a condition, and float32 could give a different result;"
          + " the native engine supports one arithmetic operation between casts";

  /** Operators that only copy elements of their floating-point inputs. */
  private static final Set<String> COPYING =
      Set.of(
          "Identity",
          "Dropout",
          "Reshape",
          "Flatten",
          "Squeeze",
          "Unsqueeze",
          "Transpose",
          "Expand",
          "Tile",
          "Concat",
          "Split",
          "SplitToSequence",
          "Slice",
          "Gather",
          "GatherElements",
          "GatherND",
          "ScatterND",
          "DepthToSpace",
          "SpaceToDepth",
          "Trilu");

  /** Other operators whose result is the same before and after rounding to float32. */
  private static final Set<String> COMMUTING =
      Set.of(
          "Pad",
          "Where",
          "OneHot",
          "Neg",
          "Abs",
          "Relu",
          "Min",
          "Max",
          "Clip",
          "ReduceMin",
          "ReduceMax");

  /** Operators that are accurate to float32's rounding on exact inputs. */
  private static final Set<String> ROUNDING =
      Set.of(
          "Add",
          "Sub",
          "Pow",
          "Sqrt",
          "Reciprocal",
          "Exp",
          "Log",
          "Floor",
          "Ceil",
          "Round",
          "Sign",
          "Tanh",
          "Sigmoid",
          "Erf",
          "Softmax");

  /** The digits of a factor of an angle are in base 2^4, with place values from 2^-12 to 2^28. */
  private static final int DIGIT_BITS = 4;

  private static final int MIN_EXPONENT = -12;
  private static final int MAX_EXPONENT = 28;

  /** Values of the timestep or of constants that the graph computes in double. */
  private final Set<Value> doubleValues = new HashSet<>();

  /** Double tensors of the sample or a condition that float32 holds only to rounding. */
  private final Set<Tensor> rounded = new HashSet<>();

  /** For a product with a constant, a tensor of small magnitude that equals it modulo 2 pi. */
  private final Map<Tensor, Tensor> reducedAngles = new HashMap<>();

  /** Registers an input of the graph. */
  void addInput(Tensor input) {
    if (isDeferred(input)) {
      doubleValues.add(input.source());
    }
  }

  /** Returns the graph's output in the form that the engine computes. */
  Tensor resolveOutput(Tensor output) {
    return isDeferred(output) ? resolve(output) : output;
  }

  /** Returns the results of {@link Operators#apply}. */
  List<Tensor> applyOperator(NodeCall call) {
    List<Tensor> results = Operators.apply(call);
    String operator = call.node().operator();
    // The second input of CastLike gives only a type.
    int inputCount = operator.equals("CastLike") ? 1 : call.arguments().size();
    List<Tensor> inputs =
        IntStream.range(0, inputCount).filter(call::has).mapToObj(call::input).toList();
    boolean readsDouble = inputs.stream().anyMatch(input -> input.type() == DOUBLE);
    Tensor first = results.stream().filter(x -> !x.hasConstantData()).findFirst().orElse(null);
    if (first == null) {
      if (readsDouble && Set.of("MatMul", "Einsum", "Gemm").contains(operator)) {
        call.markCorrected();
      }
      return results;
    }
    if (!readsDouble) {
      if (first.type() == DOUBLE && isInexactInteger(inputs.getFirst())) {
        throw refuse(
            "integers cast to double must be at most 2^24 in magnitude, got up to %.0f"
                .formatted(inputs.getFirst().range().maxMagnitude()));
      }
      return results;
    }
    if (isData(first)) {
      return applyToData(call, inputs, results);
    }
    markDoubleValues(results, inputs);
    return first.type() == DOUBLE ? results : List.of(resolveForNode(call, first));
  }

  private Tensor resolveForNode(NodeCall call, Tensor tensor) {
    Tensor resolved = resolve(tensor);
    if (!resolved.equals(tensor) && !tensor.type().isIntegral()) {
      call.markCorrected();
    }
    return resolved;
  }

  private List<Tensor> applyToData(NodeCall call, List<Tensor> inputs, List<Tensor> unresolved) {
    String operator = call.node().operator();
    boolean dataExact = true;
    boolean othersExact = true;
    List<@Nullable Tensor> arguments = new ArrayList<>(call.arguments());
    for (int i = 0; i < arguments.size(); i++) {
      Tensor input = arguments.get(i);
      if (input == null || input.type() != DOUBLE || !inputs.contains(input)) {
        continue;
      }
      if (input.hasConstantData()) {
        othersExact &= isFloat32(input);
      } else if (isData(input)) {
        dataExact &= !rounded.contains(input);
      } else {
        othersExact &= !doubleValues.contains(input.source());
        arguments.set(i, resolveForNode(call, input));
      }
    }
    boolean exact = dataExact && othersExact;
    List<Tensor> results =
        arguments.equals(call.arguments())
            ? unresolved
            : Operators.apply(call.withArguments(arguments));
    Tensor result = results.getFirst();
    if (result.type() != DOUBLE) {
      require(exact || (operator.startsWith("Cast") && !result.type().isIntegral()), UNSUPPORTED);
    } else if (COPYING.contains(operator)
        || COMMUTING.contains(operator)
        || operator.startsWith("Cast")) {
      if (!exact) {
        rounded.addAll(results);
        copyReducedAngles(call, results);
      }
    } else if (operator.equals("Sin") || operator.equals("Cos")) {
      Tensor angle =
          exact ? call.input(0) : requirePresent(reducedAngles.get(call.input(0)), UNSUPPORTED);
      if (!exact) {
        call.markCorrected();
      }
      results = Operators.apply(call.withArguments(List.of(angle)));
      rounded.addAll(results);
    } else {
      boolean isProduct = isProduct(operator, inputs, result);
      require(isProduct ? dataExact : exact && ROUNDING.contains(operator), UNSUPPORTED);
      rounded.add(result);
      if (isProduct) {
        addReducedAngle(call, result);
      }
    }
    return results;
  }

  /** Returns whether each element of the result is the product or quotient of two elements. */
  private static boolean isProduct(String operator, List<Tensor> inputs, Tensor result) {
    return switch (operator) {
      case "Mul", "Div" -> true;
      case "MatMul", "Einsum" ->
          inputs.size() == 2
              && result.shape().size()
                  == (long) inputs.getFirst().shape().size() * inputs.getLast().shape().size();
      default -> false;
    };
  }

  /**
   * With {@code x} written in digits {@code d[k]} of place value {@code 2^k}, {@code x c} equals
   * the sum of {@code d[k] (2^k c mod 2 pi)} modulo 2 pi. The digits are exact in float32, and the
   * remainders are folded in double.
   */
  private void addReducedAngle(NodeCall call, Tensor product) {
    int constantIndex = call.input(1).isConstant() ? 1 : 0;
    Tensor constant = call.input(constantIndex);
    boolean divides = call.node().operator().equals("Div");
    if (!constant.isConstant() || (divides && constantIndex == 0)) {
      return;
    }
    Tensor frequency = divides ? constant.apply(UnaryFunction.RECIPROCAL) : constant;
    Tensor remainder = call.input(1 - constantIndex);
    for (int exponent = MAX_EXPONENT; exponent >= MIN_EXPONENT; exponent -= DIGIT_BITS) {
      double placeValue = Math.scalb(1.0, exponent);
      Tensor digit = remainder.apply(MUL, 1 / placeValue);
      Tensor angle = frequency.apply(MUL, placeValue);
      // The last digit keeps its fraction, so its angle cannot be reduced.
      if (exponent > MIN_EXPONENT) {
        digit = digit.apply(UnaryFunction.ROUND);
        remainder = remainder.apply(SUB, digit.apply(MUL, placeValue));
        Tensor turns = angle.apply(DIV, Math.TAU).apply(UnaryFunction.ROUND);
        angle = angle.apply(SUB, turns.apply(MUL, Math.TAU));
      }
      List<Tensor> factors = constantIndex == 1 ? List.of(digit, angle) : List.of(angle, digit);
      Tensor term =
          divides
              ? digit.apply(MUL, angle)
              : Operators.apply(call.withArguments(factors)).getFirst();
      reducedAngles.merge(product, term, (sum, next) -> sum.apply(ADD, next));
    }
  }

  private void copyReducedAngles(NodeCall call, List<Tensor> results) {
    if (!COPYING.contains(call.node().operator())) {
      return;
    }
    List<@Nullable Tensor> arguments = new ArrayList<>();
    for (Tensor input : call.arguments()) {
      boolean isDouble = input != null && input.type() == DOUBLE;
      if (isDouble && !reducedAngles.containsKey(input)) {
        return;
      }
      arguments.add(isDouble ? reducedAngles.get(input) : input);
    }
    List<Tensor> angles = Operators.apply(call.withArguments(arguments));
    for (int i = 0; i < results.size(); i++) {
      reducedAngles.put(results.get(i), angles.get(i));
    }
  }

  /** Marks the values between a node's inputs and its results. */
  private void markDoubleValues(List<Tensor> results, List<Tensor> inputs) {
    Set<Value> boundary = Set.copyOf(listSources(inputs));
    Deque<Value> pending = new ArrayDeque<>(listSources(results));
    while (!pending.isEmpty()) {
      Value value = pending.remove();
      if (!boundary.contains(value) && doubleValues.add(value)) {
        pending.addAll(value.operation().inputs());
      }
    }
  }

  private static List<Value> listSources(List<Tensor> tensors) {
    return tensors.stream().filter(x -> !x.hasConstantData()).map(Tensor::source).toList();
  }

  /** Replaces a tensor of the timestep by its evaluation in double, unless float32 agrees. */
  private Tensor resolve(Tensor tensor) {
    Value source = tensor.source();
    if (!doubleValues.contains(source)) {
      return tensor;
    }
    TimeFunction function = new TimeFunction(source, doubleValues, tensor.budget());
    // An integer or a comparison can differ at any one timestep, so no test covers it.
    if (!tensor.type().isIntegral() && function.agreesInFloat32()) {
      return tensor;
    }
    Value evaluated =
        Rearrange.regrouped(
            Value.of(new Source.OfTime(source.width(), function)), source.channels());
    return tensor.withContent(evaluated, tensor.shape(), tensor.offsets());
  }

  /** Returns whether float32 holds a constant exactly; refuses one beyond float32's range. */
  private static boolean isFloat32(Tensor constant) {
    boolean exact = true;
    for (double number : constant.toVector(constant.offsets().removeBroadcasts()[0]).toDoubles()) {
      boolean same = Double.compare((float) number, number) == 0;
      if (!same && Math.abs((float) number / number - 1) > 0x1p-23) {
        throw refuse("the double constant " + number + " is outside the range of float32");
      }
      exact &= same;
    }
    return exact;
  }

  private static boolean isInexactInteger(Tensor tensor) {
    return tensor.type().isIntegral() && !tensor.range().exact();
  }

  private static boolean isDeferred(Tensor tensor) {
    return tensor.type() == DOUBLE && !tensor.hasConstantData() && !isData(tensor);
  }

  private static boolean isData(Tensor tensor) {
    return tensor.source().dependence().state() || tensor.source().dependence().conditions();
  }
}
