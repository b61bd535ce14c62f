package dev.backdrift.pipeline.job;

import static dev.backdrift.pipeline.internal.FileErrors.createFileError;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.util.Objects.requireNonNull;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowFormat;
import dev.backdrift.pipeline.internal.FilePermissions;
import dev.backdrift.pipeline.io.AtomicFiles;
import java.io.BufferedOutputStream;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.zip.CheckedOutputStream;
import org.jspecify.annotations.Nullable;

/**
 * An incomplete output. It grows in a locked directory, {@code OUTPUT.partial}, beside a record of
 * how much of it is safely on disk, and takes the output's name only when it is complete.
 *
 * <p>A job is finished from the moment that its record there says so. Two renames remain, and if
 * the process dies before both are done, the next to open it does them.
 */
final class PartialOutput extends OutputSink implements AutoCloseable {
  private final Path output;
  private final Path directory;
  private final Path checkpointFile;
  private final Path rowsFile;
  private final Path resultFile;
  private final DirectoryLock lock;
  private @Nullable RandomAccessFile file;
  private Path filePath;
  private @Nullable Object fileIdentity;

  private PartialOutput(Path output, Path directory, DirectoryLock lock, boolean isTranscoded) {
    this.output = output;
    this.directory = directory;
    this.lock = lock;
    checkpointFile = directory.resolve("backdrift.job");
    resultFile = directory.resolve("backdrift.output");
    rowsFile = isTranscoded ? directory.resolve("backdrift.npy") : resultFile;
    filePath = rowsFile;
  }

  /**
   * Locks an output.
   *
   * @param isTranscoded whether the rows are an intermediate file, from which the output is
   *     transcoded
   */
  static PartialOutput open(Path requestedPath, boolean isTranscoded) throws IOException {
    // All names of one output must share a lock.
    Path output = AtomicFiles.resolveTarget(requestedPath);
    Path directory = output.resolveSibling(output.getFileName() + ".partial");
    if (Files.exists(directory, NOFOLLOW_LINKS) && !Files.isDirectory(directory, NOFOLLOW_LINKS)) {
      throw createFileError(
          directory,
          "must be the job's working directory, but is not a directory; move it, or choose another output");
    }
    DirectoryLock lock = DirectoryLock.tryAcquire(directory);
    if (lock == null) {
      throw new IllegalStateException(
          "another run is writing " + requestedPath + "; wait for it, or choose another output");
    }
    PartialOutput partial = new PartialOutput(output, directory, lock, isTranscoded);
    try {
      partial.requireRecordPathAvailable();
      if (JobRecord.isRecord(partial.checkpointFile)) {
        partial.completeIfFinished(JobRecord.read(partial.checkpointFile).done());
      }
      return partial;
    } catch (IOException | RuntimeException e) {
      lock.close();
      throw e;
    }
  }

  private void completeIfFinished(JobRecord.Done done) throws IOException {
    if (done.finished() && matchesRecord(Files.exists(resultFile) ? resultFile : output, done)) {
      renameToOutput();
    } else if (done.finished()) {
      discard();
    }
  }

  private boolean matchesRecord(Path path, JobRecord.Done done) throws IOException {
    return Files.exists(path) && Files.size(path) == done.bytes() && hasRecordedPrefix(path, done);
  }

  /** The files are found by name, so a run whose directory was deleted could touch another's. */
  boolean hasOwnFiles() throws IOException {
    return lock.isHeld() && (file == null || DirectoryLock.hasIdentity(filePath, fileIdentity));
  }

  private void requireOwnFiles() throws IOException {
    if (!hasOwnFiles()) {
      throw new IOException(
          directory
              + " was deleted or changed while the job ran, and its rows are lost; start again");
    }
  }

  private void requireRecordPathAvailable() {
    Path record = JobRecord.beside(output);
    if (Files.exists(record, NOFOLLOW_LINKS) && !JobRecord.isRecord(record)) {
      throw createFileError(
          record,
          "is where this job's record belongs, but is some other file; move it, or choose another"
              + " output");
    }
  }

  Path output() {
    return output;
  }

  Path directory() {
    return directory;
  }

