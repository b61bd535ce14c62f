package dev.backdrift.pipeline;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs in a JVM of its own, whose heap is small and resident from the start. */
@EnabledOnOs(OS.LINUX)
class LeakTest {
  /** Leaking the weights of each load, 0.5 MB, would add 100 MB or more. */
  private static final long ALLOWED_KILOBYTES = 25_000;

  @ParameterizedTest
  @ValueSource(strings = {"native", "onnxruntime"})
  void memoryAndFilesLevelOffOverLoadsAndFailedLoads(String engine, @TempDir Path folder)
      throws Exception {
    // These are found wrong only after the network has been loaded, at two different points.
    Folders.copy("policy", folder.resolve("0"), "{'unconditional': {'label': 0}}");
    Folders.copy("policy", folder.resolve("1"), "{'unconditional': {'observation': [0, 0]}}");
    List<Long> figures =
        OwnJvm.figures(
            LeakTest.class,
            List.of("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
            engine,
            Folders.example("policy").toString(),
            folder.toString());
    assertThat(figures.get(0)).as("failed loads").isEqualTo(200);
    assertThat(figures.get(1)).as("resident growth, in KB").isLessThan(ALLOWED_KILOBYTES);
    assertThat(figures.get(2)).as("growth in open files").isLessThan(5);
  }

  static void main(String[] args) throws IOException {
    LoadOptions options = LoadOptions.DEFAULT.engine(args[0]);
    cycle(10, Path.of(args[1]), Path.of(args[2]), options);
    long resident = OwnJvm.residentKilobytes();
    long files = openFiles();
    int failures = cycle(200, Path.of(args[1]), Path.of(args[2]), options);
    System.out.println(
        failures + " " + (OwnJvm.residentKilobytes() - resident) + " " + (openFiles() - files));
  }

  private static int cycle(int times, Path good, Path bad, LoadOptions options) {
    int failures = 0;
    for (int i = 0; i < times; i++) {
      try (Pipeline model = Pipeline.load(good, options)) {
        model.sampler().steps(2).build().request().input("observation", new float[17]).sample(1);
      }
      try {
        Pipeline.load(bad.resolve(Integer.toString(i % 2)), options).close();
      } catch (IllegalArgumentException _) {
        failures++;
      }
    }
    return failures;
  }

  private static long openFiles() throws IOException {
    try (Stream<Path> files = Files.list(Path.of("/proc/self/fd"))) {
      return files.count();
    }
  }
}
