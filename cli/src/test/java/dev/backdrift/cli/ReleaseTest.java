package dev.backdrift.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.sun.management.HotSpotDiagnosticMXBean;
import dev.backdrift.pipeline.job.JobRecord;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Samples and unfinished jobs that each release wrote. Never write them again to pass. */
class ReleaseTest extends CommandTest {
  private static final Path STORED = Path.of("src/test/resources/release-0.1.0");
  private static final Path SECOND = STORED.resolveSibling("release-0.2.0");
  private static final String PINS = "samples.txt";
  private static final String TABLE_JOB = "@table --input label=~labels.csv --repeat 4 --steps 10";

  private static final String POLICY_INPUTS =
      " --input observation=~observations.csv --repeat 2 -n 4";
  private static final String POLICY_JOB = "@policy" + POLICY_INPUTS;

  @BeforeEach
  void copyWhatWasStored() throws IOException {
    for (Path release : List.of(STORED, SECOND)) {
      try (Stream<Path> files = Files.walk(release)) {
        for (Path file : files.skip(1).filter(path -> !path.endsWith(PINS)).toList()) {
          Files.copy(file, folder.resolve(release.relativize(file)));
        }
      }
    }
  }

  static void assumeFma() {
    HotSpotDiagnosticMXBean vm = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
    assumeTrue(vm.getVMOption("UseFMA").getValue().equals("true"), "bits are promised with FMA");
  }

  static Stream<String> pins() throws IOException {
    return Stream.of(
            Files.readAllLines(STORED.resolve(PINS)), Files.readAllLines(SECOND.resolve(PINS)))
        .flatMap(List::stream)
        .filter(line -> !line.startsWith("#"))
        // Probes and particles have been corrected since.
        .filter(line -> !line.contains("--known") || line.contains("--resample"));
  }

