package dev.backdrift.nativescore.rewrite;

import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.MUL;

import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.Dependence;
import dev.backdrift.nativescore.network.LinearLayer;
import dev.backdrift.nativescore.network.Normalize;
import dev.backdrift.nativescore.network.Operation;
import dev.backdrift.nativescore.network.Value;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Regroups sums so that terms from outside the loop are added outside it, and so that a dense layer
 * or a norm comes first and can fuse the other terms into its epilogue.
 */
final class SumReassociation extends RewritePass {
  private static final int MAX_TERMS = 16;

  private final CostModel costs;

  SumReassociation(CostModel costs) {
    this.costs = costs;
  }

  @Override
  Value rewrite(Value value) {
    Binary sum = Graphs.matchBinary(value, ADD);
    if (sum == null || !value.dependence().state() || !hasSmallShift(sum)) {
      return value;
    }
    List<Value> terms = new ArrayList<>(List.of(sum.left(), sum.right()));
    for (int i = 0; i < terms.size() && terms.size() < MAX_TERMS; ) {
      Value term = terms.get(i);
      Binary inner = Graphs.matchBinary(term, ADD);
      if (inner != null
          && term.dependence().state()
          && hasSingleUse(term)
          && hasSmallShift(inner)) {
        terms.set(i, inner.left());
        terms.add(i + 1, inner.right());
      } else {
        i++;
      }
    }
    return terms.size() == 2 ? value : regroupTerms(terms);
  }

  private Value regroupTerms(List<Value> terms) {
    List<Value> ordered = new ArrayList<>();
    Value ofTime = null;
    Value ofConditions = null;
    Value ofBoth = null;
    for (Value term : terms) {
      Dependence dependence = term.dependence();
      if (dependence.state()) {
        ordered.add(canFuseAddends(term) ? 0 : ordered.size(), term);
      } else if (CostModel.isInLoop(term)) {
        ofBoth = plus(ofBoth, term);
      } else if (dependence.conditions()) {
        ofConditions = plus(ofConditions, term);
      } else {
        ofTime = plus(ofTime, term);
      }
    }
    boolean together =
        ofBoth != null
            || costs.tablesConditions()
            || (ofTime != null && ofTime.dependence().isConstant());
    Value total = ordered.removeFirst();
    for (Value outside :
        together
            ? new Value[] {plus(plus(ofTime, ofConditions), ofBoth)}
            : new Value[] {ofTime, ofConditions}) {
      total = outside == null ? total : total.add(outside);
    }
    for (Value term : ordered) {
      total = total.add(term);
    }
    return total;
  }

  private boolean canFuseAddends(Value term) {
    Binary product = Graphs.matchBinary(term, MUL);
    Operation head = product == null ? term.operation() : product.left().operation();
    return hasSingleUse(term)
        && (head instanceof Normalize || (product == null && head instanceof LinearLayer));
  }

  private boolean hasSmallShift(Binary sum) {
    return tryCharge(sum.right().channels())
        && !(Graphs.maxMagnitude(sum.right()) > DenseInputFolding.MAX_SHIFT);
  }

  private static @Nullable Value plus(@Nullable Value left, @Nullable Value right) {
    return left == null ? right : right == null ? left : left.add(right);
  }
}
