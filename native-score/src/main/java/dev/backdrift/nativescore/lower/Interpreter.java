package dev.backdrift.nativescore.lower;

import static dev.backdrift.nativescore.data.Unsupported.BATCH_SIZE;
import static dev.backdrift.nativescore.data.Unsupported.refuse;
import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireAtMost;
import static dev.backdrift.nativescore.data.Unsupported.requireInRange;

import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.lower.op.ConstantOperators;
import dev.backdrift.nativescore.lower.op.NodeCall;
import dev.backdrift.nativescore.lower.op.OperatorSchema;
import dev.backdrift.nativescore.lower.op.RowIndices;
import dev.backdrift.nativescore.lower.op.TracedBatchException;
import dev.backdrift.nativescore.network.Lookup;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.onnx.OnnxGraph;
import dev.backdrift.nativescore.onnx.OnnxModel;
import dev.backdrift.nativescore.onnx.OnnxNode;
import dev.backdrift.nativescore.onnx.OnnxTensor;
import dev.backdrift.nativescore.tensor.LoadBudget;
import dev.backdrift.nativescore.tensor.Tensor;
import dev.backdrift.sampler.model.UnsupportedModelException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Walks a graph's nodes in order, following function calls and constant branches. It goes on past a
 * node that it must refuse, with all that does not need that node, so that what the graph implies
 * about its inputs is learned for another engine too. Used once.
 */
final class Interpreter {
  private static final Set<String> RANDOM =
      Set.of(
          "RandomNormal",
          "RandomNormalLike",
          "RandomUniform",
          "RandomUniformLike",
          "Bernoulli",
          "Multinomial");

  private final OnnxModel model;
  private final long fixedRows;
  private final LoadBudget budget;
  private final List<Lookup> lookups = new ArrayList<>();
  private final List<OnnxNode> correctedNodes = new ArrayList<>();
  private final List<Value> values = new ArrayList<>();
  private final DoublePrecision doublePrecision = new DoublePrecision();
  private final RowIndices rowIndices = new RowIndices();
  private @Nullable UnsupportedModelException refusal;
  private int tracedBatch;
  private int visits;

  Interpreter(OnnxModel model, long fixedRows, LoadBudget budget) {
    this.model = model;
    this.fixedRows = fixedRows;
    this.budget = budget;
  }

  /**
   * The names that a graph can see; a branch also sees those around it. A name stands for one
   * tensor or a sequence of them, and for none if its node was refused.
   */
  private record Scope(OnnxGraph graph, Map<String, List<Tensor>> names, @Nullable Scope outer) {}

  /** Returns the outputs with these names, or none after a refusal. */
  List<Tensor> run(Map<String, Tensor> inputs, List<String> outputNames) {
    for (OnnxNode node : model.allNodes()) {
      if (RANDOM.contains(node.operator())) {
        throw drawsNoise(node);
      }
    }
    Map<String, List<Tensor>> names = new HashMap<>();
    inputs.forEach((name, input) -> names.put(name, List.of(input)));
    inputs.values().forEach(doublePrecision::addInput);
    try {
      List<List<Tensor>> outputs = run(new Scope(model.graph(), names, null), 0);
      return refusal != null
          ? List.of()
          : outputNames.stream()
              .map(name -> outputs.get(model.graph().outputs().indexOf(name)).getFirst())
              .map(doublePrecision::resolveOutput)
              .toList();
    } catch (UnsupportedModelException e) {
      note(e);
      return List.of();
    }
  }

  /** Records a reason for which the native engine cannot run the graph. The first one counts. */
  void note(UnsupportedModelException reason) {
    refusal = refusal == null ? reason : refusal;
  }

  @Nullable UnsupportedModelException refusal() {
    return refusal;
  }

  /** Returns the batch size that a refused reshape has as a literal, or 0. */
  int tracedBatch() {
    return tracedBatch;
  }

  List<OnnxNode> correctedNodes() {
    return correctedNodes;
  }

  List<Lookup> lookups() {
    return lookups;
  }

  /** Returns what the nodes computed. */
  List<Value> values() {
    return values;
  }

  private List<List<Tensor>> run(Scope scope, int depth) {
    requireAtMost("the nesting depth of functions and branches", depth, OnnxModel.MAX_DEPTH);
    for (OnnxNode node : scope.graph().nodes()) {
      visits += 1 + node.inputs().size() / 8;
      requireAtMost("the node count after inlining functions", visits, 4L * OnnxModel.MAX_NODES);
      List<List<Tensor>> results = List.of();
      try {
        results = evaluate(node, scope, depth);
      } catch (UnsupportedModelException e) {
        note(node.unsupported(e.getMessage()));
      } catch (TracedBatchException e) {
        tracedBatch = refusal == null ? e.rows() : tracedBatch;
        note(node.unsupported(e.getMessage()));
      }
      List<String> names = node.outputs();
      for (int i = 0; i < names.size() && (i < results.size() || refusal != null); i++) {
        scope.names().put(names.get(i), i < results.size() ? results.get(i) : List.of());
      }
    }
    List<List<Tensor>> outputs = new ArrayList<>();
    for (String name : scope.graph().outputs()) {
      outputs.add(find(name, scope));
      require(
          depth > 0 || outputs.getLast().stream().noneMatch(rowIndices::dependsOnRow), BATCH_SIZE);
    }
    return outputs;
  }

