package dev.backdrift.pipeline.io;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.READ;

import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.pipeline.internal.FilePermissions;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Replaces files so that a crash leaves the old content or the new, and never a mixture. A replaced
 * file keeps its permissions. Thread-safe.
 */
public final class AtomicFiles {
  private static final int MAX_LINKS = 40;

  private AtomicFiles() {}

  /**
   * Returns the real path of a file that is to be written. Symbolic links are followed, even to a
   * file that does not exist yet.
   *
   * @throws IllegalArgumentException if the file or its directory cannot be written
   */
  public static Path resolveTarget(Path file) {
    if (!file.getFileSystem().equals(FileSystems.getDefault())) {
      throw FileErrors.createFileError(
          file, "is not on the default file system, so it cannot be written");
    }
    try {
      if (Files.exists(file) && !(Files.isRegularFile(file) && Files.isWritable(file))) {
        throw FileErrors.createFileError(
            file, "is not a file that may be overwritten; choose another output");
      }
      Path target = file.toAbsolutePath();
      for (int linkCount = 0; Files.isSymbolicLink(target); linkCount++) {
        if (linkCount == MAX_LINKS) {
          throw new IllegalArgumentException("symbolic link loop at " + file);
        }
        target = target.resolveSibling(Files.readSymbolicLink(target));
      }
      Path directory = target.getParent();
      if (directory == null || !Files.isDirectory(directory)) {
        throw FileErrors.createFileError(file, "its directory does not exist; create it first");
      }
      if (!Files.isWritable(directory)) {
        throw FileErrors.createFileError(file, "its directory, " + directory + ", is not writable");
      }
      return Files.exists(target)
          ? target.toRealPath()
          : directory.toRealPath().resolve(target.getFileName());
    } catch (IOException e) {
      throw FileErrors.createWriteError(file, e);
    }
  }

  /** Creates a file, or replaces its content, in one step. */
  public static void write(Path file, byte[] content) {
    Path target = resolveTarget(file);
    String temporaryName = ".backdrift-" + Long.toHexString(ThreadLocalRandom.current().nextLong());
    try {
      replace(target, target.resolveSibling(temporaryName), target, content);
    } catch (IOException e) {
      throw FileErrors.createWriteError(file, e);
    }
  }

  /**
   * Replaces a file through a temporary file in the same directory.
   *
   * @param permissionSource the file whose permissions the result gets, if it exists
   */
  public static void replace(Path file, Path temporaryFile, Path permissionSource, byte[] content)
      throws IOException {
    try {
      Files.deleteIfExists(temporaryFile);
      try (RandomAccessFile out = FilePermissions.openLike(temporaryFile, permissionSource)) {
        out.write(content);
        out.getFD().sync();
      }
      Files.move(temporaryFile, file, ATOMIC_MOVE);
      syncParentDirectory(file);
    } finally {
      Files.deleteIfExists(temporaryFile);
    }
  }

  /** Makes a file's new name durable, where the system can sync a directory. */
  public static void syncParentDirectory(Path file) {
    // Unlike a FileChannel, this channel is not closed by an interrupt.
    try (var directory = AsynchronousFileChannel.open(file.toAbsolutePath().getParent(), READ)) {
      directory.force(true);
    } catch (IOException _) {
      // Windows and some network file systems cannot, and the rename itself has succeeded.
    }
  }
}
