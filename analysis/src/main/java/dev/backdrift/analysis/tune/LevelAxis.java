package dev.backdrift.analysis.tune;

import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Schedule;
import dev.backdrift.sampler.level.Level;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The levels that a model accepts, noisiest first, on a rising coordinate. The coordinate is the
 * log of signal over noise, except that neighbours are at most {@link #MAX_GAP} apart. A finite
 * difference of that size therefore always reaches another level. Immutable.
 */
final class LevelAxis {
  static final double MAX_GAP = 0.08;

  private final List<Level> levels;
  private final double[] coordinates;

  LevelAxis(Denoiser denoiser) {
    Schedule schedule = denoiser.config().schedule();
    levels =
        IntStream.range(0, schedule.size())
            .mapToObj(schedule::level)
            .filter(level -> isAccepted(denoiser, level))
            .toList()
            .reversed();
    coordinates = new double[levels.size()];
    for (int i = 1; i < coordinates.length; i++) {
      double gap = levels.get(i - 1).logSigma() - levels.get(i).logSigma();
      coordinates[i] = coordinates[i - 1] + Math.min(gap, MAX_GAP);
    }
  }

  /** Planning refuses a level without signal, or a fractional time, where the model needs that. */
  private static boolean isAccepted(Denoiser denoiser, Level level) {
    if (level.alphaBar() > 0 && !denoiser.config().schedule().isContinuous()) {
      return true;
    }
    try {
      return denoiser.sampler().rule(Rule.ddpm()).levels(level.time()).plan().steps() == 1;
    } catch (IllegalArgumentException _) {
      return false;
    }
  }

  int size() {
    return levels.size();
  }

  Level getLevel(int index) {
    return levels.get(index);
  }

  double getCoordinate(int index) {
    return coordinates[index];
  }

  /** Returns the coordinate of the level whose noise-to-signal ratio is nearest to sigma. */
  double locateSigma(double sigma) {
    double noise = 1 / (1 + 1 / sigma);
    return IntStream.range(0, size())
        .boxed()
        .min(Comparator.comparingDouble(i -> Math.abs(1 / (1 + 1 / getLevel(i).sigma()) - noise)))
        .map(this::getCoordinate)
        .orElseThrow();
  }

  /** Returns the indices of the nearest levels, moved apart so that they rise strictly. */
  int[] snap(double[] positions) {
    int[] indices = new int[positions.length];
    for (int i = 0; i < indices.length; i++) {
      int lowest = i == 0 ? 0 : indices[i - 1] + 1;
      indices[i] = Math.clamp(findNearest(positions[i]), lowest, size() - indices.length + i);
    }
    return indices;
  }

  private int findNearest(double position) {
    int found = Arrays.binarySearch(coordinates, position);
    int above = Math.min(found >= 0 ? found : -found - 1, size() - 1);
    return above > 0 && position - coordinates[above - 1] < coordinates[above] - position
        ? above - 1
        : above;
  }
}
