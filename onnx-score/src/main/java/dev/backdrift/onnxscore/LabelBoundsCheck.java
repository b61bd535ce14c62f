package dev.backdrift.onnxscore;

import dev.backdrift.nativescore.onnx.NodeEditor;
import dev.backdrift.nativescore.onnx.OnnxModel;
import dev.backdrift.nativescore.onnx.OnnxNode;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.Network.Frequency;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Makes a label outside its table fail the run, as on the native engine. ONNX would count a
 * negative index from the end, and give a OneHot of zeros for a large one. Used for one model.
 */
final class LabelBoundsCheck {
  /** Moves a negative index out of every table's range, while keeping its value recoverable. */
  private static final long NEGATIVE_INDEX_OFFSET = -(1L << 40);

  /** The first opset with Range. */
  private static final int MIN_ONE_HOT_OPSET = 11;

  private static final Pattern OUT_OF_BOUNDS =
      Pattern.compile("idx=(-?\\d{1,18}) must be within the inclusive range \\[-\\d+,(\\d+)]");

  /** What a tensor's values depend on. A node takes the last of its inputs' dependencies. */
  private enum Dependency {
    NONE,
    CONDITIONS,
    STATE_OR_TIME
  }

  private final Map<String, Dependency> dependencies = new HashMap<>();
  private final long opset;

  LabelBoundsCheck(OnnxModel model, EngineOptions options) {
    opset = model.opset();
    model.graph().initializers().keySet().forEach(name -> dependencies.put(name, Dependency.NONE));
    dependencies.put("", Dependency.NONE);
    options
        .frequencies()
        .forEach((name, frequency) ->
            dependencies.putIfAbsent(
                name,
                frequency == Frequency.PER_BIND
                    ? Dependency.CONDITIONS
                    : Dependency.STATE_OR_TIME));
  }

  /** Returns the index and the valid range, if {@code errorMessage} reports a failed look-up. */
  static Optional<String> describeFailure(String errorMessage) {
    Matcher matcher = OUT_OF_BOUNDS.matcher(errorMessage);
    if (!matcher.find()) {
      return Optional.empty();
    }
    long index = Long.parseLong(matcher.group(1));
    return Optional.of(
        "the model looks up row %d of an embedding that has rows 0 to %s; check its inputs"
            .formatted(
                index < NEGATIVE_INDEX_OFFSET ? index - NEGATIVE_INDEX_OFFSET : index,
                matcher.group(2)));
  }

  /** Takes the nodes in graph order. */
  void apply(NodeEditor editor) {
    if (!editor.isInMainGraph()) {
      return;
    }
    OnnxNode node = editor.getNode();
    Dependency dependency = inferDependency(node);
    node.outputs().stream()
        .filter(name -> !name.isEmpty())
        .forEach(name -> dependencies.put(name, dependency));
    if (dependency != Dependency.CONDITIONS || !OperatorWorkarounds.hasInput(node, 1)) {
      return;
    }
    String first = node.inputs().get(0);
    String second = node.inputs().get(1);
    switch (node.operator()) {
      case "Gather", "GatherElements", "GatherND" -> {
        if (getDependency(first) == Dependency.NONE) {
          editor.replaceInput(1, addNegativeIndexOffset(editor, second));
        }
      }
      case "OneHot" -> {
        if (opset >= MIN_ONE_HOT_OPSET && getDependency(first) == Dependency.CONDITIONS) {
          String depth =
              editor.addNode("Reshape", editor.addIntegerCast(second), editor.addVector());
          String classes =
              editor.addNode("Range", editor.addInteger(0), depth, editor.addInteger(1));
          editor.replaceInput(
              0, editor.addNode("Gather", classes, addNegativeIndexOffset(editor, first)));
        }
      }
      default -> {}
    }
  }

  private Dependency inferDependency(OnnxNode node) {
    return switch (node.operator()) {
      case "Shape", "Size" -> Dependency.NONE;
      // A subgraph can read any value of the graph around it.
      case "If", "Loop", "Scan", "SequenceMap" -> Dependency.STATE_OR_TIME;
      default ->
          node.inputs().stream()
              .map(this::getDependency)
              .max(Comparator.naturalOrder())
              .orElse(Dependency.NONE);
    };
  }

  /** A name that no initializer or earlier node defines is one of the graph's other inputs. */
  private Dependency getDependency(String name) {
    return dependencies.getOrDefault(name, Dependency.CONDITIONS);
  }

  private static String addNegativeIndexOffset(NodeEditor editor, String indices) {
    String integers = editor.addIntegerCast(indices);
    return editor.addNode(
        "Where",
        editor.addNode("Less", integers, editor.addInteger(0)),
        editor.addNode("Add", integers, editor.addInteger(NEGATIVE_INDEX_OFFSET)),
        integers);
  }
}
