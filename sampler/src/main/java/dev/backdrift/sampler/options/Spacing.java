package dev.backdrift.sampler.options;

import dev.backdrift.sampler.text.NameSuggestions;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** Which of a schedule's N levels a plan of S steps visits. */
public enum Spacing {
  /** The config's own, unless that starts too low or is unsafe. It applies when none is named. */
  AUTO,
  /** Level {@code floor(i N / S)}. */
  EVEN,
  /** {@link #EVEN} plus the config's {@code steps_offset}. */
  EVEN_OFFSET,
  /** diffusers' {@code leading}. */
  LEADING,
  /** diffusers' {@code trailing}. */
  TRAILING,
  /** diffusers' {@code linspace}. */
  LINSPACE,
  /** Even in {@code sigma^(1/7)}, after Karras et al. */
  KARRAS,
  /** Even in the logarithm of the signal-to-noise ratio. */
  LOG_SNR,
  /** Like {@code trailing}, but from the highest level whose step is safe. */
  HIGHEST,
  /** Analytic-DPM's optimal trajectory, which needs a calibration. */
  OPTIMAL,
  /** The shifted grid of a flow's config. It is valid only for a model that has one. */
  SHIFTED,
  /** Euler's {@code log_linear} interpolation. It is valid only for a config that has it. */
  LOG_LINEAR,
  /** Reported by a plan whose levels the caller listed; no option can have this value. */
  LISTED;

  /** Returns the names of the spacings that do not depend on a particular config. */
  public static List<String> listNames() {
    return Arrays.stream(values())
        .filter(spacing -> spacing != SHIFTED && spacing != LOG_LINEAR && spacing != LISTED)
        .map(Spacing::toString)
        .toList();
  }

  /** Reads a name in any letter case. */
  public static Spacing parse(String name) {
    for (Spacing spacing : values()) {
      if (spacing != LISTED && spacing.toString().equalsIgnoreCase(name.strip())) {
        return spacing;
      }
    }
    throw NameSuggestions.unknown("spacing", name, listNames());
  }

  static Spacing parseTimestepSpacing(String parameter, String name) {
    if (!List.of("leading", "trailing", "linspace").contains(name)) {
      throw JsonValues.createError(parameter, "leading, trailing or linspace", name);
    }
    return parse(name);
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
