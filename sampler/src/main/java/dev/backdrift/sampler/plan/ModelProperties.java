package dev.backdrift.sampler.plan;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.sampler.process.OutputType;
import dev.backdrift.sampler.process.TimestepEncoder;
import java.util.OptionalDouble;

/**
 * The properties of a model that planning depends on.
 *
 * @param supportsGuidance whether it has an input value that means no condition
 * @param startDeviation replaces that of the grid
 * @param noiseDeviation of all noise, as in training
 * @param knownClean whether it was trained with known cells written in without noise
 * @param tokenTimes whether the network has a time for each token
 * @param multinomial whether some columns are classes that are drawn, and not diffused as numbers
 */
public record ModelProperties(
    SchedulerDefinition scheduler,
    TimestepEncoder timestepEncoder,
    boolean varianceHead,
    boolean supportsGuidance,
    OptionalDouble startDeviation,
    double noiseDeviation,
    boolean knownClean,
    boolean tokenTimes,
    boolean multinomial) {
  public ModelProperties {
    require(
        noiseDeviation >= 1e-6 && noiseDeviation <= 1e6,
        "noise_std must be from 1e-6 to 1e6, got %s",
        noiseDeviation);
    if (noiseDeviation != 1 && scheduler.network().output() instanceof OutputType.Score) {
      throw invalid(
          "noise_std must be 1 with prediction_type score, got %s; export the predicted noise"
              + " instead",
          noiseDeviation);
    }
    double deviation = startDeviation.orElse(1);
    require(
        deviation >= 0 && Float.isFinite((float) deviation),
        "start_std must be finite and not negative, got %s",
        deviation);
  }
}
