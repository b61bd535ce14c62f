package dev.backdrift.pipeline.format.binary;

import static dev.backdrift.sampler.text.NameSuggestions.quote;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.pipeline.internal.JsonFiles;
import dev.backdrift.pipeline.internal.JsonValue;
import dev.backdrift.pipeline.internal.RecordBinder.IgnoreUnknownKeys;
import dev.backdrift.pipeline.internal.RecordBinder.Range;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The table of contents of a safetensors file. Immutable, and holds no open file. */
public final class Safetensors {
  @IgnoreUnknownKeys
  private record TensorEntry(
      String dtype, @Range(min = 0) List<Long> shape, @Range(min = 0) List<Long> dataOffsets) {}

  private final Path path;
  private final Map<String, StoredArray> tensors = new LinkedHashMap<>();

  private Safetensors(BinaryFile file) {
    path = file.path;
    long length =
        ByteBuffer.wrap(file.header(0, Long.BYTES)).order(ByteOrder.LITTLE_ENDIAN).getLong();
    if (length < 2 || length > JsonFiles.MAX_BYTES) {
      throw file.error("is not a safetensors file, or its header is over the limit of 16 MB");
    }
    JsonValue header = JsonFiles.parseObject(path, file.header(Long.BYTES, (int) length));
    long dataOffset = Long.BYTES + length;
    for (String name : header.toMap().keySet()) {
      if (!name.equals("__metadata__")) {
        tensors.put(name, parseEntry(header.get(name), dataOffset, file.size() - dataOffset));
      }
    }
  }

  /** Reads and checks a file's header. */
  public static Safetensors read(Path path) {
    try (BinaryFile file = new BinaryFile(path)) {
      return new Safetensors(file);
    }
  }

  private static StoredArray parseEntry(JsonValue json, long dataOffset, long dataBytes) {
    TensorEntry entry = json.bind(TensorEntry.class);
    ElementType type = ElementType.named(entry.dtype());
    if (type == null) {
      throw json.error("has type " + quote(entry.dtype()) + "; save it as float32");
    }
    List<Long> range = entry.dataOffsets();
    if (range.size() != 2 || range.getFirst() > range.getLast() || range.getLast() > dataBytes) {
      throw json.error(
          "must have two ascending data_offsets from 0 to %d, got %.60s; the file is damaged or cut short"
              .formatted(dataBytes, range));
    }
    StoredArray array =
        new StoredArray(
            dataOffset + range.getFirst(), type, ByteOrder.LITTLE_ENDIAN, entry.shape(), false);
    long byteCount = range.getLast() - range.getFirst();
    if (entry.shape().size() > StoredArray.MAX_AXES || array.bytes() != byteCount) {
      throw json.error(
          "is damaged: its shape %.60s does not match its size of %d bytes"
              .formatted(entry.shape(), byteCount));
    }
    return array;
  }

  /** Returns the tensors' names. */
  public Set<String> names() {
    return Collections.unmodifiableSet(tensors.keySet());
  }

  /** Returns the layout that a tensor was stored with. */
  public Layout getLayout(String name) {
    return getTensor(name).inferLayout(path, name);
  }

  private StoredArray getTensor(String name) {
    StoredArray array = tensors.get(name);
    if (array == null) {
      throw FileErrors.createFileError(
          path, "has no tensor " + quote(name) + ", only " + quote(names().toString()));
    }
    return array;
  }

  /** Opens the tensor that has the layout's name; the caller closes the reader. */
  public RowReader open(Layout layout) {
    return getTensor(layout.name()).openReader(path, "tensor " + quote(layout.name()), layout);
  }
}
