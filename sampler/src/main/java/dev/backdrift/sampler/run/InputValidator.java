package dev.backdrift.sampler.run;

import static dev.backdrift.sampler.text.Checks.invalid;

import dev.backdrift.sampler.data.Classes;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.text.NameSuggestions;
import org.jspecify.annotations.Nullable;

/**
 * The values that an input may hold.
 *
 * @param condition null for a state, which may hold any number
 * @param allowsMissing whether NaN is allowed, as the mark of an unknown value
 */
public record InputValidator(
    String name, int width, Signature.@Nullable Condition condition, boolean allowsMissing) {
  /** Floats hold every integer below this exactly. */
  private static final int MAX_EXACT_INTEGER = 1 << 24;

  public InputValidator(String name, Signature.Condition condition) {
    this(name, condition.width(), condition, false);
  }

  public void requireWidth(int length) {
    if (length != width) {
      throw invalid("%s takes %d values for a row, got %d", name, width, length);
    }
  }

  public void checkRow(float[] row) {
    requireWidth(row.length);
    for (float value : row) {
      if (!allows(value, null)) {
        throw createException(value, null, InputBuffer.ALL_ROWS);
      }
    }
  }

  public boolean allows(float value, @Nullable Classes classes) {
    return findViolation(value, classes).isEmpty();
  }

  public IllegalArgumentException createException(
      float value, @Nullable Classes classes, long row) {
    return invalid(
        "%s is %s%s, but must be %s",
        name,
        value == (int) value ? Integer.toString((int) value) : Float.toString(value),
        row == InputBuffer.ALL_ROWS ? "" : " for row " + row,
        findViolation(value, classes));
  }

  public int getLabelIndex(String label, @Nullable Classes labels) {
    if (labels == null || width != 1) {
      throw invalid(
          "%s must be numeric, as the model has no labels for it, got %s",
          name, NameSuggestions.quote(label));
    }
    return labels.indexOf(label);
  }

  private String findViolation(float value, @Nullable Classes classes) {
    if (!Float.isFinite(value)) {
      return allowsMissing && Float.isNaN(value) ? "" : "finite";
    }
    if (classes != null && !classes.isValidIndex(value)) {
      return "a class from 0 to " + (classes.size() - 1);
    }
    if (condition == null) {
      return "";
    }
    if (!condition.inRange(value)) {
      return condition.range();
    }
    if (condition.whole() && (value != (int) value || Math.abs(value) >= MAX_EXACT_INTEGER)) {
      return "an integer of magnitude below " + MAX_EXACT_INTEGER;
    }
    return "";
  }
}
