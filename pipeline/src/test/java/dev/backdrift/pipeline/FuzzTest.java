package dev.backdrift.pipeline;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.pipeline.format.binary.Safetensors;
import dev.backdrift.pipeline.job.JobRecord;
import dev.backdrift.pipeline.manifest.ManifestReader;
import dev.backdrift.pipeline.manifest.ModelManifest;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Mutates sound files: each mutant must be read, or refused with a message, in little memory. For a
 * long run, give the mutants for each kind of file as {@code -Dbackdrift.fuzz.inputs=20000}.
 */
class FuzzTest {
  private static final int INPUTS = Integer.getInteger("backdrift.fuzz.inputs", 400);
  private static final long MAX_ALLOCATED = 256 << 20;
  private static final Path RESOURCES = Path.of("src/test/resources");
  private static final Layout LAYOUT = Layout.of("torch.float32", List.of(2, 3));
  private static final Signature SIGNATURE =
      new Signature(
          List.of(2), false, true, List.of(new Signature.Condition("label", List.of(), true, 3)));
  private static final Pattern TOKEN = Pattern.compile("\"[^\"]*\"|[\\w.+-]+|\\[[^\\[\\]]*]");
  private static final List<String> SPLICES =
      List.of(
          "0",
          "1",
          "-1",
          "0.5",
          "1e-320",
          "1e39",
          "1e999",
          "65536",
          "16777217",
          "2147483647",
          "4294967296",
          "999999999999999999",
          "9223372036854775808",
          "NaN",
          "-Infinity",
          "null",
          "true",
          "True",
          "\"\"",
          "\"x\"",
          "[]",
          "[[]]",
          "[0]",
          "{}",
          "()",
          ",",
          ";",
          "\t",
          "\n",
          "\"",
          "'",
          "#",
          "\0",
          "");

  @TempDir Path folder;

  private static String text(Path file) throws IOException {
    return Files.readString(file, ISO_8859_1);
  }

  private static String mutate(String sound, Random random) {
    StringBuilder text = new StringBuilder(sound);
    for (int edits = 1 + random.nextInt(3); edits > 0 && !text.isEmpty(); edits--) {
      int at = random.nextInt(text.length());
      int end = Math.min(text.length(), at + 1 + random.nextInt(12));
      String splice = SPLICES.get(random.nextInt(SPLICES.size()));
      switch (random.nextInt(10)) {
        case 0 -> text.setCharAt(at, (char) random.nextInt(256));
        case 1 -> text.delete(at, random.nextBoolean() ? end : text.length());
        case 2 -> text.insert(random.nextInt(text.length()), text.substring(at, end));
        case 3 -> text.insert(at, splice);
        // Keeping the length gets past the size checks of the binary formats.
        case 4 -> text.replace(at, Math.min(text.length(), at + splice.length()), splice);
        default -> {
          List<MatchResult> tokens = TOKEN.matcher(text.toString()).results().toList();
          if (!tokens.isEmpty()) {
            MatchResult token = tokens.get(random.nextInt(tokens.size()));
            String other = tokens.get(random.nextInt(tokens.size())).group();
            text.replace(token.start(), token.end(), random.nextInt(4) == 0 ? other : splice);
          }
        }
      }
    }
    return text.toString();
  }

  private void fuzz(String name, List<String> sound, Consumer<Path> reader) throws IOException {
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    Random random = new Random(name.hashCode());
    Path file = folder.resolve(name);
    for (String text : sound) {
      reader.accept(Files.writeString(file, text, ISO_8859_1));
    }
    int refused = 0;
    for (int i = 0; i < INPUTS; i++) {
      String mutant = mutate(sound.get(i % sound.size()), random);
      Files.delete(file);
      Files.writeString(file, mutant, ISO_8859_1);
      long before = threads.getCurrentThreadAllocatedBytes();
      try {
        reader.accept(file);
      } catch (IllegalArgumentException e) {
        // A subclass, such as NumberFormatException, would be an accident and no explanation.
        assertThat(e).as("%s", mutant).isExactlyInstanceOf(IllegalArgumentException.class);
        assertThat(e.getMessage()).as("%s", mutant).hasSizeBetween(15, 1000);
        refused++;
      } catch (RuntimeException | StackOverflowError e) {
        throw new AssertionError("mutant " + i + " of " + name + ":\n" + mutant, e);
      }
      assertThat(threads.getCurrentThreadAllocatedBytes() - before)
          .as("%s", mutant)
          .isLessThan(MAX_ALLOCATED);
    }
    assertThat(refused).as("mutants refused").isStrictlyBetween(0, INPUTS);
  }

