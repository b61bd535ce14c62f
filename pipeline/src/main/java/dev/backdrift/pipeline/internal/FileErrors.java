package dev.backdrift.pipeline.internal;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.function.Supplier;

/** Builds errors that name the file at fault. */
public final class FileErrors {
  private FileErrors() {}

  /** Returns the error for a file whose content is wrong. */
  public static IllegalArgumentException createFileError(Path file, String problem) {
    return new IllegalArgumentException(file + ": " + problem);
  }

  /** Runs code that interprets a file's content, adding the file's name to its errors. */
  public static <T> T withFileContext(Path file, Supplier<T> interpretation) {
    try {
      return interpretation.get();
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(file + ": " + e.getMessage(), e);
    }
  }

  /** Refuses anything but a regular file: a pipe could be read only once, or block for ever. */
  public static Path requireFile(Path file) {
    if (!Files.isRegularFile(file)) {
      throw createFileError(file, Files.exists(file) ? "is not a regular file" : "no such file");
    }
    return file;
  }

  /** An operation that reads a file. */
  public interface FileReader<T> {
    T read(Path file) throws IOException;
  }

  /** Reads a regular file, and reports an I/O failure as an error that names it. */
  public static <T> T read(Path file, FileReader<T> reader) {
    try {
      return reader.read(requireFile(file));
    } catch (IOException e) {
      throw createReadError(file, e);
    }
  }

  /** Returns the error for an input that cannot be read. */
  public static IllegalArgumentException createReadError(Path file, IOException cause) {
    return new IllegalArgumentException("cannot read " + file + ": " + describeCause(cause), cause);
  }

  /** Returns the error for an output that cannot be written. */
  public static UncheckedIOException createWriteError(Object output, IOException cause) {
    return new UncheckedIOException("cannot write " + output + ": " + describeCause(cause), cause);
  }

  private static String describeCause(IOException cause) {
    return switch (cause) {
      case NoSuchFileException _ -> "no such file or directory";
      case AccessDeniedException _ -> "permission denied";
      case FileSystemException e when e.getReason() != null -> e.getReason();
      default -> cause.getMessage() == null ? cause.toString() : cause.getMessage();
    };
  }
}
