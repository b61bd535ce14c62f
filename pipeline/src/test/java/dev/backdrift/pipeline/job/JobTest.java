package dev.backdrift.pipeline.job;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.nio.file.StandardOpenOption.APPEND;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.backdrift.pipeline.Folders;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.NonFiniteException;
import dev.backdrift.sampler.Prediction;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.Schedule;
import dev.backdrift.sampler.SchedulerConfig;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.options.SamplingOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class JobTest {
  private static final int ROWS = 60;
  private static final int WIDTH = 30;
  private static final Pipeline TABLE = Pipeline.load(Folders.example("table"));
  private static final Sampler SAMPLER = TABLE.sampler().steps(3).build();

  @TempDir Path directory;
  private Path labels;
  private Path output;

  @BeforeEach
  void createInputs() throws IOException {
    labels = writeLabels("labels.csv", IntStream.range(0, ROWS / 3).map(i -> i * i % 3 % 2));
    output = directory.resolve("out.npy");
  }

  @AfterAll
  static void closeModel() {
    TABLE.close();
  }

  private Path writeLabels(String name, IntStream values) throws IOException {
    String text = values.mapToObj(label -> label + "\n").collect(Collectors.joining());
    return Files.writeString(directory.resolve(name), "label\n" + text);
  }

  private Job createJob() {
    return createJob(SAMPLER);
  }

  private Job createJob(Sampler sampler) {
    return new Job(TABLE, sampler).inputs(new Inputs().file("label", labels).repeat(3)).batch(7);
  }

  /** Stops a job as Ctrl-C does, in the middle of a label's three repetitions. */
  private static JobRecord interruptJob(Job job, Path file) {
    job.listener(rows -> {
      if (rows == 14) {
        Thread.currentThread().interrupt();
      }
    });
    var failure = catchThrowableOfType(UnfinishedJobException.class, () -> job.writeTo(file));
    assertThat(Thread.interrupted()).isTrue();
    assertThat(failure).hasCauseInstanceOf(CancellationException.class);
    assertThat(failure.record().done().rows()).isEqualTo(14);
    return failure.record();
  }

  private static float[] readRows(Path file) {
    try (RowReader reader = RowReader.open(file)) {
      return reader.readAll();
    }
  }

  private List<String> listFiles() throws IOException {
    try (Stream<Path> files = Files.list(directory)) {
      return files.map(file -> file.getFileName().toString()).toList();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"out.npy", "out.csv"})
  void writesWhatTheSamplerGivesAndARecord(String name) throws IOException {
    Path file = directory.resolve(name);
    JobRecord record = createJob().seed(5).threads(3).writeTo(file);
    assertThat(readRows(file))
        .isEqualTo(
            SAMPLER
                .request()
                .inputRows("label", readRows(labels))
                .samplesPerRow(3)
                .seed(5)
                .sample(ROWS));
    assertThat(JobRecord.read(JobRecord.beside(file))).isEqualTo(record);
    assertThat(record.done().bytes()).isEqualTo(Files.size(file));
    assertThat(record.settings()).containsEntry("model", TABLE.modelHash());
    assertThat(listFiles()).containsExactlyInAnyOrder("labels.csv", name, name + ".json");
  }

  @Test
  void shardsReadTheWholeFileOrTheirOwnPart() throws IOException {
    createJob().seed(5).writeTo(output);
    float[] all = readRows(output);
    createJob().seed(5).first(10).rows(25).writeTo(output);
    assertThat(readRows(output)).isEqualTo(Arrays.copyOfRange(all, 10 * WIDTH, 35 * WIDTH));
    labels = writeLabels("part.csv", IntStream.range(4, 8).map(i -> i * i % 3 % 2));
    createJob().seed(5).first(12).rows(12).writeTo(output);
    assertThat(readRows(output)).isEqualTo(Arrays.copyOfRange(all, 12 * WIDTH, 24 * WIDTH));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> createJob().first(12).rows(6).writeTo(output))
        .withMessageContaining("too few");
  }

  @ParameterizedTest
  @ValueSource(strings = {"npy", "csv"})
  void aResumedJobGivesTheSameBytesAndKeepsTheEarlierOutput(String extension) throws IOException {
    Path file = directory.resolve("out." + extension);
    JobRecord earlier = createJob().rows(2).writeTo(file);
    byte[] earlierBytes = Files.readAllBytes(file);
    long seed = interruptJob(createJob(), file).seed();
    assertThat(file).hasBinaryContent(earlierBytes);
    assertThat(JobRecord.read(JobRecord.beside(file))).isEqualTo(earlier);

    Files.writeString(Path.of(file + ".partial/backdrift.output"), "half a row", APPEND);
    JobRecord resumed = createJob().resume(true).threads(2).batch(5).writeTo(file);
    Path reference = directory.resolve("reference." + extension);
    JobRecord whole = createJob().seed(seed).writeTo(reference);
    assertThat(file).hasSameBinaryContentAs(reference);
    assertThat(resumed.done().crc32c()).isEqualTo(whole.done().crc32c());
    assertThat(createJob().resume(true).writeTo(file)).isEqualTo(resumed);
  }

  @Test
  void aJobWithATunedPlanResumesWithItsOwnTableAfterTheModelIsTunedAgain() throws IOException {
    Path reference = directory.resolve("reference.npy");
    try (Pipeline model = loadWithManifest("tuned", "{}")) {
      for (double level : new double[] {500, 600}) {
        var steps =
            List.of(List.of(level, 0.4, 0.6, 0, 0, 0.5, 1), List.of(100, 0, 1.2, -0.2, 0, 0, 1));
        model.saveTunedPlan(
            new SamplingOptions(Map.of("rule", "tuned", "step_table", steps)), true, Map.of());
        Job job =
            new Job(model, model.sampler().rule(Rule.tuned()).build())
                .inputs(new Inputs().value("label", 1))
                .rows(ROWS)
                .batch(7)
                .seed(1);
        if (level == 500) {
          job.writeTo(reference);
          interruptJob(job, output);
        } else {
          job.resume(true).listener(_ -> {}).writeTo(output);
        }
      }
    }
    assertThat(output).hasSameBinaryContentAs(reference);
  }

  @Test
  void resumingRefusesOtherSettingsAndKeepsTheWork() throws IOException {
    interruptJob(createJob().seed(1), output);
    assertRefused(createJob().seed(2), "its seed was 1");
    assertRefused(createJob().rows(30), "it had 60 rows");
    assertRefused(
        createJob(TABLE.sampler().steps(4).build()), "its plan was different (ddpm, 3 steps");
    assertRefused(createJob(TABLE.sampler().steps(4).build()), "steps is 4, but the job has 3");
    assertRefused(createJob(TABLE.sampler().levels(900, 500, 0).build()), "its plan was different");
    Path original = labels;
    labels = writeLabels("other.csv", IntStream.range(0, ROWS / 3).map(_ -> 0));
    assertRefused(createJob(), "its input label was different");
    labels = original;
    long[] firstReport = {Long.MAX_VALUE};
    createJob()
        .resume(true)
        .listener(rows -> firstReport[0] = Math.min(firstReport[0], rows))
        .writeTo(output);
    assertThat(firstReport).containsExactly(21);
  }

  private void assertRefused(Job job, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> job.resume(true).writeTo(output))
        .withMessageContaining(message);
  }

  private Pipeline loadWithManifest(String name, String manifest) throws IOException {
    return Pipeline.load(Folders.copy("table", directory.resolve(name), manifest));
  }

  private static Job createJob(Pipeline model, Sampler.Builder sampler) {
    return new Job(model, sampler.build())
        .inputs(new Inputs().value("label", 1))
        .rows(21)
        .batch(7)
        .seed(1);
  }

  @Test
  void aJobKeepsItsPlanWhenDefaultsChangeAndKeysAreReordered() throws IOException {
    Path expected = directory.resolve("expected.npy");
    try (Pipeline before =
            loadWithManifest(
                "before",
                "{'defaults': {'rule': 'ddim', 'steps': 3}, 'clip': false, 'scaling': {'sample': {'mean': 1, 'std': 2}}}");
        Pipeline after =
            loadWithManifest(
                "after",
                "{'scaling': {'sample': {'std': 2.0, 'mean': 1}}, 'clip': false, 'defaults': {'steps': 5}}");
        Pipeline rescaled =
            loadWithManifest(
                "rescaled", "{'clip': false, 'scaling': {'sample': {'mean': 2, 'std': 1}}}")) {
      createJob(before, before.sampler()).writeTo(expected);
      assertThat(interruptJob(createJob(before, before.sampler()), output).options().values())
          .containsEntry("rule", "ddim")
          .containsKeys("steps", "spacing", "first_draw");
      assertRefused(createJob(rescaled, rescaled.sampler()), "its backdrift.json was different");
      assertRefused(createJob(after, after.sampler().steps(5)), "steps is 5, but the job has 3");
      createJob(after, after.sampler().steps(3)).resume(true).writeTo(output);
      assertThat(output).hasSameBinaryContentAs(expected);
    }
  }

  @Test
  void anOmittedOptionContinuesAnUnfinishedJobButReplacesAFinishedOne() {
    Sampler.Builder withRule = TABLE.sampler().steps(3).rule(Rule.ddim());
    interruptJob(createJob(TABLE, withRule), output);
    Job withoutRule = createJob(TABLE, TABLE.sampler().steps(3)).resume(true);
    JobRecord resumed = withoutRule.writeTo(output);
    assertThat(withoutRule.writeTo(output)).isEqualTo(resumed);

    JobRecord whole = createJob(TABLE, withRule).writeTo(output);
    assertThat(resumed.done().crc32c()).isEqualTo(whole.done().crc32c());
    assertThat(withoutRule.writeTo(output).options().values()).containsEntry("rule", "ddpm");
  }

  @Test
  void resumingRefusesToExamineOnlyTheRemainingRowsForOutliers() {
    interruptJob(createJob(TABLE.sampler().steps(3).redrawOutliers(false).build()), output);
    assertRefused(
        createJob(TABLE.sampler().steps(3).redrawOutliers(true).build()),
        "its redraw_outliers was false, got true");
  }

  @Test
  void resumingRefusesDamagedRows() throws IOException {
    interruptJob(createJob(), output);
    Path rows = directory.resolve("out.npy.partial/backdrift.output");
    Files.write(rows, new byte[(int) Files.size(rows)]);
    assertRefused(createJob(), "no longer holds the rows");
  }

  @Test
  void onlyAShortUnfinishedJobIsDroppedByStartingAgain() throws IOException {
    interruptJob(createJob(), output);
    interruptJob(createJob().seed(3), output);
    Path state = directory.resolve("out.npy.partial/backdrift.job");
    Files.writeString(
        state, Files.readString(state).replaceAll("\"seconds\" : [^,]*", "\"seconds\" : 7200"));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> createJob().writeTo(output))
        .withMessageContaining("resume it");
  }

  @Test
  void aJobThatDiedBetweenItsRenamesIsCompletedByTheNextRun() throws IOException {
    createJob().seed(1).writeTo(output);
    byte[] staleRecord = Files.readAllBytes(JobRecord.beside(output));
    JobRecord finished = createJob().seed(2).writeTo(output);
    Path partial = Files.createDirectory(directory.resolve("out.npy.partial"));
    Files.move(JobRecord.beside(output), partial.resolve("backdrift.job"));
    Files.write(JobRecord.beside(output), staleRecord);
    assertThat(createJob().resume(true).writeTo(output)).isEqualTo(finished);
    assertThat(partial).doesNotExist();
  }

  @Test
  void aSecondRunAtOneOutputIsRefusedUnderAnyName() throws IOException {
    createJob().writeTo(output);
    Path link = Files.createSymbolicLink(directory.resolve("link.npy"), output);
    createJob()
        .listener(_ ->
            assertThatIllegalStateException()
                .isThrownBy(() -> createJob().writeTo(link))
                .withMessageContaining("another run"))
        .writeTo(output);
    assertThat(readRows(link)).hasSize(ROWS * WIDTH);
  }

  @Test
  void neverOverwritesAFileThatIsNotItsOwn() throws IOException {
    for (String name : List.of("out.npy.json", "out.npy.partial")) {
      Path other = Files.writeString(directory.resolve(name), "{\"mine\": true}");
      assertThatIllegalArgumentException()
          .isThrownBy(() -> createJob().writeTo(output))
          .withMessageContaining(name);
      assertThat(other).hasContent("{\"mine\": true}");
      Files.delete(other);
    }
    assertThatIllegalArgumentException()
        .isThrownBy(() -> createJob().writeTo(labels))
        .withMessageContaining("also an input");
    assertThat(listFiles()).containsExactly("labels.csv");
  }

  @Test
  void aPrivateOutputStaysPrivate() throws IOException {
    createJob().writeTo(output);
    Files.setPosixFilePermissions(output, PosixFilePermissions.fromString("rw-------"));
    createJob().writeTo(output);
    assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(output)))
        .isEqualTo("rw-------");
  }

  @Test
  void aBadLabelInTheLastRowIsFoundBeforeAnySampling() throws IOException {
    labels = writeLabels("labels.csv", IntStream.of(0, 1, 0, 1, 2));
    Job job =
        createJob()
            .listener(_ -> {
              throw new AssertionError("sampled");
            });
    assertThatIllegalArgumentException()
        .isThrownBy(() -> job.writeTo(output))
        .withMessageContainingAll("labels.csv", "row 4", "from 0 to 1");
    assertThat(listFiles()).containsExactly("labels.csv");
  }

  /** A model that gives NaN for about one row in fifteen. */
  private static Pipeline createUnstableModel() {
    ScoreModel network =
        ScoreModel.of(
            Signature.of(1),
            (time, buffers, rows) -> {
              for (int i = 0; i < rows; i++) {
                float x = buffers.state().getAtIndex(JAVA_FLOAT, i);
                buffers.output().setAtIndex(JAVA_FLOAT, i, x > 1.5 ? Float.NaN : x);
              }
            });
    SchedulerConfig config = SchedulerConfig.of(Schedule.ofBetas(0.5), Prediction.CLEAN);
    return Pipeline.of(Denoiser.of(network, config), "fragile");
  }

  @Test
  void aNonFiniteRowStopsTheJobUntilItIsRedrawn() {
    try (Pipeline model = createUnstableModel()) {
      Job strict = new Job(model, model.sampler().build()).rows(200).seed(1).batch(1);
      var failure =
          catchThrowableOfType(UnfinishedJobException.class, () -> strict.writeTo(output));
      long row = ((NonFiniteException) failure.getCause()).row();
      assertThat(failure.record().done().rows()).isEqualTo(row);
      assertThatExceptionOfType(UnfinishedJobException.class)
          .isThrownBy(() -> strict.resume(true).writeTo(output))
          .withMessageContaining("row " + row + " is not finite");
      assertThat(output).doesNotExist();

      Job lenient = new Job(model, model.sampler().redrawInvalid(true).build()).rows(200).seed(1);
      Path reference = directory.resolve("reference.npy");
      JobRecord whole = lenient.writeTo(reference);
      JobRecord resumed = lenient.resume(true).writeTo(output);
      assertThat(output).hasSameBinaryContentAs(reference);
      assertThat(resumed.done().redrawnRows())
          .startsWith(row)
          .isEqualTo(whole.done().redrawnRows());
    }
  }

  @Test
  void theFirstFormatOfRecordStillOpens() {
    JobRecord record = JobRecord.read(Path.of("src/test/resources/stored/job-1.json"));
    assertThat(record.seed()).isEqualTo(9007199254740993L);
    assertThat(record.done())
        .isEqualTo(
            new JobRecord.Done(true, 64, 32, 8130, 3359359596L, 0.614042608, 0, List.of(), 0));
    assertThat(record.notes()).containsEntry("plan", "ddpm, 50 steps, even spacing");
    assertThat(record.settings()).hasSize(5);
    assertThat(record.formatVersion()).isEqualTo(1);
  }

  private interface IoAction {
    void run() throws IOException;
  }

  /** Does something in the middle of a job, which must then fail. */
  private void assertFailsAfter(
      IoAction action, Class<? extends RuntimeException> kind, String message) {
    Job job =
        createJob()
            .listener(rows -> {
              try {
                if (rows == 14) {
                  action.run();
                }
              } catch (IOException e) {
                throw new AssertionError(e);
              }
            });
    assertThatExceptionOfType(kind)
        .isThrownBy(() -> job.writeTo(output))
        .withMessageContaining(message);
    assertThat(output).doesNotExist();
    assertThat(JobRecord.beside(output)).doesNotExist();
  }

  @Test
  void anInputThatIsRewrittenFailsTheJobAndCorruptsNoSavedRow() throws IOException {
    String original = Files.readString(labels);
    FileTime written = Files.getLastModifiedTime(labels);
    assertFailsAfter(
        () ->
            Files.setLastModifiedTime(
                Files.writeString(labels, original.replace('0', '1')), written),
        UnfinishedJobException.class,
        "labels.csv changed");
    Files.writeString(labels, original);
    long seed = createJob().resume(true).writeTo(output).seed();
    Path reference = directory.resolve("reference.npy");
    createJob().seed(seed).writeTo(reference);
    assertThat(output).hasSameBinaryContentAs(reference);
  }

  @Test
  void aJobWhoseDirectoryWasReplacedFailsAndKeepsTheOtherJob() throws IOException {
    JobRecord other = interruptJob(createJob().seed(2), directory.resolve("other.npy"));
    Path partial = directory.resolve("out.npy.partial");
    assertFailsAfter(
        () -> {
          Files.move(partial, directory.resolve("deleted"));
          Files.move(directory.resolve("other.npy.partial"), partial);
        },
        IllegalStateException.class,
        "was deleted");
    assertThat(JobRecord.read(partial.resolve("backdrift.job"))).isEqualTo(other);
    assertThat(createJob().resume(true).writeTo(output).seed()).isEqualTo(2);
  }

  @Test
  void aJobWhoseRowsWereDeletedFails() {
    assertFailsAfter(
        () -> Files.delete(directory.resolve("out.npy.partial/backdrift.output")),
        IllegalStateException.class,
        "was deleted");
  }

  @Test
  void writesThroughALinkToAFileThatIsNotThereYet() throws IOException {
    Files.createDirectory(directory.resolve("disk"));
    Files.createSymbolicLink(output, Path.of("disk/rows.npy"));
    createJob().writeTo(output);
    assertThat(output).isSymbolicLink();
    assertThat(readRows(directory.resolve("disk/rows.npy"))).hasSize(ROWS * WIDTH);
  }

  @Test
  void aCsvKeepsEveryDigitOfTheKnownValues() throws IOException {
    Path known =
        Files.writeString(
            directory.resolve("known.csv"),
            "sample_0;sample_1\n20000003;154560,57\n9007199254740993;0,1\n");
    Path file = directory.resolve("out.csv");
    new Job(TABLE, TABLE.sampler().steps(2).impute(1).build())
        .inputs(new Inputs().value("label", 0).known(known).repeat(2))
        .first(1)
        .rows(3)
        .batch(2)
        .threads(2)
        .writeTo(file);
    assertThat(
            Files.readAllLines(file).stream()
                .skip(1)
                .map(line -> line.replaceAll("(;[^;]*){28}$", "")))
        .containsExactly("20000003;154560,57", "9007199254740993;0,1", "9007199254740993;0,1");
  }

  @Test
  void aJobWithUnixTimesResumesUnlessItWasBegunInFloat32() throws IOException {
    Path modelDirectory =
        Folders.copy(
            "table",
            directory.resolve("model"),
            "{'scaling': {'sample': {'mean': 1.8e9, 'std': 60}}}");
    Path csv = directory.resolve("out.csv");
    try (Pipeline model = Pipeline.load(modelDirectory)) {
      Job job =
          new Job(model, model.sampler().steps(3).build())
              .inputs(new Inputs().value("label", 1))
              .rows(21)
              .batch(7)
              .seed(1);
      job.writeTo(directory.resolve("whole.csv"));
      interruptJob(job, csv);
      Path state = directory.resolve("out.csv.partial/backdrift.job");
      String record = Files.readString(state);
      String older = Version1Records.downgrade(state);
      assertThatIllegalArgumentException()
          .isThrownBy(() -> job.resume(true).writeTo(csv))
          .withMessageContaining("float32 in the user's units");
      assertThat(state).hasContent(older);
      Files.writeString(state, record);
      job.listener(_ -> {}).writeTo(csv);
      assertThat(csv).hasSameBinaryContentAs(directory.resolve("whole.csv"));
    }
  }

  @Test
  void aServiceFormatWithAFooterResumes() throws IOException {
    createJob().seed(5).writeTo(directory.resolve("out.csv"));
    String csv = Files.readString(directory.resolve("out.csv"));
    Path file = directory.resolve("out.footer");
    interruptJob(createJob().seed(5), file);
    createJob().resume(true).writeTo(file);
    assertThat(file).hasContent(csv + csv.length());
  }
}
