package dev.backdrift.nativescore.compile;

import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.MUL;

import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.BinaryFunction;
import dev.backdrift.nativescore.network.LinearLayer;
import dev.backdrift.nativescore.network.Normalize;
import dev.backdrift.nativescore.network.Operation;
import dev.backdrift.nativescore.network.Unary;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Finds what a layer, a norm or a scaling can do on its way out. Operations keep their order, so
 * fusing changes no bits.
 */
final class Fusion {

  /** {@code head * factor + first + second}, and perhaps a ReLU. Only the end is stored. */
  record Chain(
      Value head,
      @Nullable Value factor,
      @Nullable Value first,
      @Nullable Value second,
      boolean relu) {}

  private final UseGraph graph;
  private final Map<Value, Chain> chainsByEnd = new HashMap<>();
  private final Set<Value> fused = new HashSet<>();

  Fusion(UseGraph graph) {
    this.graph = graph;
    for (Value value : graph.order()) {
      Operation operation = value.operation();
      if (operation instanceof LinearLayer || operation instanceof Normalize) {
        fuse(value, true, operation instanceof LinearLayer);
      }
    }
    for (Value value : graph.order()) {
      if (!fused.contains(value) && value.operation() instanceof Binary binary) {
        if (binary.function() == MUL || (binary.function() == ADD && next(value, MUL) != null)) {
          fuse(value, binary.function() == ADD, false);
        }
      }
    }
  }

  /** Returns whether a later value's instruction computes this one on the way. */
  boolean isAbsorbed(Value value) {
    return fused.contains(value) && !chainsByEnd.containsKey(value);
  }

  /** Returns the chain that ends in a value; for most values, that is the value alone. */
  Chain chainOf(Value end) {
    return chainsByEnd.getOrDefault(end, new Chain(end, null, null, null, false));
  }

  private void fuse(Value head, boolean scales, boolean isLayer) {
    List<Value> members = new ArrayList<>(List.of(head));
    Value factor = scales ? extend(members, MUL) : null;
    Value first = extend(members, ADD);
    Value second = isLayer ? extend(members, ADD) : null;
    Value reader = graph.soleReader(members.getLast());
    boolean relu = isLayer && reader != null && isRelu(reader);
    if (relu) {
      members.add(reader);
    }
    chainsByEnd.put(members.getLast(), new Chain(head, factor, first, second, relu));
    fused.addAll(members);
  }

  /** Adds the next value if it applies this function, and returns its other operand. */
  private @Nullable Value extend(List<Value> members, BinaryFunction function) {
    Value end = members.getLast();
    Value reader = next(end, function);
    if (reader == null) {
      return null;
    }
    List<Value> operands = reader.operation().inputs();
    Value other = operands.get(operands.getFirst().equals(end) ? 1 : 0);
    if (other.channels() != end.channels() && !(members.getFirst().operation() instanceof Binary)) {
      return null;
    }
    members.add(reader);
    return other;
  }

  private @Nullable Value next(Value end, BinaryFunction function) {
    Value reader = graph.soleReader(end);
    return reader != null
            && !fused.contains(reader)
            && reader.operation() instanceof Binary binary
            && binary.function() == function
            && reader.extent().equals(end.extent())
        ? reader
        : null;
  }

  static boolean isRelu(Value value) {
    return value.operation() instanceof Unary unary && unary.function() == UnaryFunction.RELU;
  }
}
