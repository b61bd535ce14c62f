package dev.backdrift.spark;

import static java.util.Objects.requireNonNull;

import dev.backdrift.sampler.data.Sha256;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** A model directory's bytes, which are broadcast to executors. */
final class ModelFiles implements Serializable {
  private static final long serialVersionUID = 1;

  /** A weights file may be larger than any array. */
  private static final int CHUNK_BYTES = 64 << 20;

  private final Map<String, List<byte[]>> chunksByName = new TreeMap<>();

  ModelFiles(Path directory, List<Path> files) {
    Path root = directory.toAbsolutePath().normalize();
    try {
      for (Path file : files) {
        Path absolute = file.toAbsolutePath().normalize();
        Path base = absolute.startsWith(root) ? root : root.toRealPath();
        List<byte[]> chunks = new ArrayList<>();
        try (InputStream in = Files.newInputStream(file)) {
          do {
            chunks.add(in.readNBytes(CHUNK_BYTES));
          } while (chunks.getLast().length == CHUNK_BYTES);
        }
        // The executors' system may differ from the driver's.
        chunksByName.put(
            base.relativize(absolute).toString().replace(File.separatorChar, '/'), chunks);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Names the contents, so that an executor can tell whether it has loaded them. */
  String hash() {
    Sha256 hash = new Sha256();
    chunksByName.forEach((name, chunks) -> {
      hash.add(name + "\0");
      chunks.forEach(chunk -> hash.add(chunk.length + "\0").add(ByteBuffer.wrap(chunk)));
    });
    return hash.hex();
  }

  void writeTo(Path directory) throws IOException {
    for (Map.Entry<String, List<byte[]>> entry : chunksByName.entrySet()) {
      Path file = directory.resolve(entry.getKey());
      Files.createDirectories(requireNonNull(file.getParent()));
      try (OutputStream out = Files.newOutputStream(file)) {
        for (byte[] chunk : entry.getValue()) {
          out.write(chunk);
        }
      }
    }
  }
}
