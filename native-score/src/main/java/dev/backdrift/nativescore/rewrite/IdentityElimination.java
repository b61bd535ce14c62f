package dev.backdrift.nativescore.rewrite;

import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.DIV;
import static dev.backdrift.nativescore.network.BinaryFunction.MAX;
import static dev.backdrift.nativescore.network.BinaryFunction.MIN;
import static dev.backdrift.nativescore.network.BinaryFunction.MUL;
import static dev.backdrift.nativescore.network.BinaryFunction.SUB;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.BinaryFunction;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Select;
import dev.backdrift.nativescore.network.Source;
import dev.backdrift.nativescore.network.Unary;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;

/**
 * Drops element-wise work that changes nothing, without changing any rounding. Afterwards a
 * constant stands on the right of a sum or product, and has width 1 if its columns are equal.
 */
final class IdentityElimination extends RewritePass {

  @Override
  Value rewrite(Value value) {
    if (value.operation() instanceof Binary binary) {
      Value left =
          binary.right().extent().equals(value.extent())
              ? removeBroadcast(binary.left())
              : binary.left();
      Value right =
          left.extent().equals(value.extent()) ? removeBroadcast(binary.right()) : binary.right();
      BinaryFunction function = binary.function();
      boolean commutes = function == ADD || function == MUL || function == MIN || function == MAX;
      return commutes && left.operation() instanceof Source.Constant
          ? simplifyBinary(function, right, left)
          : simplifyBinary(function, left, right);
    }
    if (value.operation() instanceof Select select) {
      float test = Graphs.asScalar(removeBroadcast(select.test()));
      Value chosen = test != 0 ? select.ifTrue() : select.ifFalse();
      return !Float.isNaN(test) && chosen.extent().equals(value.extent()) ? chosen : value;
    }
    return value;
  }

  private Value simplifyBinary(BinaryFunction function, Value left, Value right) {
    float number = Graphs.asScalar(right);
    if (number == (function == MUL || function == DIV ? 1 : 0)
        && (function == MUL || function == DIV || function == ADD || function == SUB)) {
      return left;
    }
    if (function == SUB
        && right.positions() == 1
        && right.operation() instanceof Source.Constant constant) {
      if (tryCharge(right.channels())) {
        float[] negated = constant.values().row(0);
        for (int i = 0; i < negated.length; i++) {
          negated[i] = -negated[i];
        }
        return left.add(Value.constant(negated));
      }
    }
    if (Float.isNaN(number)) {
      return left.apply(function, right);
    }
    Binary inner = Graphs.matchBinary(left, MUL);
    if (function == MUL && number == 0.5f && inner != null && Graphs.asScalar(inner.right()) == 2) {
      return inner.left();
    }
    if (function == MAX) {
      return number == 0
          ? left.apply(UnaryFunction.RELU)
          : left.apply(UnaryFunction.CLAMP, number, Float.POSITIVE_INFINITY);
    }
    return function == MIN ? clampAbove(left, number) : left.apply(function, right);
  }

  private static Value clampAbove(Value value, float cap) {
    if (value.operation() instanceof Unary unary) {
      if (unary.function() == UnaryFunction.RELU) {
        return unary.input().apply(UnaryFunction.CLAMP, 0, cap);
      }
      if (unary.function() == UnaryFunction.CLAMP) {
        return unary.input().apply(UnaryFunction.CLAMP, unary.alpha(), Math.min(cap, unary.beta()));
      }
    }
    return value.apply(UnaryFunction.CLAMP, Float.NEGATIVE_INFINITY, cap);
  }

  /** Returns the one channel or position that a value broadcasts, or else the value. */
  private Value removeBroadcast(Value value) {
    if (value.operation() instanceof Rearrange view) {
      AxisOffsets positions = view.positions().isBroadcast() ? AxisOffsets.UNIT : view.positions();
      AxisOffsets channels =
          view.channels().isBroadcast()
              ? AxisOffsets.UNIT.startingAt(view.channels().start())
              : view.channels();
      boolean narrower = positions.size() * channels.size() < value.width();
      return narrower ? Rearrange.of(view.input(), positions, channels) : value;
    }
    if (value.width() > 1 && value.operation() instanceof Source.Constant constant) {
      float first = constant.values().get(0, 0);
      for (int position = 0; position < value.positions(); position++) {
        for (float number : constant.values().row(position)) {
          if (Float.compare(number, first) != 0) {
            return value;
          }
        }
      }
      return Value.constant(first);
    }
    return value;
  }
}
