package dev.backdrift.nativescore.onnx;

import static dev.backdrift.nativescore.data.Unsupported.require;

import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.text.Checks;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A model whose files are mapped and whose structure is checked, subgraphs and functions included.
 * No weight is read. It is not thread-safe, and lives as long as its arena.
 */
public final class OnnxModel {
  /** The most nodes in a model. */
  public static final int MAX_NODES = 100_000;

  /** The deepest nesting of subgraphs and function calls. */
  public static final int MAX_DEPTH = 32;

  // Field numbers of the standard's ModelProto, FunctionProto and GraphProto.
  static final int GRAPH = 7;
  private static final int OPSETS = 8;
  static final int FUNCTIONS = 25;
  private static final int FUNCTION_NAME = 1;
  private static final int FUNCTION_INPUTS = 4;
  private static final int FUNCTION_OUTPUTS = 5;
  static final int FUNCTION_NODES = 7;
  private static final int FUNCTION_OPSETS = 9;
  private static final int FUNCTION_DOMAIN = 10;
  private static final int FUNCTION_DEFAULTS = 11;
  private static final int FUNCTION_OVERLOAD = 13;
  static final int NODES = 1;
  private static final int INITIALIZERS = 5;
  private static final int INPUTS = 11;
  private static final int OUTPUTS = 12;
  private static final int SPARSE_INITIALIZERS = 15;

  final ProtobufMessage root;
  private final Path path;
  private final MappedFiles files;
  private final long opset;
  private final ProtobufMessage main;
  private final OnnxGraph graph;
  private final Map<List<String>, Function> functions = new HashMap<>();
  private final List<OnnxNode> allNodes = new ArrayList<>();

  private record Function(OnnxGraph body, long opset, Map<String, OnnxNode.Attribute> defaults) {}

  /**
   * An input that the caller supplies.
   *
   * @param dims negative where a size is left open
   * @param axisNames the symbolic name of each open size; empty for an axis without one
   */
  public record Input(String name, TensorType type, List<Long> dims, List<String> axisNames) {
    /** Returns what the engines' contract knows of it. */
    public Network.Input toDeclaredInput() {
      return new Network.Input(name, type.isIntegral(), dims);
    }
  }

  /**
   * Opens a model.
   *
   * @throws IllegalArgumentException if a file is missing, corrupt, outside the model's directory
   *     or above a limit
   */
  public OnnxModel(Path path, Arena arena) {
    this.path = path;
    files = new MappedFiles(path, arena);
    root = new ProtobufMessage(path, List.of(files.model()));
    main = root.message(GRAPH);
    if (!main.has(OUTPUTS)) {
      throw createFormatError(path, "ModelProto.graph has no output");
    }
    opset = readOpset(root.messages(OPSETS));
    graph = parseGraph(main, 0);
    for (ProtobufMessage function : root.messages(FUNCTIONS)) {
      OnnxGraph body =
          new OnnxGraph(
              function.texts(FUNCTION_INPUTS),
              function.texts(FUNCTION_OUTPUTS),
              parseNodes(function, FUNCTION_NODES, 1),
              Map.of());
      functions.put(
          List.of(
              function.text(FUNCTION_DOMAIN),
              function.text(FUNCTION_NAME),
              function.text(FUNCTION_OVERLOAD)),
          new Function(
              body,
              readOpset(function.messages(FUNCTION_OPSETS)),
              OnnxNode.parseAttributes(function.messages(FUNCTION_DEFAULTS), this, 1)));
    }
  }

  /** Returns the model's file, then its weights files in the order of first mention. */
  public List<Path> files() {
    return files.paths();
  }

  /** Returns the total size of {@link #files}. */
  public long bytes() {
    return files.totalBytes();
  }

  /** Returns the main graph. */
  public OnnxGraph graph() {
    return graph;
  }

