package dev.backdrift.nativescore.onnx;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.WireFormat;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;

/** A protobuf message under construction, which refers to mapped weights without copying them. */
final class EncodedMessage {
  private final List<MemorySegment> segments = new ArrayList<>();
  private long byteCount;

  EncodedMessage addInteger(int field, long value) {
    addVarint(createTag(field, WireFormat.WIRETYPE_VARINT));
    return addVarint(value);
  }

  EncodedMessage addFloat(int field, float value) {
    MemorySegment bytes = MemorySegment.ofArray(new float[1]);
    bytes.set(ValueLayout.JAVA_FLOAT.withOrder(ByteOrder.LITTLE_ENDIAN), 0, value);
    return addBytes(createTag(field, WireFormat.WIRETYPE_FIXED32), bytes);
  }

  EncodedMessage addText(int field, String text) {
    return addBytes(
        createTag(field, WireFormat.WIRETYPE_LENGTH_DELIMITED),
        MemorySegment.ofArray(text.getBytes(UTF_8)));
  }

  EncodedMessage addMessage(int field, EncodedMessage message) {
    addVarint(createTag(field, WireFormat.WIRETYPE_LENGTH_DELIMITED));
    addVarint(message.byteCount);
    message.segments.forEach(this::addSegment);
    return this;
  }

  /** Adds a field whose {@code tag} has a fixed-size or length-delimited wire type. */
  EncodedMessage addBytes(int tag, MemorySegment bytes) {
    addVarint(tag);
    if (WireFormat.getTagWireType(tag) == WireFormat.WIRETYPE_LENGTH_DELIMITED) {
      addVarint(bytes.byteSize());
    }
    return addSegment(bytes);
  }

  MemorySegment copyTo(Arena arena) {
    MemorySegment copy = arena.allocate(byteCount);
    long offset = 0;
    for (MemorySegment segment : segments) {
      MemorySegment.copy(segment, 0, copy, offset, segment.byteSize());
      offset += segment.byteSize();
    }
    return copy;
  }

  private static int createTag(int field, int wireType) {
    return (field << 3) | wireType;
  }

  /** Loading protobuf's encoder would use sun.misc.Unsafe, which prints a warning. */
  private EncodedMessage addVarint(long value) {
    byte[] bytes =
        new byte[Math.max(1, Math.ceilDiv(Long.SIZE - Long.numberOfLeadingZeros(value), 7))];
    for (int i = 0; i < bytes.length; i++) {
      bytes[i] = (byte) (((value >>> (7 * i)) & 0x7f) | (i + 1 < bytes.length ? 0x80 : 0));
    }
    return addSegment(MemorySegment.ofArray(bytes));
  }

  private EncodedMessage addSegment(MemorySegment segment) {
    segments.add(segment);
    byteCount += segment.byteSize();
    return this;
  }
}
