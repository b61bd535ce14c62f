package dev.backdrift.nativescore.rewrite;

import dev.backdrift.nativescore.network.LinearLayer;
import dev.backdrift.nativescore.network.Lookup;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.Operation;
import dev.backdrift.nativescore.network.Source;
import dev.backdrift.nativescore.network.Value;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** One walk from the inputs to the output, which also merges equal values. Used once. */
abstract class RewritePass {
  private static final int HASHED_COLUMNS = 64;
  private final Map<Value, Use> uses = new HashMap<>();
  private final Map<Operation, Value> seen = new HashMap<>();
  private final Map<Contents, Matrix> matrices = new HashMap<>();
  private long remainingElements = 1 << 22;

  private record Use(long readers, long columns) {
    Use plus(Use other) {
      return new Use(readers + other.readers, columns + other.columns);
    }
  }

  /** Returns a value of the same extent to replace this one. Its inputs are rewritten. */
  abstract Value rewrite(Value value);

  final Value run(Value output) {
    List<Value> order = Graphs.sortTopologically(output);
    Map<Value, Use> before = countUses(order);
    Map<Value, Value> replaced = new HashMap<>();
    Value result = output;
    for (Value value : order) {
      List<Value> inputs = new ArrayList<>();
      for (Value input : value.operation().inputs()) {
        inputs.add(replaced.getOrDefault(input, input));
      }
      Operation operation = internMatrices(value.operation().withInputs(inputs));
      Value existing = seen.get(operation);
      result = existing != null ? existing : rewrite(Value.of(operation));
      if (!result.extent().equals(value.extent())) {
        throw new IllegalStateException(getClass().getSimpleName() + " resized " + value);
      }
      seen.put(operation, result);
      replaced.put(value, result);
      Use use = before.get(value);
      if (use != null) {
        uses.merge(result, use, Use::plus);
      }
    }
    return result;
  }

  /** Returns whether a value has one reader. This guides choices, and may be out of date. */
  final boolean hasSingleUse(Value value) {
    Use use = uses.get(value);
    return use == null || use.readers <= 1;
  }

  /** Returns whether a value's readers together take no more columns than it has. */
  final boolean isReadOnce(Value value) {
    Use use = uses.get(value);
    return use == null || use.columns <= value.channels();
  }

  /** Charges for numbers to be stored, so that a pass takes time linear in the network's size. */
  final boolean tryCharge(long numbers) {
    if (numbers > remainingElements) {
      return false;
    }
    remainingElements -= numbers;
    return true;
  }

  private Map<Value, Use> countUses(List<Value> order) {
    Map<Value, Use> counts = new HashMap<>();
    Set<Matrix> weights = new HashSet<>();
    for (Value value : order) {
      Operation operation = value.operation();
      boolean picks = Graphs.selectsChannels(value);
      for (Value input : operation.inputs()) {
        counts.merge(input, new Use(1, picks ? value.channels() : input.channels()), Use::plus);
      }
      if (operation instanceof LinearLayer layer && weights.add(layer.weights())) {
        remainingElements += 6 * WeightAlgebra.size(layer.weights());
      }
    }
    return counts;
  }

  private Operation internMatrices(Operation operation) {
    return switch (operation) {
      case Source.Constant constant -> new Source.Constant(internMatrix(constant.values()));
      case LinearLayer layer ->
          layer.with(layer.input(), internMatrix(layer.weights()), internMatrix(layer.bias()));
      case Lookup lookup ->
          new Lookup(lookup.index(), internMatrix(lookup.table()), lookup.wraps());
      default -> operation;
    };
  }

  private Matrix internMatrix(Matrix matrix) {
    return matrices.computeIfAbsent(new Contents(matrix), Contents::matrix);
  }

  /** Compares matrices by their numbers. */
  private record Contents(Matrix matrix) {
    @Override
    public boolean equals(Object other) {
      return other instanceof Contents that && WeightAlgebra.contentEquals(matrix, that.matrix);
    }

    @Override
    public int hashCode() {
      int width = Math.min(matrix.columns(), HASHED_COLUMNS);
      int last = matrix.rows() - 1;
      return 31 * last
          + Arrays.hashCode(matrix.grid().read(last, 1, matrix.columns() - width, width));
    }
  }
}
