package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireEqual;
import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.DIV;
import static dev.backdrift.nativescore.network.BinaryFunction.EQUAL;
import static dev.backdrift.nativescore.network.BinaryFunction.LESS_OR_EQUAL;
import static dev.backdrift.nativescore.network.BinaryFunction.MIN;
import static dev.backdrift.nativescore.network.BinaryFunction.MUL;
import static dev.backdrift.nativescore.network.BinaryFunction.SUB;

import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.onnx.OnnxNode;
import dev.backdrift.nativescore.tensor.Concatenation;
import dev.backdrift.nativescore.tensor.Shape;
import dev.backdrift.nativescore.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;

/** The fused operators of attention, decomposed so that one pass fuses every form. */
final class AttentionOperators {
  private static final int[] HEADS_FIRST = {0, 2, 1, 3};

  private AttentionOperators() {}

  static Tensor attention(NodeCall call) {
    OnnxNode node = call.node();
    Tensor q = splitHeads(call.floatInput(), node.integer("q_num_heads", 0));
    Tensor k = repeatHeads(splitHeads(call.input(1), node.integer("kv_num_heads", 0)), q);
    Tensor v = repeatHeads(splitHeads(call.input(2), node.integer("kv_num_heads", 0)), q);
    Tensor scores =
        MatMulOperators.contract(q, "bhqd", k, "bhkd", "bhqk")
            .apply(MUL, node.real("scale", (float) (1 / Math.sqrt(q.shape().dim(3)))));
    float cap = node.real("softcap", 0);
    if (cap > 0) {
      scores = scores.apply(DIV, cap).apply(UnaryFunction.TANH).apply(MUL, cap);
    }
    Tensor negativeInfinity = q.scalar(Double.NEGATIVE_INFINITY);
    Tensor bias = q.scalar(0);
    int queryCount = q.shape().dim(2);
    int keyCount = k.shape().dim(2);
    if (call.has(3)) {
      Tensor mask = call.input(3);
      int maskWidth = mask.shape().dim(mask.shape().resolveAxis(-1));
      requireEqual("the last dimension of attn_mask", maskWidth, keyCount);
      bias = mask.type() == TensorType.BOOL ? mask.select(bias, negativeInfinity) : mask;
    }
    long left = readWindowSize(node, "left_window_size", queryCount);
    long right = readWindowSize(node, "right_window_size", keyCount);
    boolean causal = node.integer("is_causal", 0) != 0;
    if (left >= 0 || (right >= 0 && !causal)) {
      call.markCorrected();
    }
    right = causal ? 0 : right;
    if (left >= 0 || right >= 0) {
      Tensor keys = ConstantOperators.arange(call, keyCount, 0);
      Tensor queries = ConstantOperators.arange(call, queryCount, 1);
      List<Tensor> bounds = new ArrayList<>();
      if (left >= 0) {
        bounds.add(queries.apply(SUB, (double) left).apply(LESS_OR_EQUAL, keys));
      }
      if (right >= 0) {
        bounds.add(keys.apply(LESS_OR_EQUAL, queries.apply(ADD, (double) right)));
      }
      bias = ArithmeticOperators.fold(MIN, bounds).select(bias, negativeInfinity);
    }
    Tensor masked = scores.apply(ADD, bias);
    requireEqual("the rank of the masked scores", masked.shape().rank(), 4);
    Tensor weights = ReductionOperators.softmax(masked, new boolean[] {false, false, false, true});
    // A query that may attend to no key gives zeros.
    if (call.has(3) || (left >= 0 && queryCount - left > keyCount)) {
      weights = ArithmeticOperators.not(weights.apply(EQUAL, weights)).select(q.scalar(0), weights);
    }
    return mergeHeads(
        call.floatInput(), MatMulOperators.contract(weights, "bhqk", v, "bhkd", "bhqd"));
  }

