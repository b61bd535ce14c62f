package dev.backdrift.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.jr.ob.JSON;

/** Whole jobs on tables with categories. */
class TablesTest extends CommandTest {
  private static final Path CUSTOMERS = EXAMPLES.resolve("customers");
  private static final Path ADULT = SHARED.resolve("tabddpm-adult");

  private List<String> lines(String options) throws IOException {
    assertThat(run("sample " + options + " -o ~out.csv")).as(err).isZero();
    return Files.readAllLines(folder.resolve("out.csv"));
  }

  @Test
  void samplesKeepTheRulesOfTheDataHoweverTheWorkIsSplit() throws IOException {
    String job = "@customers --input churned=YES --seed 1 -n 1000";
    List<String> rows = lines(job + " --threads 1");
    assertThat(rows.getFirst()).isEqualTo("age,job,plan,spend,region");
    assertThat(rows.subList(1, 1001))
        .allMatch(row -> row.matches("\\d+,[a-z-]*,(basic|plus|family),[\\d.]+,[a-z]+"));
    long students = rows.stream().filter(row -> row.contains("student")).count();
    assertThat(students).isBetween(100L, 250L);
    assertThat(rows.stream().filter(row -> row.contains("student,basic")).count())
        .isGreaterThan(students * 97 / 100);
    assertThat(lines(job + " --threads 2 --batch 33")).isEqualTo(rows);
  }

  @Test
  void int16DrawsNearlyTheSameClasses() throws IOException {
    String job = "@customers --input churned=no --seed 1 -n 500 --steps 20";
    List<String> exact = lines(job);
    List<String> rounded = lines(job + " --precision int16");
    assertThat(rounded).isNotEqualTo(exact);
    assertThat(IntStream.range(1, 501).filter(i -> plan(rounded.get(i)).equals(plan(exact.get(i)))))
        .hasSizeGreaterThan(490);
  }

  @Test
  void aPathEndsOnTheSamplesClasses() {
    float[] rows = sample("@customers --input churned=no --seed 1 -n 200 --steps 20 --path ~p.npy");
    float[] paths = read(folder.resolve("p.npy"));
    assertThat(IntStream.range(0, 200).filter(i -> paths[100 * i + 99] == rows[5 * i + 4]))
        .hasSizeGreaterThan(195);
  }

  @Test
  void fillingInGivesTheTableBack() throws IOException {
    Files.writeString(
        folder.resolve("known.csv"),
        "id,churned,Plan,job,spend,age\nA-1,no,,student,11.50,20\nA-2,yes,Family,,,070\n");
    List<String> rows = lines("@customers --known ~known.csv --seed 1");
    assertThat(rows).hasSize(3).startsWith("id,churned,Plan,job,spend,age,region");
    assertThat(rows.get(1)).matches("A-1,no,basic,student,11.50,20,[a-z]+");
    assertThat(rows.get(2)).matches("A-2,yes,Family,retired,[3-9]\\d\\.\\d+,070,[a-z]+");
  }

  @Test
  void aRunCarriesOnFromItsStateWithItsClasses() throws IOException {
    String job = "@customers --input churned=no --seed 2 --rule ddim ";
    List<String> half = lines(job + "-n 200 --levels 99,60,30,1 --keep-noise");
    Files.write(folder.resolve("half.csv"), half);
    List<String> rows = lines(job + "--start ~half.csv --start-level 1");
    assertThat(IntStream.range(1, 201).filter(i -> plan(rows.get(i)).equals(plan(half.get(i)))))
        .hasSizeGreaterThan(195);
  }

  private static String plan(String row) {
    return row.split(",", -1)[2];
  }

  @Test
  void javaTakesAndGivesNames() {
    try (Pipeline model = Pipeline.load(CUSTOMERS)) {
      Layout table = model.layout();
      var request = model.sampler().impute().build().request().seed(1).input("churned", "yes");
      float[] rows = request.known(table.row(Map.of("job", "student", "age", 21))).sample(2);
      assertThat(table.cells(rows, 1)).containsEntry("plan", "basic").containsEntry("age", 21f);
      assertThatIllegalArgumentException()
          .isThrownBy(() -> request.input("churned", "yess"))
          .withMessageContaining("did you mean 'yes'");
    }
  }

