package dev.backdrift.pipeline.job;

import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.sampler.data.Sha256;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Hashes the files that a shared library may read from its model directory. It does not say which
 * hold its weights, so all count but the settings, which have their own hashes, and files that
 * change as jobs run.
 */
final class LibraryDataFiles {
  /** Starts the key of each of the directory's entries in a record's settings. */
  private static final String KEY_PREFIX = "model file ";

  private static final Pattern IGNORED_NAME =
      Pattern.compile("\\..*|.*\\.(partial|log|md)|nohup\\.out|slurm-.*\\.out");

  private LibraryDataFiles() {}

  /** Returns a hash for each entry of the model directory; none unless a library runs the model. */
  static Map<String, String> hashAll(Pipeline model) {
    Map<String, String> hashes = new TreeMap<>();
    if (!model.engine().equals("library")) {
      return hashes;
    }
    Path directory = Path.of(model.name());
    List<Path> hashedElsewhere = model.files();
    try (Stream<Path> entries = Files.list(directory)) {
      for (Path entry : entries.filter(path -> !hashedElsewhere.contains(path)).toList()) {
        List<Path> files = listDataFiles(entry);
        Sha256 hash = new Sha256();
        files.forEach(
            file -> FileErrors.read(file, hash.add(entry.relativize(file).toString())::addFile));
        if (!files.isEmpty()) {
          hashes.put(KEY_PREFIX + entry.getFileName(), hash.hex());
        }
      }
      return hashes;
    } catch (IOException e) {
      throw FileErrors.createReadError(directory, e);
    }
  }

  private static List<Path> listDataFiles(Path entry) throws IOException {
    if (IGNORED_NAME.matcher(entry.getFileName().toString()).matches()
        || !Files.isReadable(entry)) {
      return List.of();
    }
    if (!Files.isDirectory(entry)) {
      boolean isJobFile =
          JobRecord.isRecord(JobRecord.beside(entry))
              || (entry.toString().endsWith(".json") && JobRecord.isRecord(entry));
      return Files.isRegularFile(entry) && !isJobFile ? List.of(entry) : List.of();
    }
    List<Path> files = new ArrayList<>();
    try (Stream<Path> children = Files.list(entry)) {
      for (Path child : children.sorted().toList()) {
        files.addAll(listDataFiles(child));
      }
    }
    return List.copyOf(files);
  }

  /** Returns whether {@link #requireUnchanged} compares this setting. */
  static boolean isKey(String key) {
    return key.startsWith(KEY_PREFIX);
  }

  /** Refuses to resume a job if an entry that it recorded has changed. New entries do not count. */
  static void requireUnchanged(Path job, JobRecord stored, JobRecord current) {
    for (String key : stored.settings().keySet()) {
      if (isKey(key) && !Objects.equals(stored.settings().get(key), current.settings().get(key))) {
        throw FileErrors.createFileError(
            job,
            "was sampled before the %s changed, which the library may read; restore that file to resume, or delete this output to start again"
                .formatted(key));
      }
    }
  }
}
