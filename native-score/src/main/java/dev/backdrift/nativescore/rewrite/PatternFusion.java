package dev.backdrift.nativescore.rewrite;

import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.DIV;
import static dev.backdrift.nativescore.network.BinaryFunction.LESS;
import static dev.backdrift.nativescore.network.BinaryFunction.MUL;
import static dev.backdrift.nativescore.network.BinaryFunction.SUB;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.Reduce;
import dev.backdrift.nativescore.network.Select;
import dev.backdrift.nativescore.network.Unary;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Recognises activations and norms that an exporter or an author has decomposed. All are some
 * {@code x} times a function of {@code x}, so a product is split into factors and searched for such
 * a pair, whatever the order and grouping.
 */
final class PatternFusion extends RewritePass {
  private static final int MAX_DEPTH = 5;

  /** From here on, softplus is the identity in float32. */
  private static final float LINEAR_SOFTPLUS = 17;

  private static final double GELU_SLOPE = Math.sqrt(2 / Math.PI);

  private record Factor(Value value, boolean divides) {}

  private record Scaled(double scale, Value value) {}

  @Override
  Value rewrite(Value value) {
    Value softplus = matchSoftplus(value);
    if (softplus != null) {
      return softplus;
    }
    if (Graphs.matchBinary(value, MUL) == null && Graphs.matchBinary(value, DIV) == null) {
      return value;
    }
    List<Factor> factors = new ArrayList<>();
    double scale = collectFactors(value, false, 0, factors);
    for (int i = 0; i < factors.size(); i++) {
      for (int j = 0; j < factors.size() && !factors.get(i).divides(); j++) {
        Scaled found = i == j ? null : match(factors.get(i).value(), factors.get(j));
        if (found != null && Float.isFinite((float) (scale * found.scale()))) {
          factors.remove(Math.max(i, j));
          factors.remove(Math.min(i, j));
          Value result = buildProduct(scale * found.scale(), found.value(), factors);
          return result.extent().equals(value.extent()) ? result : value;
        }
      }
    }
    return value;
  }

  private static @Nullable Value matchSoftplus(Value value) {
    if (value.operation() instanceof Select select) {
      Value x = select.ifTrue();
      Binary test = Graphs.matchBinary(select.test(), LESS);
      boolean guarded =
          test != null && Graphs.asScalar(test.left()) >= LINEAR_SOFTPLUS && test.right().equals(x);
      return guarded && x.equals(Graphs.matchUnary(select.ifFalse(), UnaryFunction.SOFTPLUS))
          ? select.ifFalse()
          : null;
    }
    Value logged = Graphs.matchUnary(value, UnaryFunction.LOG);
    Binary sum = logged == null ? null : Graphs.matchBinary(logged, ADD);
    Value x =
        sum != null && Graphs.asScalar(sum.right()) == 1
            ? Graphs.matchUnary(sum.left(), UnaryFunction.EXP)
            : null;
    return x == null ? null : x.apply(UnaryFunction.SOFTPLUS);
  }

  /** Lists a product's factors, and returns the product of those that are scalar constants. */
  private double collectFactors(Value value, boolean divides, int depth, List<Factor> factors) {
    float number = Graphs.asScalar(value);
    if (!Float.isNaN(number)) {
      return divides ? 1.0 / number : number;
    }
    if (depth == 0 || (depth < MAX_DEPTH && hasSingleUse(value))) {
      if (value.operation() instanceof Binary binary
          && (binary.function() == MUL || binary.function() == DIV)) {
        return collectFactors(binary.left(), divides, depth + 1, factors)
            * collectFactors(
                binary.right(), divides ^ (binary.function() == DIV), depth + 1, factors);
      }
    }
    factors.add(new Factor(value, divides));
    return 1;
  }

  private static Value buildProduct(double scale, Value first, List<Factor> others) {
    Value result = first;
    for (Factor factor : others) {
      result = result.apply(factor.divides() ? DIV : MUL, factor.value());
    }
    return Math.abs(scale - 1) < 2e-7 ? result : result.mul(Value.constant((float) scale));
  }

  private static @Nullable Scaled match(Value x, Factor factor) {
    Scaled activation = matchActivation(x, factor);
    return activation != null ? activation : matchNorm(x, factor);
  }

