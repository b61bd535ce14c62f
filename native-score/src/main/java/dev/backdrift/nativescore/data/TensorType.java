package dev.backdrift.nativescore.data;

import dev.backdrift.sampler.model.UnsupportedModelException;
import java.util.List;

/** The types of tensor element that can be read. */
public enum TensorType {
  FLOAT(1, 4),
  UINT8(2, 1),
  INT8(3, 1),
  INT16(5, 2),
  INT32(6, 4),
  INT64(7, 8),
  BOOL(9, 1),
  FLOAT16(10, 2),
  DOUBLE(11, 8);

  private final int code;
  private final int bytes;

  TensorType(int code, int bytes) {
    this.code = code;
    this.bytes = bytes;
  }

  /** Returns the type with this number in the standard. */
  public static TensorType of(long code) {
    for (TensorType type : values()) {
      if (type.code == code) {
        return type;
      }
    }
    throw new UnsupportedModelException(
        "ONNX element type must be one of %s, got type code %d".formatted(List.of(values()), code));
  }

  /** Returns this type's number in the standard. */
  public int code() {
    return code;
  }

  /** Returns the size of one element in a file. */
  public int bytes() {
    return bytes;
  }

  /** Returns whether values are integers or booleans. */
  public boolean isIntegral() {
    return this != FLOAT && this != FLOAT16 && this != DOUBLE;
  }

  /** Converts a number as a cast to this type does. */
  public double convert(double value) {
    return switch (this) {
      case FLOAT -> (float) value;
      case DOUBLE -> value;
      case FLOAT16 -> Float.float16ToFloat(Float.floatToFloat16((float) value));
      case BOOL -> value != 0 ? 1 : 0;
      case UINT8 -> (int) ((long) value & 0xff);
      case INT8 -> (byte) (long) value;
      case INT16 -> (short) (long) value;
      case INT32 -> (int) (long) value;
      case INT64 -> (double) (long) value;
    };
  }
}
