package dev.backdrift.sampler.process;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.ParameterizedName.formatNumber;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;

/** Variance-preserving diffusion over a table of trained levels. */
public record DiscreteProcess(AlphaBarTable alphaBarTable) implements NoiseProcess {
  @Override
  public Level level(int index) {
    return alphaBarTable.level(index);
  }

  @Override
  public Level requireLevelAt(String parameter, double time) {
    if (!(time >= 0 && time < alphaBarTable.size() && time == Math.rint(time))) {
      throw invalid(
          "%s %s is outside the schedule's levels, the integers 0 to %d",
          parameter, formatNumber(time), alphaBarTable.size() - 1);
    }
    return level((int) time);
  }

  @Override
  public Level locate(double alphaBar) {
    return alphaBarTable.locate(alphaBar);
  }

  @Override
  public boolean isBelow(Level level, Level other) {
    return level.time() < other.time() && level.alphaBar() > other.alphaBar();
  }

  @Override
  public boolean isTrained(Transition step) {
    return step.from().time() - step.to().time() <= 1;
  }

  @Override
  public String describe() {
    return alphaBarTable.size() + " levels";
  }
}