  private static void readAll(RowReader opened) {
    try (RowReader reader = opened) {
      assertThat(reader.readAll()).hasSize((int) reader.rows() * reader.layout().width());
    }
  }

  @Test
  void npy() throws IOException {
    List<String> sound = new ArrayList<>();
    for (String name : List.of("f4", "i1", "version-2", "f8-big-fortran")) {
      sound.add(text(RESOURCES.resolve("arrays/good-" + name + ".npy")));
    }
    fuzz(
        "a.npy",
        sound,
        file -> {
          readAll(RowReader.open(file));
          readAll(RowReader.open(file, LAYOUT));
        });
  }

  @Test
  void safetensors() throws IOException {
    fuzz(
        "a.safetensors",
        List.of(text(RESOURCES.resolve("arrays/tensors.safetensors"))),
        file -> readAll(Safetensors.read(file).open(LAYOUT)));
  }

  @Test
  void csv() throws IOException {
    Layout named = new Layout("sample", List.of(2), List.of("age", "income"), List.of(), true);
    fuzz(
        "a.csv",
        List.of(
            "age,income\n1,2.5\n-3,4e2\n",
            "Title\n\n\"income\";age\r\n1;2\r\n3;4\r\n",
            "5 6\n7 8\n"),
        file -> {
          readAll(RowReader.open(file, named));
          readAll(RowReader.open(file, Layout.of("x", List.of(2))));
          readAll(RowReader.open(file));
        });
  }

  @Test
  void schedulerConfigs() throws IOException {
    String solver =
        """
        {"_class_name": "UniPCMultistepScheduler", "num_train_timesteps": 4, "solver_order": 2,
         "trained_betas": [0.1, 0.2, 0.3, 0.4], "disable_corrector": [0], "steps_offset": 0,
         "use_karras_sigmas": false, "thresholding": true, "dynamic_thresholding_ratio": 0.9}
        """;
    String ddpm = text(Folders.example("policy").resolve("scheduler_config.json"));
    fuzz("scheduler_config.json", List.of(ddpm, solver), _ -> planFolder());
  }

  @Test
  void settings() throws IOException {
    Files.copy(
        Folders.example("policy").resolve("scheduler_config.json"),
        folder.resolve("scheduler_config.json"));
    fuzz(
        "backdrift.json",
        List.of(
            """
            {"sample": {"name": "x", "start_std": 0.6}, "timestep": {"offset": 1, "scale": 2},
             "unconditional": {"label": 2}, "shapes": {"x": [2]}}
            """,
            """
            {"scaling": {"sample": {"min": [0, 1], "max": [1, 2], "range": [0, 1]}},
             "columns": ["a", "b"], "whole_columns": ["a", 1]}
            """,
            """
            {"scaling": {"sample": {"quantiles": [[0, 1, 2], [1, 1, 5]]}}, "clip": false,
             "sample": {"limit": 9}, "defaults": {"rule": "ddim:0.5", "steps": 7, "spacing": "karras"}}
            """),
        _ -> planFolder());
  }

  @Test
  void jobRecords() throws IOException {
    fuzz("a.json", List.of(text(RESOURCES.resolve("stored/job-1.json"))), JobRecord::read);
  }

  /** Takes the folder's JSON files all the way to a plan, on a network that costs nothing. */
  private void planFolder() {
    ModelManifest manifest = ManifestReader.read(folder);
    Denoiser.Builder builder =
        manifest.createBuilder(
            ScoreModel.of(SIGNATURE, (_, _, _) -> {}), manifest.table().createLayout(SIGNATURE));
    try (Denoiser denoiser = builder.build()) {
      assertThat(denoiser.sampler().steps(3).plan().steps()).isPositive();
    }
  }
}
