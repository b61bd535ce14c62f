package dev.backdrift.sampler.diffusers;

import static dev.backdrift.sampler.diffusers.FlowMatchSigmas.applyShift;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.process.FlowProcess;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The levels of DPM-Solver and UniPC under {@code use_flow_sigmas}. Before the shift, they are S +
 * 1 even points without the lowest.
 *
 * @param startsAtOne whether the points run from 1 to 1 / N, and not from 1 - 1 / N to 0
 * @param terminal the config's {@code shift_terminal}, or 0
 */
record MultistepFlowSigmas(FlowProcess flow, int levelCount, boolean startsAtOne, double terminal) {
  /** diffusers lowers a sigma of 1 by this much, so that its log SNR is finite. */
  private static final double FIRST_SIGMA_MARGIN = 1e-6;

  List<Level> compute(int steps, double shift) {
    return IntStream.range(0, steps)
        .mapToObj(index -> {
          double sigma = computeSigma(index, steps, shift);
          Level level = flow.withNoise(sigma);
          double time = Math.floor(sigma * levelCount) / levelCount;
          return new Level(time, level.alphaBar(), level.scale());
        })
        .toList();
  }

  private double computeSigma(int index, int steps, double shift) {
    double stride = (1.0 / levelCount - 1) / steps;
    if (!startsAtOne) {
      return applyShift(1 - (index == 0 ? 1.0 / levelCount : (steps - index) * stride + 1), shift);
    }
    if (index == 0) {
      return 1 - FIRST_SIGMA_MARGIN;
    }
    double sigma = applyShift(index * stride + 1, shift);
    return terminal > 0
        ? FlowMatchSigmas.stretch(sigma, applyShift((steps - 1) * stride + 1, shift), terminal)
        : sigma;
  }
}
