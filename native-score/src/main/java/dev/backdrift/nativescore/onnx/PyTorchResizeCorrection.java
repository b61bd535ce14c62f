package dev.backdrift.nativescore.onnx;

import java.util.Set;

/**
 * Corrects PyTorch's export of {@code interpolate(antialias=True)}, for both engines. PyTorch
 * normalizes its filter over the pixels inside the image, and uses a cubic coefficient of -0.5, but
 * its exporter writes ONNX's defaults, which give other values.
 */
final class PyTorchResizeCorrection {
  private static final int PRODUCER_FIELD = 2;
  private static final String COORDINATE_MODE = "coordinate_transformation_mode";
  private static final String EXCLUDE_OUTSIDE = "exclude_outside";
  private static final String CUBIC_COEFFICIENT = "cubic_coeff_a";

  private PyTorchResizeCorrection() {}

  /**
   * Returns whether a node of {@code model} needs the correction.
   *
   * @throws IllegalArgumentException if no ONNX attributes give PyTorch's result
   */
  static boolean isNeeded(OnnxNode node, OnnxModel model) {
    if (!node.operator().equals("Resize")
        || node.integer("antialias", 0) == 0
        || node.integer(EXCLUDE_OUTSIDE, 0) != 0
        || !model.root.text(PRODUCER_FIELD).equals("pytorch")) {
      return false;
    }
    String mode = node.text(COORDINATE_MODE, "half_pixel");
    if (mode.equals("align_corners")) {
      throw new IllegalArgumentException(
          node
              + " has antialias=1 and align_corners, for which ONNX and PyTorch give different"
              + " results; export with align_corners=False, or resize outside the graph");
    }
    return mode.equals("half_pixel") || mode.equals("pytorch_half_pixel");
  }

  /** Returns a copy of a NodeProto with the attributes that give PyTorch's result. */
  static ProtobufMessage apply(ProtobufMessage node) {
    // The default mode, half_pixel, is PyTorch's also at an output size of 1.
    Set<String> removed = Set.of(COORDINATE_MODE, EXCLUDE_OUTSIDE, CUBIC_COEFFICIENT);
    EncodedMessage copy = node.encodeWithout(OnnxNode.ATTRIBUTES);
    for (ProtobufMessage attribute : node.messages(OnnxNode.ATTRIBUTES)) {
      if (!removed.contains(attribute.text(OnnxNode.NAME))) {
        copy.addMessage(OnnxNode.ATTRIBUTES, attribute.encodeWithout());
      }
    }
    copy.addMessage(OnnxNode.ATTRIBUTES, NodeEditor.encodeInteger(EXCLUDE_OUTSIDE, 1))
        .addMessage(OnnxNode.ATTRIBUTES, NodeEditor.encodeFloat(CUBIC_COEFFICIENT, -0.5f));
    return node.parseEdited(copy);
  }
}
