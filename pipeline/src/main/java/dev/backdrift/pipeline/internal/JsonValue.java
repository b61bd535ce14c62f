package dev.backdrift.pipeline.internal;

import dev.backdrift.sampler.text.NameSuggestions;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A parsed JSON value with its file and key path, which every error names. Immutable. As a record
 * component it defers binding, for a key that has several forms or that depends on the graph.
 *
 * @param value maps, lists, strings, numbers and booleans; null if the key is absent or null
 */
public record JsonValue(String source, String path, @Nullable Object value) {

  /** Binds this value to a type, by the rules of {@link RecordBinder}. */
  public <T> T bind(Class<T> type) {
    return type.cast(RecordBinder.bind(this, type, null));
  }

  /** Returns a member of this object. The member may be absent, and so may the object. */
  public JsonValue get(String key) {
    return new JsonValue(source, path.isEmpty() ? key : path + "." + key, asMap().get(key));
  }

  /** Returns a copy of this object's members, in the file's order; none if it is absent. */
  public Map<String, Object> toMap() {
    return new LinkedHashMap<>(asMap());
  }

  /** Returns this array's elements; none if it is absent. */
  public List<JsonValue> elements() {
    if (value instanceof List<?> list) {
      return IntStream.range(0, list.size())
          .mapToObj(index -> new JsonValue(source, path + "[" + index + "]", list.get(index)))
          .toList();
    }
    if (value != null) {
      throw mismatchError("an array");
    }
    return List.of();
  }

  /** Refuses a key of this object that is not in {@code validKeys}, and names the nearest. */
  public void requireKeysIn(Collection<String> validKeys) {
    asMap().keySet().forEach(key -> requireName("key", key, validKeys));
  }

  /** Refuses a {@code name} that is not in {@code validNames}, and names the nearest. */
  public void requireName(String kind, String name, Collection<String> validNames) {
    if (!validNames.contains(name)) {
      throw new IllegalArgumentException(
          source
              + (path.isEmpty() ? ": " : ": in '" + path + "', ")
              + NameSuggestions.unknown(kind, name, validNames).getMessage());
    }
  }

  /** Runs a conversion of this value, and adds the file and the key path to its errors. */
  public <T> T convert(Supplier<T> conversion) {
    try {
      return conversion.get();
    } catch (IllegalArgumentException e) {
      throw invalidError(e);
    }
  }

  /** Converts this string, unless it is absent. */
  public <T> Optional<T> parseString(Function<String, T> parser) {
    return Optional.ofNullable(value)
        .map(_ -> bind(String.class))
        .map(text -> convert(() -> parser.apply(text)));
  }

  /** Returns an error that names the file and the key path, followed by {@code problem}. */
  public IllegalArgumentException error(String problem) {
    return new IllegalArgumentException(
        source + (path.isEmpty() ? ": " : ": '" + path + "' ") + problem);
  }

  /** Returns the error for a value that is not {@code expected}, such as "a string". */
  public IllegalArgumentException mismatchError(String expected) {
    String actual =
        switch (value) {
          case null -> "missing";
          case String text -> "the string " + NameSuggestions.quote(text);
          case Map<?, ?> _ -> "an object";
          case List<?> list -> "an array of length " + list.size();
          default -> value.toString();
        };
    return error("must be " + expected + ", but it is " + actual);
  }

  IllegalArgumentException invalidError(IllegalArgumentException cause) {
    return error("is invalid: " + cause.getMessage());
  }

  @SuppressWarnings("unchecked") // The keys of a JSON object are strings.
  Map<String, Object> asMap() {
    if (value != null && !(value instanceof Map)) {
      throw mismatchError("an object");
    }
    return value == null ? Map.of() : (Map<String, Object>) value;
  }
}
