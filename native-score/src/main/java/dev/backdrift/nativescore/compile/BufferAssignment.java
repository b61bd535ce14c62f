package dev.backdrift.nativescore.compile;

import static dev.backdrift.sampler.text.Checks.invalid;

import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.Concat;
import dev.backdrift.nativescore.network.Extent;
import dev.backdrift.nativescore.network.Normalize;
import dev.backdrift.nativescore.network.Operation;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Select;
import dev.backdrift.nativescore.network.Slice;
import dev.backdrift.nativescore.network.Softmax;
import dev.backdrift.nativescore.network.Source;
import dev.backdrift.nativescore.network.Stack;
import dev.backdrift.nativescore.network.Unary;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.weights.PackedConstant;
import dev.backdrift.nativescore.weights.PackedWeights;
import dev.backdrift.sampler.model.NetworkSignature;
import dev.backdrift.sampler.model.Signature;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/**
 * Decides where each value lives. A slice is a view, and a value with one reader is written where
 * that reader needs it, so that most concatenations copy nothing and functions work in place.
 */
public final class BufferAssignment {

  /** A source of the network, and its columns among the time's inputs. */
  public record TimeInput(Source.OfTime source, BufferSlice slice) {}

  /** A condition that the network reads, and its columns among a context's inputs. */
  public record ConditionInput(int index, Signature.Condition condition, BufferSlice slice) {}

  private final UseGraph graph;
  private final Fusion fusion;
  private final BufferAllocator allocator;
  private final Map<Value, BufferSlice> slices = new HashMap<>();
  private final List<TimeInput> timeInputs = new ArrayList<>();
  private final Map<Integer, ConditionInput> conditionInputs = new TreeMap<>();
  private final BufferSlice output;

  BufferAssignment(
      UseGraph graph, Fusion fusion, NetworkSignature signature, BufferAllocator allocator) {
    this.graph = graph;
    this.fusion = fusion;
    this.allocator = allocator;
    Value last = graph.order().getLast();
    requireWidth("output", last, signature.outputWidth());
    output = allocator.reserve(MemorySpace.OUTPUT, last.extent());
    if (isComputed(last) && Phase.of(last) == Phase.STATE) {
      slices.put(last, output);
    }
    for (Value value : graph.order().reversed()) {
      if (isComputed(value) && !fusion.isAbsorbed(value)) {
        assignComputed(value);
      }
    }
    BufferSlice state =
        allocator.reserve(MemorySpace.STATE, new Extent(1, signature.evaluationWidth()));
    for (Value value : graph.order()) {
      Operation operation = value.operation();
      if (operation instanceof Source.State) {
        requireWidth("state", value, signature.evaluationWidth());
        slices.put(value, state);
      } else if (operation instanceof Source.Condition condition) {
        slices.put(value, assignCondition(value, condition.index(), signature));
      } else if (operation instanceof Source.OfTime time) {
        slices.put(value, allocator.reserve(MemorySpace.TIME_INPUTS, value.extent()));
        timeInputs.add(new TimeInput(time, getSlice(value)));
      } else if (operation instanceof Source.Constant constant) {
        PackedWeights packed = new PackedConstant.Plain(constant.values());
        // Any constant but an initializer may depend on the shapes.
        boolean initializer = constant.values().grid().buffer().bytes().isMapped();
        BufferSlice slice =
            initializer ? allocator.addWeights(packed) : allocator.addConstant(packed);
        slices.put(value, slice.reshapeRange(0, value.extent()));
      } else if (operation instanceof Slice slice) {
        slices.put(value, getSlice(slice.input()).sliceChannels(slice.from(), value.channels()));
      } else if (operation instanceof Rearrange view && UseGraph.isView(value)) {
        slices.put(
            value, getSlice(view.input()).reshapeRange(view.channels().start(), value.extent()));
      }
    }
  }

  BufferSlice getSlice(Value value) {
    return Objects.requireNonNull(slices.get(value));
  }

  BufferSlice output() {
    return output;
  }

  List<TimeInput> timeInputs() {
    return List.copyOf(timeInputs);
  }

  List<ConditionInput> conditionInputs() {
    return List.copyOf(conditionInputs.values());
  }

  static boolean isComputed(Value value) {
    return !(value.operation() instanceof Source) && !UseGraph.isView(value);
  }

  /** Returns the share of a concatenation's slice that each part has. */
  static List<BufferSlice> splitSlice(Operation concatenation, BufferSlice slice) {
    List<BufferSlice> parts = new ArrayList<>();
    int next = 0;
    for (Value part : concatenation.inputs()) {
      boolean stacked = concatenation instanceof Stack;
      parts.add(
          stacked
              ? slice.slicePositions(next, part.positions())
              : slice.sliceChannels(next, part.channels()));
      next += stacked ? part.positions() : part.channels();
    }
    return parts;
  }

  private void assignComputed(Value value) {
    Fusion.Chain chain = fusion.chainOf(value);
    Operation operation = chain.head().operation();
    if (!slices.containsKey(value)) {
      slices.put(value, allocateSlice(value, chain.head()));
    }
    BufferSlice slice = getSlice(value);
    List<Value> inputs = operation.inputs();
    if (operation instanceof Concat || operation instanceof Stack) {
      List<BufferSlice> parts = splitSlice(operation, slice);
      for (int i = 0; i < parts.size(); i++) {
        if (isMovable(inputs.get(i))) {
          slices.put(inputs.get(i), parts.get(i));
        }
      }
    } else if (operation instanceof Unary
        || operation instanceof Binary
        || operation instanceof Select
        || operation instanceof Softmax
        || operation instanceof Normalize) {
      for (Value input : inputs) {
        if (isMovable(input) && input.extent().equals(value.extent())) {
          slices.put(input, slice);
          break;
        }
      }
    }
  }

  private BufferSlice allocateSlice(Value value, Value head) {
    if (graph.outlivesPhase(value)) {
      return allocator.reserve(Phase.of(value).results, value.extent());
    }
    if (graph.isGapless(value) && value.positions() > 1) {
      return allocator.reserve(MemorySpace.SCRATCH, value.extent());
    }
    boolean aligned = graph.isGrouped(value) || graph.isGrouped(head);
    return BufferAllocator.scratch(value.positions(), value.channels(), aligned);
  }

  private boolean isMovable(Value value) {
    return isComputed(value) && graph.soleReader(value) != null;
  }

  private BufferSlice assignCondition(Value value, int index, NetworkSignature signature) {
    if (index < 0 || index >= signature.perBind().size()) {
      throw invalid("the network reads condition %d, which its signature lacks", index);
    }
    Signature.Condition condition = signature.perBind().get(index);
    requireWidth("input '" + condition.name() + "'", value, condition.width());
    ConditionInput input = conditionInputs.get(index);
    if (input == null) {
      BufferSlice slice = allocator.reserve(MemorySpace.CONDITION_INPUTS, value.extent());
      input = new ConditionInput(index, condition, slice);
      conditionInputs.put(index, input);
    }
    return input.slice();
  }

  private static void requireWidth(String role, Value value, int width) {
    if (value.width() != width) {
      throw new IllegalArgumentException(
          "the network's %s has width %d, but its signature gives %d"
              .formatted(role, value.width(), width));
    }
  }
}
