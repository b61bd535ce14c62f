package dev.backdrift.sampler.diffusers;

import static dev.backdrift.sampler.text.Checks.invalid;

import dev.backdrift.sampler.text.NameSuggestions;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A scheduler config that records the keys that were read. */
final class TrackedConfig {
  private static final int MAX_EDIT_DISTANCE = 2;
  private static final Pattern VERSION = Pattern.compile("(\\d{1,9})\\.(\\d{1,9})");

  private final Map<String, ? extends @Nullable Object> values;
  private final Set<String> readKeys = new LinkedHashSet<>();

  TrackedConfig(Map<String, ? extends @Nullable Object> values) {
    this.values = values;
  }

  boolean has(String key) {
    readKeys.add(key);
    return values.get(key) != null;
  }

  /** Unless all are present, none counts as read. */
  boolean hasAll(String... keys) {
    return Stream.of(keys).allMatch(key -> values.get(key) != null);
  }

  /** A null is false, as it is to Python. */
  boolean getBoolean(String key, boolean fallback) {
    return has(key)
        ? get(key, Boolean.class, "true or false")
        : fallback && !values.containsKey(key);
  }

  /** Python writes a bound that is switched off as an infinity. */
  double getNumber(String key, double fallback) {
    return !has(key) || Double.valueOf(fallback).equals(values.get(key))
        ? fallback
        : toFiniteNumber(key, values.get(key), "a finite number");
  }

  double getNumber(String key, double fallback, double min, double max) {
    double value = getNumber(key, fallback);
    if (!(value >= min && value <= max)) {
      throw createRangeError(key, "a number from " + min + " to " + max);
    }
    return value;
  }

  int getInteger(String key, int fallback, int min, int max) {
    if (!has(key)) {
      return fallback;
    }
    String expected = "an integer from " + min + " to " + max;
    double value = toFiniteNumber(key, values.get(key), expected);
    if (value != (int) value || value < min || value > max) {
      throw createRangeError(key, expected);
    }
    return (int) value;
  }

  String getString(String key, String fallback) {
    return has(key) ? get(key, String.class, "a string") : fallback;
  }

  /** The key's value, which must be one of the choices; the first applies when it is absent. */
  String getChoice(String key, String... choices) {
    String value = getString(key, choices[0]);
    if (!List.of(choices).contains(value)) {
      throw createRangeError(key, "one of " + String.join(", ", choices));
    }
    return value;
  }

  /** Whether {@code _diffusers_version} is present, and names this release or a later one. */
  boolean isVersionAtLeast(int major, int minor) {
    Matcher version = VERSION.matcher(getString("_diffusers_version", "0.0"));
    if (!version.lookingAt()) {
      throw createRangeError("_diffusers_version", "a version such as 0.35.2");
    }
    int savedMajor = Integer.parseInt(version.group(1));
    return savedMajor == major ? Integer.parseInt(version.group(2)) >= minor : savedMajor > major;
  }

  List<Double> getNumbers(String key) {
    String expected = "an array of finite numbers";
    List<?> elements = has(key) ? get(key, List.class, expected) : List.of();
    return elements.stream().map(element -> toFiniteNumber(key, element, expected)).toList();
  }

  private <T> T get(String key, Class<T> type, String expected) {
    Object value = values.get(key);
    if (value == null || !type.isInstance(value)) {
      throw createRangeError(key, expected);
    }
    return type.cast(value);
  }

  private double toFiniteNumber(String key, @Nullable Object value, String expected) {
    if (value instanceof Number number && Double.isFinite(number.doubleValue())) {
      return number.doubleValue();
    }
    throw createRangeError(key, expected);
  }

  /** Accepts keys that cannot change the result. */
  void ignore(String... keys) {
    readKeys.addAll(List.of(keys));
  }

  /** Refuses every key that was not read, unless it is private or switched off. */
  void rejectUnreadKeys() {
    for (String key : values.keySet()) {
      if (readKeys.contains(key)) {
        continue;
      }
      for (String valid : readKeys) {
        if (NameSuggestions.distance(key, valid) <= MAX_EDIT_DISTANCE) {
          throw NameSuggestions.unknown("scheduler setting", key, List.of(valid));
        }
      }
      Object value = values.get(key);
      if (!key.startsWith("_") && value != null && !value.equals(false)) {
        throw createUnsupportedError(key);
      }
    }
  }

  IllegalArgumentException createUnsupportedError(String key) {
    return invalid("scheduler setting %s is not supported", formatEntry(key));
  }

  private IllegalArgumentException createRangeError(String key, String expected) {
    return invalid(
        "scheduler setting %s is not supported; it must be %s", formatEntry(key), expected);
  }

  private String formatEntry(String key) {
    Object value = values.get(key);
    return "%s = %.60s".formatted(key, value instanceof String ? "\"" + value + "\"" : value);
  }
}
