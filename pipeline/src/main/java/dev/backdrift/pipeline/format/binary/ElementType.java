package dev.backdrift.pipeline.format.binary;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** The number types of binary files, under safetensors' names. */
public enum ElementType {
  BOOL("b1", 1),
  I8("i1", 1),
  U8("u1", 1),
  I16("i2", 2),
  U16("u2", 2),
  I32("i4", 4),
  U32("u4", 4),
  I64("i8", 8),
  U64("u8", 8),
  F16("f2", 2),
  BF16("", 2),
  F32("f4", 4),
  F64("f8", 8);

  private final String numpyCode;
  final int bytes;

  ElementType(String numpyCode, int bytes) {
    this.numpyCode = numpyCode;
    this.bytes = bytes;
  }

  /** Returns the type with this safetensors name or NumPy code. */
  public static @Nullable ElementType named(String name) {
    for (ElementType type : values()) {
      if (!name.isEmpty() && (type.name().equals(name) || type.numpyCode.equals(name))) {
        return type;
      }
    }
    return null;
  }

  /** Returns the element with this index, rounded to float32. */
  float get(ByteBuffer buffer, int index) {
    int at = index * bytes;
    return switch (this) {
      case BOOL -> buffer.get(at) == 0 ? 0 : 1;
      case I8 -> buffer.get(at);
      case U8 -> Byte.toUnsignedInt(buffer.get(at));
      case I16 -> buffer.getShort(at);
      case U16 -> buffer.getChar(at);
      case I32 -> (float) buffer.getInt(at);
      case U32 -> (float) Integer.toUnsignedLong(buffer.getInt(at));
      case I64 -> (float) buffer.getLong(at);
      case U64 -> unsigned(buffer.getLong(at));
      case F16 -> Float.float16ToFloat(buffer.getShort(at));
      case BF16 -> Float.intBitsToFloat(buffer.getChar(at) << 16);
      case F32 -> buffer.getFloat(at);
      case F64 -> (float) buffer.getDouble(at);
    };
  }

  /** Returns an element whose type has more digits than float32, and otherwise null. */
  @Nullable BigDecimal exact(ByteBuffer buffer, int index) {
    int at = index * bytes;
    return switch (this) {
      case I32 -> BigDecimal.valueOf(buffer.getInt(at));
      case U32 -> BigDecimal.valueOf(Integer.toUnsignedLong(buffer.getInt(at)));
      case I64 -> BigDecimal.valueOf(buffer.getLong(at));
      case U64 -> new BigDecimal(Long.toUnsignedString(buffer.getLong(at)));
      case F64 ->
          Double.isFinite(buffer.getDouble(at)) ? BigDecimal.valueOf(buffer.getDouble(at)) : null;
      default -> null;
    };
  }

  private static float unsigned(long bits) {
    // Halving keeps the lowest bit, so that the result is still rounded once.
    return bits >= 0 ? (float) bits : 2 * (float) (bits >>> 1 | (bits & 1));
  }
}
