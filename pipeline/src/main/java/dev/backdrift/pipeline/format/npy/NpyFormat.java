package dev.backdrift.pipeline.format.npy;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowFormat;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.pipeline.format.RowWriter;
import dev.backdrift.pipeline.format.binary.BinaryFile;
import dev.backdrift.pipeline.format.binary.ElementType;
import dev.backdrift.pipeline.format.binary.StoredArray;
import dev.backdrift.sampler.Tile;
import dev.backdrift.sampler.text.NameSuggestions;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** NumPy's format: a magic string, a version, a Python dictionary, and the raw values. */
public final class NpyFormat implements RowFormat {
  private static final String MAGIC = "\u0093NUMPY";
  private static final int MAX_HEADER_BYTES = 1 << 20;

  private static final int ALIGNMENT = 64;

  @Override
  public List<String> extensions() {
    return List.of("npy");
  }

  @Override
  public boolean isFloatTensor() {
    return true;
  }

  @Override
  public RowWriter createWriter(Layout layout) {
    int width = layout.width();
    return new RowWriter() {
      @Override
      public ByteBuffer encodeHeader(long rowCount) {
        return NpyFormat.encodeHeader(layout, rowCount);
      }

      @Override
      public Supplier<ByteBuffer> encodeRows(Tile tile) {
        int count = tile.rows() * width;
        ByteBuffer bytes =
            layout.doubleColumns().isEmpty()
                ? encodeValues(tile.values(), count)
                : encodeDoubles(tile, count);
        return () -> bytes;
      }
    };
  }

  @Override
  public RowReader openReader(Path path, @Nullable Layout expected, boolean allowMissingValues) {
    Layout layout = expected != null && allowMissingValues ? expected.withGaps() : expected;
    try (BinaryFile file = new BinaryFile(path)) {
      return parseHeader(file).openReader(path, "the array", layout);
    }
  }

  private static StoredArray parseHeader(BinaryFile file) {
    ByteBuffer start = ByteBuffer.wrap(file.header(0, 12)).order(ByteOrder.LITTLE_ENDIAN);
    if (!ISO_8859_1.decode(start).toString().startsWith(MAGIC)) {
      throw file.error("is not a .npy file; write it with numpy.save (not savez or savetxt)");
    }
    int version = start.get(6);
    if (version < 1 || version > 3) {
      throw file.error("has .npy version " + version + ", but only 1 to 3 are known");
    }
    int headerOffset = version == 1 ? 10 : 12;
    int length = version == 1 ? start.getChar(8) : start.getInt(8);
    if (length < 0 || length > MAX_HEADER_BYTES) {
      throw file.error("is damaged: its header claims to be over 1 MB long");
    }
    String header = new String(file.header(headerOffset, length), ISO_8859_1);

    String descr = findEntry(file, header, "descr", "\\[|['\"][^'\"]*");
    ElementType type = descr.length() < 2 ? null : ElementType.named(descr.substring(2));
    if (type == null || !descr.matches(".[<>|=][a-z]\\d")) {
      String content =
          descr.equals("[") ? "records" : "type " + NameSuggestions.quote(descr.substring(1));
      throw file.error(
          "holds " + content + ", but must hold plain real numbers; save it as a float32 array");
    }
    StoredArray array =
        new StoredArray(
            (long) headerOffset + length,
            type,
            descr.charAt(1) == '>' ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN,
            parseShape(file, findEntry(file, header, "shape", "\\([^)]*\\)")),
            findEntry(file, header, "fortran_order", "True|False").equals("True"));
    long present = file.size() - array.offset();
    if (present != array.bytes()) {
      String problem = present < array.bytes() ? "is cut short" : "holds more than one array";
      throw file.error(
          "%s: shape %s needs %d bytes of data, but there are %d"
              .formatted(problem, array.dims(), array.bytes(), present));
    }
    return array;
  }

  private static String findEntry(BinaryFile file, String header, String key, String value) {
    Matcher entry = Pattern.compile(key + "['\"]\\s*+:\\s*+(" + value + ")").matcher(header);
    if (!entry.find()) {
      throw file.error("is damaged: its header has no valid '" + key + "'");
    }
    return entry.group(1);
  }

  private static List<Long> parseShape(BinaryFile file, String tuple) {
    List<Long> dims = new ArrayList<>();
    for (String part :
        tuple.substring(1, tuple.length() - 1).split(",", StoredArray.MAX_AXES + 1)) {
      // Python 2 ended long integers in L.
      if (part.strip().matches("\\d{1,18}L?")) {
        dims.add(Long.parseLong(part.strip().replace("L", "")));
      } else if (!part.isBlank()) {
        throw file.error("is damaged: its shape is " + NameSuggestions.quote(tuple));
      }
    }
    return dims;
  }

  /**
   * Returns the header of a little-endian array, shaped [rows, layout...]: float64 if the layout
   * has double columns, and otherwise float32.
   */
  public static ByteBuffer encodeHeader(Layout layout, long rows) {
    StringBuilder text = new StringBuilder("{'descr': '<f");
    text.append(layout.doubleColumns().isEmpty() ? Float.BYTES : Double.BYTES);
    text.append("', 'fortran_order': False, 'shape': (");
    text.append(rows).append(layout.shape().isEmpty() ? "," : "");
    layout.shape().forEach(size -> text.append(", ").append(size));
    text.append("), }");
    text.repeat(' ', Math.floorMod(-(10 + text.length() + 1), ALIGNMENT)).append('\n');
    return ByteBuffer.allocate(10 + text.length())
        .order(ByteOrder.LITTLE_ENDIAN)
        .put((MAGIC + "\1\0").getBytes(ISO_8859_1))
        .putChar((char) text.length())
        .put(text.toString().getBytes(ISO_8859_1))
        .flip();
  }

  private static ByteBuffer encodeDoubles(Tile tile, int count) {
    ByteBuffer bytes = ByteBuffer.allocate(Math.multiplyExact(count, Double.BYTES));
    bytes.order(ByteOrder.LITTLE_ENDIAN);
    for (int i = 0; i < count; i++) {
      bytes.putDouble(tile.getValue(i));
    }
    return bytes.flip();
  }

  /** Returns the first values as little-endian float32. */
  public static ByteBuffer encodeValues(float[] values, int count) {
    ByteBuffer bytes = ByteBuffer.allocate(Math.multiplyExact(count, Float.BYTES));
    bytes.order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer().put(values, 0, count);
    return bytes;
  }
}
