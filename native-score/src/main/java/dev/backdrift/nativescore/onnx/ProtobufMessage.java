package dev.backdrift.nativescore.onnx;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.CodedInputStream;
import com.google.protobuf.WireFormat;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * A protobuf message, one level deep, whose strings and submessages stay in the mapped file.
 * Generated classes would copy the weights to the heap, and refuse an application's older protobuf.
 */
final class ProtobufMessage {
  private static final int MAX_FIELDS = 1 << 20;
  private static final int BUFFER_BYTES = 256;

  private final Path path;
  private final List<Field> fields = new ArrayList<>();

  /** A number, or else some bytes. */
  private record Field(int number, int tag, long value, @Nullable MemorySegment bytes) {}

  /** Reads a message, which the format allows to be split into segments. */
  ProtobufMessage(Path path, List<MemorySegment> segments) {
    this.path = path;
    try {
      for (MemorySegment segment : segments) {
        read(segment);
      }
    } catch (IOException | IndexOutOfBoundsException _) {
      throw createParseError();
    }
  }

  private void read(MemorySegment bytes) throws IOException {
    CodedInputStream in = open(bytes);
    for (int tag = in.readTag(); tag != 0; tag = in.readTag()) {
      int number = WireFormat.getTagFieldNumber(tag);
      int type = WireFormat.getTagWireType(tag);
      if (type == WireFormat.WIRETYPE_VARINT) {
        fields.add(new Field(number, tag, in.readInt64(), null));
      } else {
        int length =
            switch (type) {
              case WireFormat.WIRETYPE_FIXED32 -> Integer.BYTES;
              case WireFormat.WIRETYPE_FIXED64 -> Long.BYTES;
              case WireFormat.WIRETYPE_LENGTH_DELIMITED -> in.readRawVarint32();
              default -> throw createParseError();
            };
        fields.add(new Field(number, tag, 0, bytes.asSlice(in.getTotalBytesRead(), length)));
        in.skipRawBytes(length);
      }
      if (fields.size() > MAX_FIELDS) {
        throw OnnxModel.createFormatError(
            path, "a message exceeds the limit of " + MAX_FIELDS + " fields");
      }
    }
  }

  boolean has(int number) {
    for (Field field : fields) {
      if (field.number == number) {
        return true;
      }
    }
    return false;
  }

  long integer(int number) {
    long last = 0;
    for (Field field : fields) {
      last = field.number == number ? field.value : last;
    }
    return last;
  }

  /** Returns a list of integers, packed or not. */
  long[] integers(int number) {
    LongStream.Builder all = LongStream.builder();
    try {
      for (Field field : fields) {
        if (field.number == number && field.bytes == null) {
          all.add(field.value);
        } else if (field.number == number && field.bytes != null) {
          for (CodedInputStream in = open(field.bytes); !in.isAtEnd(); ) {
            all.add(in.readInt64());
          }
        }
      }
    } catch (IOException _) {
      throw createParseError();
    }
    return all.build().toArray();
  }

  List<MemorySegment> segments(int number) {
    List<MemorySegment> segments = new ArrayList<>();
    for (Field field : fields) {
      if (field.number == number && field.bytes != null) {
        segments.add(field.bytes);
      }
    }
    return segments;
  }

  /** Returns a list of numbers of a fixed size, packed or not, as one segment. */
  MemorySegment concatSegments(int number) {
    List<MemorySegment> segments = segments(number);
    if (segments.size() == 1) {
      return segments.getFirst();
    }
    ByteArrayOutputStream all = new ByteArrayOutputStream();
    for (MemorySegment segment : segments) {
      all.writeBytes(segment.toArray(JAVA_BYTE));
    }
    return MemorySegment.ofArray(all.toByteArray());
  }

  List<String> texts(int number) {
    List<String> texts = new ArrayList<>();
    for (MemorySegment segment : segments(number)) {
      texts.add(new String(segment.toArray(JAVA_BYTE), UTF_8));
    }
    return texts;
  }

  String text(int number) {
    List<String> texts = texts(number);
    return texts.isEmpty() ? "" : texts.getLast();
  }

  ProtobufMessage message(int number) {
    return new ProtobufMessage(path, segments(number));
  }

  List<ProtobufMessage> messages(int number) {
    List<ProtobufMessage> messages = new ArrayList<>();
    for (MemorySegment segment : segments(number)) {
      messages.add(new ProtobufMessage(path, List.of(segment)));
    }
    return messages;
  }

  /** Re-encodes all fields except those with these numbers. */
  EncodedMessage encodeWithout(Integer... numbers) {
    List<Integer> excluded = List.of(numbers);
    EncodedMessage encoded = new EncodedMessage();
    for (Field field : fields) {
      if (excluded.contains(field.number)) {
        continue;
      }
      if (field.bytes == null) {
        encoded.addInteger(field.number, field.value);
      } else {
        encoded.addBytes(field.tag, field.bytes);
      }
    }
    return encoded;
  }

  /** Parses an edited copy of this message. */
  ProtobufMessage parseEdited(EncodedMessage edited) {
    return new ProtobufMessage(path, List.of(edited.copyTo(Arena.ofAuto())));
  }

  private IllegalArgumentException createParseError() {
    return OnnxModel.createFormatError(path, "the data is truncated or is not protobuf");
  }

  // Given a direct buffer, protobuf would use sun.misc.Unsafe, which prints a warning.
  private static CodedInputStream open(MemorySegment bytes) {
    return bytes.byteSize() <= BUFFER_BYTES
        ? CodedInputStream.newInstance(bytes.toArray(JAVA_BYTE))
        : CodedInputStream.newInstance(new SegmentInputStream(bytes), BUFFER_BYTES);
  }

  private static final class SegmentInputStream extends InputStream {
    private final MemorySegment bytes;
    private long next;

    SegmentInputStream(MemorySegment bytes) {
      this.bytes = bytes;
    }

    @Override
    public int read() {
      return next < bytes.byteSize() ? bytes.get(JAVA_BYTE, next++) & 0xff : -1;
    }

    @Override
    public int read(byte[] to, int at, int maxCount) {
      long from = next;
      int count = (int) skip(maxCount);
      MemorySegment.copy(bytes, JAVA_BYTE, from, to, at, count);
      return count == 0 ? -1 : count;
    }

    @Override
    public long skip(long maxCount) {
      long count = Math.min(maxCount, bytes.byteSize() - next);
      next += count;
      return count;
    }
  }
}
