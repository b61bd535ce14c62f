package dev.backdrift.nativescore.rewrite;

import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.SUB;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.Concat;
import dev.backdrift.nativescore.network.Dense;
import dev.backdrift.nativescore.network.Dependence;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.Operation;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Source;
import dev.backdrift.nativescore.network.Value;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/**
 * Pushes a dense layer back through the linear operations that feed it, wherever that is cheaper.
 * Over a concatenation or a sum it splits, so that parts without the state leave the loop; scales,
 * shifts and earlier dense layers fold into its weights.
 */
final class DenseInputFolding extends RewritePass {
  /** A larger shift cancels digits, so it must be applied before the weights and not after. */
  static final float MAX_SHIFT = 16;

  private static final int MAX_DEPTH = 12;
  private static final int MAX_VISITS = 128;

  /** Multiply-adds at load that count as one stored number. */
  private static final int PRODUCTS_PER_NUMBER = 256;

  private final CostModel costs;
  private final WeightAlgebra algebra;
  private int visits;

  DenseInputFolding(CostModel costs, WeightAlgebra algebra) {
    this.algebra = algebra;
    this.costs = costs;
  }

  /**
   * The cheapest way to multiply a value by weights.
   *
   * @param parts one for each input of the value's operation; none if the value itself is used
   * @param exclusiveCost the cost of the linear operations that only this use of the value needs
   * @param storedElements the numbers stored while carrying out the plan
   */
  private record Plan(
      Value value, List<Plan> parts, double cost, double exclusiveCost, long storedElements) {}

  private record Term(Value input, Matrix weights) {}

  @Override
  Value rewrite(Value value) {
    if (!CostModel.isInLoop(value) || !(value.operation() instanceof Dense dense)) {
      return value;
    }
    visits = 0;
    Plan plan = findCheapestPlan(dense.input(), value.channels(), true, 1, 0);
    if (plan.parts().isEmpty() || !tryCharge(plan.storedElements())) {
      return value;
    }
    List<Term> terms = new ArrayList<>();
    pushWeights(plan, dense.weights(), terms);
    Value total = sumTerms(terms, dense.bias());
    AxisOffsets repeated = AxisOffsets.strided(value.positions(), 0);
    return total.positions() == value.positions()
        ? total
        : Rearrange.of(total, repeated, AxisOffsets.contiguous(total.channels()));
  }

  private Plan findCheapestPlan(Value value, int outputs, boolean owned, double gain, int depth) {
    long size = (long) value.channels() * outputs;
    Operation operation = value.operation();
    double direct =
        operation instanceof Source.Constant ? 0 : costs.estimateDenseCost(value, outputs);
    List<Value> inputs = operation.inputs();
    visits += inputs.size();
    double innerGain =
        depth < MAX_DEPTH
                && visits <= MAX_VISITS
                && CostModel.isInLoop(value)
                && tryCharge(value.channels())
            ? gainThrough(value, gain)
            : Double.NaN;
    if (Double.isNaN(innerGain)) {
      return new Plan(value, List.of(), direct, 0, size);
    }
    boolean exclusive = owned && hasSingleUse(value);
    boolean isDense = operation instanceof Dense;
    double exclusiveCost =
        isDense
            ? costs.estimateDenseCost(inputs.getFirst(), value.channels())
            : costs.evaluationRate(value) * CostModel.ELEMENT_COST * value.width();
    long work = size + (isDense ? size * inputs.getFirst().channels() / PRODUCTS_PER_NUMBER : 0);
    double cost = 0;
    List<Plan> parts = new ArrayList<>();
    for (Value input : inputs) {
      Plan part = findCheapestPlan(input, outputs, exclusive, innerGain, depth + 1);
      parts.add(part);
      cost += part.cost();
      exclusiveCost += part.exclusiveCost();
      work += part.storedElements();
    }
    exclusiveCost = exclusive ? exclusiveCost : 0;
    return cost < direct + exclusiveCost
        ? new Plan(value, parts, cost, exclusiveCost, work)
        : new Plan(value, List.of(), direct + exclusiveCost, exclusiveCost, size);
  }

