package dev.backdrift.pipeline.format;

import static java.util.stream.Collectors.joining;

import dev.backdrift.pipeline.internal.FileErrors;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.ServiceLoader;

/** The registry of row formats: every {@link RowFormat} service. Thread-safe. */
public final class RowFormats {
  private static final List<RowFormat> FORMATS =
      ServiceLoader.load(RowFormat.class, RowFormat.class.getClassLoader()).stream()
          .map(ServiceLoader.Provider::get)
          .toList();

  private RowFormats() {}

  /** Returns the format that reads a file of this name, if there is one. */
  public static Optional<RowFormat> findForInput(String fileName) {
    String name = fileName.toLowerCase(Locale.ROOT);
    return FORMATS.stream()
        .filter(format -> format.extensions().stream().anyMatch(end -> name.endsWith("." + end)))
        .findFirst();
  }

  /** Returns the format that reads a file, which must exist. */
  public static RowFormat getForInput(Path file) {
    return findForInput(FileErrors.requireFile(file).toString())
        .orElseThrow(
            () -> FileErrors.createFileError(file, "the name must end in " + describeExtensions()));
  }

  /** Returns the format that writes this extension, such as {@code csv}, if there is one. */
  public static Optional<RowFormat> findForOutput(String extension) {
    return FORMATS.stream()
        .filter(format -> format.extensions().getFirst().equals(extension))
        .findFirst();
  }

  /** Returns each format's main extension, for messages: {@code .npy or .csv}. */
  public static String describeExtensions() {
    return FORMATS.stream()
        .map(format -> "." + format.extensions().getFirst())
        .collect(joining(" or "));
  }

  /** Returns what follows the last dot of a file's name, in lower case. */
  public static String getExtension(Path file) {
    String name = String.valueOf(file.getFileName()).toLowerCase(Locale.ROOT);
    return name.contains(".") ? name.substring(name.lastIndexOf('.') + 1) : "";
  }
}
