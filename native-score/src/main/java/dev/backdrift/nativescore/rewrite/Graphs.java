package dev.backdrift.nativescore.rewrite;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.BinaryFunction;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Slice;
import dev.backdrift.nativescore.network.Source;
import dev.backdrift.nativescore.network.Unary;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Traversal of a network, and pattern matching on its nodes. */
public final class Graphs {
  private Graphs() {}

  /**
   * Returns the values that an output needs, each after its inputs. Chains may be of any length.
   */
  public static List<Value> sortTopologically(Value output) {
    return sortTopologically(List.of(output));
  }

  /** Returns the values that several outputs need, each after its inputs. */
  public static List<Value> sortTopologically(List<Value> outputs) {
    List<Value> order = new ArrayList<>();
    Set<Value> seen = new HashSet<>();
    Deque<Value> path = new ArrayDeque<>();
    // The unvisited inputs of each value on the path, above the unvisited outputs.
    Deque<Iterator<Value>> unvisited = new ArrayDeque<>(List.of(outputs.iterator()));
    while (!path.isEmpty() || unvisited.element().hasNext()) {
      if (!unvisited.element().hasNext()) {
        unvisited.pop();
        order.add(path.pop());
        continue;
      }
      Value next = unvisited.element().next();
      if (seen.add(next)) {
        path.push(next);
        unvisited.push(next.operation().inputs().iterator());
      }
    }
    return order;
  }

  /** Returns the number in a constant of width 1, and NaN for any other value. */
  public static float asScalar(Value value) {
    return value.width() == 1 && value.operation() instanceof Source.Constant constant
        ? constant.values().get(0, 0)
        : Float.NaN;
  }

  /** Returns the numbers in a constant of one position. */
  static float @Nullable [] asConstantRow(Value value) {
    return value.positions() == 1 && value.operation() instanceof Source.Constant constant
        ? constant.values().row(0)
        : null;
  }

  /** Returns the largest magnitude in a constant, and NaN for any other value. */
  static float maxMagnitude(Value value) {
    if (!(value.operation() instanceof Source.Constant constant)) {
      return Float.NaN;
    }
    float largest = 0;
    for (int position = 0; position < value.positions(); position++) {
      for (float number : constant.values().row(position)) {
        largest = Math.max(largest, Math.abs(number));
      }
    }
    return largest;
  }

  /** Returns whether a value takes some channels of another, position by position. */
  static boolean selectsChannels(Value value) {
    return value.operation() instanceof Slice
        || (value.operation() instanceof Rearrange view
            && view.isPositionwise()
            && !view.channels().hasGaps());
  }

  /** Returns the channels of its input that a value {@link #selectsChannels}. */
  static AxisOffsets selectedChannels(Value value) {
    return value.operation() instanceof Rearrange view
        ? view.channels()
        : AxisOffsets.contiguous(value.channels()).startingAt(((Slice) value.operation()).from());
  }

  /** Returns the finite factors by which a product or quotient scales its left operand, if any. */
  static float @Nullable [] asScaleFactors(Binary binary) {
    boolean divides = binary.function() == BinaryFunction.DIV;
    float[] factors =
        divides || binary.function() == BinaryFunction.MUL ? asConstantRow(binary.right()) : null;
    for (int i = 0; factors != null && i < factors.length; i++) {
      factors[i] = divides ? 1 / factors[i] : factors[i];
      // Extreme factors could overflow once multiplied into weights.
      if (factors[i] != 0 && !(Math.abs(factors[i]) < 0x1p40f && Math.abs(factors[i]) > 0x1p-40f)) {
        return null;
      }
    }
    return factors;
  }

  /** Returns the argument if a value is the result of this function. */
  static @Nullable Value matchUnary(@Nullable Value value, UnaryFunction function) {
    return value != null && value.operation() instanceof Unary unary && unary.function() == function
        ? unary.input()
        : null;
  }

  /** Returns the operation if a value is the result of this function. */
  static @Nullable Binary matchBinary(Value value, BinaryFunction function) {
    return value.operation() instanceof Binary binary && binary.function() == function
        ? binary
        : null;
  }
}
