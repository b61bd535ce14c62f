package dev.backdrift.spark;

import static dev.backdrift.sampler.options.SamplingOption.REDRAW_INVALID;

import dev.backdrift.pipeline.Precision;
import dev.backdrift.sampler.options.SamplingOptions;
import java.io.Serializable;
import java.util.UUID;
import org.apache.spark.broadcast.Broadcast;

/**
 * What an executor needs to build the driver's sampler.
 *
 * @param job names one call of {@code sample}
 * @param model names the application, the files' contents, the engine and the precision
 * @param settings supplies what is not data: a custom rule, a calibration or a noise source
 * @param options as the driver resolved them
 * @param plan the fingerprint of the driver's plan
 */
record SparkTaskSpec(
    UUID job,
    Broadcast<ModelFiles> files,
    String model,
    String engine,
    Precision precision,
    SparkSampler.Settings settings,
    SamplingOptions options,
    String plan)
    implements Serializable {
  boolean redraws() {
    return options.get(REDRAW_INVALID, false);
  }
}