  @Test
  void columnsMayMixScalings() throws IOException {
    String settings = Files.readString(CUSTOMERS.resolve("backdrift.json"));
    copyModel(
        "customers",
        settings.replaceAll(
            "\"scaling\": .*?]]}}", "'scaling': {'sample': [{'quantiles': [1000, 2000]}, null]}"));
    float[] rows = sample("~model --input churned=no --steps 10 -n 50");
    for (int i = 0; i < rows.length; i += 5) {
      assertThat(rows[i]).isBetween(1000f, 2000f);
      assertThat(rows[i + 3]).isBetween(-8f, 8f);
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "--input churned=noo                 |                |           | did you mean 'no'",
        "--steps 5                           |                |           | one of 'no', 'yes'",
        "--input churned=no --rule unipc:2   |                |           | rule unipc:2 combines",
        "--input churned=no --match-noise    |                |           | match_noise must be false",
        "--known @customers/data.csv --probes 2 |             |           | probes must be 0",
        "--input churned=no                  | \"islands\",   |           | with their classes make"
            + " 14",
        "--input churned=no                  | \"islands\"    | \"east\"  | listed twice",
        "--input churned=no                  | multinomial    | multinom  | did you mean"
            + " 'multinomial'",
        "--input churned=no                  | \"yes\"        | \"a\", \"b\" | has 3 labels"
      })
  void refusesByName(String options, String old, String replacement, String message)
      throws IOException {
    String settings = Files.readString(CUSTOMERS.resolve("backdrift.json"));
    copyModel(
        "customers",
        old == null ? settings : settings.replace(old, replacement == null ? "" : replacement));
    assertThat(run("sample ~model -n 2 -o ~out.csv " + options)).isEqualTo(2);
    assertThat(err).contains(message);
  }

  @Test
  void compareReportsOnTheTrainingTableAsItIs() {
    String command =
        "compare @customers --data @customers/data.csv --rules ddpm-large --steps 10 -n 400 --seed"
            + " 1";
    assertThat(run(command + " --plot ~table.png")).as(err).isZero();
    assertThat(err).contains("rows have gaps");
    assertThat(out)
        .contains(
            "5,000 rows of data",
            "churned",
            "worst pairs",
            "copies",
            "No class is lost",
            "class pairs that the data never has",
            "broken orderings");
    assertThat(folder.resolve("table.png")).isNotEmptyFile();
    assertThat(run(command + " --json")).isZero();
    Map<?, ?> table = (Map<?, ?>) JSON.std.mapFrom(out).get("table");
    assertThat((List<?>) table.get("pairs"))
        .hasSize(15)
        .allMatch(pair -> ((Number) ((Map<?, ?>) pair).get("samples")).doubleValue() < 0.12);
  }

  /** Independent columns would be 0.51 from the data's marital status by relationship. */
  @Test
  void someoneElsesTabDdpmGivesItsTrainingTable() throws IOException {
    assumeTrue(Files.exists(ADULT));
    float[] data;
    try (Pipeline model = Pipeline.load(ADULT);
        RowReader table = RowReader.open(ADULT.resolve("train.csv.gz"), model.layout())) {
      data = table.readAll();
    }
    float[] rows =
        sample("%tabddpm-adult --input label=" + ADULT.resolve("train.csv.gz") + " --seed 1");
    for (int column = 6; column < 14; column++) {
      assertThat(variation(data, rows, column, column)).isCloseTo(0, within(0.02));
    }
    assertThat(variation(data, rows, 8, 10)).isLessThan(0.03);

    List<String> known = new ArrayList<>(List.of("marital-status"));
    IntStream.range(0, 1000).forEach(row -> known.add("" + (int) data[14 * row + 8]));
    Files.write(folder.resolve("known.csv"), known);
    rows =
        sample(
            "%tabddpm-adult --known ~known.csv --seed 1 -n 1000 --input label="
                + ADULT.resolve("train.csv.gz"));
    assertThat(variation(data, rows, 8, 10)).isLessThan(0.1);
  }

  private static double variation(float[] data, float[] samples, int first, int second) {
    Map<List<Float>, Double> gaps = new HashMap<>();
    for (int sign : new int[] {1, -1}) {
      float[] rows = sign > 0 ? data : samples;
      double share = 14.0 * sign / rows.length;
      for (int i = 0; i < rows.length; i += 14) {
        gaps.merge(List.of(rows[i + first], rows[i + second]), share, Double::sum);
      }
    }
    return gaps.values().stream().mapToDouble(Math::abs).sum() / 2;
  }
}
