package dev.backdrift.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.backdrift.pipeline.job.JobRecord;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Jobs with version 1 records, unfinished and whole, that release 0.2.0 wrote. */
class JobMigrationTest extends CommandTest {
  private static final Path STORED = Path.of("src/test/resources/version-1-jobs");
  private static final String GUIDED_JOB = "sample @digits --input label=7 -n 4 --resume";

  @BeforeEach
  void copyStoredJobs() throws IOException {
    ReleaseTest.assumeFma();
    try (Stream<Path> files = Files.walk(STORED)) {
      for (Path file : files.skip(1).toList()) {
        Files.copy(file, folder.resolve(STORED.relativize(file)));
      }
    }
  }

  private void assertResumes(String command, String name) {
    assertThat(run(command + " -o ~" + name)).as(err).isZero();
    assertThat(err).contains("resuming after 2 of 4");
    assertThat(folder.resolve(name)).hasSameBinaryContentAs(STORED.resolve("whole-" + name));
    assertThat(JobRecord.read(folder.resolve(name + ".json")).formatVersion()).isEqualTo(2);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "few.npy|@table --input label=1 --steps 4 --rule ddim",
        "euler.npy|@table --input label=1 --rule euler --spacing karras --steps 3",
        "flow.npy|@flow-policy --input position=-1,0.25",
        "started.npy|@flow-policy --input position=-1,0.25 --steps 6 --from ~plan.csv"
            + " --start-level 0.5",
        "guided.npy|@digits --input label=7 --steps 4 --guidance 3"
      })
  void resumesToTheBytesOfAnUninterruptedRun(String name, String job) {
    String command = "sample " + job + " -n 4 --resume";
    assertResumes(command, name);
    for (String finished : new String[] {name, "whole-" + name}) {
      assertThat(run(command + " -o ~" + finished)).isZero();
      assertThat(err).contains("already finished");
    }
  }

  @Test
  void refusesAContradictingOptionAndDerivesAnOmittedOne() {
    assertThat(run(GUIDED_JOB + " --guidance 2 -o ~guided.npy")).isEqualTo(2);
    assertThat(err).contains("its plan was different", "guidance 3.0");
    String record = "guided.npy.partial/backdrift.job";
    assertThat(folder.resolve(record)).hasSameBinaryContentAs(STORED.resolve(record));
    assertResumes(GUIDED_JOB, "guided.npy");
  }

  @Test
  void aFinishedJobIsNotTakenForOneWithOtherOptions() {
    assertThat(run(GUIDED_JOB + " --steps 4 -o ~whole-guided.npy")).isZero();
    assertThat(err).doesNotContain("already finished", "guidance");
  }
}