  /** Returns the nodes of the main graph, of every subgraph and of every function. */
  public List<OnnxNode> allNodes() {
    return allNodes;
  }

  /** Returns the version of the standard operators, or 0 if the model names none. */
  public long opset() {
    return opset;
  }

  /** Returns the inputs that have no stored value. */
  public List<Input> inputs() {
    List<Input> inputs = new ArrayList<>();
    for (ProtobufMessage input : main.messages(INPUTS)) {
      String name = input.text(1);
      if (!graph.initializers().containsKey(name)) {
        ProtobufMessage tensorType = input.message(2).message(1);
        require(tensorType.has(2), "input '%s' must be a tensor with a declared rank", name);
        List<Long> dims = new ArrayList<>();
        List<String> axisNames = new ArrayList<>();
        for (ProtobufMessage dim : tensorType.message(2).messages(1)) {
          dims.add(dim.has(1) ? dim.integer(1) : -1);
          axisNames.add(dim.text(2));
        }
        inputs.add(new Input(name, TensorType.of(tensorType.integer(1)), dims, axisNames));
      }
    }
    return inputs;
  }

  /** Returns the body of the model's own function that a node calls, if it calls one. */
  public @Nullable OnnxGraph function(OnnxNode call) {
    Function function = functions.get(call.functionKey());
    if (function == null) {
      return null;
    }
    require(
        function.opset == 0 || function.opset == opset,
        "the function's opset must equal the model's opset %d, got %d",
        opset,
        function.opset);
    return function.body.bindAttributes(call.attributesWithDefaults(function.defaults));
  }

  OnnxGraph parseGraph(ProtobufMessage message, int depth) {
    Checks.require(
        depth <= MAX_DEPTH, "%s exceeds the subgraph nesting limit of %d", path, MAX_DEPTH);
    List<OnnxNode> nodes = parseNodes(message, NODES, depth);
    Map<String, OnnxTensor> initializers = new HashMap<>();
    for (ProtobufMessage stored : message.messages(INITIALIZERS)) {
      OnnxTensor tensor = parseTensor(stored);
      initializers.put(tensor.name(), tensor);
    }
    checkSparse(message.messages(SPARSE_INITIALIZERS));
    List<String> outputs = message.messages(OUTPUTS).stream().map(value -> value.text(1)).toList();
    return new OnnxGraph(List.of(), outputs, nodes, initializers);
  }

  OnnxTensor parseTensor(ProtobufMessage message) {
    return new OnnxTensor(message, files);
  }

  /** Sparse tensors are never read here, but another engine would open their files. */
  void checkSparse(List<ProtobufMessage> tensors) {
    for (ProtobufMessage sparse : tensors) {
      parseTensor(sparse.message(1));
      parseTensor(sparse.message(2));
    }
  }

  private List<OnnxNode> parseNodes(ProtobufMessage parent, int field, int depth) {
    List<MemorySegment> encoded = parent.segments(field);
    List<OnnxNode> nodes = new ArrayList<>();
    for (MemorySegment bytes : encoded) {
      int nodeCount = allNodes.size() + encoded.size() - nodes.size();
      Checks.require(
          nodeCount <= MAX_NODES, "%s exceeds the limit of %d graph nodes", path, MAX_NODES);
      nodes.add(OnnxNode.of(new ProtobufMessage(path, List.of(bytes)), this, depth));
      allNodes.add(nodes.getLast());
    }
    return nodes;
  }

  private static long readOpset(List<ProtobufMessage> imports) {
    for (ProtobufMessage set : imports) {
      if (isStandard(set.text(1))) {
        return set.integer(2);
      }
    }
    return 0;
  }

  static boolean isStandard(String domain) {
    return domain.isEmpty() || domain.equals("ai.onnx");
  }

  static IllegalArgumentException createFormatError(Path path, String reason) {
    return Checks.invalid("%s is not a valid ONNX file: %s; copy or export it again", path, reason);
  }
}
