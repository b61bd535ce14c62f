package dev.backdrift.pipeline;

import dev.backdrift.sampler.text.NameSuggestions;
import java.util.Arrays;
import java.util.Locale;

/** The arithmetic of a network's layers. */
public enum Precision {
  /** The default, on any engine. */
  FLOAT32,

  /**
   * 16-bit integers with exact sums, on the native engine. Layers stay in float32 where they are no
   * faster so, or where a trial at load shows that they need it.
   */
  INT16;

  /** Reads a name in any letter case. */
  public static Precision parse(String name) {
    for (Precision precision : values()) {
      if (precision.name().equalsIgnoreCase(name.strip())) {
        return precision;
      }
    }
    throw NameSuggestions.unknown(
        "precision", name, Arrays.stream(values()).map(Precision::toString).toList());
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
