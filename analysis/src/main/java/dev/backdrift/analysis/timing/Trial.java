package dev.backdrift.analysis.timing;

import java.util.LinkedHashMap;
import java.util.Map;

/** Work that can be timed. The best time counts, since whatever disturbs a run slows it. */
@FunctionalInterface
public interface Trial {

  /** Repeats the work for about this long, but at least once, and returns its best seconds. */
  double bestSeconds(double budget);

  /** Returns the trial of work in this process, which should take a few microseconds or more. */
  static Trial of(Runnable work) {
    return budget -> {
      long best = Long.MAX_VALUE;
      long before = System.nanoTime();
      long end = before + (long) (budget * 1e9);
      do {
        work.run();
        long after = System.nanoTime();
        best = Math.min(best, after - before);
        before = after;
      } while (before - end < 0);
      return best * 1e-9;
    };
  }

  /** Returns this trial with its time divided among so many units of work. */
  default Trial per(double units) {
    return budget -> bestSeconds(budget) / units;
  }

  /**
   * Times trials in turns, so that a period of system load affects all equally.
   *
   * @param slice the seconds for one trial in one round
   * @return each trial's best seconds, in the map's order
   */
  static <K> Map<K, Double> interleave(Map<K, Trial> trials, int rounds, double slice) {
    Map<K, Double> best = new LinkedHashMap<>();
    for (int round = 0; round < rounds; round++) {
      trials.forEach((key, trial) -> best.merge(key, trial.bestSeconds(slice), Math::min));
    }
    return best;
  }
}
