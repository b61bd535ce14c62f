package dev.backdrift.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import tools.jackson.jr.ob.JSON;

class TuneCommandTest extends CommandTest {
  private static final String TUNE = "tune ~model --input churned=no --seed 1 ";

  private Path model;

  @BeforeEach
  void copyTableWithCategories() throws IOException {
    model = copyModel("customers", Files.readString(EXAMPLES.resolve("customers/backdrift.json")));
  }

  @Test
  void savesTheSelectedPlanAsTheDefault() {
    assertThat(run(TUNE + "--quality 0.25 -n 200 --reference-steps 30 --json")).as(err).isZero();
    Map<String, Object> report = JSON.std.mapFrom(out);
    assertThat(((Number) report.get("distance")).doubleValue()).isLessThanOrEqualTo(0.25);
    assertThat(report).containsEntry("accepted", true);
    for (String options : new String[] {"", "--rule tuned"}) {
      assertThat(run("plan ~model --json " + options)).as(err).isZero();
      assertThat(JSON.std.mapFrom(out)).containsEntry("model_calls", report.get("calls"));
    }
  }

  @Test
  void neverOverwritesAFileThatItCannotRead() throws IOException {
    Path file = Files.writeString(model.resolve("tuned_plans.json"), "{}");
    assertThat(run(TUNE)).isNotZero();
    assertThat(err).contains("is not a backdrift-tuned-plans file");
    assertThat(file).hasContent("{}");
  }
}
