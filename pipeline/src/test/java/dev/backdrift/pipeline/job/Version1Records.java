package dev.backdrift.pipeline.job;

import dev.backdrift.pipeline.internal.JsonFiles;
import dev.backdrift.pipeline.internal.JsonValue;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** Rewrites a current job record in the format of release 0.2.0. */
public final class Version1Records {
  private Version1Records() {}

  /** Rewrites {@code file} without the settings that were added since, and returns its text. */
  public static String downgrade(Path file) throws IOException {
    JsonValue json = JsonFiles.readObject(file);
    Map<String, Object> record = json.toMap();
    Map<String, Object> notes = json.get("notes").toMap();
    Map<String, Object> settings = json.get("settings").toMap();
    notes.put("defaults", "0.2.0");
    settings.keySet().removeAll(List.of("scaling precision", "choice of int16 layers"));
    record.keySet().removeAll(List.of("options", "requested_options"));
    record.putAll(
        Map.of("format_version", 1, "version", "0.2.0", "notes", notes, "settings", settings));
    return Files.readString(Files.write(file, JsonFiles.encodeIndented(record)));
  }
}