  @ParameterizedTest
  @MethodSource("pins")
  void samplesKeepTheirBits(String pin) throws IOException, NoSuchAlgorithmException {
    assumeFma();
    String[] words = pin.split(" ", 3);
    String model = words[1];
    assumeTrue(!model.startsWith("%") || Files.isDirectory(SHARED));
    if (model.startsWith("~")) {
      String name = model.substring(1);
      copyModel(name.split("-", 2)[0], Files.readString(folder.resolve(name + ".json")));
      model = "~model";
    }
    String options = model + " " + words[2] + " --seed 1";
    sample(options);
    if (err.contains("highest spacing replaces even")) {
      // The changelog's upgrade step for the default grid.
      sample(options + " --spacing even");
    }
    byte[] output = Files.readAllBytes(folder.resolve("out.npy"));
    assertThat(HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(output)))
        .startsWith(words[0]);
  }

  @Test
  void aNativeJobResumesToTheSameBytes() {
    assumeFma();
    assertThat(run("sample " + TABLE_JOB + " --resume -o ~native.csv")).isZero();
    assertThat(err).contains("resuming after 6 of 20", "native engine, seed 12");
    assertThat(folder.resolve("native.csv"))
        .hasSameBinaryContentAs(STORED.resolve("whole-native.csv"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "classes.csv|@customers --input churned=yes -n 4 --steps 10",
        "int16.npy|@digits --input label=7 -n 4 --steps 10 --precision int16"
      })
  void aJobOfTheSecondReleaseResumesToTheSameBytes(String name, String job) {
    assumeFma();
    assertThat(run("sample " + job + " --resume -o ~" + name)).as(err).isZero();
    assertThat(err).contains("resuming after 2 of 4");
    assertThat(folder.resolve(name)).hasSameBinaryContentAs(SECOND.resolve("whole-" + name));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "filled.csv|a fixed number of particles|@customers --known ~gaps.csv --steps 10",
        "replanned.npy|a fixed number of probes|@flow-policy --input position=-1,0.25 -n 4"
            + " --steps 6 --from ~plan.csv --start-level 0.5 --known ~prefix.csv"
      })
  void aJobWithAFaultyMethodIsRefusedAndKept(String name, String reason, String job) {
    assertThat(run("sample " + job + " --resume -o ~" + name)).isEqualTo(2);
    assertThat(err).contains("release 0.2.0", reason, "run the job again");
    for (String file : List.of(".partial/backdrift.job", ".partial/backdrift.output")) {
      assertThat(folder.resolve(name + file)).hasSameBinaryContentAs(SECOND.resolve(name + file));
    }
  }

  @Test
  void aJobKeepsItsGridAndItsDivergedRows() throws IOException {
    assumeFma();
    Path config = copyModel("table", "{}").resolve("scheduler_config.json");
    Files.writeString(
        config, Files.readString(config).replace("\"steps_offset\": 0", "\"steps_offset\": 1"));
    String command =
        "sample ~model --input label=1 --rule ddim --steps 4 --first 35061 -n 4 --resume -o ~offset.npy";
    assertThat(run(command)).as(err).isZero();
    assertThat(err)
        .contains("resuming after 2 of 4", "even-offset spacing", "1 row lies beyond 10");
    assertThat(folder.resolve("offset.npy"))
        .hasSameBinaryContentAs(SECOND.resolve("whole-offset.npy"));
    assertThat(run(command)).isZero();
    assertThat(err).contains("already finished");
  }

  @Test
  void aFlowKeepsItsCalibration() throws IOException {
    assumeFma();
    Path model =
        copyModel("flow-policy", Files.readString(EXAMPLES.resolve("flow-policy/backdrift.json")));
    Files.copy(SECOND.resolve("flow-calibration.json"), model.resolve("calibration.json"));
    sample(
        "~model --input position=-1,0.25 -n 2 --rule analytic-dpm --steps 6 --spacing optimal"
            + " --seed 1");
    assertThat(folder.resolve("out.npy")).hasSameBinaryContentAs(SECOND.resolve("calibrated.npy"));
  }

  @ParameterizedTest
  @CsvSource({"fallback.npy, " + TABLE_JOB, "unet.npy, @fashion-unet -n 2 --steps 4"})
  void aJobBegunOnOnnxRuntimeCarriesOnThere(String name, String job) {
    String resume = "sample " + job + " --resume -o ~" + name;
    assertThat(run(resume)).isZero();
    assertThat(err).contains("resuming after", "onnxruntime engine, seed 12");
    float[] resumed = read(folder.resolve(name));
    assertThat(resumed).containsExactly(read(STORED.resolve("whole-" + name)), within(1e-3f));

    // ONNX Runtime's bits follow the CPU, so the new rows are held against a run on this one.
    int batch = JobRecord.read(JobRecord.beside(folder.resolve(name))).done().batch();
    float[] here = sample(job + " --engine onnxruntime --seed 12 --batch " + batch);
    int half = here.length / 2;
    assertThat(resumed).endsWith(Arrays.copyOfRange(here, half, here.length));

    assertThat(run(resume)).isZero();
    assertThat(err).contains("already finished");
  }

  @Test
  void anEngineThatIsNamedIsNotOverruled() {
    assertThat(run("sample " + TABLE_JOB + " --engine native --resume -o ~fallback.npy"))
        .isEqualTo(2);
    assertThat(err).contains("its engine was different (onnxruntime)");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "known.out.csv|" + POLICY_JOB + " --known ~known-table.csv",
        "continued.npy|" + POLICY_JOB + " --steps 10 --start ~start.csv --start-level 45",
        "few.npy|" + POLICY_JOB + " --steps 2",
        "linear.npy|mixture:k=2,d=6 --schedule linear -n 4"
      })
  void aJobKeepsThePlanThatItsCommandGaveThen(String name, String job) throws IOException {
    assumeFma();
    String command = "sample " + job + " -o ~" + name;
    byte[] whole = Files.readAllBytes(STORED.resolve("whole-" + name));
    assertThat(run(command + " --resume")).as(err).isZero();
    assertThat(err).contains("resuming after 2 of 4");
    assertThat(folder.resolve(name)).hasBinaryContent(whole);

    // The record that this release has written is understood in the same way.
    assertThat(run(command + " --resume")).isZero();
    assertThat(err).contains("already finished");

    assertThat(run(command + " --seed 12")).isZero();
    assertThat(Files.readAllBytes(folder.resolve(name))).isNotEqualTo(whole);
  }

  @Test
  void probesThatAreNamedAreNotOverruled() {
    assertThat(
            run(
                "sample "
                    + POLICY_JOB
                    + " --known ~known-table.csv --probes 2 --resume -o ~known.out.csv"))
        .isEqualTo(2);
    assertThat(err).contains("its plan was different (ddpm-large, 100 steps");
  }

  @Test
  void statesInTheWrongUnitsAreRefusedAndKept() throws IOException {
    copyModel("policy", Files.readString(folder.resolve("policy-ranges.json")));
    assertThat(
            run(
                "sample ~model"
                    + POLICY_INPUTS
                    + " --steps 10 --keep-noise --resume -o ~state.npy"))
        .isEqualTo(2);
    assertThat(err).contains("scaled or rounded like samples", "run the job again");
    for (String file :
        List.of("state.npy.partial/backdrift.job", "state.npy.partial/backdrift.output")) {
      assertThat(folder.resolve(file)).hasSameBinaryContentAs(STORED.resolve(file));
    }
  }
}
