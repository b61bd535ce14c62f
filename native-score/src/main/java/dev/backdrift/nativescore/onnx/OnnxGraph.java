package dev.backdrift.nativescore.onnx;

import java.util.List;
import java.util.Map;

/** The main graph, a branch, or a function's body. Only a function names its inputs here. */
public record OnnxGraph(
    List<String> inputs,
    List<String> outputs,
    List<OnnxNode> nodes,
    Map<String, OnnxTensor> initializers) {

  /** Returns this graph with a caller's attributes filled in. */
  OnnxGraph bindAttributes(Map<String, OnnxNode.Attribute> caller) {
    List<OnnxNode> filled = nodes.stream().map(node -> node.bindAttributes(caller)).toList();
    return new OnnxGraph(inputs, outputs, filled, initializers);
  }
}
