package dev.backdrift.pipeline.format;

import static java.lang.Float.NaN;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.entry;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.csv.CsvFormat;
import dev.backdrift.sampler.Tile;
import dev.backdrift.sampler.data.Classes;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.zip.GZIPOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tables with categories, in and out. */
class TableTest {
  private static final Classes JOBS =
      Classes.of(List.of("", "Cook, head", "=1+1", "-1", "None", "Bäcker \"B\"\n\ufffd", "Total"));
  private static final Layout TABLE =
      new Layout("sample", List.of(2), List.of("job", "pay"), List.of(), false)
          .withClasses(Map.of(0, JOBS));

  @TempDir Path folder;

  private Path file(String text) throws IOException {
    return Files.writeString(folder.resolve("a.csv"), text);
  }

  private static float[] read(Path file, Layout layout) {
    try (RowReader reader = RowReader.open(file, layout)) {
      return reader.readAll();
    }
  }

  static String writeCsv(Layout layout, float... values) {
    return encode(new CsvFormat().createWriter(layout), values.length / layout.width(), values);
  }

  private static String encode(RowWriter writer, int rowCount, float[] values) {
    Tile tile = new Tile(0, rowCount, values, null, List.of(), 0);
    return UTF_8.decode(writer.encodeHeader(rowCount)).toString()
        + UTF_8.decode(writer.encodeRows(tile).get());
  }

  private static RowWriter createImputedWriter(RowReader known) {
    return new CsvFormat().createImputedWriter(known.layout(), () -> known, row -> row);
  }

  @Test
  void everyClassSurvivesARoundTripAndNoneIsAFormula() throws IOException {
    float[] values = {0, 1, 1, 1, 2, 1, 3, 1, 4, 1, 5, 1, 6, 1};
    String text = writeCsv(TABLE, values);
    assertThat(text).startsWith("job,pay\n,1.0\n\"Cook, head\",1.0\n'=1+1,1.0\n-1,1.0\n");
    assertThat(read(file(text), TABLE)).isEqualTo(values);
  }

  @Test
  void aLoneColumnKeepsItsMissingCells() throws IOException {
    Layout lone =
        new Layout("job", List.of(), List.of(), List.of(), false).withClasses(Map.of(0, JOBS));
    assertThat(read(file(writeCsv(lone, 4, 0, 1, 0)), lone)).containsExactly(4, 0, 1, 0);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "job,pay\n\"Cook, head\",2.5\n-1.0,3\nNA,4\n",
        "Staff\n\nPAY;Job\n2,5; cook, HEAD\n3;-1\n4;\n",
        "job\tpay\nCook, head\t2.5\n-1\t3\n \t4\n",
        "\"Cook, head\",2.5\n-1,3\n,4\n"
      })
  void readsClassesHoweverTheyWereSaved(String text) throws IOException {
    assertThat(read(file(text), TABLE)).containsExactly(1, 2.5f, 3, 3, 0, 4);
    assertThat(read(file(text), TABLE.withGaps())).containsExactly(1, 2.5f, 3, 3, NaN, 4);
  }

  @Test
  void readsACompressedTableWithNoNumbers() throws IOException {
    Layout both =
        new Layout("sample", List.of(2), List.of("a", "b"), List.of(), false)
            .withClasses(Map.of(0, JOBS, 1, JOBS));
    Path file = folder.resolve("a.CSV.gz");
    try (var out = new GZIPOutputStream(Files.newOutputStream(file))) {
      out.write("b;a\nTotal;Cook, head\nCook, head;=1+1\n".getBytes(UTF_8));
    }
    assertThat(read(file, both)).containsExactly(1, 6, 2, 1);
  }

  @Test
  void refusesAnUnknownClassWithTheNearestAndBadBytesFarIntoAFile() throws IOException {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read(file("job,pay\nNone,1\nTotl,2\n"), TABLE))
        .withMessageContainingAll("line 3", "column 'job'", "'Totl'", "did you mean 'Total'?");
    Path file = folder.resolve("b.csv");
    Files.write(file, ("job,pay\n" + "None,1\n".repeat(9000) + "ä,1\n").getBytes(ISO_8859_1));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read(file, TABLE))
        .withMessageContaining("is not UTF-8");
  }

  @Test
  void aKnownTableComesBackAsItWasWritten() throws IOException {
    assertThat(filled("who;Pay;job\n007;1,50;\n\"a;b\";NA; none\n", TABLE, 2, 1.5f, 4, 0.25f))
        .isEqualTo("who;Pay;job\n007;1,50;'=1+1\n\"a;b\";0,25; none\n");
    assertThat(filled("pay\twho\n1e3\tLi, Wei\n", TABLE, 1, 1000))
        .isEqualTo("pay,who,job\n1e3,\"Li, Wei\",\"Cook, head\"\n");
    assertThat(filled("sample_1\n16777217\n", Layout.of("sample", List.of(2)), 3, 16777216))
        .isEqualTo("sample_0,sample_1\n3.0,16777217\n");
  }

  @Test
  void aKnownTablesFingerprintCoversItsOtherColumns() throws IOException {
    assertThat(hashCopiedCells("who,pay\nBo,1\n")).isNotEqualTo(hashCopiedCells("who,pay\nLi,1\n"));
  }

  private String hashCopiedCells(String text) throws IOException {
    try (RowReader known = RowReader.open(file(text), TABLE.withGaps())) {
      return createImputedWriter(known).hashCopiedCells(0, 1).orElseThrow();
    }
  }

  @Test
  void copiedFormulasStayTextAndNumbersAreUntouched() throws IOException {
    String escaped = "'=1+2,note,job,pay\n'@SUM(1),\"-1,234.5\",'=1+1,-5\n'-2+3,' +cmd,-1,+1e3\n";
    float[] values = {2, -5, 3, 1000};
    assertThat(filled(escaped.replace("'", ""), TABLE, values)).isEqualTo(escaped);
    assertThat(filled(escaped, TABLE, values)).isEqualTo(escaped);
  }

  private String filled(String text, Layout layout, float... values) throws IOException {
    try (RowReader known = RowReader.open(file(text), layout.withGaps())) {
      return encode(createImputedWriter(known), values.length / 2, values);
    }
  }

  @Test
  void javaGivesAndTakesCellsByName() {
    assertThat(TABLE.row(Map.of("job", "None"))).containsExactly(4, NaN);
    assertThat(TABLE.cells(new float[] {0, 0, 6, 2}, 1))
        .containsExactly(entry("job", "Total"), entry("pay", 2f));
    assertThatIllegalArgumentException().isThrownBy(() -> TABLE.row(Map.of("job", 4)));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> TABLE.row(Map.of("jobs", "None")))
        .withMessageContaining("did you mean 'job'");
  }
}
