package dev.backdrift.nativescore.onnx;

import static dev.backdrift.nativescore.data.Unsupported.require;

import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.data.TypedBuffer;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A stored tensor. */
public final class OnnxTensor {
  // Field numbers of the standard's TensorProto.
  static final int DIMS = 1;
  static final int TYPE = 2;
  static final int FLOATS = 4;
  private static final int INT32S = 5;
  static final int INT64S = 7;
  private static final int NAME = 8;
  private static final int RAW = 9;
  private static final int DOUBLES = 10;
  private static final int EXTERNAL = 13;
  private static final int LOCATION = 14;

  private static final String WRONG_LENGTH = "tensor '%s' must have %d %s for its shape, got %d";

  private final ProtobufMessage tensor;
  private final @Nullable MemorySegment external;

  OnnxTensor(ProtobufMessage tensor, MappedFiles files) {
    this.tensor = tensor;
    external =
        tensor.integer(LOCATION) == 0 ? null : files.sliceExternalData(tensor.messages(EXTERNAL));
  }

  String name() {
    return tensor.text(NAME);
  }

  public TensorType type() {
    return TensorType.of(typeCode());
  }

  /** Returns the standard's number for the element type, even if that type cannot be read. */
  public long typeCode() {
    return tensor.integer(TYPE);
  }

  /** Returns the sizes as the file states them, unchecked. */
  public long[] dims() {
    return tensor.integers(DIMS);
  }

  /** Returns a view of the elements, after checking that the file holds {@code count} of them. */
  public TypedBuffer readData(int count) {
    TensorType type = type();
    long size = (long) count * type.bytes();
    MemorySegment bytes;
    if (external != null) {
      bytes = external.asSlice(0, Math.min(size, external.byteSize()));
    } else if (tensor.has(RAW)) {
      bytes = tensor.concatSegments(RAW);
    } else if (type == TensorType.FLOAT || type == TensorType.DOUBLE) {
      bytes = tensor.concatSegments(type == TensorType.FLOAT ? FLOATS : DOUBLES);
    } else {
      double[] listed =
          OnnxNode.toDoubles(tensor.integers(type == TensorType.INT64 ? INT64S : INT32S));
      require(listed.length == count, WRONG_LENGTH, name(), count, "elements", listed.length);
      for (int i = 0; i < count; i++) {
        listed[i] =
            type == TensorType.FLOAT16
                ? Float.float16ToFloat((short) (long) listed[i])
                : type.convert(listed[i]);
      }
      return TypedBuffer.of(listed);
    }
    require(bytes.byteSize() == size, WRONG_LENGTH, name(), size, "bytes", bytes.byteSize());
    return new TypedBuffer(type, bytes);
  }
}
