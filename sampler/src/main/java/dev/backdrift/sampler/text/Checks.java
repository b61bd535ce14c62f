package dev.backdrift.sampler.text;

import java.util.Locale;

/** Argument checks that throw {@link IllegalArgumentException}, formatted in the root locale. */
@SuppressWarnings("AnnotateFormatMethod") // Error Prone's annotations are not a dependency.
public final class Checks {
  private Checks() {}

  /** Throws unless {@code condition} is true. It boxes its arguments, so hot paths avoid it. */
  public static void require(boolean condition, String format, Object... arguments) {
    if (!condition) {
      throw invalid(format, arguments);
    }
  }

  /** Throws unless {@code min <= value <= max}, and otherwise allocates nothing. */
  public static void requireInRange(String name, long value, long min, long max) {
    if (value < min || value > max) {
      throw invalid("%s must be from %d to %d, got %d", name, min, max, value);
    }
  }

  /** Returns the exception for an invalid argument. */
  public static IllegalArgumentException invalid(String format, Object... arguments) {
    return new IllegalArgumentException(String.format(Locale.ROOT, format, arguments));
  }
}
