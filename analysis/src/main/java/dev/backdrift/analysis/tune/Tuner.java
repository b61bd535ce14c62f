package dev.backdrift.analysis.tune;

import dev.backdrift.analysis.compare.Comparison;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Fits a plan's levels and coefficients to one model. One thread describes and runs it; the
 * denoiser stays the caller's. Without a time limit, the result depends on the seed alone.
 *
 * {@snippet :
 * TuningResult result = Tuner.of(Comparison.of(denoiser).input("label", 1).seed(1)).run();
 * SamplingOptions plan = result.selected().orElseThrow().options();
 * Sampler sampler = denoiser.sampler().options(plan).build();
 * }
 */
public final class Tuner {
  /** The most steps in a fitted plan. */
  public static final int MAX_STEPS = 64;

  /** Is told how far each phase has come, from any thread, but by one at a time. */
  @FunctionalInterface
  public interface Listener {
    /**
     * Takes counts of rows times model calls. The total is an estimate, and constant in a phase.
     */
    void update(String phase, long done, long total);
  }

  final Comparison comparison;
  @Nullable Integer calls;
  @Nullable Duration timeLimit;
  Listener listener = (_, _, _) -> {};

  private Tuner(Comparison comparison) {
    this.comparison = comparison;
  }

  /**
   * Starts describing a tuning. The comparison gives the inputs, the target quality, the guidance,
   * the reference, the named rules to beat, the seed and the threads. It must have no data.
   */
  public static Tuner of(Comparison comparison) {
    return new Tuner(comparison);
  }

  /**
   * Finds the best plan of at most this many model calls, in place of the fewest calls that reach
   * the target. A guided step is two calls.
   */
  public Tuner calls(int count) {
    calls = count;
    return this;
  }

  /** Ends the tuning after about this long, with the best plan that was validated by then. */
  public Tuner timeLimit(Duration limit) {
    if (!limit.isPositive()) {
      throw new IllegalArgumentException("the time limit must be positive, got " + limit);
    }
    timeLimit = limit;
    return this;
  }

  /** Reports progress. */
  public Tuner listener(Listener progress) {
    listener = progress;
    return this;
  }

  /** Runs the tuning. */
  public TuningResult run() {
    return new TuningRun(this).run();
  }
}
