package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.refuse;
import static dev.backdrift.nativescore.data.Unsupported.require;

import dev.backdrift.nativescore.onnx.OnnxNode;
import java.util.ArrayList;
import java.util.List;

/**
 * The inputs, outputs and attributes of an operator that the lowering accounts for, in any
 * supported opset. A node with any other is unsupported, so that none is silently ignored.
 *
 * @param maxOutputs includes optional outputs that are not computed; the interpreter refuses a node
 *     if one of those is read
 */
public record OperatorSchema(int maxInputs, int maxOutputs, List<String> attributes) {
  private static final int VARIADIC = Integer.MAX_VALUE;

  /** Refuses a node whose operator, or one of whose inputs, outputs or attributes, is unknown. */
  public static void checkNode(OnnxNode node) {
    OperatorSchema schema = of(node.operator());
    for (String attribute : node.attributeNames()) {
      require(
          schema.attributes.contains(attribute),
          "attribute '%s' is not supported; the supported attributes are %s",
          attribute,
          schema.attributes);
    }
    checkCount("input", node.inputs(), schema.maxInputs);
    checkCount("output", node.outputs(), schema.maxOutputs);
  }

  private static void checkCount(String kind, List<String> names, int maxCount) {
    for (int index = maxCount; index < names.size(); index++) {
      if (!names.get(index).isEmpty()) {
        throw refuse(
            "%s %d ('%s') is not supported; the maximum %s count is %d"
                .formatted(kind, index, names.get(index), kind, maxCount));
      }
    }
  }

  private static OperatorSchema of(String operator) {
    return switch (operator) {
      case "Abs", "Neg", "Sign", "Relu", "Ceil", "Floor", "Round", "Sqrt", "Reciprocal" -> of(1);
      case "Exp", "Log", "Sin", "Cos", "Erf", "Tanh", "Sigmoid", "Softplus", "Softsign" -> of(1);
      case "Tan", "Atan", "Mish", "HardSwish", "Not", "IsNaN", "Identity", "Size" -> of(1);
      case "GlobalAveragePool", "GlobalMaxPool" -> of(1);
      case "Add", "Sub", "Mul", "Div", "Pow", "PRelu", "MatMul", "And", "Or", "Xor" -> of(2);
      case "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual" -> of(2);
      case "Expand", "Tile", "SequenceAt" -> of(2);
      case "Clip", "Where" -> of(3);
      case "Sum", "Mean", "Min", "Max" -> of(VARIADIC);
      case "Constant" -> of(0, "value", "value_float", "value_floats", "value_int", "value_ints");
      case "ConstantOfShape" -> of(1, "value");
      case "Range" -> of(3, "stash_type");
      case "Shape" -> of(1, "start", "end");
      case "If" -> of(1, "then_branch", "else_branch").withOutputs(VARIADIC);
      case "Dropout" -> of(3, "ratio", "seed").withOutputs(2);

      case "Reshape" -> of(2, "allowzero");
      case "Flatten", "Softmax", "LogSoftmax" -> of(1, "axis");
      case "Squeeze", "Unsqueeze" -> of(2, "axes");
      case "Transpose" -> of(1, "perm");
      case "Concat" -> of(VARIADIC, "axis");
      case "Split" -> of(2, "axis", "split", "num_outputs").withOutputs(VARIADIC);
      case "SplitToSequence" -> of(2, "axis", "keepdims");
      case "Slice" -> of(5);
      case "Pad" -> of(4, "mode");
      case "DepthToSpace", "SpaceToDepth" -> of(1, "blocksize", "mode");
      case "Trilu" -> of(2, "upper");
      case "Gather", "GatherElements" -> of(2, "axis");
      case "GatherND" -> of(2, "batch_dims");
      case "ScatterND" -> of(3, "reduction");
      case "ScatterElements" -> of(3, "axis", "reduction");
      case "EyeLike" -> of(1, "dtype", "k");
      case "OneHot" -> of(3, "axis");

      case "Mod" -> of(2, "fmod");
      case "IsInf" -> of(1, "detect_negative", "detect_positive");
      // saturate and round_mode apply only to 8-bit floats, which are unsupported types.
      case "Cast" -> of(1, "to", "saturate", "round_mode");
      case "CastLike" -> of(2, "saturate", "round_mode");
      case "LeakyRelu", "Elu", "Celu", "Swish", "ThresholdedRelu" -> of(1, "alpha");
      case "Selu" -> of(1, "alpha", "gamma");
      case "HardSigmoid" -> of(1, "alpha", "beta");
      case "Gelu" -> of(1, "approximate");

      case "Gemm" -> of(3, "alpha", "beta", "transA", "transB");
      case "Einsum" -> of(2, "equation");
      case "Attention" ->
          of(4, "q_num_heads", "kv_num_heads", "scale", "softcap", "softmax_precision")
              .withAttributes("is_causal", "left_window_size", "right_window_size")
              .withAttributes("qk_matmul_output_mode")
              .withOutputs(4);
      case "RotaryEmbedding" -> of(4, "interleaved", "num_heads", "rotary_embedding_dim");
      case "Conv" -> ofKernel(3).withAttributes("group");
      case "ConvTranspose" -> ofKernel(3).withAttributes("group", "output_padding", "output_shape");
      case "AveragePool" -> ofKernel(1).withAttributes("ceil_mode", "count_include_pad");
      case "MaxPool" -> ofKernel(1).withAttributes("ceil_mode", "storage_order").withOutputs(2);
      case "Resize" ->
          of(4, "mode", "axes", "coordinate_transformation_mode", "keep_aspect_ratio_policy")
              .withAttributes("nearest_mode", "cubic_coeff_a", "antialias")
              .withAttributes("exclude_outside", "extrapolation_value");

      case "ReduceSum",
          "ReduceProd",
          "ReduceMax",
          "ReduceMin",
          "ReduceMean",
          "ReduceL1",
          "ReduceL2",
          "ReduceSumSquare",
          "ReduceLogSumExp" ->
          of(2, "axes", "keepdims", "noop_with_empty_axes");
      case "ArgMax", "ArgMin" -> of(1, "axis", "keepdims", "select_last_index");
      case "DFT" -> of(3, "axis", "inverse", "onesided");
      case "STFT" -> of(4, "onesided");
      case "Col2Im" -> of(3, "dilations", "pads", "strides");
      case "CumSum" -> of(2, "exclusive", "reverse");
      case "LayerNormalization" -> of(3, "axis", "epsilon", "stash_type").withOutputs(3);
      case "RMSNormalization" -> of(2, "axis", "epsilon", "stash_type");
      case "InstanceNormalization" -> of(3, "epsilon");
      case "GroupNormalization" -> of(3, "num_groups", "epsilon", "stash_type");
      case "LpNormalization" -> of(1, "axis", "p");
      case "BatchNormalization" -> of(5, "epsilon", "momentum", "training_mode");
      default -> throw refuse(Operators.UNKNOWN);
    };
  }

  private static OperatorSchema of(int maxInputs, String... attributes) {
    return new OperatorSchema(maxInputs, 1, List.of(attributes));
  }

  private static OperatorSchema ofKernel(int maxInputs) {
    return of(maxInputs, "kernel_shape", "strides", "dilations", "pads", "auto_pad");
  }

  private OperatorSchema withAttributes(String... added) {
    List<String> all = new ArrayList<>(attributes);
    all.addAll(List.of(added));
    return new OperatorSchema(maxInputs, maxOutputs, all);
  }

  private OperatorSchema withOutputs(int count) {
    return new OperatorSchema(maxInputs, count, attributes);
  }
}
