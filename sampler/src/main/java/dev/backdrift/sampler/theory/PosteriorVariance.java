package dev.backdrift.sampler.theory;

import static dev.backdrift.sampler.text.Checks.invalid;

import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.process.AlphaBarTable;
import java.util.function.ToDoubleFunction;

/**
 * The clean sample's mean variance per coordinate, given the state at a level. It follows from
 * Gamma, and is held between 0 and the data's own variance, which are Analytic-DPM's bounds.
 */
public final class PosteriorVariance implements ToDoubleFunction<Level> {
  private final AlphaBarTable schedule;
  private final double dataVariance;

  /** As a fraction of what Gaussian data would leave, which varies slowly enough to interpolate. */
  private final double[] ratios;

  public PosteriorVariance(Calibration calibration, AlphaBarTable schedule) {
    ratios = calibration.gamma();
    if (ratios.length != schedule.size()) {
      throw invalid(
          "the calibration has %d levels, but the model has %d; calibrate again",
          ratios.length, schedule.size());
    }
    this.schedule = schedule.withFiniteSigmas();
    dataVariance = calibration.dataVariance();
    double[] errors = calibration.standardError();
    // The posterior variance never decreases with more noise. At the noisy levels an error in
    // Gamma is divided by abar, and a variance of 0 there would make the last step look free.
    double floor = 0;
    for (int i = 0; i < ratios.length; i++) {
      Level level = this.schedule.level(i);
      double noise = schedule.level(i).noiseVariance();
      double noiseToSignal = level.noiseVariance() / level.alphaBar();
      double variance = (1 - ratios[i] * noise) * noiseToSignal;
      floor = Math.clamp(variance - 2 * errors[i] * noise * noiseToSignal, floor, dataVariance);
      ratios[i] =
          dataVariance == 0
              ? 0
              : Math.clamp(variance, floor, dataVariance) / computeGaussianVariance(level);
    }
  }

  @Override
  public double applyAsDouble(Level level) {
    if (dataVariance == 0) {
      return 0;
    }
    double index = schedule.locate(level.alphaBar()).time();
    int below = (int) index;
    double low = ratios[below];
    double ratio = below == index ? low : low + (index - below) * (ratios[below + 1] - low);
    return Math.min(dataVariance, ratio * computeGaussianVariance(level));
  }

  private double computeGaussianVariance(Level level) {
    return dataVariance
        * level.noiseVariance()
        / (level.alphaBar() * dataVariance + level.noiseVariance());
  }
}
