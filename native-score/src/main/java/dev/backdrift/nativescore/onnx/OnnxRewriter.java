package dev.backdrift.nativescore.onnx;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;

/** Serializes a model with edited nodes, for another engine. All other fields are preserved. */
public final class OnnxRewriter {

  private final OnnxModel model;
  private final Consumer<NodeEditor> rule;
  private int insertedNodeCount;
  private boolean hasCorrectedNode;

  private OnnxRewriter(OnnxModel model, Consumer<NodeEditor> rule) {
    this.model = model;
    this.rule = rule;
  }

  /**
   * Applies {@code rule} to each node in order, also in subgraphs and functions.
   *
   * @return the edited ModelProto, allocated in {@code arena}; empty if it equals the file
   */
  public static Optional<MemorySegment> rewrite(
      OnnxModel model, Consumer<NodeEditor> rule, Arena arena) {
    OnnxRewriter rewriter = new OnnxRewriter(model, rule);
    EncodedMessage encoded = model.root.encodeWithout(OnnxModel.GRAPH, OnnxModel.FUNCTIONS);
    ProtobufMessage graph = model.root.message(OnnxModel.GRAPH);
    encoded.addMessage(OnnxModel.GRAPH, rewriter.rewriteNodes(graph, OnnxModel.NODES, 0));
    for (ProtobufMessage function : model.root.messages(OnnxModel.FUNCTIONS)) {
      encoded.addMessage(
          OnnxModel.FUNCTIONS, rewriter.rewriteNodes(function, OnnxModel.FUNCTION_NODES, 1));
    }
    return rewriter.insertedNodeCount == 0 && !rewriter.hasCorrectedNode
        ? Optional.empty()
        : Optional.of(encoded.copyTo(arena));
  }

  private EncodedMessage rewriteNodes(ProtobufMessage parent, int field, int depth) {
    EncodedMessage encoded = parent.encodeWithout(field);
    for (ProtobufMessage stored : parent.messages(field)) {
      OnnxNode parsed = OnnxNode.of(stored, model, depth);
      hasCorrectedNode |= parsed.isExportCorrected();
      NodeEditor editor =
          new NodeEditor(parsed, depth == 0, () -> "backdrift/inserted_" + insertedNodeCount++);
      rule.accept(editor);
      editor.insertedNodes.forEach(inserted -> encoded.addMessage(field, inserted));
      encoded.addMessage(field, rewriteNode(parsed.message, editor.inputs, depth));
    }
    return encoded;
  }

  private EncodedMessage rewriteNode(ProtobufMessage node, List<String> inputs, int depth) {
    EncodedMessage encoded = node.encodeWithout(OnnxNode.INPUTS, OnnxNode.ATTRIBUTES);
    inputs.forEach(input -> encoded.addText(OnnxNode.INPUTS, input));
    for (ProtobufMessage attribute : node.messages(OnnxNode.ATTRIBUTES)) {
      EncodedMessage copy = attribute.encodeWithout(OnnxNode.GRAPH);
      if (attribute.has(OnnxNode.GRAPH)) {
        copy.addMessage(
            OnnxNode.GRAPH,
            rewriteNodes(attribute.message(OnnxNode.GRAPH), OnnxModel.NODES, depth + 1));
      }
      encoded.addMessage(OnnxNode.ATTRIBUTES, copy);
    }
    return encoded;
  }
}
