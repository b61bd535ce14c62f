package dev.backdrift.onnxscore;

import static dev.backdrift.sampler.text.Checks.invalid;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import ai.onnxruntime.NodeInfo;
import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.TensorInfo;
import ai.onnxruntime.platform.Fp16Conversions;
import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.model.UnsupportedModelException;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/**
 * An input or output of a graph, and the conversion of its elements.
 *
 * @param dims with the batch axis first; a dynamic dimension is negative
 * @param batched false for an input without a batch axis, which all rows of a run share
 */
record TensorSpec(String name, OnnxJavaType type, List<Long> dims, boolean batched) {

  static TensorSpec of(NodeInfo node) {
    if (node.getInfo() instanceof TensorInfo tensor
        && tensor.type != OnnxJavaType.STRING
        && tensor.type != OnnxJavaType.UNKNOWN) {
      return new TensorSpec(
          node.getName(), tensor.type, Arrays.stream(tensor.getShape()).boxed().toList(), true);
    }
    throw new UnsupportedModelException(
        "the model's '" + node.getName() + "' must be a numeric tensor, got " + node.getInfo());
  }

  boolean isIntegral() {
    return switch (type) {
      case FLOAT, DOUBLE, FLOAT16, BFLOAT16 -> false;
      default -> true;
    };
  }

  Network.Input toDeclaredInput() {
    return new Network.Input(name, isIntegral(), dims);
  }

  /** Returns the declared batch size: 1 for a scalar, and negative if it is dynamic. */
  long getBatchSize() {
    return dims.isEmpty() ? 1 : dims.getFirst();
  }

  /** Describes one row of an output, whose dimensions after the batch axis must all be fixed. */
  Signature.Condition toOutput() {
    return new Signature.Condition(
        name, dims.stream().skip(1).map(Math::toIntExact).toList(), false, 0);
  }

  TensorSpec withDynamicBatch() {
    return new TensorSpec(
        name, type, Stream.concat(Stream.of(-1L), dims.stream().skip(1)).toList(), true);
  }

  /** Returns a copy with {@code row} as the dimensions after the batch axis. */
  TensorSpec withRowShape(List<Integer> row) {
    Stream<Long> sizes = row.stream().map(Integer::longValue);
    return new TensorSpec(name, type, Stream.concat(dims.stream().limit(1), sizes).toList(), true);
  }

  /** Returns a copy with every dimension fixed, for an input that has no batch axis. */
  TensorSpec withShape(List<Integer> shape) {
    return new TensorSpec(name, type, shape.stream().map(Integer::longValue).toList(), false);
  }

  /** Returns the shape in a run of {@code rowCount} rows. */
  long[] resolveShape(int rowCount) {
    return dims.stream().mapToLong(size -> size < 0 ? rowCount : size).toArray();
  }

  /** Returns the number of values in a run of {@code rowCount} rows. */
  long countElements(int rowCount) {
    return Arrays.stream(resolveShape(rowCount)).reduce(1, Math::multiplyExact);
  }

  /** Returns whether the type can represent {@code value}; floating-point types may round it. */
  private boolean canRepresent(double value) {
    long integer = (long) value;
    return switch (type) {
      case BOOL -> value == 0 || value == 1;
      case UINT8 -> value == (double) (integer & 0xFF);
      case INT8 -> value == (byte) integer;
      case INT16 -> value == (short) integer;
      case INT32 -> value == (int) integer;
      case INT64 -> value == (double) integer;
      default -> true;
    };
  }

  void storeElement(MemorySegment tensor, long index, double value) {
    if (!canRepresent(value)) {
      throw invalid("input '%s' has type %s, which cannot hold %s", name, type, value);
    }
    switch (type) {
      case FLOAT -> tensor.setAtIndex(JAVA_FLOAT, index, (float) value);
      case DOUBLE -> tensor.setAtIndex(JAVA_DOUBLE, index, value);
      case FLOAT16 -> tensor.setAtIndex(JAVA_SHORT, index, Float.floatToFloat16((float) value));
      case BFLOAT16 ->
          tensor.setAtIndex(JAVA_SHORT, index, Fp16Conversions.floatToBf16((float) value));
      case INT64 -> tensor.setAtIndex(JAVA_LONG, index, (long) value);
      case INT32 -> tensor.setAtIndex(JAVA_INT, index, (int) value);
      case INT16 -> tensor.setAtIndex(JAVA_SHORT, index, (short) value);
      default -> tensor.setAtIndex(JAVA_BYTE, index, (byte) value);
    }
  }

  /** Reads a value from a floating-point tensor. */
  float loadElement(MemorySegment tensor, long index) {
    return switch (type) {
      case DOUBLE -> (float) tensor.getAtIndex(JAVA_DOUBLE, index);
      case FLOAT16 -> Float.float16ToFloat(tensor.getAtIndex(JAVA_SHORT, index));
      case BFLOAT16 -> Fp16Conversions.bf16ToFloat(tensor.getAtIndex(JAVA_SHORT, index));
      default -> tensor.getAtIndex(JAVA_FLOAT, index);
    };
  }
}