  /** Returns by how much a linear operation's inputs are scaled; NaN if it is not to be passed. */
  private static double gainThrough(Value value, double gain) {
    Operation operation = value.operation();
    if (operation instanceof Concat || operation instanceof Dense) {
      return gain;
    }
    if (operation instanceof Rearrange view
        && (view.isPositionwise() || view.broadcastsPositions())) {
      // A column that is left out may be infinite, which a zero weight would not cancel.
      BitSet read = new BitSet();
      for (int channel : view.channels().offsets(0, value.channels())) {
        read.set(channel == AxisOffsets.GAP ? view.input().channels() : channel);
      }
      boolean all = read.cardinality() == read.length() && read.length() == view.input().channels();
      return all ? gain : Double.NaN;
    }
    if (!(operation instanceof Binary binary)) {
      return Double.NaN;
    }
    if (binary.function() == ADD || binary.function() == SUB) {
      boolean cancels =
          gain * Graphs.maxMagnitude(binary.left()) > MAX_SHIFT
              || gain * Graphs.maxMagnitude(binary.right()) > MAX_SHIFT;
      return cancels ? Double.NaN : gain;
    }
    float[] factors = Graphs.asScaleFactors(binary);
    return factors == null ? Double.NaN : gain * Graphs.maxMagnitude(Value.constant(factors));
  }

  private void pushWeights(Plan plan, Matrix weights, List<Term> terms) {
    List<Plan> parts = plan.parts();
    Operation operation = plan.value().operation();
    if (parts.isEmpty()) {
      terms.add(new Term(plan.value(), weights));
    } else if (operation instanceof Dense dense) {
      terms.add(new Term(Value.of(new Source.Constant(dense.bias())), weights));
      pushWeights(parts.getFirst(), algebra.product(dense.weights(), weights), terms);
    } else if (operation instanceof Rearrange view) {
      Matrix summed = algebra.scatterAddRows(weights, view.channels(), view.input().channels());
      pushWeights(parts.getFirst(), summed, terms);
    } else if (operation instanceof Binary binary) {
      float[] factors = Graphs.asScaleFactors(binary);
      Matrix left = factors == null ? weights : algebra.scaled(weights, factors, true);
      pushOperand(parts.getFirst(), left, terms);
      if (factors == null) {
        float[] minusOne = {-1};
        Matrix right = binary.function() == SUB ? algebra.scaled(weights, minusOne, true) : weights;
        pushOperand(parts.getLast(), right, terms);
      }
    } else {
      int row = 0;
      for (Plan part : parts) {
        AxisOffsets rows = AxisOffsets.contiguous(part.value().channels()).startingAt(row);
        pushWeights(part, WeightAlgebra.selectRows(weights, rows), terms);
        row += part.value().channels();
      }
    }
  }

  private void pushOperand(Plan plan, Matrix weights, List<Term> terms) {
    boolean repeated = plan.value().channels() < weights.rows();
    AxisOffsets first = AxisOffsets.strided(weights.rows(), 0);
    pushWeights(plan, repeated ? algebra.scatterAddRows(weights, first, 1) : weights, terms);
  }

  private Value sumTerms(List<Term> terms, Matrix ownBias) {
    Matrix bias = ownBias;
    List<List<Term>> layers = new ArrayList<>();
    for (Term term : terms) {
      if (term.input().positions() == 1
          && term.input().operation() instanceof Source.Constant constant) {
        bias =
            WeightAlgebra.shifted(bias, algebra.product(constant.values(), term.weights()).row(0));
      } else {
        findOrAddLayer(term, layers).add(term);
      }
    }
    Value total = null;
    for (List<Term> layer : layers) {
      List<Value> inputs = layer.stream().map(Term::input).toList();
      List<Matrix> weights = layer.stream().map(Term::weights).toList();
      float[] layerBias = total == null ? bias.row(0) : new float[bias.columns()];
      Value product = Value.concat(inputs).dense(algebra.stacked(weights), layerBias);
      total = total == null ? product : total.add(product);
    }
    return total == null ? Value.of(new Source.Constant(bias)) : total;
  }

  /** Joins narrow inputs of one phase, as copying them is cheaper than another pass over sums. */
  private static List<Term> findOrAddLayer(Term term, List<List<Term>> layers) {
    for (List<Term> layer : layers) {
      if (isNarrow(term) && isNarrow(layer.getFirst()) && samePhase(term, layer.getFirst())) {
        return layer;
      }
    }
    layers.add(new ArrayList<>());
    return layers.getLast();
  }

  private static boolean isNarrow(Term term) {
    return 2 * term.input().channels() <= term.weights().columns();
  }

  private static boolean samePhase(Term one, Term other) {
    Dependence a = one.input().dependence();
    Dependence b = other.input().dependence();
    return one.input().positions() == other.input().positions()
        && a.state() == b.state()
        && (a.state() || (a.time() == b.time() && a.conditions() == b.conditions()));
  }
}
