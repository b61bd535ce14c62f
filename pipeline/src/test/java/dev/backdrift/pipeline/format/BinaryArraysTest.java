package dev.backdrift.pipeline.format;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.binary.Safetensors;
import dev.backdrift.pipeline.format.npy.NpyFormat;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The files were written by NumPy and safetensors: see make_arrays.py. */
class BinaryArraysTest {
  private static final Path ARRAYS = Path.of("src/test/resources/arrays");
  private static final Layout LAYOUT = Layout.of("x", List.of(2, 3));

  @TempDir Path folder;

  static List<Path> goodFiles() throws IOException {
    try (Stream<Path> files = Files.list(ARRAYS)) {
      return files.filter(file -> file.getFileName().toString().startsWith("good")).toList();
    }
  }

  private static float[] counting(int from, int to) {
    float[] values = new float[to - from];
    for (int i = from; i < to; i++) {
      values[i - from] = i;
    }
    return values;
  }

  private static float[] read(Path file, Layout layout) {
    try (RowReader reader = RowReader.open(file, layout)) {
      return reader.readAll();
    }
  }

  private Path npy(String dictionary, ByteBuffer data) throws IOException {
    ByteBuffer bytes = ByteBuffer.allocate(10 + dictionary.length() + data.capacity());
    bytes.order(ByteOrder.LITTLE_ENDIAN).put("\u0093NUMPY\1\0".getBytes(ISO_8859_1));
    bytes.putChar((char) dictionary.length()).put(dictionary.getBytes(ISO_8859_1));
    bytes.put(data.rewind());
    return Files.write(folder.resolve("made.npy"), bytes.array());
  }

  @ParameterizedTest
  @MethodSource("goodFiles")
  void readsEveryTypeOrderAndVersion(Path file) {
    assertThat(read(file, LAYOUT)).containsExactly(counting(0, 24));
    try (RowReader reader = RowReader.open(file, LAYOUT)) {
      if (file.toString().matches(".*good-([iu][48]|f8).*")) {
        reader.seek(1);
        assertThat(reader.readExact())
            .extracting(BigDecimal::intValueExact)
            .containsExactly(6, 7, 8, 9, 10, 11);
      }
      float[] row = new float[6];
      reader.seek(2);
      reader.read(row, 1);
      assertThat(row).containsExactly(counting(12, 18));
    }
  }

  @Test
  void readsBooleansScalarsAndLoneRows() {
    assertThat(read(ARRAYS.resolve("bool.npy"), LAYOUT)).startsWith(0, 1, 0, 1);
    assertThat(read(ARRAYS.resolve("scalar.npy"), Layout.of("x", List.of()))).containsExactly(7);
    Layout wholeArray = Layout.of("x", List.of(4, 2, 3));
    assertThat(read(ARRAYS.resolve("good-f8-big-fortran.npy"), wholeArray))
        .containsExactly(counting(0, 24));
  }

  @Test
  void readsFortranOrderBeyondOneBlock() throws IOException {
    int rows = 400_000;
    ByteBuffer data = ByteBuffer.allocate(rows * 3 * Long.BYTES);
    for (int i = 0; i < rows * 3; i++) {
      data.putLong(3L * (i % rows) + i / rows);
    }
    Path file = npy("{'descr': '>i8', 'fortran_order': True, 'shape': (400000L, 3L)}", data);
    assertThat(Arrays.mismatch(read(file, Layout.of("x", List.of(3))), counting(0, rows * 3)))
        .isEqualTo(-1);
  }

  @Test
  void writesTheBytesThatNumpyWrites() throws IOException {
    ByteBuffer written = ByteBuffer.allocate(128 + 96);
    written.put(NpyFormat.encodeHeader(LAYOUT, 4)).put(NpyFormat.encodeValues(counting(0, 30), 24));
    assertThat(written.array()).isEqualTo(Files.readAllBytes(ARRAYS.resolve("good-f4.npy")));
  }

  @ParameterizedTest
  @ValueSource(strings = {"complex", "text", "dates", "records"})
  void refusesWhatIsNoRealNumber(String kind) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read(ARRAYS.resolve("bad-" + kind + ".npy"), LAYOUT))
        .withMessageContaining("plain real numbers");
  }

  @Test
  void refusesATransposedShape() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read(ARRAYS.resolve("good-f4.npy"), Layout.of("x", List.of(3, 2))))
        .withMessageContaining("shape [4, 2, 3], but 'x' needs [rows, 3, 2]");
  }

  @Test
  void refusesAShapeThatTheFileCannotHold() throws IOException {
    String huge = "{'descr': '<f4', 'fortran_order': False, 'shape': (999999999999999999, 2, 3)}";
    Path file = npy(huge, ByteBuffer.allocate(24));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read(file, LAYOUT))
        .withMessageContaining("cut short");
  }

  @Test
  void takesNanOnlyAsAGap() throws IOException {
    ByteBuffer data = ByteBuffer.allocate(16).putDouble(1).putDouble(Double.NaN);
    Path file = npy("{'descr': '>f8', 'fortran_order': False, 'shape': (2,)}", data);
    Layout layout = Layout.of("x", List.of());
    assertThat(read(file, layout.withGaps())).containsExactly(1, Float.NaN);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read(file, layout))
        .withMessageContaining("row 1, column 0");
  }

  @Test
  void readsSafetensors() {
    Safetensors tensors = Safetensors.read(ARRAYS.resolve("tensors.safetensors"));
    assertThat(tensors.names()).hasSize(6);
    for (String name : tensors.names()) {
      try (RowReader reader = tensors.open(Layout.of(name, List.of(2, 3)))) {
        assertThat(reader.readAll()).as(name).containsExactly(counting(0, 24));
      }
    }
  }
}
