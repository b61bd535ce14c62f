package dev.backdrift.sampler.text;

import java.math.BigDecimal;
import java.util.Arrays;
import java.util.Locale;

/** A setting written as {@code NAME[:NUMBER,...]}. */
public final class ParameterizedName {
  private final String kind;
  private final String text;
  private final String[] parts;

  public ParameterizedName(String kind, String text) {
    this.kind = kind;
    this.text = text;
    this.parts = text.strip().split(":", 2);
  }

  public String name() {
    return parts[0].toLowerCase(Locale.ROOT);
  }

  private boolean hasNumbers() {
    return parts.length > 1;
  }

  public double[] numbers() {
    try {
      return hasNumbers()
          ? Arrays.stream(parts[1].split(",", -1)).mapToDouble(Double::parseDouble).toArray()
          : new double[0];
    } catch (NumberFormatException e) {
      throw new IllegalArgumentException(kind + " '" + text + "': numbers must follow ':'", e);
    }
  }

  public double[] numbers(int count) {
    double[] numbers = numbers();
    if (numbers.length != count) {
      throw new IllegalArgumentException(
          "%s '%s': %s takes %d number%s after ':'"
              .formatted(kind, text, name(), count, count == 1 ? "" : "s"));
    }
    return numbers;
  }

  public double[] numbersOr(double... defaults) {
    return hasNumbers() ? numbers(defaults.length) : defaults;
  }

  /** Returns the value, after checking that the text has no numbers. */
  public <T> T bare(T value) {
    numbers(0);
    return value;
  }

  /** A number as a setting would have it. */
  public static String formatNumber(double number) {
    return Double.isFinite(number)
        ? BigDecimal.valueOf(number).stripTrailingZeros().toPlainString()
        : Double.toString(number);
  }
}
