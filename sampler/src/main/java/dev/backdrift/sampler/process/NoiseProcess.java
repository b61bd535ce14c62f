package dev.backdrift.sampler.process;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;
import java.util.List;
import java.util.stream.IntStream;

/** Makes the levels of one way of noising data. Immutable. */
public sealed interface NoiseProcess permits DiscreteProcess, ContinuousProcess {
  /** The levels on which the process is calibrated, and from which optimal levels are picked. */
  AlphaBarTable alphaBarTable();

  /** The level at an index of the table. */
  Level level(int index);

  /**
   * The level at a time that the user gave as {@code parameter}, or an error that gives the range.
   */
  Level requireLevelAt(String parameter, double time);

  Level locate(double alphaBar);

  /** Whether a step from {@code other} to this level removes noise. */
  boolean isBelow(Level level, Level other);

  /** Whether this is one of the very steps that a model of the process is trained for. */
  boolean isTrained(Transition step);

  /**
   * The factor from a state at scale 1 to the variables in which the process is a straight line: x
   * itself for a flow, and otherwise the state over its signal.
   */
  default double computeLinearPathScale(Level level) {
    return 1 / level.unitSignal();
  }

  /** The level whose noise, in those variables, is this. */
  default Level withNoise(double noise) {
    return locate(Level.alphaBarOf(noise));
  }

  /** Whether a trained model accepts every level down to the data. */
  default boolean reachesData() {
    return false;
  }

  /** The process in a few words. */
  String describe();

  default boolean isDescending(List<Level> levels) {
    return IntStream.range(1, levels.size())
        .allMatch(i -> isBelow(levels.get(i), levels.get(i - 1)));
  }

  default List<Level> levels() {
    return IntStream.range(0, alphaBarTable().size()).mapToObj(this::level).toList();
  }

  default Level top() {
    return level(alphaBarTable().size() - 1);
  }
}
