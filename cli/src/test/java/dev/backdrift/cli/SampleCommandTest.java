package dev.backdrift.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.backdrift.pipeline.format.RowReader;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import javax.imageio.ImageIO;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SampleCommandTest extends CommandTest {

  @Test
  void theBitsDoNotDependOnHowTheWorkIsSplit() throws IOException {
    String job = "@digits --steps 5 --seed 42 --guidance 2 --input label=";
    float[] whole = sample(job + "7 -n 10 --threads 1");
    assertThat(sample(job + "7 -n 10 --threads 4 --batch 3")).isEqualTo(whole);
    assertThat(sample(job + "7 -n 6 --first 4 --batch 1"))
        .isEqualTo(Arrays.copyOfRange(whole, 4 * 64, 10 * 64));
    Files.writeString(folder.resolve("labels.csv"), "7\n7\n");
    assertThat(sample(job + "~labels.csv --repeat 5")).isEqualTo(whole);
  }

  @Test
  void aDrawnSeedIsPrintedAndRepeatsTheRun() {
    String job = "@table --input label=1 --steps 3 -n 2";
    float[] first = sample(job);
    assertThat(err).hasLineCount(1);
    String seed = err.replaceAll("(?s).*seed (\\d+).*", "$1");
    assertThat(sample(job)).isNotEqualTo(first);
    assertThat(sample(job + " --seed " + seed)).isEqualTo(first);
  }

  @Test
  void aSuppliedStartDecidesADeterministicRule() {
    assertThat(run("sample gaussian:k=30,d=30 --steps 4 -n 3 -o ~start.csv")).isZero();
    String job = "@table --input label=0 --rule ddim --steps 3 --start ~start.csv";
    float[] first = sample(job + " --seed 1");
    assertThat(first).hasSize(90).isEqualTo(sample(job + " --seed 2"));
    assertThat(sample(job + " --start-level 400")).isNotEqualTo(first);
  }

  @Test
  void imputesATableInTheUsersUnitsByColumnName() throws IOException {
    copyModel(
        "policy",
        "{'columns': ['age', 'income', 'c', 'd', 'e', 'f'], 'whole_columns': ['age'],"
            + " 'scaling': {'sample': {'min': 20, 'max': 80}}}");
    Files.writeString(folder.resolve("known.csv"), "Income;Age\n1234.56;\n;41\n");
    String observation = "0,".repeat(16) + "0";
    assertThat(
            run(
                "sample ~model --input observation="
                    + observation
                    + " --known ~known.csv --resample 2 --steps 5 -o ~out.csv"))
        .as(err)
        .isZero();
    List<String> lines = Files.readAllLines(folder.resolve("out.csv"));
    assertThat(lines).hasSize(3).startsWith("Income;Age;c;d;e;f");
    assertThat(lines.get(1)).matches("1234\\.56;[2-8]\\d(;[2-8]\\d\\.\\d+){4}");
    assertThat(lines.get(2)).matches("[2-8]\\d\\.\\d+;41(;[2-8]\\d\\.\\d+){4}");
  }

  @Test
  void pointsKeepTheirColumnNames() throws IOException {
    Files.writeString(folder.resolve("points.csv"), ",x,y\n0,1,2\n1,3,4\n");
    Files.writeString(folder.resolve("known.csv"), "y,x\n4,\n");
    assertThat(run("sample points:~points.csv --known ~known.csv --steps 50 -o ~out.csv"))
        .as(err)
        .isZero();
    assertThat(Files.readAllLines(folder.resolve("out.csv"))).containsExactly("y,x", "4,3.0");
  }

  @Test
  void theOutputMayNotReplaceTheModelsPoints() throws IOException {
    Path points = Files.writeString(folder.resolve("points.csv"), "1,2");
    assertThat(run("sample points:~points.csv -n 1 -o ~points.csv")).isEqualTo(2);
    assertThat(err).contains("would be lost");
    assertThat(points).hasContent("1,2");
  }

  @Test
  void anImageGridShowsEachSampleInItsPlace() throws IOException {
    String job = "@digits --input label=7 --steps 5 --seed 1 -n 3";
    float[] values = sample(job);
    assertThat(run("sample " + job + " -o ~grid.PNG")).isZero();
    BufferedImage image = ImageIO.read(folder.resolve("grid.PNG").toFile());
    assertThat(List.of(image.getWidth(), image.getHeight())).containsExactly(102, 102);
    for (int i = 0; i < values.length; i++) {
      int x = 2 + i / 64 % 2 * 50 + i % 8 * 6;
      int y = 2 + i / 64 / 2 * 50 + i % 64 / 8 * 6;
      assertThat(image.getRaster().getSample(x, y, 0))
          .isEqualTo(Math.round(127.5 * (values[i] + 1.0)));
    }
  }

  @ParameterizedTest
  @CsvSource({"3 2 2, 1 0 1 1 0 0 0 0 0 1 0 0", "2 2 3, 1 0 0 0 0 1 1 0 0 1 0 0"})
  void coloursMayComeFirstOrLast(String shape, String values) throws IOException {
    Path file = Files.writeString(folder.resolve("image.csv"), values);
    Path png = folder.resolve("image.png");
    try (RowReader rows = RowReader.open(file);
        var stream = Files.newOutputStream(png)) {
      new ImageGrid(Stream.of(shape.split(" ")).map(Integer::valueOf).toList())
          .render(rows, stream);
    }
    BufferedImage image = ImageIO.read(png.toFile());
    assertThat(List.of(image.getRGB(10, 10), image.getRGB(40, 10), image.getRGB(10, 40)))
        .containsExactly(0xffff0000, 0xff0000ff, 0xffff0000);
  }

  @Test
  void vectorsBecomeAPlot() throws IOException {
    assertThat(run("sample gaussian:k=2,d=3 --steps 4 -n 50 -o ~plot.png")).as(err).isZero();
    assertThat(ImageIO.read(folder.resolve("plot.png").toFile()).getWidth()).isGreaterThan(600);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "~nowhere -n 1                                | no such model directory",
        "@table -n 1                                  | add --input label=VALUE",
        "@table -n 1 --input lable=1                  | did you mean 'label'",
        "@table -n 1 --input label=2                  | must be from 0 to 1",
        "@table -n 1 --input label=0.5                | must be an integer",
        "@table -n 1 --input label=0,1                | takes 1 value",
        "@table -n 1 --input label=one                | neither a number nor",
        "@table -n 1 --input label                    | write NAME=VALUE",
        "@table -n 1 --input label=0 --input label=1  | given twice",
        "@table --input label=~absent.npy             | absent.npy: no such file",
        "@table --input label=~two.csv -n 6           | set repeat to 3",
        "@table --input label=0 --start ~two.csv      | has 1 columns, but 'sample' needs 30",
        "@table --input label=0                       | rows is not set",
        "@table --input label=0 -n 0                  | -n must be 1 or more",
        "@table --input label=0 -n 1e6                | '1e6' is not a whole number",
        "@table --input label=0 -n 1 --steps ten      | 'ten' is not a whole number",
        "@table --input label=0 -n 1 --guidance 2,5   | '2,5' is not a number",
        "@table --input label=0 -n 1 --start-level 5  | start and from, got neither",
        "@table --input label=0 -n 2 --first 1099511627775 | 2^40",
        "@table --input label=0 -n 1 --steps 100001   | 100001",
        "@table --input label=0 -n 1 --threads 0      | threads must be",
        "@table --input label=0 -n 1 --rule ddmi      | did you mean",
        "@table --input label=0 -n 1 --rule analytic-dpm | backdrift calibrate",
        "@table --input label=0 -n 1 --resample 2     | requires known values",
        "@table --input label=0 -n 1 --stepz 2        | Unknown option",
        "@table --input label=0 -n 1 --schedule cosine | closed-form",
        "@table --input label=0 -n 1 --engine nativ   | did you mean 'native'",
        "gaussian:k=1,d=16777217 -n 1                 | 16777216"
      })
  void badInputExitsWithTwoAndLeavesTheEarlierOutput(String options, String message)
      throws IOException {
    Files.writeString(folder.resolve("two.csv"), "1\n0\n");
    Path earlier = Files.writeString(folder.resolve("out.npy"), "earlier");
    assertThat(run("sample " + options + " -o ~out.npy")).as(err).isEqualTo(2);
    assertThat(err).startsWith("backdrift: ").contains(message);
    assertThat(err.lines()).hasSizeLessThan(3);
    assertThat(earlier).hasContent("earlier");
    assertThat(folder.toFile().list()).containsExactlyInAnyOrder("two.csv", "out.npy");
  }

  @ParameterizedTest
  @CsvSource({"~out.jpg, must end in", "~absent/out.npy, does not exist", "~out.png, at most"})
  void refusesAnOutputThatCannotBeMade(String output, String message) {
    assertThat(run("sample @digits --input label=1 -n 9999999 -o " + output)).isEqualTo(2);
    assertThat(err).contains(message);
  }

  @Test
  void aNonFiniteRowExitsWithOneAndSaysHowToCarryOn() throws IOException {
    Files.writeString(
        folder.resolve("start.csv"), "1,".repeat(29) + "1\n" + "3e38,".repeat(29) + "1\n");
    assertThat(
            run("sample @table --input label=0 --steps 3 --batch 1 --start ~start.csv -o ~out.csv"))
        .isEqualTo(1);
    assertThat(err)
        .contains("row 1 is not finite", "1 of 2 rows are saved", "--resume --redraw-invalid");
    assertThat(folder.resolve("out.csv")).doesNotExist();
  }

  @Test
  void checkFailsWhenTheProbeDisagrees() throws IOException {
    copyModel("table", "{}");
    assertThat(run("check ~model")).isZero();
    assertThat(out)
        .contains("native, because", "label: a whole number from 0 to 1", "agrees on 16");
    Path probe = folder.resolve("model/probe.safetensors");
    byte[] bytes = Files.readAllBytes(probe);
    Arrays.fill(bytes, bytes.length - 120, bytes.length, (byte) 0);
    Files.write(probe, bytes);
    assertThat(run("check ~model")).isEqualTo(1);
    assertThat(out).contains("DISAGREES");
  }

  @Test
  void progressIsABarOnATerminalAndOtherwiseAnOccasionalLine() {
    List<String> shown = new ArrayList<>();
    for (boolean terminal : List.of(true, false)) {
      StringWriter text = new StringWriter();
      long[] nanos = {0};
      try (ProgressReporter progress =
          new ProgressReporter(new PrintWriter(text), "rows", 100, terminal, () -> nanos[0])) {
        for (int second = 0; second <= 25; second++, nanos[0] += 1_000_000_000) {
          progress.update(2L * second);
        }
      }
      shown.add(text.toString());
    }
    assertThat(shown.get(0))
        .doesNotContain("\n")
        .contains("[##########..........] 50% 50/100 rows");
    assertThat(shown.get(1).lines())
        .containsExactly(
            "20% 20/100 rows, 2.00/s, 40.0 s left", "40% 40/100 rows, 2.00/s, 30.0 s left");
  }

  @Test
  void compareMeasuresPointsInTheModelsUnits() throws IOException {
    Files.writeString(folder.resolve("points.csv"), "x,y\n1000,9000\n5000,2000\n8000,7000\n");
    assertThat(
            run(
                "compare points:~points.csv --rules ddpm --steps 50 -n 1000 --quality 0.2 --seed"
                    + " 1"))
        .isZero();
    assertThat(out).startsWith("Pick: --rule ddpm --steps 50");
  }
}
