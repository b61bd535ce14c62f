package dev.backdrift.nativescore.onnx;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.backdrift.sampler.text.Checks;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A model's file, and the weights files that it names, which must lie inside its directory. */
final class MappedFiles {
  private final Path model;
  private final Arena arena;
  private final Map<Path, MemorySegment> mapped = new LinkedHashMap<>();
  private final Map<String, Path> checked = new HashMap<>();

  MappedFiles(Path model, Arena arena) {
    this.model = model;
    this.arena = arena;
  }

  MemorySegment model() {
    Checks.require(Files.isRegularFile(model), "model file %s is missing", model);
    return mapped.computeIfAbsent(model, this::mapOrRead);
  }

  List<Path> paths() {
    return List.copyOf(mapped.keySet());
  }

  long totalBytes() {
    return mapped.values().stream().mapToLong(MemorySegment::byteSize).sum();
  }

  /** Returns the bytes that a tensor's entries point to. */
  MemorySegment sliceExternalData(List<ProtobufMessage> entries) {
    Path file = null;
    long offset = 0;
    long length = 0;
    for (ProtobufMessage entry : entries) {
      String value = entry.text(2);
      switch (entry.text(1)) {
        case "location" -> file = checked.computeIfAbsent(value, this::resolveLocation);
        case "offset" -> offset = parseByteCount(value);
        case "length" -> length = parseByteCount(value);
        default -> {}
      }
    }
    if (file == null) {
      throw OnnxModel.createFormatError(model, "an external tensor has no 'location'");
    }
    MemorySegment contents = mapped.computeIfAbsent(file, this::mapOrRead);
    long available = contents.byteSize() - offset;
    if (length > available) {
      throw Checks.invalid(
          "weights file %s has %d bytes, but %s requires %d; copy or export it again",
          file, contents.byteSize(), model, offset + length);
    }
    return contents.asSlice(offset, length == 0 ? available : length);
  }

  private MemorySegment mapOrRead(Path file) {
    try {
      // A jar's file system cannot map a file, and would extract it beside the jar for a channel.
      if (!file.getFileSystem().equals(FileSystems.getDefault())) {
        return arena.allocateFrom(JAVA_BYTE, Files.readAllBytes(file));
      }
      try (FileChannel channel = FileChannel.open(file)) {
        return channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size(), arena);
      }
    } catch (IOException e) {
      throw createReadError(file, e);
    }
  }

  private Path resolveLocation(String location) {
    Path relative;
    try {
      relative = model.getFileSystem().getPath(location);
    } catch (InvalidPathException _) {
      throw OnnxModel.createFormatError(
          model, "external data location '" + location + "' is not a valid path");
    }
    boolean escapes = relative.getRoot() != null;
    for (Path part : relative) {
      escapes |= part.toString().equals("..");
    }
    Path file = model.resolveSibling(relative.normalize());
    if (!escapes && !Files.isRegularFile(file)) {
      throw Checks.invalid(
          "weights file %s is missing; copy it there, as %s needs it", file, model);
    }
    try {
      if (escapes
          || !file.toRealPath()
              .startsWith(model.toAbsolutePath().resolveSibling("").toRealPath())) {
        throw new IllegalArgumentException(
            ("%s has external data location '%s', which resolves outside the model directory; put the file itself, not a"
                    + " link, beside the model")
                .formatted(model, location));
      }
    } catch (IOException e) {
      throw createReadError(file, e);
    }
    return file;
  }

  private long parseByteCount(String digits) {
    if (!digits.matches("[0-9]{1,18}")) {
      throw OnnxModel.createFormatError(
          model, "external data offset and length must be 1 to 18 digits, got '" + digits + "'");
    }
    return Long.parseLong(digits);
  }

  private static IllegalArgumentException createReadError(Path file, IOException cause) {
    return new IllegalArgumentException("cannot read " + file + ": " + cause, cause);
  }
}
