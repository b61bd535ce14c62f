package dev.backdrift.onnxscore;

import dev.backdrift.nativescore.onnx.NodeEditor;
import dev.backdrift.nativescore.onnx.OnnxNode;
import java.util.Arrays;

/**
 * The operators for which ONNX Runtime 1.32 departs from the specification. Each is given inputs on
 * which it is correct, or is refused by name.
 */
final class OperatorWorkarounds {
  private static final int ATTENTION_MASK_INPUT = 3;
  private static final int RESIZE_SIZES_INPUT = 3;
  private static final int MAX_SPATIAL_AXES = 3;
  private static final float LOWEST_FLOAT16 = -65_504;
  private static final float SECOND_LOWEST_FLOAT16 = -65_472;

  private OperatorWorkarounds() {}

  static void apply(NodeEditor editor) {
    OnnxNode node = editor.getNode();
    switch (node.operator()) {
      case "Attention" -> raiseLowestMaskValue(editor);
      case "GroupNormalization" -> subtractGroupMeans(editor);
      case "Resize" -> {
        rejectCropAndResize(node);
        gatherNearestExactly(editor);
      }
      case "MaxPool", "AveragePool", "LpPool", "Conv" -> rejectDilatedSamePadding(node);
      default -> {}
    }
  }

  static boolean hasInput(OnnxNode node, int index) {
    return index < node.inputs().size() && !node.inputs().get(index).isEmpty();
  }

  /**
   * ONNX Runtime treats the lowest value of a mask's type as negative infinity, so a row that holds
   * nothing else gives zeros and not the mean of the values. The next float up masks just as well.
   */
  private static void raiseLowestMaskValue(NodeEditor editor) {
    if (hasInput(editor.getNode(), ATTENTION_MASK_INPUT)) {
      String mask = editor.getNode().inputs().get(ATTENTION_MASK_INPUT);
      String raised = editor.addFloatCast(mask);
      raised = addSubstitution(editor, raised, -Float.MAX_VALUE, Math.nextUp(-Float.MAX_VALUE));
      raised = addSubstitution(editor, raised, LOWEST_FLOAT16, SECOND_LOWEST_FLOAT16);
      editor.replaceInput(ATTENTION_MASK_INPUT, editor.addNode("CastLike", raised, mask));
    }
  }

  private static String addSubstitution(
      NodeEditor editor, String tensor, float oldValue, float newValue) {
    String matches = editor.addNode("Equal", tensor, editor.addFloat(oldValue));
    return editor.addNode("Where", matches, editor.addFloat(newValue), tensor);
  }

  /** ONNX Runtime computes the variance as E[x^2] - E[x]^2, which cancels at a large mean. */
  private static void subtractGroupMeans(NodeEditor editor) {
    OnnxNode node = editor.getNode();
    long groupCount = node.integer("num_groups", 0);
    if (groupCount < 1 || !hasInput(node, 0)) {
      throw node.unsupported(
          "ONNX Runtime needs a constant, positive num_groups; export the model with its functions inlined");
    }
    String input = node.inputs().getFirst();
    String groups = editor.addNode("Reshape", input, editor.addVector(0, groupCount, -1));
    String centered =
        editor.addNode("Sub", groups, editor.addNode("ReduceMean", groups, editor.addVector(2)));
    editor.replaceInput(0, editor.addNode("Reshape", centered, editor.addNode("Shape", input)));
  }

