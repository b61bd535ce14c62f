package dev.backdrift.sampler.plan;

import static dev.backdrift.sampler.options.SamplingOption.GUIDANCE;
import static dev.backdrift.sampler.options.SamplingOption.GUIDANCE_INTERVAL;
import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;
import static dev.backdrift.sampler.text.ParameterizedName.formatNumber;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.rules.ModelCall;
import java.util.List;

/** Classifier-free guidance, at the times strictly between two. */
public record Guidance(double weight, double low, double high) {
  /** Times this close, relative to their size, differ by rounding alone. */
  private static final double RELATIVE_TOLERANCE = 1e-7;

  static Guidance resolve(
      SamplingOptions options, ModelProperties properties, List<ModelCall> calls) {
    double weight = options.get(GUIDANCE, 1.0);
    List<Double> interval =
        options.get(GUIDANCE_INTERVAL, List.of(Double.NEGATIVE_INFINITY, Double.POSITIVE_INFINITY));
    double low = interval.getFirst();
    double high = interval.getLast();
    require(
        weight == 1 || properties.supportsGuidance(),
        "guidance %s needs the input value that means no condition; give it in"
            + " backdrift.json, as in {\"unconditional\": {\"label\": 10}}",
        weight);
    // No time lies beyond an end of the process, so an interval that reaches one includes it.
    double top = properties.scheduler().process().top().time();
    double bottom = properties.scheduler().process().level(0).time();
    boolean reachesLowEnd = low <= Math.min(top, bottom) * (1 + RELATIVE_TOLERANCE);
    Guidance guidance =
        new Guidance(
            weight,
            reachesLowEnd ? Double.NEGATIVE_INFINITY : low,
            high >= Math.max(top, bottom) ? Double.POSITIVE_INFINITY : high);
    boolean limited = low != Double.NEGATIVE_INFINITY || high != Double.POSITIVE_INFINITY;
    require(
        !limited || guidance.weight != 1,
        "guidance_interval %s needs a guidance other than 1",
        interval);
    if (limited
        && !calls.isEmpty()
        && calls.stream().noneMatch(call -> guidance.appliesAt(call.transition().from()))) {
      throw invalid(
          "the guidance interval from %s to %s holds no model call; their times run from %s to %s, and the lower bound comes first",
          formatNumber(low),
          formatNumber(high),
          calls.getFirst().transition().from().formatTime(),
          calls.getLast().transition().from().formatTime());
    }
    return guidance;
  }

  boolean appliesAt(Level level) {
    double tolerance = RELATIVE_TOLERANCE * Math.abs(level.time());
    return weight != 1 && level.time() - tolerance > low && level.time() + tolerance < high;
  }
}
