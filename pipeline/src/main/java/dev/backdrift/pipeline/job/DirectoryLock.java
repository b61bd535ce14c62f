package dev.backdrift.pipeline.job;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryNotEmptyException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** An exclusive lock on a directory, among threads and processes. It ends when its process dies. */
record DirectoryLock(Path directory, FileChannel channel, @Nullable Object identity)
    implements AutoCloseable {
  static final String FILE_NAME = "backdrift.lock";
  private static final int MAX_ATTEMPTS = 100;

  /** Closing any channel to a file drops the process's lock on it, so a JVM opens each once. */
  private static final Set<Path> LOCKED_DIRECTORIES = ConcurrentHashMap.newKeySet();

  /** Creates the directory, whose path must be real, and locks it; null if someone else has it. */
  static @Nullable DirectoryLock tryAcquire(Path directory) throws IOException {
    if (!LOCKED_DIRECTORIES.add(directory)) {
      return null;
    }
    DirectoryLock lock = null;
    try {
      for (int attempt = 1; ; attempt++) {
        try {
          lock = attemptLock(directory);
          return lock;
        } catch (NoSuchFileException e) {
          // The last holder removed the directory between two of our steps.
          if (attempt == MAX_ATTEMPTS) {
            throw e;
          }
        }
      }
    } finally {
      if (lock == null) {
        LOCKED_DIRECTORIES.remove(directory);
      }
    }
  }

  private static @Nullable DirectoryLock attemptLock(Path directory) throws IOException {
    Path file = directory.resolve(FILE_NAME);
    Files.createDirectories(directory);
    try {
      Files.createFile(file);
    } catch (FileAlreadyExistsException _) {
      // Only the lock on it says whether its creator is still alive.
    }
    Object identity = readIdentity(file);
    FileChannel channel = FileChannel.open(file, WRITE, NOFOLLOW_LINKS);
    DirectoryLock lock = null;
    try {
      // A lock on a file that has since been removed or replaced would exclude no other run.
      if (channel.tryLock() != null && Objects.equals(identity, readIdentity(file))) {
        lock = new DirectoryLock(directory, channel, identity);
      }
      return lock;
    } finally {
      if (lock == null) {
        channel.close();
      }
    }
  }

  static @Nullable Object readIdentity(Path file) throws IOException {
    return Files.readAttributes(file, BasicFileAttributes.class).fileKey();
  }

  /** Returns false once someone has deleted the directory, even if another run has made it anew. */
  boolean isHeld() throws IOException {
    return hasIdentity(directory.resolve(FILE_NAME), identity);
  }

  /** Returns whether a path still leads to the open file that had this identity. */
  static boolean hasIdentity(Path file, @Nullable Object identity) throws IOException {
    try {
      return Objects.equals(identity, readIdentity(file));
    } catch (NoSuchFileException _) {
      return false;
    }
  }

  /** Releases the directory, and removes it if nothing is left in it. */
  @Override
  public void close() throws IOException {
    try (channel) {
      if (isHeld()) {
        Files.deleteIfExists(directory.resolve(FILE_NAME));
        // On Windows, a deleted file may stay in its directory until it is closed.
        channel.close();
        Files.deleteIfExists(directory);
      }
    } catch (DirectoryNotEmptyException _) {
      // It holds an unfinished job, or the next run's lock file.
    } finally {
      LOCKED_DIRECTORIES.remove(directory);
    }
  }
}
