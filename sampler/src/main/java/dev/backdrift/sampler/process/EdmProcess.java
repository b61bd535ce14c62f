package dev.backdrift.sampler.process;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.ParameterizedName.formatNumber;

import dev.backdrift.sampler.level.Level;
import java.util.List;
import java.util.Objects;

/**
 * The process of Karras et al. (2022): the state is {@code data + sigma noise}, and sigma is the
 * time.
 */
public record EdmProcess(double sigmaData, double sigmaMin, double sigmaMax, double rho)
    implements ContinuousProcess {
  /** Levels are held as alpha-bars, which cannot resolve smaller sigmas. */
  private static final double MIN_SIGMA = 1e-6;

  private static final double MAX_SIGMA = 1e6;

  public EdmProcess {
    if (!(sigmaMin >= MIN_SIGMA && sigmaMin < sigmaMax && sigmaMax <= MAX_SIGMA)) {
      throw invalid(
          "EDM needs 1e-6 <= sigma_min < sigma_max <= 1e6, got %s and %s", sigmaMin, sigmaMax);
    }
    if (!(sigmaData >= MIN_SIGMA && sigmaData <= MAX_SIGMA && rho >= 1 && rho <= 1000)) {
      throw invalid(
          "EDM needs a sigma_data from 1e-6 to 1e6 and a rho from 1 to 1000, got %s and %s",
          sigmaData, rho);
    }
  }

  @Override
  public AlphaBarTable alphaBarTable() {
    return AlphaBarTable.ofAlphaBars(levels().stream().mapToDouble(Level::alphaBar).toArray());
  }

  @Override
  public List<Level> levels() {
    return even(TABLE_SIZE).reversed();
  }

  @Override
  public Level level(int index) {
    int fromTop = TABLE_SIZE - 1 - Objects.checkIndex(index, TABLE_SIZE);
    return withNoise(sigmaMax * StrictMath.pow(sigmaMin / sigmaMax, fromTop / (TABLE_SIZE - 1.0)));
  }

  @Override
  public Level requireLevelAt(String parameter, double time) {
    // A level that was copied from a report is rounded.
    if (!(time >= sigmaMin * 0.9999 && time <= sigmaMax * 1.0001)) {
      throw invalid(
          "%s %s is outside the model's sigmas, %s to %s%s",
          parameter,
          formatNumber(time),
          formatNumber(sigmaMin),
          formatNumber(sigmaMax),
          time == 0 ? END_TIME_HINT : "");
    }
    return withNoise(time);
  }

  @Override
  public Level locate(double alphaBar) {
    return withNoise(Math.sqrt((1 - alphaBar) / alphaBar));
  }

  @Override
  public Level withNoise(double sigma) {
    return new Level(sigma, Level.alphaBarOf(sigma), Math.sqrt(1 + sigma * sigma));
  }

  @Override
  public List<Level> even(int steps) {
    return ContinuousProcess.evenInLog(sigmaMax, sigmaMin, steps)
        .mapToObj(this::withNoise)
        .toList();
  }

  @Override
  public List<Level> karras(int steps) {
    return ContinuousProcess.evenInRoot(sigmaMax, sigmaMin, rho, steps)
        .mapToObj(this::withNoise)
        .toList();
  }

  @Override
  public List<Level> logSnr(int steps) {
    return even(steps);
  }

  @Override
  public String describe() {
    return "EDM with sigma_data %s and sigma from %s to %s"
        .formatted(formatNumber(sigmaData), formatNumber(sigmaMax), formatNumber(sigmaMin));
  }
}
