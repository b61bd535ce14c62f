package dev.backdrift.analysis.experiment;

import dev.backdrift.sampler.Request;
import dev.backdrift.sampler.Sampler;
import java.util.List;
import java.util.SplittableRandom;

/** What the runs of one experiment share: a budget, threads, and a stream of seeds. */
final class ExperimentContext {

  static final List<String> RULES =
      List.of("ddpm", "simple", "ddpm-large", "mixed:0.5", "analytic-dpm", "exponential", "ddim");

  static final String SCHEDULE = "log-snr";

  /** Rows times steps times width in one run, at an effort of 1. */
  private static final double WORK = 4.2e8;

  private static final int MIN_ROWS = 16;

  private final double effort;
  private final int threads;
  private final SplittableRandom seeds;

  ExperimentContext(Experiment.Options options) {
    effort = options.effort();
    threads = options.threads();
    seeds = new SplittableRandom(options.seed());
  }

  /** Returns the rows that the budget allows, up to a count that is enough at an effort of 1. */
  int getRowBudget(double workPerRow, int maxRows) {
    return (int) Math.max(MIN_ROWS, effort * Math.min(maxRows, WORK / workPerRow));
  }

  long nextSeed() {
    return seeds.nextLong();
  }

  Request createRequest(Sampler sampler) {
    return sampler.request().seed(nextSeed()).threads(threads);
  }
}
