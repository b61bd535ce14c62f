package dev.backdrift.nativescore.onnx;

import static dev.backdrift.nativescore.data.TensorType.FLOAT;
import static dev.backdrift.nativescore.data.TensorType.INT64;

import dev.backdrift.nativescore.data.TensorType;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Inserts standard nodes before one node, and replaces that node's inputs. Each {@code add} method
 * returns the name of the new node's output.
 */
public final class NodeEditor {
  // AttributeProto's field number for its type, and values of that field.
  private static final int ATTRIBUTE_TYPE = 20;
  private static final int FLOAT_ATTRIBUTE = 1;
  private static final int INTEGER_ATTRIBUTE = 2;
  private static final int TENSOR_ATTRIBUTE = 4;

  final List<EncodedMessage> insertedNodes = new ArrayList<>();
  final List<String> inputs;
  private final OnnxNode node;
  private final boolean inMainGraph;
  private final Supplier<String> uniqueNames;

  NodeEditor(OnnxNode node, boolean inMainGraph, Supplier<String> uniqueNames) {
    this.node = node;
    this.inMainGraph = inMainGraph;
    this.uniqueNames = uniqueNames;
    inputs = new ArrayList<>(node.inputs());
  }

  /** Returns the node before any edit. */
  public OnnxNode getNode() {
    return node;
  }

  /** Returns false for a node of a subgraph or a function. */
  public boolean isInMainGraph() {
    return inMainGraph;
  }

  /** Makes the node read the value {@code name} as its input {@code index}. */
  public void replaceInput(int index, String name) {
    inputs.set(index, name);
  }

  /** Adds a node without attributes. */
  public String addNode(String operator, String... operands) {
    return insertNode(null, operator, operands);
  }

  /** Adds a node with the attribute {@code axis}. */
  public String addAxisNode(String operator, int axis, String... operands) {
    return insertNode(encodeInteger("axis", axis), operator, operands);
  }

  /** Adds a cast to float32. */
  public String addFloatCast(String operand) {
    return insertNode(encodeInteger("to", FLOAT.code()), "Cast", operand);
  }

  /** Adds a cast to int64. */
  public String addIntegerCast(String operand) {
    return insertNode(encodeInteger("to", INT64.code()), "Cast", operand);
  }

  /** Adds a float32 scalar. */
  public String addFloat(float value) {
    return addConstant(new EncodedMessage().addFloat(OnnxTensor.FLOATS, value), FLOAT);
  }

  /** Adds an int64 scalar. */
  public String addInteger(long value) {
    return addConstant(new EncodedMessage().addInteger(OnnxTensor.INT64S, value), INT64);
  }

  /** Adds an int64 vector. */
  public String addVector(long... values) {
    EncodedMessage tensor = new EncodedMessage().addInteger(OnnxTensor.DIMS, values.length);
    for (long value : values) {
      tensor.addInteger(OnnxTensor.INT64S, value);
    }
    return addConstant(tensor, INT64);
  }

  private String addConstant(EncodedMessage tensor, TensorType type) {
    tensor.addInteger(OnnxTensor.TYPE, type.code());
    return insertNode(
        startAttribute("value", TENSOR_ATTRIBUTE).addMessage(OnnxNode.TENSOR, tensor), "Constant");
  }

  static EncodedMessage encodeInteger(String name, long value) {
    return startAttribute(name, INTEGER_ATTRIBUTE).addInteger(OnnxNode.INTEGER, value);
  }

  static EncodedMessage encodeFloat(String name, float value) {
    return startAttribute(name, FLOAT_ATTRIBUTE).addFloat(OnnxNode.REAL, value);
  }

  private static EncodedMessage startAttribute(String name, int type) {
    return new EncodedMessage().addText(OnnxNode.NAME, name).addInteger(ATTRIBUTE_TYPE, type);
  }

  private String insertNode(
      @Nullable EncodedMessage attribute, String operator, String... operands) {
    EncodedMessage encoded = new EncodedMessage();
    if (attribute != null) {
      encoded.addMessage(OnnxNode.ATTRIBUTES, attribute);
    }
    for (String operand : operands) {
      encoded.addText(OnnxNode.INPUTS, operand);
    }
    String output = uniqueNames.get();
    insertedNodes.add(
        encoded.addText(OnnxNode.OUTPUTS, output).addText(OnnxNode.OPERATOR, operator));
    return output;
  }
}
