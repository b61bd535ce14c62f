package dev.backdrift.nativescore.data;

import dev.backdrift.sampler.model.UnsupportedModelException;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Checks that reject a model for the native engine. The interpreter adds the node's name. */
@SuppressWarnings("AnnotateFormatMethod") // Error Prone's annotations are not a dependency.
public final class Unsupported {
  public static final String MIXES_ROWS =
      "the operation mixes rows along the batch axis, but rows must be independent";

  public static final String BATCH_SIZE =
      "the result depends on the batch size, but must be equal for all batch sizes";

  private Unsupported() {}

  /** Refuses the model unless {@code condition} is true. */
  public static void require(boolean condition, String reason) {
    if (!condition) {
      throw refuse(reason);
    }
  }

  /** As {@link #require(boolean, String)}, with a reason that is formatted only on failure. */
  public static void require(boolean condition, String format, Object... arguments) {
    if (!condition) {
      throw refuse(String.format(Locale.ROOT, format, arguments));
    }
  }

  /** Returns {@code value}, and refuses the model if that is null. */
  public static <T> T requirePresent(@Nullable T value, String format, Object... arguments) {
    if (value == null) {
      throw refuse(String.format(Locale.ROOT, format, arguments));
    }
    return value;
  }

  /** Refuses the model unless {@code actual == expected}. */
  public static void requireEqual(String name, long actual, long expected) {
    require(actual == expected, "%s must be %d, got %d", name, expected, actual);
  }

  /** Refuses the model unless {@code value} is from {@code min} to {@code max}, inclusive. */
  public static void requireInRange(String name, double value, long min, long max) {
    if (!(value >= min && value <= max)) {
      throw refuse("%s must be from %d to %d, got %d".formatted(name, min, max, (long) value));
    }
  }

  /** Refuses the model if {@code size} exceeds one of the engine's limits. */
  public static void requireAtMost(String name, double size, long limit) {
    if (!(size <= limit)) {
      throw refuse(
          "%s is too large: %d, above the limit of %d".formatted(name, (long) size, limit));
    }
  }

  /** Returns the only exception after which another engine is tried. */
  public static UnsupportedModelException refuse(String reason) {
    return new UnsupportedModelException(reason);
  }
}
