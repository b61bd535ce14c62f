package dev.backdrift.pipeline.format.binary;

import dev.backdrift.pipeline.internal.FileErrors;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** An open file that is read by position, by one thread. An interrupt does not close it. */
public final class BinaryFile implements AutoCloseable {
  final Path path;
  private final long size;

  /** Null outside the default file system, such as in a jar, where the file is read as a stream. */
  private final @Nullable RandomAccessFile file;

  private @Nullable DataInputStream stream;
  private long streamPosition;

  public BinaryFile(Path path) {
    this.path = path;
    size = FileErrors.read(path, Files::size);
    boolean isDefault = path.getFileSystem().equals(FileSystems.getDefault());
    file = isDefault ? FileErrors.read(path, _ -> new RandomAccessFile(path.toFile(), "r")) : null;
  }

  public long size() {
    return size;
  }

  /** Returns a part of the header, having checked that the file is long enough to hold it. */
  public byte[] header(long position, int length) {
    if (position + length > size()) {
      throw error(size() == 0 ? "is empty" : "is cut short: it ends inside its header");
    }
    byte[] bytes = new byte[length];
    read(position, bytes, 0, length);
    return bytes;
  }

  void read(long position, byte[] into, int offset, int length) {
    try {
      if (file != null) {
        file.seek(position);
        file.readFully(into, offset, length);
        return;
      }
      if (stream == null || position < streamPosition) {
        close();
        stream = new DataInputStream(Files.newInputStream(path));
        streamPosition = 0;
      }
      stream.skipNBytes(position - streamPosition);
      stream.readFully(into, offset, length);
      streamPosition = position + length;
    } catch (IOException e) {
      throw FileErrors.createReadError(path, e);
    }
  }

  public IllegalArgumentException error(String problem) {
    return FileErrors.createFileError(path, problem);
  }

  @Override
  public void close() {
    try {
      if (file != null) {
        file.close();
      } else if (stream != null) {
        stream.close();
      }
    } catch (IOException e) {
      throw FileErrors.createReadError(path, e);
    }
  }
}
