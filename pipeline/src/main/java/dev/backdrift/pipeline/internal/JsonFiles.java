package dev.backdrift.pipeline.internal;

import static dev.backdrift.pipeline.internal.FileErrors.createFileError;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.backdrift.pipeline.internal.RecordBinder.IgnoreUnknownKeys;
import dev.backdrift.pipeline.internal.RecordBinder.Range;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.StreamReadFeature;
import tools.jackson.core.TokenStreamLocation;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.core.json.JsonReadFeature;
import tools.jackson.jr.ob.JSON;

/** Reads and writes JSON documents. */
public final class JsonFiles {
  /** The size limit of one document. */
  public static final int MAX_BYTES = 16 << 20;

  private static final JSON CODEC =
      JSON.builder(
              JsonFactory.builder()
                  // Python writes infinities bare, and diffusers' configs hold them.
                  .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
                  .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
                  .streamReadConstraints(
                      StreamReadConstraints.builder().maxNestingDepth(32).build())
                  .build())
          .enable(JSON.Feature.PRETTY_PRINT_OUTPUT)
          .disable(JSON.Feature.USE_DEFERRED_MAPS)
          .build();

  private JsonFiles() {}

  /** The keys that begin every document that users store. */
  @IgnoreUnknownKeys
  private record Header(String format, @Range(min = 1) int formatVersion) {}

  /** Reads a file that holds one object, for {@link JsonValue#bind}. */
  public static JsonValue readObject(Path file) {
    long size = FileErrors.read(file, Files::size);
    if (size > MAX_BYTES) {
      throw createFileError(
          file, "has " + size + " bytes, above the limit of 16 MB for a JSON file");
    }
    return parseObject(file, FileErrors.read(file, Files::readAllBytes));
  }

  /** Reads a file, or returns an empty object if there is none. */
  public static JsonValue readObjectIfPresent(Path file) {
    return Files.exists(file) ? readObject(file) : new JsonValue(file.toString(), "", Map.of());
  }

  /**
   * Reads a {@link #createDocument}, and refuses another format or a version above {@code
   * maxVersion}.
   */
  public static JsonValue readDocument(Path file, String format, int maxVersion) {
    JsonValue json = readObject(file);
    if (!format.equals(json.get("format").value())) {
      throw createFileError(file, "is not a " + format + " file");
    }
    int version = json.bind(Header.class).formatVersion();
    if (version > maxVersion) {
      throw createFileError(
          file,
          "was written by a later release of Backdrift: format_version must be from 1 to %d, got %d; upgrade to read it"
              .formatted(maxVersion, version));
    }
    return json;
  }

  /** Parses one object; {@code file} is the source that errors name. */
  public static JsonValue parseObject(Path file, byte[] bytes) {
    try (JsonParser parser = CODEC.createParser(bytes)) {
      if (parser.nextToken() == null) {
        throw createFileError(file, "is empty, but should hold a JSON object");
      }
      Object value = CODEC.anyFrom(parser);
      if (!(value instanceof Map) || parser.nextToken() != null) {
        throw createFileError(file, "should hold one JSON object, {...}, and nothing else");
      }
      return new JsonValue(file.toString(), "", value);
    } catch (JacksonException e) {
      TokenStreamLocation at = e.getLocation();
      String where =
          at == null ? "" : " at line " + at.getLineNr() + ", column " + at.getColumnNr();
      String why =
          String.valueOf(e.getOriginalMessage()).split("\n| \\((?:start|not rec|for )", 2)[0];
      throw new IllegalArgumentException(file + ": is not valid JSON" + where + ": " + why, e);
    }
  }

  /** Returns the text of maps, lists, strings and numbers, ending in a line break. */
  public static byte[] encodeIndented(Map<String, ?> object) {
    return (CODEC.asString(object) + "\n").getBytes(UTF_8);
  }

  /**
   * Returns a file's new content: indented, or compact if only that is within {@link #MAX_BYTES}.
   *
   * @throws IllegalArgumentException if the content would be too large to read back
   */
  public static byte[] encodeReadable(Path file, Map<String, ?> object) {
    byte[] indented = encodeIndented(object);
    byte[] content =
        indented.length <= MAX_BYTES
            ? indented
            : CODEC.without(JSON.Feature.PRETTY_PRINT_OUTPUT).asBytes(object);
    if (content.length > MAX_BYTES) {
      throw createFileError(
          file,
          "would grow to %d bytes, above the limit of %d for a JSON file, so it was not written"
              .formatted(content.length, MAX_BYTES));
    }
    return content;
  }

  /** Starts a document that users will store, with the header that {@link #readDocument} checks. */
  public static Map<String, Object> createDocument(String format, int version) {
    Map<String, Object> document = new LinkedHashMap<>();
    document.put("format", format);
    document.put("format_version", version);
    return document;
  }
}
