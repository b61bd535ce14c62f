package dev.backdrift.pipeline.report;

import java.util.Optional;

/**
 * How closely an engine gives the outputs that the training framework saved in {@code
 * probe.safetensors}. Immutable.
 *
 * @param rows the rows that were tested: those whose tokens share one time, if there are any
 * @param difference the largest absolute difference; NaN if the engine's output was
 * @param scale the largest magnitude among the saved outputs
 * @param tolerance the largest difference that rounding explains, as a fraction of the scale
 * @param failure if the difference is larger, an error message with the likely cause
 */
public record ForwardPassCheck(
    int rows, double difference, double scale, double tolerance, Optional<String> failure) {
  /** The tolerance for a network that computes in float32. */
  public static final double TOLERANCE = 1e-4;

  /** Returns whether the difference is within the tolerance. */
  public boolean agrees() {
    return failure.isEmpty();
  }
}
