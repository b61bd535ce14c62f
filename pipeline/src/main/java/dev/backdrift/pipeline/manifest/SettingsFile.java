package dev.backdrift.pipeline.manifest;

import dev.backdrift.pipeline.internal.JsonFiles;
import dev.backdrift.pipeline.internal.JsonValue;
import dev.backdrift.pipeline.io.AtomicFiles;
import dev.backdrift.sampler.Schedule;
import dev.backdrift.sampler.data.Sha256;
import dev.backdrift.sampler.options.SamplingOptions;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A {@code backdrift.json} as it was parsed, for its hashes and for rewriting its defaults.
 * Immutable. The file need not exist.
 */
public record SettingsFile(Path path, JsonValue json) {
  private static final String DEFAULTS = "defaults";
  private static final String RUN = "run";

  static SettingsFile read(Path path) {
    return new SettingsFile(path, JsonFiles.readObjectIfPresent(path));
  }

  /**
   * Returns the hash for job records. It ignores whitespace, key order and the spelling of numbers,
   * and omits the options, which a plan's fingerprint covers.
   */
  public String computeHash() {
    Map<String, Object> content = getNonNullMembers(json);
    content.keySet().removeAll(List.of(DEFAULTS, RUN));
    return new Sha256().add(toCanonicalText(content)).hex();
  }

  /** Stored hashes depend on this text, so it does not come from a JSON library's formatter. */
  private static String toCanonicalText(@Nullable Object value) {
    return switch (value) {
      case Map<?, ?> object ->
          object.entrySet().stream()
              .filter(member -> member.getValue() != null)
              .map(member ->
                  toCanonicalText(member.getKey()) + ":" + toCanonicalText(member.getValue()))
              .sorted()
              .collect(Collectors.joining(",", "{", "}"));
      case List<?> array ->
          array.stream()
              .map(SettingsFile::toCanonicalText)
              .collect(Collectors.joining(",", "[", "]"));
      case String text -> '"' + text.replace("\\", "\\\\").replace("\"", "\\\"") + '"';
      case Number number -> Double.toString(number.doubleValue());
      case null, default -> String.valueOf(value);
    };
  }

  /** Replaces the default options, and the default precision unless it is null. */
  public void saveDefaults(
      SamplingOptions options, @Nullable String precision, boolean hasRunFile) {
    AtomicFiles.write(path, encodeWithDefaults(options, precision, hasRunFile));
  }

  /** Throws if {@link #saveDefaults} would, for options with the longest names. */
  public void requireWritable(boolean hasRunFile) {
    AtomicFiles.resolveTarget(path);
    var longest =
        new SamplingOptions(
            Map.of("rule", "euler-ancestral", "steps", Schedule.MAX_LEVELS, "spacing", "trailing"));
    var _ = encodeWithDefaults(longest, "float32", hasRunFile);
  }

  private byte[] encodeWithDefaults(
      SamplingOptions options, @Nullable String precision, boolean hasRunFile) {
    JsonValue current = JsonFiles.readObjectIfPresent(path);
    Map<String, Object> content = getNonNullMembers(current);
    if (hasRunFile) {
      content.putIfAbsent(RUN, content.getOrDefault(DEFAULTS, Map.of()));
    }
    Map<String, Object> defaults = new LinkedHashMap<>(options.values());
    Optional.ofNullable(precision)
        .or(() -> current.get(DEFAULTS).get(ModelSettings.PRECISION).parseString(name -> name))
        .ifPresent(name -> defaults.put(ModelSettings.PRECISION, name));
    content.put(DEFAULTS, defaults);
    // Refuses options that the next load would refuse.
    var _ = ModelSettings.parseOptions(new JsonValue(path.toString(), DEFAULTS, defaults));
    return JsonFiles.encodeReadable(path, content);
  }

  static Map<String, Object> getNonNullMembers(JsonValue object) {
    Map<String, Object> members = object.toMap();
    members.values().removeIf(Objects::isNull);
    return members;
  }
}
