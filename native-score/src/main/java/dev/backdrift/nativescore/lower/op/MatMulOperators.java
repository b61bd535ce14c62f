package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.MUL;

import dev.backdrift.nativescore.tensor.AxisReductions;
import dev.backdrift.nativescore.tensor.Shape;
import dev.backdrift.nativescore.tensor.Tensor;
import java.util.List;

/** Matrix products, each written as a contraction over labelled axes. */
final class MatMulOperators {
  private static final String BATCH_LABELS = "ABCDEFGHIJKLMNOP";

  private MatMulOperators() {}

  static Tensor gemm(NodeCall call) {
    String left = call.node().integer("transA", 0) == 0 ? "mk" : "km";
    String right = call.node().integer("transB", 0) == 0 ? "kn" : "nk";
    Tensor product = contract(call.floatInput(), left, call.input(1), right, "mn");
    Tensor scaled = scaled(product, call.node().real("alpha", 1));
    float beta = call.node().real("beta", 1);
    return call.has(2) && beta != 0 ? scaled.apply(ADD, scaled(call.input(2), beta)) : scaled;
  }

  static Tensor matMul(NodeCall call) {
    int left = call.input(0).shape().rank();
    int right = call.input(1).shape().rank();
    String result =
        batchLabels(Math.max(left, right) - 2) + (left > 1 ? "m" : "") + (right > 1 ? "n" : "");
    return contract(
        call.floatInput(),
        left > 1 ? batchLabels(left - 2) + "mk" : "k",
        call.input(1),
        right > 1 ? batchLabels(right - 2) + "kn" : "k",
        result);
  }

  static Tensor einsum(NodeCall call) {
    String equation = toLowerCaseLabels(call.node().text("equation", "").replace(" ", ""));
    String term = "[a-z]{0,8}(\\.\\.\\.)?[a-z]{0,8}";
    boolean single = call.arguments().size() == 1;
    equation = single ? equation.replace("->", ",->") : equation;
    Tensor second = single ? call.floatInput().scalar(1) : call.input(1);
    require(
        call.arguments().size() <= 2 && equation.matches(term + "," + term + "->" + term),
        "equation must have one or two inputs and an explicit output after '->', got '%s'",
        call.node().text("equation", ""));
    String[] terms = equation.split(",|->", -1);
    int ellipsisRank = 0;
    for (int i = 0; i < 2; i++) {
      int count = (i == 0 ? call.input(0) : second).shape().rank() - terms[i].length() + 3;
      ellipsisRank = terms[i].contains("...") ? Math.max(ellipsisRank, count) : ellipsisRank;
      terms[i] = terms[i].replace("...", batchLabels(count));
    }
    String result = terms[2].replace("...", batchLabels(ellipsisRank));
    return contract(call.floatInput(), terms[0], second, terms[1], result);
  }

  /** Capitals are kept for the axes that an ellipsis stands for. */
  private static String toLowerCaseLabels(String equation) {
    String result = equation;
    for (char capital = 'A', free = 'a'; capital <= 'Z'; capital++) {
      while (result.indexOf(free) >= 0) {
        free++;
      }
      result = result.replace(capital, free);
    }
    return result;
  }

  private static String batchLabels(int count) {
    return BATCH_LABELS.substring(
        BATCH_LABELS.length() - Math.clamp(count, 0, BATCH_LABELS.length()));
  }

  private static Tensor scaled(Tensor tensor, float factor) {
    return factor == 1 ? tensor : tensor.apply(MUL, factor);
  }

  static Tensor contract(Tensor a, String left, Tensor b, String right, String outputLabels) {
    StringBuilder labels = new StringBuilder(outputLabels);
    left.chars().filter(label -> outputLabels.indexOf(label) < 0).forEach(labels::appendCodePoint);
    Tensor x = alignAxes(a, left, labels.toString());
    Tensor y = alignAxes(b, right, labels.toString());
    int kept = outputLabels.length();
    int rank = labels.length();
    Shape result =
        Shape.broadcast(List.of(x.shape().splice(kept, rank), y.shape().splice(kept, rank)));
    for (int axis = kept; axis < rank; axis++) {
      require(
          x.shape().dim(axis) == y.shape().dim(axis) || right.isEmpty(),
          "contracted dimensions must be equal, got %d and %d",
          x.shape().dim(axis),
          y.shape().dim(axis));
    }
    Tensor product = right.isEmpty() ? null : Contraction.of(x, y, result);
    if (product != null) {
      return product;
    }
    Tensor terms = x.apply(MUL, y);
    return (terms.shape().size() == result.size()
            ? terms
            : new AxisReductions(terms, terms.shape().maskAxes(kept, rank)).reduce(ADD))
        .reshape(result);
  }

  /** Puts a tensor's axes in the order of all labels, with size 1 where it lacks one. */
  private static Tensor alignAxes(Tensor tensor, String labels, String allLabels) {
    require(
        labels.length() == tensor.shape().rank() && tensor.shape().size() > 0,
        "an operand must be non-empty and have rank %d, got %s",
        labels.length(),
        tensor.shape());
    int added = allLabels.length() - labels.length();
    require(added >= 0, "the labels '%s' must be distinct and among '%s'", labels, allLabels);
    int[] order = new int[allLabels.length()];
    int nextAdded = 0;
    for (int axis = 0; axis < order.length; axis++) {
      require(
          allLabels.indexOf(allLabels.charAt(axis)) == axis,
          "the labels '%s' must be distinct",
          allLabels);
      int found = labels.indexOf(allLabels.charAt(axis));
      order[axis] = found < 0 ? nextAdded++ : added + found;
    }
    require(
        nextAdded == added, "the labels '%s' must be distinct and among '%s'", labels, allLabels);
    return tensor.reshape(tensor.shape().withRank(allLabels.length())).permuted(order);
  }
}
