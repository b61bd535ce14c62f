package dev.backdrift.sampler.process;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** A process with a level at every time. Its alpha-bar table serves calibration only. */
public sealed interface ContinuousProcess extends NoiseProcess permits FlowProcess, EdmProcess {
  int TABLE_SIZE = 250;

  /** Other libraries list the end of a run among its times. */
  String END_TIME_HINT = "; a run ends on the data by itself, so name only where steps start";

  /**
   * The levels at which equal steps from the top start: equal in t for a flow, and otherwise in log
   * sigma.
   */
  List<Level> even(int steps);

  /** The levels of Karras et al. */
  List<Level> karras(int steps);

  /** The levels between the same ends as {@link #karras} that are even in log sigma. */
  List<Level> logSnr(int steps);

  @Override
  default boolean isBelow(Level level, Level other) {
    // A time that the user names and a grid's may differ by rounding alone.
    return other.logSigma() - level.logSigma() > 1e-6;
  }

  @Override
  default boolean isTrained(Transition step) {
    return false;
  }

  /** Values from {@code high} down to {@code low}, even in their root. */
  static DoubleStream evenInRoot(double high, double low, double root, int count) {
    double first = StrictMath.pow(high, 1 / root);
    double last = StrictMath.pow(low, 1 / root);
    return IntStream.range(0, count)
        .mapToDouble(i ->
            i == 0
                ? high
                : i == count - 1
                    ? low
                    : StrictMath.pow(first + (last - first) * i / (count - 1), root));
  }

  /** Values from {@code high} down to {@code low}, even in their logarithm. */
  static DoubleStream evenInLog(double high, double low, int count) {
    return IntStream.range(0, count)
        .mapToDouble(i -> high * StrictMath.pow(low / high, (double) i / Math.max(1, count - 1)));
  }
}
