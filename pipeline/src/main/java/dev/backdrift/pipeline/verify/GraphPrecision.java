package dev.backdrift.pipeline.verify;

import dev.backdrift.nativescore.onnx.OnnxModel;
import dev.backdrift.nativescore.onnx.OnnxNode;
import dev.backdrift.nativescore.onnx.OnnxTensor;
import dev.backdrift.pipeline.report.ForwardPassCheck;
import dev.backdrift.sampler.model.UnsupportedModelException;
import java.lang.foreign.Arena;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.Set;
import java.util.regex.Pattern;

/** The coarsest arithmetic in a network, which decides how far rounding can move its output. */
public enum GraphPrecision {
  FLOAT32(ForwardPassCheck.TOLERANCE),
  FLOAT16(1e-2),
  BFLOAT16(5e-2),
  QUANTIZED(5e-2);

  // Values of the ONNX standard's TensorProto.DataType.
  private static final long FLOAT16_TYPE = 10;
  private static final long BFLOAT16_TYPE = 16;

  private static final Pattern QUANTIZED_OPERATOR =
      Pattern.compile("[qQ]uantize|Integer|QLinear|QGemm|QAttention|NBits|Bnb4");

  /** The largest error of one forward pass, as a fraction of the largest output magnitude. */
  final double tolerance;

  GraphPrecision(double tolerance) {
    this.tolerance = tolerance;
  }

  /** Infers the precision from outputs, even if they were saved in a wider type. */
  static GraphPrecision inferFrom(float[] outputs) {
    boolean float16 = true;
    boolean bfloat16 = true;
    for (float value : outputs) {
      float16 &= Float.float16ToFloat(Float.floatToFloat16(value)) == value;
      bfloat16 &= (Float.floatToRawIntBits(value) & 0xffff) == 0;
    }
    return bfloat16 ? BFLOAT16 : float16 ? FLOAT16 : FLOAT32;
  }

  /** Returns whether an engine's failure to load a graph is about its bfloat16 tensors. */
  public static boolean isCausedByBfloat16(IllegalArgumentException failure, Path onnx) {
    return (failure instanceof UnsupportedModelException
            || String.valueOf(failure.getMessage()).contains("bfloat16"))
        && readFrom(onnx) == BFLOAT16;
  }

  /** Reads the precision from a graph's operators, casts and weight types. No weight is read. */
  static GraphPrecision readFrom(Path onnx) {
    try (Arena arena = Arena.ofConfined()) {
      OnnxModel model = new OnnxModel(onnx, arena);
      Set<Long> types = new HashSet<>();
      for (OnnxTensor weights : model.graph().initializers().values()) {
        types.add(weights.typeCode());
      }
      for (OnnxNode node : model.allNodes()) {
        if (node.operator().equals("Cast")) {
          types.add(node.integer("to", 0));
        } else if (node.operator().equals("Constant") && node.has("value")) {
          types.add(node.tensor("value").typeCode());
        } else if (QUANTIZED_OPERATOR.matcher(node.operator()).find()) {
          return QUANTIZED;
        }
      }
      return types.contains(BFLOAT16_TYPE)
          ? BFLOAT16
          : types.contains(FLOAT16_TYPE) ? FLOAT16 : FLOAT32;
    }
  }
}
