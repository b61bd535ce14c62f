package dev.backdrift.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.backdrift.pipeline.format.RowReader;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;

/** Runs command lines in this JVM, with a folder for each test. */
abstract class CommandTest {
  static final Path EXAMPLES = Path.of(System.getProperty("backdrift.root"), "examples");
  static final Path SHARED = Path.of(System.getProperty("backdrift.shared"), "models");

  @TempDir Path folder;
  String out = "";
  String err = "";

  /** A word may start with @ for the examples or % for other people's models; ~ is the folder. */
  int run(String command) {
    StringWriter outText = new StringWriter();
    StringWriter errText = new StringWriter();
    String[] args = Stream.of(command.split(" +")).map(this::expand).toArray(String[]::new);
    int code = Main.run(new PrintWriter(outText), new PrintWriter(errText), args);
    out = outText.toString();
    err = errText.toString();
    return code;
  }

  private String expand(String word) {
    return switch (word.charAt(0)) {
      case '@' -> EXAMPLES.resolve(word.substring(1)).toString();
      case '%' -> SHARED.resolve(word.substring(1)).toString();
      default -> word.replace("~", folder + "/");
    };
  }

  float[] sample(String options) {
    int code = run("sample " + options + " -o ~out.npy");
    assertThat(code).as(err).isZero();
    return read(folder.resolve("out.npy"));
  }

  static float[] read(Path file) {
    try (RowReader reader = RowReader.open(file)) {
      return reader.readAll();
    }
  }

  /** Copies an example to ~model, with this backdrift.json. */
  Path copyModel(String name, String settings) throws IOException {
    return copyModel(EXAMPLES.resolve(name), settings);
  }

  Path copyModel(Path original, String settings) throws IOException {
    Path copy = Files.createDirectories(folder.resolve("model"));
    for (String file :
        List.of("model.onnx", "scheduler_config.json", "probe.safetensors", "run.safetensors")) {
      if (Files.exists(original.resolve(file))) {
        Files.write(copy.resolve(file), Files.readAllBytes(original.resolve(file)));
      }
    }
    Files.writeString(copy.resolve("backdrift.json"), settings.replace('\'', '"'));
    return copy;
  }
}
