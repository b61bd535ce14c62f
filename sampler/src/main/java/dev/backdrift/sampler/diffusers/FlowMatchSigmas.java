package dev.backdrift.sampler.diffusers;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.process.ContinuousProcess;
import dev.backdrift.sampler.process.FlowProcess;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/**
 * The levels of diffusers' FlowMatch schedulers.
 *
 * @param terminal the config's {@code shift_terminal}, or 0
 */
record FlowMatchSigmas(
    FlowProcess flow, int levelCount, double terminal, boolean karras, boolean exponential) {

  /** The lowest trained level is shifted once when the scheduler is made, and again here. */
  List<Level> computeStatic(int steps, double shift) {
    return compute(steps, shift, applyShift(1.0 / levelCount, shift));
  }

  List<Level> computeDynamic(int steps, double shift, DynamicShift.BaseGrid baseGrid) {
    return switch (baseGrid) {
      // One step starts at 1 whatever the lowest sigma is, which must be below 1.
      case FLUX -> compute(steps, shift, 1.0 / Math.max(2, steps));
      case SCHEDULER -> compute(steps, shift, 1.0 / levelCount);
      case COGVIEW4 -> computeWithUnshiftedTimes(steps, shift);
    };
  }

  private List<Level> compute(int steps, double shift, double lowest) {
    double shiftedLowest = applyShift(lowest, shift);
    double last = terminal > 0 ? terminal : shiftedLowest;
    DoubleStream sigmas =
        karras
            ? ContinuousProcess.evenInRoot(1, last, 7, steps)
            : exponential
                ? ContinuousProcess.evenInLog(1, last, steps)
                : ContinuousProcess.evenInRoot(1, lowest, 1, steps)
                    .map(sigma -> stretch(applyShift(sigma, shift), shiftedLowest, last));
    return sigmas.mapToObj(flow::withNoise).toList();
  }

  private List<Level> computeWithUnshiftedTimes(int steps, double shift) {
    double stride = (1.0 - levelCount) / Math.max(1, steps - 1);
    return IntStream.range(0, steps)
        .mapToDouble(i -> Math.max(1, Math.floor(i * stride + levelCount)) / levelCount)
        .distinct()
        .mapToObj(time -> {
          Level level = flow.withNoise(applyShift(time, shift));
          return new Level(flow.withNoise(time).time(), level.alphaBar(), level.scale());
        })
        .toList();
  }

  static double applyShift(double sigma, double shift) {
    return shift * sigma / (1 + (shift - 1) * sigma);
  }

  /** The affine map that keeps a sigma of 1 and takes {@code lowest} to {@code last}. */
  static double stretch(double sigma, double lowest, double last) {
    return 1 - (1 - sigma) * (1 - last) / (1 - lowest);
  }
}
