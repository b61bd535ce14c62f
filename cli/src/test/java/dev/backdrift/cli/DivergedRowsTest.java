package dev.backdrift.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.backdrift.pipeline.job.JobRecord;
import java.io.IOException;
import java.nio.file.Files;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class DivergedRowsTest extends CommandTest {
  private static final String OPTIONS = " --input label=1 -n 2000 --rule ddim --steps 10 --seed 1";

  private static double findLargest(float[] values) {
    return IntStream.range(0, values.length)
        .mapToDouble(i -> Math.abs(values[i]))
        .max()
        .orElseThrow();
  }

  @Test
  void aTrainedTableRedrawsItsDivergedRowsWithoutALimit() throws IOException {
    copyModel("table", "{'sample': {'limit': 1e30}}");
    assertThat(findLargest(sample("~model" + OPTIONS))).isGreaterThan(30);

    // The training data reaches 12.
    assertThat(findLargest(sample("@table" + OPTIONS))).isLessThan(20);
    assertThat(JobRecord.read(folder.resolve("out.npy.json")).done().redrawn()).isBetween(1L, 20L);
    assertThat(run("sample @table" + OPTIONS + " --resume -o ~out.npy")).isZero();
    assertThat(err).contains("already finished");
  }

  @Test
  void aStartInAnotherScaleIsRefusedBeforeAnyOutput() throws IOException {
    Files.writeString(
        folder.resolve("latents.csv"), "150,-90,210,-40,120,".repeat(6).replaceAll(",$", "\n"));
    assertThat(run("sample @table --input label=1 --rule euler --start ~latents.csv -o ~out.npy"))
        .isEqualTo(2);
    assertThat(err).contains("latents.csv", "sqrt(sigma^2 + 1) = 130.14");
    assertThat(folder.resolve("out.npy")).doesNotExist();
  }
}