  /**
   * ONNX Runtime derives a float32 scale from {@code sizes}, and so picks the neighboring index
   * where a coordinate is a whole number or a tie. This gathers the last axes with indices in
   * integer arithmetic, which leaves the node itself nothing to resize on them.
   */
  private static void gatherNearestExactly(NodeEditor editor) {
    OnnxNode node = editor.getNode();
    if (!hasInput(node, RESIZE_SIZES_INPUT)
        || !node.text("mode", "nearest").equals("nearest")
        || !node.text("keep_aspect_ratio_policy", "stretch").equals("stretch")) {
      return;
    }
    String input = node.inputs().getFirst();
    String sizes = node.inputs().get(RESIZE_SIZES_INPUT);
    if (node.has("axes")) {
      double[] axes = node.numbers("axes");
      for (int i = 0; i < axes.length; i++) {
        input = gatherAxis(editor, input, (int) axes[i], sizes, i);
      }
      editor.replaceInput(0, input);
      return;
    }
    // Two leading axes of size 1 make the last three exist at any rank.
    String padding = editor.addVector(1, 1);
    String inputShape = editor.addAxisNode("Concat", 0, padding, editor.addNode("Shape", input));
    String outputShape = editor.addAxisNode("Concat", 0, padding, sizes);
    String data = editor.addNode("Reshape", input, inputShape);
    for (int axis = -1; axis >= -MAX_SPATIAL_AXES; axis--) {
      data = gatherAxis(editor, data, axis, outputShape, axis);
    }
    String unpaddedShape =
        editor.addNode(
            "Slice",
            editor.addNode("Shape", data),
            editor.addVector(2),
            editor.addVector(Integer.MAX_VALUE));
    editor.replaceInput(0, editor.addNode("Reshape", data, unpaddedShape));
  }

  private static String gatherAxis(
      NodeEditor editor, String data, int axis, String sizes, int sizeIndex) {
    String inputSize =
        editor.addNode("Gather", editor.addNode("Shape", data), editor.addInteger(axis));
    String outputSize = editor.addNode("Gather", sizes, editor.addInteger(sizeIndex));
    return editor.addAxisNode(
        "Gather", axis, data, addNearestIndices(editor, inputSize, outputSize));
  }

  /** Each source coordinate is a fraction with the even denominator {@code 2 * outputSpan}. */
  private static String addNearestIndices(NodeEditor editor, String inputSize, String outputSize) {
    OnnxNode node = editor.getNode();
    String transformation = getCoordinateTransformation(node);
    String zero = editor.addInteger(0);
    String one = editor.addInteger(1);
    String lastInput = editor.addNode("Sub", inputSize, one);
    String lastOutput = editor.addNode("Sub", outputSize, one);
    boolean alignsCorners = transformation.equals("align_corners");
    String outputSpan = alignsCorners ? editor.addNode("Max", lastOutput, one) : outputSize;
    String denominator = editor.addNode("Add", outputSpan, outputSpan);
    String evenIndices =
        editor.addNode(
            "Range", zero, editor.addNode("Add", outputSize, outputSize), editor.addInteger(2));
    String numerators = editor.addNode("Mul", evenIndices, alignsCorners ? lastInput : inputSize);
    if (transformation.contains("half_pixel")) {
      String shift =
          transformation.startsWith("tf_")
              ? inputSize
              : editor.addNode("Sub", inputSize, outputSize);
      numerators = editor.addNode("Add", numerators, shift);
    }
    if (transformation.equals("pytorch_half_pixel")) {
      // A single output takes coordinate 0.
      numerators = editor.addNode("Mul", numerators, editor.addNode("Min", lastOutput, one));
    }
    String roundingOffset =
        switch (node.text("nearest_mode", "round_prefer_floor")) {
          case "floor" -> zero;
          case "ceil" -> editor.addNode("Sub", denominator, one);
          case "round_prefer_ceil" -> outputSpan;
          default -> editor.addNode("Sub", outputSpan, one);
        };
    // Division truncates, which clamps a coordinate between -1 and 0 to index 0.
    String indices =
        editor.addNode("Div", editor.addNode("Add", numerators, roundingOffset), denominator);
    return editor.addNode("Where", editor.addNode("Less", indices, inputSize), indices, lastInput);
  }

  private static void rejectCropAndResize(OnnxNode node) {
    if (getCoordinateTransformation(node).equals("tf_crop_and_resize")) {
      throw node.unsupported(
          "ONNX Runtime ignores the roi of tf_crop_and_resize at an unchanged size; export a Slice followed by a plain Resize");
    }
  }

  private static void rejectDilatedSamePadding(OnnxNode node) {
    String padding = node.text("auto_pad", "NOTSET");
    if (padding.startsWith("SAME_")
        && node.has("dilations")
        && Arrays.stream(node.numbers("dilations")).anyMatch(dilation -> dilation > 1)) {
      throw node.unsupported(
          "ONNX Runtime does not pad for dilations under auto_pad="
              + padding
              + "; export the node with explicit pads");
    }
  }

  private static String getCoordinateTransformation(OnnxNode node) {
    return node.text("coordinate_transformation_mode", "half_pixel");
  }
}
