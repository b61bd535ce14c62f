package dev.backdrift.nativescore.onnx;

import static dev.backdrift.nativescore.data.Unsupported.refuse;
import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requirePresent;

import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.data.TypedBuffer;
import dev.backdrift.sampler.model.UnsupportedModelException;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** One application of an operator. */
public final class OnnxNode {
  // Field numbers of the standard's NodeProto and AttributeProto.
  static final int INPUTS = 1;
  static final int OUTPUTS = 2;
  private static final int LABEL = 3;
  static final int OPERATOR = 4;
  static final int ATTRIBUTES = 5;
  private static final int DOMAIN = 7;
  private static final int OVERLOAD = 8;
  static final int NAME = 1;
  static final int REAL = 2;
  static final int INTEGER = 3;
  private static final int TEXT = 4;
  static final int TENSOR = 5;
  static final int GRAPH = 6;
  private static final int REALS = 7;
  private static final int INTEGERS = 8;
  private static final int TENSORS = 10;
  private static final int GRAPHS = 11;
  private static final int REFERENCE = 21;
  private static final int SPARSE = 22;
  private static final int SPARSES = 23;

  private static final String MISSING_ATTRIBUTE =
      "required attribute '%s' is missing or has the wrong type";

  /** The NodeProto, which differs from the file's if {@link #isExportCorrected}. */
  final ProtobufMessage message;

  /** The domain, the operator and the overload. */
  private final List<String> functionKey;

  private final List<String> inputs;
  private final List<String> outputs;
  private final Map<String, Attribute> attributes;
  private final @Nullable Map<String, Attribute> caller;

  private boolean exportCorrected;

  record Attribute(
      ProtobufMessage message, @Nullable OnnxTensor tensor, @Nullable OnnxGraph graph) {}

  private OnnxNode(
      ProtobufMessage message,
      Map<String, Attribute> attributes,
      @Nullable Map<String, Attribute> caller) {
    this.message = message;
    this.attributes = attributes;
    this.caller = caller;
    functionKey = List.of(message.text(DOMAIN), message.text(OPERATOR), message.text(OVERLOAD));
    inputs = message.texts(INPUTS);
    outputs = message.texts(OUTPUTS);
  }

  /** Parses a NodeProto, and corrects it if its exporter is known to write it wrongly. */
  static OnnxNode of(ProtobufMessage message, OnnxModel model, int depth) {
    OnnxNode node = parse(message, model, depth);
    if (PyTorchResizeCorrection.isNeeded(node, model)) {
      node = parse(PyTorchResizeCorrection.apply(message), model, depth);
      node.exportCorrected = true;
    }
    return node;
  }

  private static OnnxNode parse(ProtobufMessage node, OnnxModel model, int depth) {
    return new OnnxNode(node, parseAttributes(node.messages(ATTRIBUTES), model, depth), null);
  }

  /** Reads attributes, which checks every tensor and graph in them. */
  static Map<String, Attribute> parseAttributes(
      List<ProtobufMessage> messages, OnnxModel model, int depth) {
    Map<String, Attribute> attributes = new HashMap<>();
    for (ProtobufMessage message : messages) {
      OnnxTensor tensor = message.has(TENSOR) ? model.parseTensor(message.message(TENSOR)) : null;
      model.checkSparse(message.messages(SPARSE));
      message.messages(TENSORS).forEach(model::parseTensor);
      model.checkSparse(message.messages(SPARSES));
      OnnxGraph graph =
          message.has(GRAPH) ? model.parseGraph(message.message(GRAPH), depth + 1) : null;
      for (ProtobufMessage listed : message.messages(GRAPHS)) {
        model.parseGraph(listed, depth + 1);
      }
      attributes.put(message.text(NAME), new Attribute(message, tensor, graph));
    }
    return attributes;
  }

  /** Returns the operator's name, after its domain if that is not the standard one. */
  public String operator() {
    return isStandard() ? functionKey.get(1) : functionKey.get(0) + "." + functionKey.get(1);
  }

