package dev.backdrift.sampler.data;

import dev.backdrift.sampler.text.NameSuggestions;
import java.io.Serializable;
import java.text.Normalizer;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;

/**
 * The names of a categorical column's classes, or of a label's. In a row of floats, a class is its
 * index in this list. The empty name is the class of a missing cell. Immutable.
 */
public final class Classes implements Serializable {
  /** What {@link #find} gives for a name that is no class. */
  public static final int NONE = -1;

  /** pandas writes 3 as 3.0 once its column has a missing value. */
  private static final Pattern INTEGER_WITH_POINT = Pattern.compile("^(-?\\d+)\\.0+$");

  private final List<String> names;
  private final Map<String, Integer> exact = new HashMap<>();
  private final Map<String, Integer> normalized = new HashMap<>();

  private Classes(List<String> names) {
    this.names = List.copyOf(names);
    if (names.isEmpty()) {
      throw new IllegalArgumentException("classes must have at least 1 name, got 0");
    }
    for (String name : this.names) {
      int index = exact.size();
      if (exact.put(name, index) != null) {
        throw new IllegalArgumentException("the class '" + name + "' is listed twice");
      }
      normalized.merge(normalizeName(name), index, (_, _) -> NONE);
    }
  }

  /** Returns the classes with these names, in the model's order. */
  public static Classes of(List<String> names) {
    return new Classes(names);
  }

  /** Returns the names, in the model's order. */
  public List<String> names() {
    return names;
  }

  /** Returns how many classes there are. */
  public int size() {
    return names.size();
  }

  /** Returns the name of a value from a row. */
  public String getName(float value) {
    if (!isValidIndex(value)) {
      throw new IllegalArgumentException(
          "class index must be an integer from 0 to " + (size() - 1) + ", got " + value);
    }
    return names.get((int) value);
  }

  /** Returns whether a value from a row is a class. */
  public boolean isValidIndex(float value) {
    return value >= 0 && value < (float) size() && value == (float) (int) value;
  }

  /**
   * Returns a name's class, or {@link #NONE}. Padding and letter case do not count, unless they
   * tell two classes apart. A name that is spelt exactly is found with no allocation.
   */
  public int find(String name) {
    Integer index = exact.get(name);
    return index != null ? index : normalized.getOrDefault(normalizeName(name), NONE);
  }

  /**
   * Returns a name's class.
   *
   * @throws IllegalArgumentException with the nearest name, if there is none
   */
  public int indexOf(String name) {
    int index = find(name);
    if (index == NONE) {
      throw NameSuggestions.unknown("class", name, names);
    }
    return index;
  }

  /** Returns the class of a missing cell, or {@link #NONE}. */
  public int missingIndex() {
    return exact.getOrDefault("", NONE);
  }

  private static String normalizeName(String name) {
    String plain = Normalizer.normalize(name, Normalizer.Form.NFKC).strip();
    return INTEGER_WITH_POINT.matcher(plain).replaceFirst("$1").toUpperCase(Locale.ROOT);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Classes classes && names.equals(classes.names);
  }

  @Override
  public int hashCode() {
    return names.hashCode();
  }

  @Override
  public String toString() {
    return names.toString();
  }
}