  private List<List<Tensor>> evaluate(OnnxNode node, Scope scope, int depth) {
    List<List<Tensor>> found = new ArrayList<>();
    List<@Nullable Tensor> arguments = new ArrayList<>();
    boolean complete = true;
    for (String name : node.inputs()) {
      found.add(name.isEmpty() ? List.of() : find(name, scope));
      arguments.add(found.getLast().isEmpty() ? null : found.getLast().getFirst());
      complete &= name.isEmpty() || arguments.getLast() != null;
    }
    NodeCall call =
        new NodeCall(node, arguments, model.opset(), fixedRows, budget, lookups, correctedNodes);
    OnnxGraph function = node.isStandard() ? null : model.function(node);
    if (function != null) {
      Map<String, List<Tensor>> bound = new HashMap<>();
      for (int i = 0; i < Math.min(found.size(), function.inputs().size()); i++) {
        if (!node.inputs().get(i).isEmpty()) {
          bound.put(function.inputs().get(i), found.get(i));
        }
      }
      return run(new Scope(function, bound, null), depth + 1);
    }
    checkEvalMode(call);
    if (!complete) {
      require(refusal != null, "an input sequence must not be empty");
      return List.of();
    }
    OperatorSchema.checkNode(node);
    if (node.operator().equals("If")) {
      OnnxGraph branch = node.graph(call.input(0).toDouble() != 0 ? "then_branch" : "else_branch");
      return run(new Scope(branch, new HashMap<>(), scope), depth + 1);
    }
    if (node.operator().equals("SequenceAt")) {
      double index = call.input(1).toDouble();
      List<Tensor> sequence = found.getFirst();
      requireInRange("position", index, -sequence.size(), sequence.size() - 1);
      return List.of(List.of(sequence.get(Math.floorMod((int) index, sequence.size()))));
    }
    Tensor indexed = rowIndices.applyOperator(call);
    List<Tensor> results = indexed != null ? List.of(indexed) : doublePrecision.applyOperator(call);
    List<List<Tensor>> outputs = new ArrayList<>();
    for (Tensor result : results) {
      outputs.add(List.of(result));
      if (!result.hasConstantData()) {
        values.add(result.source());
        if (result.type() == TensorType.FLOAT16 && refusal == null) {
          note(node.unsupported("the result type must not be float16"));
        }
      }
    }
    return node.operator().equals("SplitToSequence") ? List.of(results) : outputs;
  }

  /** No engine may run a graph that was exported for training. */
  private static void checkEvalMode(NodeCall call) {
    OnnxNode node = call.node();
    if (node.operator().equals("Dropout") && call.has(2) && call.input(2).toDouble() != 0) {
      if (!call.has(1) || call.input(1).toDouble() != 0) {
        throw drawsNoise(node);
      }
    }
    if (node.operator().equals("BatchNormalization")
        && (node.integer("training_mode", 0) != 0 || node.outputs().size() > 1)
        && (!call.has(0) || !call.input(0).hasConstantData())) {
      throw new IllegalArgumentException(
          node
              + " uses batch statistics, so a row would depend on the other rows; export"
              + " the model in eval mode, with running statistics");
    }
  }

  private static IllegalArgumentException drawsNoise(OnnxNode node) {
    return new IllegalArgumentException(
        node
            + " draws random numbers, so samples would not be reproducible from a seed; export the denoiser"
            + " alone, in eval mode");
  }

  private List<Tensor> find(String name, Scope innermost) {
    for (Scope scope = innermost; scope != null; scope = scope.outer()) {
      List<Tensor> tensors = scope.names().get(name);
      OnnxTensor stored = scope.graph().initializers().get(name);
      if (tensors == null && stored != null) {
        tensors = List.of(ConstantOperators.readStored(stored, budget));
        scope.names().put(name, tensors);
      }
      if (tensors != null) {
        return tensors;
      }
    }
    for (Scope scope = innermost; scope != null && refusal == null; scope = scope.outer()) {
      for (OnnxNode node : scope.graph().nodes()) {
        int index = node.outputs().indexOf(name);
        if (index > 0) {
          String reason = "optional output %d ('%s') is not supported".formatted(index, name);
          note(node.unsupported(reason));
        }
      }
    }
    throw refuse(
        "value '"
            + name
            + "' is not an input, an initializer or an output of an earlier supported node");
  }
}
