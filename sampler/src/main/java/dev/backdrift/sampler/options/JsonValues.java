package dev.backdrift.sampler.options;

import static dev.backdrift.sampler.text.Checks.invalid;

import dev.backdrift.sampler.text.NameSuggestions;
import java.math.BigDecimal;
import java.util.List;

/** Converts options' values to and from the strings, numbers, booleans and lists of JSON. */
final class JsonValues {
  private JsonValues() {}

  /** JSON has no infinite numbers, so those become strings. */
  static Object encode(Object value) {
    return switch (value) {
      case Enum<?> constant -> constant.toString();
      case Double number when number.isInfinite() -> number.toString();
      case StepTable table -> table.toJson();
      case List<?> list -> list.stream().map(JsonValues::encode).toList();
      default -> value;
    };
  }

  static String toText(String name, Object json) {
    if (json instanceof String text) {
      return text;
    }
    throw createError(name, "a string", json);
  }

  static boolean toBoolean(String name, Object json) {
    if (json instanceof Boolean flag) {
      return flag;
    }
    throw createError(name, "true or false", json);
  }

  static long toInteger(String name, Object json, long min, long max) {
    if (json instanceof Number number
        && Double.isFinite(number.doubleValue())
        && new BigDecimal(number.toString()).compareTo(BigDecimal.valueOf(number.longValue())) == 0
        && number.longValue() >= min
        && number.longValue() <= max) {
      return number.longValue();
    }
    throw createError(name, "an integer from " + min + " to " + max, json);
  }

  static double toFiniteNumber(String name, Object json) {
    if (json instanceof Number number && Float.isFinite(number.floatValue())) {
      return number.doubleValue();
    }
    throw createError(name, "finite in float32", json);
  }

  static List<Double> toNumbers(String name, Object json, int minCount, int maxCount) {
    if (!(json instanceof List<?> list) || list.size() < minCount || list.size() > maxCount) {
      String count = minCount + (minCount < maxCount ? " or more" : "");
      throw createError(name, "a list of " + count + " numbers", json);
    }
    return list.stream()
        .map(element ->
            switch (element) {
              case Number number when !Double.isNaN(number.doubleValue()) -> number.doubleValue();
              case String text when text.matches("-?Infinity") -> Double.parseDouble(text);
              case null, default -> throw createError(name, "a list of numbers", json);
            })
        .toList();
  }

  static IllegalArgumentException createError(String name, String expected, Object json) {
    return invalid(
        "%s must be %s, got %.80s",
        name, expected, json instanceof String text ? NameSuggestions.quote(text) : json);
  }
}
