package dev.backdrift.onnxscore;

import static java.util.Objects.requireNonNull;

import dev.backdrift.nativescore.onnx.OnnxFiles;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Lets ONNX Runtime, which opens files by name, load a model from a file system such as a jar's.
 */
final class ExtractedModel {
  private ExtractedModel() {}

  /** Applies {@code load} to the model itself, or to a private temporary copy with its weights. */
  static <T> T withLocalFile(Path onnx, Function<Path, T> load) {
    if (onnx.getFileSystem().equals(FileSystems.getDefault())) {
      return load.apply(onnx);
    }
    Path source = requireNonNull(onnx.toAbsolutePath().getParent());
    try {
      Path directory = Files.createTempDirectory("backdrift-model-");
      try {
        for (Path file : OnnxFiles.of(onnx)) {
          Path copy = directory.resolve(source.relativize(file.toAbsolutePath()).toString());
          Files.createDirectories(requireNonNull(copy.getParent()));
          Files.copy(file, copy);
        }
        return load.apply(directory.resolve(String.valueOf(onnx.getFileName())));
      } finally {
        deleteTree(directory);
      }
    } catch (IOException e) {
      throw new UncheckedIOException("cannot copy " + onnx + " to java.io.tmpdir: " + e, e);
    }
  }

  private static void deleteTree(Path directory) throws IOException {
    try (Stream<Path> paths = Files.walk(directory)) {
      // Windows cannot delete a weights file while the session maps it.
      paths.map(Path::toFile).toList().reversed().stream()
          .filter(file -> !file.delete())
          .toList()
          .reversed()
          .forEach(File::deleteOnExit);
    }
  }
}
