package dev.backdrift.pipeline.format;

import static java.lang.Float.NaN;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.sampler.data.Classes;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class CsvTest {
  private static final Layout NAMED =
      new Layout("sample", List.of(2), List.of("age", "income"), List.of(0), false);
  private static final Layout UNNAMED = Layout.of("state", List.of(2));
  private static final Layout LABEL = Layout.of("label", List.of());

  @TempDir Path folder;

  private float[] read(String text, Layout layout) throws IOException {
    return read(text.getBytes(UTF_8), layout);
  }

  private float[] read(byte[] bytes, Layout layout) throws IOException {
    try (RowReader reader = RowReader.open(Files.write(folder.resolve("a.CSV"), bytes), layout)) {
      return reader.readAll();
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "age,income\n34,1234.5\n-51,0.25\n",
        "\ufeffage,income\r\n34,1234.5\r\n-51,.25",
        "income,age\n1.2345E+3,34.0\n\n  \n0.25,-51\n,\n,\n",
        " AGE ; Income \n34; 1234.5\n-51; 0.25\n",
        "age\tincome\t\n34\t1234.5\t\n-51\t0.25\t\n",
        "\"age\";\"income\"\n\"34\";\"1234.5\"\n\"-51\";\"0.25\"\n",
        "Customers by age\n\nExported,2024\nname,age,income\n\"Li, Wei\",34,1234.5\nBo,-51,0.25\n",
        "Report,\n,\nage,income\n34,1234.5\n-51,0.25\n",
        ",age,income\n0,34,1234.5\n1,-51,0.25\n",
        "sep=;\nage;income\n34;1234.5\n-51;0.25\n",
        "# age income\n3.4e+01 1.2345e+03\n-5.1e+01 2.5e-01\n",
        "age;income\n34;1234,5\n-51;0,25\n",
        "Exported,2024\nname;age;income\nLi, Wei;34,0;1234,5\nBo;-51;,25\n;;\n",
        "34;1234,5\n-51;2,5E-1\n",
        "age\tincome\n34\t1234,5\n-51\t0,25\n",
        "age,income\n34,\"1234,5\"\n-51,\"0,25\"\n",
        "age,income,tags\n34,1234.5,\"a;1;b\"\n-51,0.25,\"c;2;d\"\n",
        "age|income\n34|1234.5\n-51|0.25\n",
        "age,income,orders\n34,1234.5,12;13\n-51,0.25,1;2\n",
        "age;income\n34;1234.500\n-51;0.250\n",
        "34,1234.5\n-51,0.25\n"
      })
  void readsATableHoweverItWasSaved(String text) throws IOException {
    assertThat(read(text, NAMED)).containsExactly(34, 1234.5f, -51, 0.25f);
  }

  @Test
  void matchesNamesInAnyCaseAndComposition() throws IOException {
    Layout german = new Layout("sample", List.of(1), List.of("größe"), List.of(), false);
    assertThat(read("id,GRO\u0308SSE\n1,2\n", german)).containsExactly(2);
  }

  @Test
  void readsUtf16() throws IOException {
    assertThat(read("age\tincome\n1\t2\n".getBytes(UTF_16), NAMED)).containsExactly(1, 2);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "a,b\n5,6\n",
        "state_1,id,state_0\n6,x,5\n",
        ",0,1\n0,5,6\n",
        "Unnamed: 0,a,b\n0,5,6\n",
        "index,a,b\n0,5,6\n",
        ",Unnamed: 0,0x,b\n0,0,5,6\n",
        "Unnamed: 0,0,1\n0,5,6\n",
        "Title\na;b\n5;6\n",
        ",\nTitle,\n,\na,b\n5,6\n"
      })
  void takesUnnamedColumnsInOrderUnlessTheyHaveOurNames(String text) throws IOException {
    assertThat(read(text, UNNAMED)).containsExactly(5, 6);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "0.0\n1\n",
        ",0\n0,0\n1,1",
        "Labels 2024\nlabel\n0\n1",
        "class\n0\n1\n",
        "id,Label\n7,False\n8,True\n",
        "label\n\n0\n1\n\n"
      })
  void readsOneColumn(String text) throws IOException {
    assertThat(read(text, LABEL)).containsExactly(0, 1);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "age,incom/1,2/              | no column named 'income'; add it, or rename one of 'incom'",
        "age;income/1;1.234/2;987/3;12.500/ | line 2 has '1.234' in column 'income', which is ambiguous",
        "age,income,note/1,2,\"a/3,4,b/5,6,c/ | Unclosed quoted field at end of input (record starting at line 2)",
        "age;income;note/1;2;\"a/3;4;b/5;6;c/ | starting at line 2",
        "a,b/1,2/                    | no column named 'age'",
        "age,income,Age ,age/1,2,3,4 | more than one column named 'age'",
        "age;income/1.500;2,5/       | line 2 has '2,5' in column 'income', but line 2 has '1.500'",
        "age;income/1;2,500/3;4/     | may mark decimals or thousands",
        "age;income/1;1.234,5/       | line 2 has '1.234,5' in column 'income'",
        "7,x/age,income/1,2/         | line 1 has 'x' in column 2",
        "?,?/age,income/1,2/         | line 1, '?,?', is above the header",
        "age,income/Bo,x/Li,y/       | line 2 has 'Bo' in column 'age'",
        "0,5/1,6/2,7/                | may be an index or data",
        "age,income/1,2/3,1,234.5/   | line 3 has 3 cells where the table has 2",
        "age,income/1,2/3/           | line 3 has 1 cells",
        "age,income/1,2/3,/          | line 3 has no value in column 'income'",
        "age,income/1,2/3,1e39/      | not finite",
        "age,income/1,2/3,4f/        | has '4f'",
        "age,income/yr,EUR/1,2/      | line 2 has 'yr'",
        "id,age,income/1,1,2/Total,1,2/ | line 3 is a row of totals",
        "age,income/                 | no rows",
        "/                           | is empty",
        "0,1/5,6/                    | may be a header or data",
        "1,oops/5,6/                 | line 1 has 'oops' in column 2",
        "1,2,3/                      | has 3 columns, but 'sample' needs 2"
      })
  void namesWhatIsWrong(String lines, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read(lines.replace('/', '\n'), NAMED))
        .withMessageContainingAll("a.CSV", message);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "label\n1\n\"\"\n2\n",
        "class\noops\n1\n",
        "n/a\n1\n",
        "0\n1\n1\n1\n",
        "?\n1\n",
        "5 kg\n1\n",
        "label\n1,5\n2\n"
      })
  void neverDropsABadRowOfOneColumn(String text) {
    assertThatIllegalArgumentException().isThrownBy(() -> read(text, LABEL));
  }

  @Test
  void gapsAreEmptyCellsMissingMarksAndAbsentColumns() throws IOException {
    Layout known = NAMED.withGaps();
    assertThat(read("age,income\n1,\n,\nNA,2\n", known)).containsExactly(1, NaN, NaN, NaN, NaN, 2);
    assertThat(read("income\n2\n\"\"\n", known)).containsExactly(NaN, 2, NaN, NaN);
    assertThat(read("1,\n,2\n", known)).containsExactly(1, NaN, NaN, 2);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read("age,incom\n1,2\n", known))
        .withMessageContaining("'incom'");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read("age,income\n1,2\n,\n", known))
        .withMessageContaining("bare separators");
  }

  @Test
  void writesWholeNumbersWithoutAPointAndNamesAsText() {
    Layout layout = new Layout("sample", List.of(2), List.of("=1+1", "a,b"), List.of(0), false);
    assertThat(TableTest.writeCsv(layout, 3, 3)).isEqualTo("'=1+1,\"a,b\"\n3,3.0\n");
  }

  @Test
  void everyFloatSurvivesARoundTrip() throws IOException {
    Layout layout = new Layout("sample", List.of(2), List.of("-x", "X"), List.of(0), false);
    Random random = new Random(1);
    float[] values = new float[20_000];
    for (int i = 0; i < values.length; i++) {
      float value = Float.intBitsToFloat(random.nextInt());
      values[i] = Float.isFinite(value) ? value : i;
    }
    String text = TableTest.writeCsv(layout, values);
    assertThat(read(text, layout)).isEqualTo(values);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "a,b/1,?/?,?/3,4             | 2 | line 2 has '?' in column 'b'",
        "a,b/?,?/3,4                 | 2 | line 2 has '?' in column 'a'",
        "?,?/3,4                     | 2 | line 1 has '?' in column 1",
        "a,b/-,x/3,4                 | 2 | line 2 has '-' in column 'a'",
        "name,size/Bo,3/Li,4         | 2 | line 2 has 'Bo' in column 'name'",
        ",0,1/0,10,20                | 3 | 2 columns beside its index",
        "Unnamed: 0,age,hours/0,1,2  | 3 | 2 columns beside its index",
        "index,age,income/0,1,2      | 3 | 2 columns beside its index",
        "0/1/1/1                     | 1 | may be a header or data",
        "a/1//2                      | 1 | line 3 is blank",
        "a//1/2                      | 1 | line 2 is blank",
        "/1/2                        | 1 | line 1 is blank"
      })
  void knownValuesLoseAndGainNoRow(String lines, int width, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(
            () -> read(lines.replace('/', '\n'), Layout.of("sample", List.of(width)).withGaps()))
        .withMessageContaining(message);
  }

  @Test
  void readsWhatAEuropeanSpreadsheetSaves() throws IOException {
    Path file =
        Files.writeString(folder.resolve("a.csv"), "price;weight\n19,99;0,5\n4,25;1,75\n10;2\n");
    try (RowReader reader = RowReader.open(file)) {
      assertThat(reader.layout().columns()).containsExactly("price", "weight");
      assertThat(reader.readAll()).containsExactly(19.99f, 0.5f, 4.25f, 1.75f, 10, 2);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"windows-1252", "UTF-16LE"})
  void namesTheEncodingOfAFileThatIsNotUtf8(String charset) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read("größe,b\n1,2\n".getBytes(Charset.forName(charset)), UNNAMED))
        .withMessageContaining("a.CSV: is not UTF-8");
  }

  /** Random tables in random dialects; one spoilt cell must be refused, and never cost a row. */
  @Test
  void rowsInEqualRowsOut() throws IOException {
    Random random = new Random(1);
    for (int table = 0; table < 600; table++) {
      int width = 2 + random.nextInt(3);
      float[] values = new float[width * (1 + random.nextInt(40))];
      String separator = List.of(",", ";", "\t").get(random.nextInt(3));
      char mark = separator.equals(",") || random.nextBoolean() ? '.' : ',';
      boolean header = random.nextInt(4) > 0;
      boolean index = header && random.nextBoolean();
      int spoilt = random.nextBoolean() ? random.nextInt(values.length) : -1;
      StringBuilder text = new StringBuilder(header && random.nextBoolean() ? "Table 1\n\n" : "");
      if (header) {
        text.append(index ? separator : "")
            .append(String.join(separator, List.of("a", "b", "c", "d").subList(0, width)))
            .append('\n');
      }
      for (int i = 0; i < values.length; i++) {
        values[i] = i % width > 0 && random.nextInt(4) == 0 ? NaN : random.nextInt(-999, 999) / 4f;
        String cell = Float.isNaN(values[i]) ? "" : Float.toString(values[i]).replace('.', mark);
        text.append(index && i % width == 0 ? i / width + separator : "");
        text.append(i == spoilt ? "?" : cell).append((i + 1) % width == 0 ? "\n" : separator);
      }
      Layout layout = Layout.of("sample", List.of(width)).withGaps();
      if (spoilt < 0) {
        assertThat(read(text.toString(), layout)).as("%s", text).isEqualTo(values);
      } else {
        assertThatIllegalArgumentException()
            .as("%s", text)
            .isThrownBy(() -> read(text.toString(), layout));
      }
    }
  }

  @Test
  void refusesAQuoteThatOpensBeyondThePreview() {
    String text = "age,income,note\n" + "1,2,a\n".repeat(50) + "1,2,\"a\n3,4,b\n";
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read(text, NAMED))
        .withMessageContaining("line 52");
  }

  @Test
  void readsLabelsWithOrWithoutAHeader() throws IOException {
    Layout churned =
        Layout.of("churned", List.of()).withClasses(Map.of(0, Classes.of(List.of("no", "yes"))));
    for (String text :
        List.of(
            "yes\nno\nno\n",
            "YES\r\nNo\r\nno",
            "class\nyes\nno\nno\n",
            "Export\nChurned\nyes\nno\nno\n",
            "churned,orders\nyes,12;13\nno,1;2\nno,3;4\n",
            "orders;churned\n12,13;yes\n1,2;no\n3,4;no\n")) {
      assertThat(read(text, churned)).as(text).containsExactly(1, 0, 0);
    }
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read("yess\nno\nno\n", churned))
        .withMessageContaining("line 1");
  }

  @Test
  void refusesOversizedCellsAndLinesWithTheLimit() {
    for (int length : new int[] {1_100_000, 5_000_000}) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> read("age,income,note\n1,2," + "x".repeat(length), NAMED))
          .withMessageContainingAll("line 2", "1048576 characters");
    }
    assertThatIllegalArgumentException()
        .isThrownBy(() -> read("age,income\n1,2" + ",".repeat(2_000_000), NAMED))
        .withMessageContainingAll("line 2", "1048578 fields");
  }
}