  /** Returns the number of keys that a query sees on one side, or -1 if that is unbounded. */
  private static long readWindowSize(OnnxNode node, String attribute, int tokenCount) {
    long size = node.integer(attribute, -1);
    require(size >= -1, attribute + " must be -1 or more, got " + size);
    return size >= tokenCount ? -1 : size;
  }

  static Tensor rotaryEmbedding(NodeCall call) {
    Tensor x = splitHeads(call.floatInput(), call.node().integer("num_heads", 0));
    int size = x.shape().dim(3);
    long given = call.node().integer("rotary_embedding_dim", 0);
    long rotaryDim = given == 0 ? size : given;
    require(
        rotaryDim >= 0 && rotaryDim <= size && rotaryDim % 2 == 0,
        "rotary_embedding_dim must be even and at most the head size %d, got %d",
        size,
        rotaryDim);
    int half = (int) rotaryDim / 2;
    boolean interleaved = call.node().integer("interleaved", 0) != 0;
    Tensor a = x.slice(3, 0, half, interleaved ? 2 : 1);
    Tensor b = x.slice(3, interleaved ? 1 : half, half, interleaved ? 2 : 1);
    Tensor cos = readRotaryCache(call, 1);
    Tensor sin = readRotaryCache(call, 2);
    List<Tensor> parts = new ArrayList<>();
    for (Tensor part :
        List.of(
            a.apply(MUL, cos).apply(SUB, b.apply(MUL, sin)),
            a.apply(MUL, sin).apply(ADD, b.apply(MUL, cos)))) {
      requireEqual("the rank of the rotated input", part.shape().rank(), 4);
      parts.add(part.reshapeAxes(4, 4, 1));
    }
    Tensor rotated =
        Concatenation.concat(parts, interleaved ? 4 : 3).reshape(x.shape().withDim(3, 2L * half));
    return mergeHeads(
        call.floatInput(),
        Concatenation.concat(List.of(rotated, x.slice(3, 2 * half, size - 2 * half, 1)), 3));
  }

  private static Tensor readRotaryCache(NodeCall call, int index) {
    Tensor table =
        call.has(3)
            ? IndexingOperators.gather(call, call.input(index), call.input(3), 0)
            : call.input(index);
    requireEqual("the rank of cos_cache and sin_cache after position_ids", table.shape().rank(), 3);
    return table.reshapeAxes(1, 1, 1);
  }

  /** Returns a tensor as [batch, heads, tokens, channels]. */
  private static Tensor splitHeads(Tensor x, long count) {
    Shape shape = x.shape();
    require(
        shape.size() > 0 && shape.batchAxis() <= 0,
        "an input must be non-empty, with any batch axis first, got %s",
        shape);
    if (shape.rank() == 4) {
      return x;
    }
    require(
        shape.rank() == 3 && count > 0 && shape.dim(2) % count == 0,
        "an input must have rank 4, or rank 3 with a hidden size divisible by the head count %d, got %s",
        count,
        shape);
    return x.reshapeAxes(2, 3, (int) count, shape.dim(2) / (int) count).permuted(HEADS_FIRST);
  }

  /** Undoes {@link #splitHeads}. */
  private static Tensor mergeHeads(Tensor original, Tensor result) {
    if (original.shape().rank() == 4) {
      return result;
    }
    Tensor tokens = result.permuted(HEADS_FIRST);
    return tokens.reshapeAxes(2, 4, tokens.shape().size(2, 4));
  }

  /** Repeats each head of keys or values for all heads of queries that share it. */
  private static Tensor repeatHeads(Tensor x, Tensor queries) {
    Shape shape = x.shape();
    int heads = queries.shape().dim(1);
    require(
        heads % shape.dim(1) == 0,
        "kv_num_heads must divide q_num_heads %d, got %d",
        heads,
        shape.dim(1));
    Shape grouped = shape.splice(2, 2, 1);
    return x.reshape(grouped)
        .broadcastTo(grouped.withDim(2, heads / shape.dim(1)))
        .reshape(shape.withDim(1, heads));
  }
}
