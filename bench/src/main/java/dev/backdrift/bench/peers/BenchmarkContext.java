package dev.backdrift.bench.peers;

import dev.backdrift.analysis.timing.MachineInfo;
import dev.backdrift.analysis.timing.Trial;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * What every section works with.
 *
 * @param peers the conda prefix that holds Python and oneMKL
 * @param otherModels model directories that are not in the checkout
 * @param tempDirectory for temporary files
 * @param reportFile where the results go; pictures go beside it
 */
record BenchmarkContext(
    MachineInfo machine,
    MeasurementBudget budget,
    PythonWorker python,
    Path peers,
    Path otherModels,
    Path tempDirectory,
    Path reportFile) {

  static final Path EXAMPLES = Path.of("examples");

  /** The models that the speed targets are stated for. */
  static final List<String> NATIVE_MODELS =
      List.of("toy-heart", "diffusion-ql-radio", "policy", "table", "digits", "tabddpm-wilt");

  /** Networks at deployed sizes, which {@code full_size.py} writes with random weights. */
  static final List<String> FULL_SIZE =
      List.of("chunk-unet-small", "chunk-unet", "chunk-transformer", "dit-s", "cifar-unet");

  /** The models with convolution or attention that the speed targets are stated for. */
  static final List<String> SHAPED_MODELS =
      Stream.concat(
              FULL_SIZE.stream(),
              Stream.of(
                  "fashion-unet",
                  "unet-mnist",
                  "flow-unet-mnist",
                  "flow-vit-mnist",
                  "edm-dit-mnist",
                  "edm-planner-hopper",
                  "csdi-physio"))
          .toList();

  private static final Path GENERATED_DIRECTORY = Path.of("bench/target/networks");

  /** Returns the directories of those named models that are here, and says which are not. */
  List<Path> findModels(List<String> names, SectionResults results) {
    List<Path> found = new ArrayList<>();
    for (String name : names) {
      Path written = GENERATED_DIRECTORY.resolve(name);
      if (FULL_SIZE.contains(name) && !Files.exists(written.resolve("probe.safetensors"))) {
        python.call(
            Object.class, "write_full_size", Map.of("name", name, "folder", written.toString()));
      }
      Stream.of(written, EXAMPLES.resolve(name), otherModels.resolve(name))
          .filter(Files::isDirectory)
          .findFirst()
          .ifPresentOrElse(
              found::add,
              () -> results.addParagraph("`" + name + "` was not found, and is left out."));
    }
    return found;
  }

  /** Times a process from start to exit. {@code ~/} in its arguments is the temporary directory. */
  Trial createProcessTrial(List<String> program, String arguments) {
    Stream<String> words =
        Stream.of(arguments.split(" ", -1)).map(word -> word.replace("~/", tempDirectory + "/"));
    List<String> command = Stream.concat(program.stream(), words).toList();
    Path log = tempDirectory.resolve("process.log");
    ProcessBuilder builder =
        new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile());
    return Trial.of(() -> {
      try {
        if (builder.start().waitFor() != 0) {
          throw new IllegalStateException(command + " failed: " + Files.readString(log));
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new IllegalStateException(e);
      }
    });
  }
}