  /** Returns whether attributes differ from the file's, to give the exported framework's result. */
  public boolean isExportCorrected() {
    return exportCorrected;
  }

  /** Returns whether the operator is in the standard domain. */
  public boolean isStandard() {
    return OnnxModel.isStandard(functionKey.getFirst());
  }

  /** Returns the names of the inputs; an omitted one is empty. */
  public List<String> inputs() {
    return inputs;
  }

  /** Returns the names of the outputs; an omitted one is empty. */
  public List<String> outputs() {
    return outputs;
  }

  /** Returns the names of the attributes that are given. */
  public Set<String> attributeNames() {
    return Collections.unmodifiableSet(attributes.keySet());
  }

  public boolean has(String name) {
    return attributes.containsKey(name);
  }

  /** Returns an integer attribute that must be given. */
  public long integer(String name) {
    return attribute(name).message.integer(INTEGER);
  }

  public long integer(String name, long defaultValue) {
    return has(name) ? integer(name) : defaultValue;
  }

  public float real(String name, float defaultValue) {
    if (!has(name)) {
      return defaultValue;
    }
    double[] given = readFloats(attribute(name).message, REAL);
    return given.length == 0 ? 0 : (float) given[given.length - 1];
  }

  public String text(String name, String defaultValue) {
    return has(name) ? attribute(name).message.text(TEXT) : defaultValue;
  }

  /**
   * Returns a text attribute that must be one of the supported values; the first is its default.
   */
  public String choice(String name, String... supported) {
    String value = text(name, supported[0]);
    List<String> choices = List.of(supported);
    require(choices.contains(value), "%s must be one of %s, got '%s'", name, choices, value);
    return value;
  }

  /** Returns a list of integers or of floats. */
  public double[] numbers(String name) {
    ProtobufMessage list = attribute(name).message;
    return list.has(REALS) ? readFloats(list, REALS) : toDoubles(list.integers(INTEGERS));
  }

  public OnnxTensor tensor(String name) {
    return requirePresent(attribute(name).tensor, MISSING_ATTRIBUTE, name);
  }

  public OnnxGraph graph(String name) {
    OnnxGraph graph = requirePresent(attribute(name).graph, MISSING_ATTRIBUTE, name);
    return caller == null ? graph : graph.bindAttributes(caller);
  }

  /** Returns the refusal of this node. */
  public UnsupportedModelException unsupported(@Nullable String reason) {
    return refuse(this + ": " + reason);
  }

  @Override
  public String toString() {
    String name = message.text(LABEL);
    String label = name.isEmpty() && !outputs.isEmpty() ? outputs.getFirst() : name;
    return "node '" + label + "' (" + operator() + ")";
  }

  List<String> functionKey() {
    return functionKey;
  }

  Map<String, Attribute> attributesWithDefaults(Map<String, Attribute> defaults) {
    Map<String, Attribute> all = new HashMap<>(defaults);
    all.putAll(attributes);
    return all;
  }

  OnnxNode bindAttributes(Map<String, Attribute> given) {
    Map<String, Attribute> filled = new HashMap<>();
    for (Map.Entry<String, Attribute> entry : attributes.entrySet()) {
      String reference = entry.getValue().message.text(REFERENCE);
      Attribute value = reference.isEmpty() ? entry.getValue() : given.get(reference);
      if (value != null) {
        filled.put(entry.getKey(), value);
      }
    }
    return new OnnxNode(message, filled, given);
  }

  static double[] toDoubles(long[] integers) {
    return Arrays.stream(integers).asDoubleStream().toArray();
  }

  private static double[] readFloats(ProtobufMessage message, int field) {
    TypedBuffer floats = new TypedBuffer(TensorType.FLOAT, message.concatSegments(field));
    return LongStream.range(0, floats.count()).mapToDouble(floats::get).toArray();
  }

  private Attribute attribute(String name) {
    return requirePresent(attributes.get(name), MISSING_ATTRIBUTE, name);
  }
}
