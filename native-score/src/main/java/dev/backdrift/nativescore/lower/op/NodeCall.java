package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.BATCH_SIZE;
import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireAtMost;
import static dev.backdrift.nativescore.data.Unsupported.requireEqual;
import static dev.backdrift.nativescore.data.Unsupported.requireInRange;
import static dev.backdrift.nativescore.data.Unsupported.requirePresent;

import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.data.TypedBuffer;
import dev.backdrift.nativescore.network.Lookup;
import dev.backdrift.nativescore.onnx.OnnxNode;
import dev.backdrift.nativescore.tensor.IntegerRange;
import dev.backdrift.nativescore.tensor.LoadBudget;
import dev.backdrift.nativescore.tensor.Shape;
import dev.backdrift.nativescore.tensor.SymbolicSize;
import dev.backdrift.nativescore.tensor.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.StringJoiner;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A node with the tensors that it reads.
 *
 * @param arguments null where an optional input is omitted
 * @param fixedRows the batch size that the graph has built in, if that is more than 1; else 0
 * @param lookups collects every look-up of the graph, which tell the range of its labels
 * @param correctedNodes collects the nodes whose results differ from those of releases up to 0.2.0
 */
public record NodeCall(
    OnnxNode node,
    List<@Nullable Tensor> arguments,
    long opset,
    long fixedRows,
    LoadBudget budget,
    List<Lookup> lookups,
    List<OnnxNode> correctedNodes) {

  /** Returns the same node applied to other tensors. */
  public NodeCall withArguments(List<? extends @Nullable Tensor> others) {
    return new NodeCall(
        node, new ArrayList<>(others), opset, fixedRows, budget, lookups, correctedNodes);
  }

  /**
   * Records that releases up to 0.2.0 gave this node other results, so their jobs cannot resume.
   */
  public void markCorrected() {
    correctedNodes.add(node);
  }

  public boolean has(int index) {
    return index < arguments.size() && arguments.get(index) != null;
  }

  public Tensor input(int index) {
    Tensor input = index < arguments.size() ? arguments.get(index) : null;
    return requirePresent(input, "required input %d is missing", index);
  }

  /** Returns the inputs of an operator that takes one or more. */
  List<Tensor> inputs() {
    return IntStream.range(0, Math.max(1, arguments.size())).mapToObj(this::input).toList();
  }

  /** Returns the first input, which must hold floats. */
  Tensor floatInput() {
    require(
        !input(0).type().isIntegral(), "input 0 must be floating-point, got %s", input(0).type());
    require(input(0).shape().size() > 0, "input 0 must not be empty");
    return input(0);
  }

  /** Returns a list that older opsets give as an attribute, and newer ones as an input. */
  double[] readList(String attribute, int index) {
    if (has(index)) {
      return input(index).toDoubles();
    }
    return node.has(attribute) ? node.numbers(attribute) : new double[0];
  }

  /** Returns an attribute with one integer for each of some axes, each within a limit. */
  int[] readIntegers(String attribute, int count, int defaultValue, int min) {
    int[] values = new int[count];
    Arrays.fill(values, defaultValue);
    if (node.has(attribute)) {
      double[] given = node.numbers(attribute);
      requireEqual("the length of " + attribute, given.length, count);
      for (int i = 0; i < count; i++) {
        requireInRange(attribute, given[i], min, (long) IntegerRange.MAX_EXACT);
        values[i] = (int) given[i];
      }
    }
    return values;
  }

  /** Returns the types and shapes of the inputs, as a suffix of an error message. */
  String describeInputs() {
    StringJoiner text = new StringJoiner(", ", " (inputs: ", ")").setEmptyValue("");
    for (Tensor input : arguments) {
      text.add(input == null ? "omitted" : input.type() + " " + input.shape());
    }
    return text.toString();
  }

  /** Returns a constant with these elements in order. */
  Tensor constant(Shape shape, TensorType type, double... numbers) {
    return Tensor.of(budget, shape, type, TypedBuffer.of(numbers));
  }

  /** Returns an input that holds one size for each axis. */
  SymbolicSize[] readSizes(int index) {
    Tensor tensor = input(index);
    require(!tensor.shape().hasBatch(), BATCH_SIZE);
    requireAtMost("the length of input " + index, tensor.shape().size(), Shape.MAX_RANK);
    SymbolicSize[] sizes = new SymbolicSize[tensor.shape().size()];
    Arrays.setAll(sizes, tensor::symbolicElement);
    return sizes;
  }
}
