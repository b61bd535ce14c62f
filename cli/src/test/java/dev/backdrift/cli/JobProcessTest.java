package dev.backdrift.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.backdrift.pipeline.job.JobRecord;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Stops real processes in every way. For a long run, give {@code -Dbackdrift.kills=50}. */
@DisabledOnOs(OS.WINDOWS)
class JobProcessTest {
  private static final int KILLS = Integer.getInteger("backdrift.kills", 2);
  private static final String JOB = "sample gaussian:k=4,d=16 --steps 20 -n 40000 --batch 50";

  private static Path reference;

  private final List<Process> processes = new ArrayList<>();
  private Path output;
  private Path log;

  private static int runHere(String options, Path to) {
    List<String> args = new ArrayList<>(List.of(options.split(" ")));
    args.addAll(List.of("-o", to.toString()));
    PrintWriter nowhere = new PrintWriter(Writer.nullWriter());
    return Main.run(nowhere, nowhere, args.toArray(String[]::new));
  }

  @BeforeAll
  static void runUninterrupted(@TempDir Path folder) {
    reference = folder.resolve("reference.csv");
    assertThat(runHere(JOB + " --seed 7", reference)).isZero();
  }

  @BeforeEach
  void writeAnEarlierOutput(@TempDir Path folder) {
    output = folder.resolve("out.csv");
    log = folder.resolve("log");
    assertThat(runHere("sample gaussian:k=1,d=1 --steps 2 -n 1", output)).isZero();
  }

  @AfterEach
  void endProcesses() {
    processes.forEach(Process::destroyForcibly);
  }

  private Process start(String shellPrefix, String options, Object to) throws IOException {
    List<String> command = new ArrayList<>(List.of("sh", "-c", shellPrefix + " exec \"$@\"", "sh"));
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(
        List.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp"));
    command.addAll(List.of(System.getProperty("java.class.path"), Main.class.getName()));
    command.addAll(List.of((JOB + " --seed 7" + options).split(" ")));
    command.addAll(List.of("-o", to.toString()));
    processes.add(new ProcessBuilder(command).redirectError(log.toFile()).start());
    return processes.getLast();
  }

  private long draftBytes() {
    return Path.of(output + ".partial", "backdrift.output").toFile().length();
  }

  private static void await(Process process, BooleanSupplier condition)
      throws InterruptedException {
    while (process.isAlive() && !condition.getAsBoolean()) {
      Thread.sleep(1);
    }
  }

  private void assertOutputIsWhole() throws IOException {
    JobRecord record = JobRecord.read(JobRecord.beside(output));
    assertThat(record.done().finished()).isTrue();
    assertThat(output).hasSize(record.done().bytes());
    assertThat(Files.readAllLines(output)).hasSize((int) record.rows() + 1);
  }

  private void assertResumes() {
    assertThat(runHere(JOB + " --seed 7 --resume", output)).isZero();
    assertThat(output).hasSameBinaryContentAs(reference);
    assertThat(Path.of(output + ".partial")).doesNotExist();
  }

  @Test
  void survivesBeingKilledAtRandomMoments() throws Exception {
    Random random = new Random(1);
    for (int kills = 0; kills < KILLS; ) {
      long fatalSize = random.nextLong(Files.size(reference));
      long leftBehind = draftBytes();
      Process process = start("", " --resume", output);
      await(process, () -> draftBytes() != leftBehind && draftBytes() >= fatalSize);
      Thread.sleep(random.nextInt(20));
      kills += process.destroyForcibly().waitFor() == 0 ? 0 : 1;
      assertOutputIsWhole();
      if (kills % 3 == 0 || process.exitValue() == 0) {
        assertResumes();
        assertThat(runHere("sample gaussian:k=1,d=1 --steps 2 -n 1", output)).isZero();
      }
    }
    assertResumes();
  }

  @Test
  void aSignalSavesTheWorkAndASecondRunIsTurnedAway() throws Exception {
    Process process = start("", " --threads 1", output);
    await(process, () -> draftBytes() > 100_000);
    // Frozen, the process cannot finish while the second run tries.
    signal("STOP", process);
    assertThat(runHere(JOB + " --seed 8", output)).isEqualTo(1);
    signal("TERM", process);
    signal("CONT", process);
    assertThat(process.waitFor()).isEqualTo(128 + 15);
    assertThat(log).content().contains("interrupted", "--resume");
    assertThat(JobRecord.read(Path.of(output + ".partial", "backdrift.job")).done().rows())
        .isPositive();
    assertOutputIsWhole();
    assertResumes();
  }

  private static void signal(String name, Process process) throws Exception {
    assertThat(
            new ProcessBuilder("sh", "-c", "kill -" + name + " " + process.pid()).start().waitFor())
        .isZero();
  }

  @Test
  void aFailedWriteCanBeResumed() throws Exception {
    assertThat(start("ulimit -f 1000;", "", output).waitFor()).isEqualTo(1);
    assertThat(log).content().contains("cannot write " + output, "--resume");
    assertOutputIsWhole();
    assertResumes();
  }

  @Test
  void streamsCsvAndStopsWhenTheReaderLeaves() throws Exception {
    Process process = start("", "", "-");
    try (var lines = process.inputReader()) {
      assertThat(lines.lines().limit(500)).isEqualTo(Files.readAllLines(reference).subList(0, 500));
    }
    assertThat(process.waitFor()).isEqualTo(1);
    assertThat(log).content().contains("cannot write");
  }
}
