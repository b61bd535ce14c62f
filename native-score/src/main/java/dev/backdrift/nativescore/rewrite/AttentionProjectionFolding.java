package dev.backdrift.nativescore.rewrite;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Attention;
import dev.backdrift.nativescore.network.Dense;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.MatrixBatch;
import dev.backdrift.nativescore.network.Value;
import java.util.ArrayList;
import java.util.List;

/**
 * Where a head is as wide as the tokens that it reads, as the single head of many UNets is, the
 * tokens can serve as keys and as values. The keys' weights move into the queries' layer, their
 * bias cancels in the softmax, and the values' layer moves into the one that follows.
 */
final class AttentionProjectionFolding extends RewritePass {
  private final WeightAlgebra algebra;

  AttentionProjectionFolding(WeightAlgebra algebra) {
    this.algebra = algebra;
  }

  @Override
  Value rewrite(Value value) {
    if (!(value.operation() instanceof Dense outputProjection)
        || !hasSingleUse(outputProjection.input())
        || !(outputProjection.input().operation() instanceof Attention attention)
        || !(attention.queries().value().operation() instanceof Dense queries)
        || !(attention.keys().value().operation() instanceof Dense keys)
        || !(attention.values().value().operation() instanceof Dense values)) {
      return value;
    }
    int heads = attention.queries().batch().size();
    int width = keys.input().channels();
    int depth = attention.values().columns().size();
    long weightCount =
        WeightAlgebra.size(queries.weights()) + WeightAlgebra.size(outputProjection.weights());
    if (attention.zeroesMaskedRows()
        || attention.keep() != null
        || !keys.input().equals(values.input())
        || !keys.input().dependence().state()
        || width > Math.min(depth, attention.keys().columns().size())
        || !attention.target().equals(concatHeadsTarget(attention, depth))
        || !hasHeadsInChannels(attention.queries())
        || !hasHeadsInChannels(attention.keys())
        || !hasHeadsInChannels(attention.values())
        || !tryCharge(2 * weightCount)) {
      return value;
    }
    List<Matrix> toQueries = new ArrayList<>();
    List<Matrix> queryBiases = new ArrayList<>();
    List<Matrix> toOutputs = new ArrayList<>();
    Matrix bias = outputProjection.bias();
    for (int head = 0; head < heads; head++) {
      Matrix toKeys = sliceHead(keys.weights(), attention.keys(), head);
      Matrix queryWeights = sliceHead(queries.weights(), attention.queries(), head);
      Matrix queryBias = sliceHead(queries.bias(), attention.queries(), head);
      Matrix valueWeights = sliceHead(values.weights(), attention.values(), head);
      Matrix valueBias = sliceHead(values.bias(), attention.values(), head);
      AxisOffsets headRows = AxisOffsets.contiguous(depth).startingAt(head * depth);
      Matrix headWeights = WeightAlgebra.selectRows(outputProjection.weights(), headRows);
      toQueries.add(algebra.product(toKeys, queryWeights.transposed()));
      queryBiases.add(algebra.product(toKeys, queryBias.transposed()));
      toOutputs.add(algebra.product(valueWeights, headWeights));
      bias = WeightAlgebra.shifted(bias, algebra.product(valueBias, headWeights).row(0));
    }
    Matrix matchedWeights = algebra.stacked(toQueries).transposed();
    Matrix matchedBias = algebra.stacked(queryBiases).transposed();
    Value matched = Value.of(new Dense(queries.input(), matchedWeights, matchedBias));
    Attention direct =
        new Attention(
            toTokenMatrices(attention.queries(), matched, width, width),
            toTokenMatrices(attention.keys(), keys.input(), width, 0),
            toTokenMatrices(attention.values(), keys.input(), width, 0),
            attention.scale(),
            attention.bias(),
            null,
            0,
            false,
            concatHeadsTarget(attention, width));
    return Value.of(new Dense(Value.of(direct), algebra.stacked(toOutputs), bias));
  }

  /** Returns whether each head is some channels, and each token a position. */
  private static boolean hasHeadsInChannels(MatrixBatch matrices) {
    int channels = matrices.value().channels();
    AxisOffsets within = matrices.batch().then(matrices.columns());
    return within.minOffset() >= 0
        && within.maxOffset() < channels
        && matrices.rows().start() == 0
        && matrices.rows().strideGcd() % channels == 0;
  }

  private static Matrix sliceHead(Matrix weights, MatrixBatch matrices, int head) {
    return WeightAlgebra.selectColumns(
        weights,
        matrices.columns().startingAt(matrices.columns().start() + matrices.batch().at(head)));
  }

  private static MatrixBatch toTokenMatrices(
      MatrixBatch given, Value value, int width, int betweenHeads) {
    return new MatrixBatch(
        value,
        AxisOffsets.strided(given.batch().size(), betweenHeads),
        given.rows().reweighted(given.value().channels(), value.channels(), 0),
        AxisOffsets.contiguous(width));
  }

  private static MatrixBatch.Target concatHeadsTarget(Attention attention, int width) {
    int heads = attention.queries().batch().size();
    return new MatrixBatch.Target(
        AxisOffsets.strided(heads, width),
        AxisOffsets.strided(attention.queries().rows().size(), heads * width),
        heads * width);
  }
}
