package dev.backdrift.pipeline;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Model folders for tests. */
public final class Folders {
  private Folders() {}

  public static Path example(String name) {
    return Path.of(System.getProperty("backdrift.root"), "examples", name);
  }

  /** Copies an example's network and config, and gives the copy this backdrift.json. */
  public static Path copy(String name, Path to, String settings) throws IOException {
    Files.createDirectories(to);
    for (String file : List.of("model.onnx", "scheduler_config.json", "probe.safetensors")) {
      Files.write(to.resolve(file), Files.readAllBytes(example(name).resolve(file)));
    }
    Files.writeString(to.resolve("backdrift.json"), settings.replace('\'', '"'));
    return to;
  }

  public static void replaceIn(Path file, String from, String to) throws IOException {
    String text = Files.readString(file);
    if (!text.contains(from)) {
      throw new AssertionError(file + " does not hold " + from);
    }
    Files.writeString(file, text.replace(from, to));
  }
}
