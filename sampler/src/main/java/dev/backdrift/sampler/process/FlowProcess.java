package dev.backdrift.sampler.process;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.ParameterizedName.formatNumber;

import dev.backdrift.sampler.level.Level;
import java.util.List;
import java.util.Objects;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** A straight path between noise and data, in t from 0 to 1: signal and noise add up to 1. */
public record FlowProcess(boolean dataAtOne) implements ContinuousProcess {
  private static final AlphaBarTable TABLE =
      AlphaBarTable.ofAlphaBars(
          IntStream.range(0, TABLE_SIZE)
              .mapToDouble(i -> new FlowProcess(false).level(i).alphaBar())
              .toArray());

  /** A flow has no range of sigma of its own, so Karras levels take the authors'. */
  private static final double KARRAS_HIGH = 80;

  private static final double KARRAS_LOW = 0.002;

  @Override
  public AlphaBarTable alphaBarTable() {
    return TABLE;
  }

  @Override
  public Level level(int index) {
    return withNoise((Objects.checkIndex(index, TABLE_SIZE) + 1.0) / TABLE_SIZE);
  }

  @Override
  public Level requireLevelAt(String parameter, double time) {
    double noise = dataAtOne ? 1 - time : time;
    if (!(noise >= 1e-6 && noise <= 1)) {
      throw invalid(
          "%s %s is no noisy time of this flow, whose t runs from %d at the noise to %d at the data%s",
          parameter,
          formatNumber(time),
          dataAtOne ? 0 : 1,
          dataAtOne ? 1 : 0,
          noise == 0 ? END_TIME_HINT : "");
    }
    return createLevel(time, noise);
  }

  @Override
  public Level locate(double alphaBar) {
    double noise = Math.sqrt(1 - alphaBar);
    return withNoise(noise / (noise + Math.sqrt(alphaBar)));
  }

  @Override
  public double computeLinearPathScale(Level level) {
    return level.scale();
  }

  @Override
  public Level withNoise(double noise) {
    return createLevel(dataAtOne ? 1 - noise : noise, noise);
  }

  private static Level createLevel(double time, double noise) {
    double signal = 1 - noise;
    double square = signal * signal + noise * noise;
    return new Level(time, signal * signal / square, Math.sqrt(square));
  }

  @Override
  public boolean reachesData() {
    return true;
  }

  @Override
  public List<Level> even(int steps) {
    return IntStream.range(0, steps)
        .mapToObj(i -> withNoise((double) (steps - i) / steps))
        .toList();
  }

  @Override
  public List<Level> karras(int steps) {
    return startAtPureNoise(ContinuousProcess.evenInRoot(KARRAS_HIGH, KARRAS_LOW, 7, steps));
  }

  @Override
  public List<Level> logSnr(int steps) {
    return startAtPureNoise(ContinuousProcess.evenInLog(KARRAS_HIGH, KARRAS_LOW, steps));
  }

  /** Returns the levels at these sigmas, with the first replaced by pure noise. */
  private List<Level> startAtPureNoise(DoubleStream sigmas) {
    DoubleStream below = sigmas.skip(1).map(sigma -> sigma / (1 + sigma));
    return DoubleStream.concat(DoubleStream.of(1), below).mapToObj(this::withNoise).toList();
  }

  @Override
  public String describe() {
    return "a flow with the data at t = " + (dataAtOne ? 1 : 0);
  }
}
