package dev.backdrift.cli;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.pipeline.LoadOptions;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.sampler.options.SamplingOptions;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Unix times in files, nested scalings, and models in a jar. */
class ModelDataTest extends CommandTest {
  private static final String UNIX_TIMES = "{'scaling': {'sample': {'mean': 1.8e9, 'std': 60}}}";
  private static final String OPTIONS = " --input label=1 --steps 5 --seed 1 -n 20";

  private double[] sampleCsv(String options, String name) throws IOException {
    assertThat(run("sample " + options + " -o ~" + name)).as(err).isZero();
    return Files.readAllLines(folder.resolve(name)).stream()
        .skip(1)
        .flatMap(line -> Stream.of(line.split(",")))
        .mapToDouble(Double::parseDouble)
        .toArray();
  }

  private static void assertUnixTimesOf(double[] standardized, double[] times, double tolerance) {
    assertThat(times).hasSameSizeAs(standardized);
    for (int i = 0; i < times.length; i++) {
      assertThat(times[i]).isCloseTo(1.8e9 + 60 * standardized[i], within(tolerance));
    }
  }

  @Test
  void unixTimesAreScaledInDoubleInOutputsKnownValuesAndData() throws IOException {
    copyModel("table", "{}");
    Files.writeString(folder.resolve("known.csv"), "sample_0\n0.25\n");
    double[] plain = sampleCsv("~model" + OPTIONS, "plain.csv");
    double[] imputed = sampleCsv("~model --known ~known.csv" + OPTIONS, "imputed.csv");
    double[] gamma = calibrate("plain.csv");

    copyModel("table", UNIX_TIMES);
    Files.writeString(folder.resolve("known.csv"), "sample_0\n1800000015\n");
    assertUnixTimesOf(plain, sampleCsv("~model" + OPTIONS, "times.csv"), 1e-4);
    assertUnixTimesOf(
        imputed, sampleCsv("~model --known ~known.csv" + OPTIONS, "imputed.csv"), 1e-4);
    assertThat(run("sample ~model" + OPTIONS + " -o ~times.npy")).as(err).isZero();
    byte[] npy = Files.readAllBytes(folder.resolve("times.npy"));
    assertThat(new String(npy, 0, 128, ISO_8859_1)).contains("'descr': '<f8'");
    double[] stored = new double[plain.length];
    ByteBuffer.wrap(npy, 128, npy.length - 128).order(LITTLE_ENDIAN).asDoubleBuffer().get(stored);
    assertUnixTimesOf(plain, stored, 1e-4);
    double[] actual = calibrate("times.csv");
    for (int i = 0; i < gamma.length; i++) {
      assertThat(actual[i]).isCloseTo(gamma[i], within(1e-3 * gamma[i]));
    }
  }

  @Test
  void aPointSetOfUnixTimesKeepsItsSeconds() throws IOException {
    Files.writeString(folder.resolve("points.csv"), "time\n1800000001\n1800000041\n");
    double[] times = sampleCsv("points:~points.csv -n 20 --seed 1", "times.csv");
    assertThat(DoubleStream.of(times).mapToObj(Math::round))
        .containsOnly(1_800_000_001L, 1_800_000_041L);
  }

  private double[] calibrate(String data) {
    assertThat(run("calibrate ~model --input label=1 --seed 1 -n 4 --data ~" + data))
        .as(err)
        .isZero();
    try (Pipeline model = Pipeline.load(folder.resolve("model"))) {
      return model.calibration().gamma();
    }
  }

  @Test
  void nestedValuesChooseTheAxisOfAScaling() throws IOException {
    copyModel("fashion-unet", "{}");
    float[] plain = sample("~model -n 1 --steps 1 --seed 1");
    int side = (int) Math.sqrt(plain.length);
    List<List<Integer>> rowMeans =
        Stream.iterate(0, row -> row + 1).limit(side).map(List::of).toList();
    List<List<Integer>> deviations = rowMeans.stream().map(_ -> List.of(1)).toList();
    copyModel(
        "fashion-unet",
        "{'clip': true, 'scaling': {'sample': {'mean': %s, 'std': %s}}}"
            .formatted(rowMeans, deviations));
    float[] scaled = sample("~model -n 1 --steps 1 --seed 1");
    for (int i = 0; i < plain.length; i++) {
      assertThat(scaled[i] - plain[i]).isCloseTo((float) Math.floorDiv(i, side), within(1e-3f));
    }
  }

  @Test
  void aModelInAJarRunsOnBothEngines() throws IOException {
    Path original = copyModel("table", "{}");
    Path jar = folder.resolve("model.jar");
    try (FileSystem archive = FileSystems.newFileSystem(jar, Map.of("create", "true"));
        Stream<Path> files = Files.list(original)) {
      Path directory = Files.createDirectories(archive.getPath("/models/table"));
      for (Path file : files.toList()) {
        Files.copy(file, directory.resolve(file.getFileName().toString()));
      }
    }
    try (FileSystem archive = FileSystems.newFileSystem(jar)) {
      for (String engine : List.of("native", "onnxruntime")) {
        LoadOptions options = LoadOptions.DEFAULT.engine(engine);
        try (Pipeline packed = Pipeline.load(archive.getPath("/models/table"), options);
            Pipeline unpacked = Pipeline.load(original, options)) {
          assertThat(packed.checkForwardPass()).isPresent();
          assertThat(sampleRows(packed)).isEqualTo(sampleRows(unpacked));
          assertThatIllegalArgumentException()
              .isThrownBy(() -> packed.saveDefaults(SamplingOptions.NONE))
              .withMessageContaining("default file system");
        }
      }
    }
  }

  private static float[] sampleRows(Pipeline model) {
    return model.sampler().steps(3).build().request().input("label", 1).seed(1).sample(2);
  }
}
