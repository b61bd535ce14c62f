package dev.backdrift.nativescore.rewrite;

import dev.backdrift.nativescore.network.Dependence;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.sampler.model.NetworkSignature;
import dev.backdrift.sampler.model.Signature;

/** Rough costs for one row and step, in multiply-adds. */
final class CostModel {
  /** One element of a pass over memory. */
  static final int ELEMENT_COST = 4;

  private static final int LANES = 16;
  private static final int MAX_TABLED_LABELS = 1024;

  private final boolean fewLabels;

  CostModel(NetworkSignature signature) {
    double combinations = 1;
    for (Signature.Condition condition : signature.perBind()) {
      boolean label = condition.width() == 1 && condition.categories() > 0;
      combinations *= label ? condition.categories() : MAX_TABLED_LABELS + 1;
    }
    fewLabels = combinations <= MAX_TABLED_LABELS;
  }

  /** Returns whether a value may have to be computed for each row at each step. */
  static boolean isInLoop(Value value) {
    Dependence dependence = value.dependence();
    return dependence.state() || (dependence.time() && dependence.conditions());
  }

  /** Returns whether the engine can table what depends on both the time and the conditions. */
  boolean tablesConditions() {
    return fewLabels;
  }

  /** Returns the fraction of rows and steps at which a value is computed. */
  double evaluationRate(Value value) {
    Dependence dependence = value.dependence();
    if (dependence.state()) {
      return 1;
    }
    if (isInLoop(value)) {
      return fewLabels ? 0.25 : 1;
    }
    return dependence.conditions() && !fewLabels ? 0.05 : 0.001;
  }

  /** Returns the cost of a dense layer on a value, whose outputs fill whole vectors. */
  double estimateDenseCost(Value input, int outputs) {
    return evaluationRate(input)
        * input.positions()
        * (input.channels() + ELEMENT_COST)
        * Math.ceilDiv(outputs, LANES)
        * LANES;
  }
}
