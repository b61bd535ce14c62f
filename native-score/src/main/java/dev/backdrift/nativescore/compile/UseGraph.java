package dev.backdrift.nativescore.compile;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Normalize;
import dev.backdrift.nativescore.network.Operation;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Reduce;
import dev.backdrift.nativescore.network.Slice;
import dev.backdrift.nativescore.network.Softmax;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.rewrite.Graphs;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The values that an output needs, and who reads each. */
final class UseGraph {
  private final List<Value> order;
  private final Map<Value, List<Value>> readers = new HashMap<>();
  private final Set<Value> outliving = new HashSet<>();

  private final Set<Value> gapless = new HashSet<>();

  UseGraph(Value output) {
    order = Graphs.sortTopologically(output);
    for (Value value : order) {
      for (Value input : value.operation().inputs()) {
        readers.computeIfAbsent(input, _ -> new ArrayList<>(1)).add(value);
      }
    }
    if (Phase.of(output) != Phase.STATE) {
      outliving.add(output);
    }
    for (Value value : order.reversed()) {
      boolean viewOutlives = isView(value) && outlivesPhase(value);
      boolean regrouped = isView(value) && value.operation() instanceof Rearrange;
      List<Value> inputs = value.operation().inputs();
      for (int i = 0; i < inputs.size(); i++) {
        Value input = inputs.get(i);
        if (regrouped || !AxisOffsets.canReweight(value.operation().viewOf(i), input.channels())) {
          gapless.add(input);
        }
        if (viewOutlives || Phase.of(input) != Phase.of(value)) {
          outliving.add(input);
        }
      }
    }
  }

  /** Returns whether a value lies within its input, and so needs no instruction. */
  static boolean isView(Value value) {
    return value.operation() instanceof Slice
        || (value.operation() instanceof Rearrange view
            && view.isContiguous()
            && !(view.input().operation() instanceof Slice && view.input().positions() > 1));
  }

  /** Returns whether a reader needs the positions to follow each other directly. */
  boolean isGapless(Value value) {
    return gapless.contains(value);
  }

  /** Returns whether the value is read or written in groups of channels. */
  boolean isGrouped(Value value) {
    return worksOnGroups(value)
        || readers.getOrDefault(value, List.of()).stream().anyMatch(UseGraph::worksOnGroups);
  }

  private static boolean worksOnGroups(Value value) {
    Operation operation = value.operation();
    return operation instanceof Reduce
        || operation instanceof Softmax
        || operation instanceof Normalize;
  }

  /** Returns every value after its inputs; the output is last. */
  List<Value> order() {
    return order;
  }

  /** Returns whether a later phase reads the value, or a view of it. */
  boolean outlivesPhase(Value value) {
    return outliving.contains(value);
  }

  /** Returns the one value that reads this one, if it does so once and in the same phase. */
  @Nullable Value soleReader(Value value) {
    List<Value> all = readers.getOrDefault(value, List.of());
    return all.size() == 1 && !outlivesPhase(value) ? all.getFirst() : null;
  }
}