  private static @Nullable Scaled matchActivation(Value x, Factor factor) {
    Affine gate = Affine.of(factor.value());
    if (!(gate.value().operation() instanceof Unary unary)) {
      return null;
    }
    UnaryFunction function = unary.function();
    Polynomial argument = Polynomial.of(unary.input(), x);
    double scale = gate.scale();
    boolean plusOne = gate.shift() == scale;
    if (factor.divides()) {
      return plusOne && function == UnaryFunction.EXP && argument.isOdd(-1, 0)
          ? new Scaled(1 / scale, x.apply(UnaryFunction.SILU))
          : null;
    }
    if (plusOne && function == UnaryFunction.ERF && argument.isOdd(Math.sqrt(0.5), 0)) {
      return new Scaled(2 * scale, x.apply(UnaryFunction.GELU));
    }
    if (plusOne
        && function == UnaryFunction.TANH
        && argument.isOdd(GELU_SLOPE, GELU_SLOPE * 0.044715)) {
      return new Scaled(2 * scale, x.apply(UnaryFunction.GELU_TANH));
    }
    if (gate.shift() != 0) {
      return null;
    }
    if (function == UnaryFunction.SIGMOID && argument.isOdd(1, 0)) {
      return new Scaled(scale, x.apply(UnaryFunction.SILU));
    }
    if (function == UnaryFunction.TANH
        && x.equals(Graphs.matchUnary(unary.input(), UnaryFunction.SOFTPLUS))) {
      return new Scaled(scale, x.apply(UnaryFunction.MISH));
    }
    boolean hard = function == UnaryFunction.HARD_SIGMOID && unary.input().equals(x);
    return hard && unary.alpha() == 1f / 6 && unary.beta() == 0.5f
        ? new Scaled(scale, x.apply(UnaryFunction.HARD_SWISH))
        : null;
  }

  /** Matches {@code x / sqrt(a sum(x x) + b)}, where {@code x} may have had its mean taken off. */
  private static @Nullable Scaled matchNorm(Value x, Factor factor) {
    Value perGroup = matchGroupBroadcast(factor.value(), x);
    Value root = factor.divides() ? perGroup : matchReciprocal(perGroup);
    Value radicand = Graphs.matchUnary(root, UnaryFunction.SQRT);
    if (radicand == null) {
      return null;
    }
    Affine squares = Affine.of(radicand);
    Reduce sum = matchSum(squares);
    Binary square = sum == null ? null : Graphs.matchBinary(sum.input(), MUL);
    if (sum == null || square == null || !(squares.scale() > 0 && squares.shift() >= 0)) {
      return null;
    }
    if (!square.left().equals(x) || !square.right().equals(x)) {
      return null;
    }
    int group = sum.groupWidth();
    double weight = squares.scale() * group;
    float epsilon = (float) (squares.shift() / weight);
    Value uncentered = matchCentering(x, group);
    return new Scaled(
        1 / Math.sqrt(weight),
        uncentered == null ? x.rmsNorm(group, epsilon) : uncentered.layerNorm(group, epsilon));
  }

  private static @Nullable Value matchReciprocal(@Nullable Value value) {
    Binary quotient = value == null ? null : Graphs.matchBinary(value, DIV);
    return quotient != null && Graphs.asScalar(quotient.left()) == 1
        ? quotient.right()
        : Graphs.matchUnary(value, UnaryFunction.RECIPROCAL);
  }

  private static @Nullable Value matchCentering(Value x, int group) {
    Binary difference = Graphs.matchBinary(x, SUB);
    Value perGroup = difference == null ? null : matchGroupBroadcast(difference.right(), x);
    if (difference == null || perGroup == null) {
      return null;
    }
    Affine mean = Affine.of(perGroup);
    Reduce sum = matchSum(mean);
    boolean isMean = mean.shift() == 0 && Math.abs(mean.scale() * group - 1) < 2e-7;
    return isMean
            && sum != null
            && sum.groupWidth() == group
            && sum.input().equals(difference.left())
        ? difference.left()
        : null;
  }

  private static @Nullable Reduce matchSum(Affine affine) {
    return affine.value().operation() instanceof Reduce reduce && !reduce.largest() ? reduce : null;
  }

  /** Returns the value of which each column is repeated over one group of {@code x}'s columns. */
  private static @Nullable Value matchGroupBroadcast(Value broadcast, Value x) {
    if (broadcast.channels() == 1) {
      return broadcast;
    }
    if (!Graphs.selectsChannels(broadcast) || broadcast.channels() != x.channels()) {
      return null;
    }
    Value perGroup = broadcast.operation().inputs().getFirst();
    int groups = perGroup.channels();
    AxisOffsets repeats =
        AxisOffsets.contiguous(groups)
            .then(AxisOffsets.strided(Math.max(1, x.channels() / groups), 0));
    return Graphs.selectedChannels(broadcast).equals(repeats) ? perGroup : null;
  }
}
