package dev.backdrift.pipeline.job;

import dev.backdrift.pipeline.internal.FileErrors;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/** A file's attributes, which differ once anyone has written or replaced it. */
record FileStamp(Path file, Map<String, Object> attributes) {
  /** Two writes within one tick of the system's clock would leave the same time. */
  private static final Duration TICK = Duration.ofMillis(10);

  static FileStamp of(Path file) {
    Map<String, Object> attributes = FileErrors.read(file, FileStamp::readAttributes);
    if (attributes.get("lastModifiedTime") instanceof FileTime written
        && Duration.between(written.toInstant(), Instant.now()).abs().compareTo(TICK) < 0) {
      LockSupport.parkNanos(TICK.toNanos());
    }
    return new FileStamp(file, attributes);
  }

  private static Map<String, Object> readAttributes(Path file) throws IOException {
    // A copy can keep the time of writing, but never the time of the last change.
    boolean unix = file.getFileSystem().supportedFileAttributeViews().contains("unix");
    return Files.readAttributes(
        file, (unix ? "unix:ctime," : "") + "size,lastModifiedTime,fileKey");
  }

  boolean isUnchanged() {
    try {
      return readAttributes(file).equals(attributes);
    } catch (IOException _) {
      return false;
    }
  }
}
