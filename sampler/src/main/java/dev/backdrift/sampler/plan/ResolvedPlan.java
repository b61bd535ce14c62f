package dev.backdrift.sampler.plan;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import dev.backdrift.sampler.process.NoiseProcess;
import dev.backdrift.sampler.rules.ModelCall;
import dev.backdrift.sampler.theory.NoiseMatching;
import java.util.List;
import java.util.Optional;

/**
 * A run in levels and coefficients, in double and at scale 1.
 *
 * @param options give this plan again, and leave nothing to a default
 * @param levels the level at which each step starts, and last the one that the run ends on
 * @param steps the model calls of each step
 * @param firstDraw the number of the first draw, if the start comes from the caller
 * @param outputScale the factor on the last state
 * @param returnsState whether the output is the process's state, from which another run can start
 */
public record ResolvedPlan(
    SamplingOptions options,
    NoiseProcess process,
    Spacing spacing,
    List<Level> levels,
    List<List<ModelCall>> steps,
    double startDeviation,
    boolean needsStart,
    long firstDraw,
    double outputScale,
    boolean returnsState,
    Guidance guidance,
    Conditioning conditioning,
    Optional<NoiseMatching.Result> matching,
    boolean safe,
    List<String> notes) {
  /** The scale of the output, which under matching stands for the target level. */
  double endScale() {
    return matching.map(NoiseMatching.Result::target).orElse(levels.getLast()).scale();
  }
}
