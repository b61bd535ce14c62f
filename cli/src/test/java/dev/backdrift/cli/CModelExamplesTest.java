package dev.backdrift.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.pipeline.format.RowReader;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Both C models that the documentation shows are exact, so their samples have known laws. */
class CModelExamplesTest {
  private static final Path ROOT = Path.of(System.getProperty("backdrift.root"));
  private static final int ROWS = 2000;

  @TempDir Path temp;

  private String compileLibrary(Path source) throws Exception {
    String library = temp.resolve("model.so").toString();
    String include = "-I" + ROOT.resolve("native-score/include");
    Process compiler =
        new ProcessBuilder(
                "cc", "-O2", "-shared", "-fPIC", include, source.toString(), "-o", library, "-lm")
            .redirectErrorStream(true)
            .start();
    assertThat(new String(compiler.getInputStream().readAllBytes(), UTF_8)).isEmpty();
    assertThat(compiler.waitFor()).isZero();
    return library;
  }

  private float[] sample(Path source, String... options) throws Exception {
    String library = compileLibrary(source);

    Path output = temp.resolve("samples.npy");
    List<String> words = new ArrayList<>(List.of("sample", ROOT + "/examples/c-model"));
    words.addAll(
        List.of("--library", library, "--seed", "1", "-n", "" + ROWS, "-o", output.toString()));
    words.addAll(List.of(options));
    StringWriter log = new StringWriter();
    int status = Main.run(new PrintWriter(log), new PrintWriter(log), words.toArray(String[]::new));
    assertThat(status).as("%s", log).isZero();
    try (RowReader samples = RowReader.open(output)) {
      return samples.readAll();
    }
  }

  @Test
  void theRingHasEightEvenModesOfTheRightWidth() throws Exception {
    float[] points = sample(ROOT.resolve("examples/c-model/ring.c"), "--input", "radius=2");
    int[] counts = new int[8];
    double squares = 0;
    for (int i = 0; i < points.length; i += 2) {
      long mode = Math.round(Math.atan2(points[i + 1], points[i]) / (Math.PI / 4));
      counts[Math.floorMod(mode, 8)]++;
      squares += Math.pow(points[i] - 2 * Math.cos((double) mode * Math.PI / 4), 2);
      squares += Math.pow(points[i + 1] - 2 * Math.sin((double) mode * Math.PI / 4), 2);
    }
    assertThat(Arrays.stream(counts)).allSatisfy(count -> assertThat(count).isBetween(190, 310));
    assertThat(Math.sqrt(squares / points.length)).isCloseTo(0.05, within(0.005));
  }

  @Test
  void theListingInTheDocumentationGivesUnitGaussians() throws Exception {
    String page = Files.readString(ROOT.resolve("docs/c-models.md"));
    String listing = page.split("```c\n", -1)[1].split("```", -1)[0];
    float[] values = sample(Files.writeString(temp.resolve("listing.c"), listing));
    double squares =
        IntStream.range(0, values.length).mapToDouble(i -> values[i] * values[i]).sum();
    assertThat(squares / (4 * ROWS)).isCloseTo(1, within(0.07));
  }

  @Test
  void resumeIsRefusedOnceAFileOfTheModelDirectoryHasChanged() throws Exception {
    String library = compileLibrary(ROOT.resolve("examples/c-model/ring.c"));
    Path model = Files.createDirectories(temp.resolve("model"));
    Files.copy(
        ROOT.resolve("examples/c-model/scheduler_config.json"),
        model.resolve("scheduler_config.json"));
    Path weights = Files.writeString(model.resolve("weights.bin"), "1");
    Path output = model.resolve("out.npy");
    String[] command = {
      "sample",
      model.toString(),
      "--library",
      library,
      "--input",
      "radius=2",
      "-n",
      "2",
      "--resume",
      "-o",
      output.toString()
    };
    StringWriter log = new StringWriter();
    PrintWriter writer = new PrintWriter(log);
    assertThat(Main.run(writer, writer, command)).as("%s", log).isZero();
    byte[] finished = Files.readAllBytes(output);

    Files.writeString(model.resolve("notes.txt"), "a new file does not count");
    assertThat(Main.run(writer, writer, command)).as("%s", log).isZero();
    assertThat(log.toString()).contains("already finished");

    Files.writeString(weights, "2");
    assertThat(Main.run(writer, writer, command)).isEqualTo(2);
    assertThat(log.toString()).contains("model file weights.bin changed");
    assertThat(output).hasBinaryContent(finished);
  }
}