  /** Returns the last checkpoint of an earlier run that did not finish. */
  @Nullable JobRecord readCheckpoint() {
    try {
      return Files.exists(checkpointFile) ? JobRecord.read(checkpointFile) : null;
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          e.getMessage() + "; delete " + directory + " to start again", e);
    }
  }

  /** Returns the record of the present output, if there is one and the output still matches it. */
  @Nullable JobRecord readPublishedRecord() throws IOException {
    if (!Files.exists(output) || !Files.exists(JobRecord.beside(output))) {
      return null;
    }
    JobRecord record = JobRecord.read(JobRecord.beside(output));
    return matchesRecord(output, record.done()) ? record : null;
  }

  /** Drops any earlier run's work, and starts with no bytes. */
  void restart() throws IOException {
    discard();
    startFile(rowsFile);
  }

  /** Continues from a checkpoint, dropping what was written after it. */
  void resume(JobRecord.Done done) throws IOException {
    if (!Files.exists(rowsFile) || !hasRecordedPrefix(rowsFile, done)) {
      throw createFileError(
          directory, "no longer holds the rows that its job wrote; delete it to start again");
    }
    openAt(rowsFile, done.bytes());
  }

  private void openAt(Path path, long length) throws IOException {
    requireOwnFiles();
    closeFile();
    file = FilePermissions.openLike(path, output);
    filePath = path;
    fileIdentity = DirectoryLock.readIdentity(path);
    file.setLength(length);
    file.seek(length);
    bytes = length;
  }

  /** Checks a file against a record, and leaves the running checksum at the recorded length. */
  private boolean hasRecordedPrefix(Path path, JobRecord.Done done) throws IOException {
    checksum.reset();
    byte[] buffer = new byte[1 << 16];
    try (InputStream in = new FileInputStream(path.toFile())) {
      for (long left = done.bytes(); left > 0; ) {
        int count = in.read(buffer, 0, (int) Math.min(left, buffer.length));
        if (count < 0) {
          return false;
        }
        checksum.update(buffer, 0, count);
        left -= count;
      }
    }
    return checksum.getValue() == done.crc32c();
  }

  /** Closes the rows' file, and writes the output from it. */
  void transcode(RowFormat.Transcoder transcoder, Layout layout) throws IOException {
    startFile(resultFile);
    try (OutputStream stored = new FileOutputStream(resultFile.toFile(), true);
        OutputStream out = new BufferedOutputStream(new CheckedOutputStream(stored, checksum))) {
      transcoder.transcode(rowsFile, layout, out);
    }
    bytes = requireNonNull(file).length();
  }

  private void startFile(Path path) throws IOException {
    openAt(path, 0);
    checksum.reset();
  }

  @Override
  void write(byte[] data, int offset, int length) throws IOException {
    requireNonNull(file).write(data, offset, length);
  }

  @Override
  void checkpoint(JobRecord record) throws IOException {
    requireNonNull(file).getFD().sync();
    requireOwnFiles();
    Path earlierRecord = JobRecord.beside(output);
    AtomicFiles.replace(
        checkpointFile,
        directory.resolve("backdrift.job.new"),
        Files.exists(earlierRecord) ? earlierRecord : output,
        record.toJson());
  }

  /** Replaces the output and its record. */
  void publish(JobRecord finished) throws IOException {
    requireRecordPathAvailable();
    checkpoint(finished);
    requireOwnFiles();
    closeFile();
    renameToOutput();
  }

  private void renameToOutput() throws IOException {
    // Freeing a large file is slow. Held open, the earlier output is freed after both renames. But
    // Windows replaces no file that is open.
    boolean posix = FilePermissions.isPosix(output);
    try (var _ = posix && Files.isReadable(output) ? new FileInputStream(output.toFile()) : null) {
      if (Files.exists(resultFile)) {
        FilePermissions.copy(output, resultFile);
        Files.move(resultFile, output, ATOMIC_MOVE);
      }
      Files.move(checkpointFile, JobRecord.beside(output), ATOMIC_MOVE);
      AtomicFiles.syncParentDirectory(output);
    }
    discard();
  }

  /** Removes the work in the directory. */
  void discard() throws IOException {
    closeFile();
    if (lock.isHeld()) {
      Files.deleteIfExists(checkpointFile);
      Files.deleteIfExists(rowsFile);
      Files.deleteIfExists(resultFile);
    }
  }

  private void closeFile() throws IOException {
    if (file != null) {
      file.close();
      file = null;
    }
  }

  @Override
  public void close() throws IOException {
    try (lock) {
      closeFile();
      if (!Files.exists(checkpointFile)) {
        discard();
      }
    }
  }
}
