package dev.backdrift.sampler.process;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.process.Parameterization.Weights;

/** The formulas that convert a network's output to the clean estimate and to the noise. */
public sealed interface OutputType {
  Weights computeCleanWeights(Level level);

  default Weights computeNoiseWeights(Level level) {
    Weights clean = computeCleanWeights(level);
    double signal = level.unitSignal();
    double noise = level.unitNoise();
    return new Weights((1 - signal * clean.state()) / noise, -signal * clean.output() / noise);
  }

  /** Returns the factor that is applied to the state before the network takes it. */
  default double computeInputFactor(Level level) {
    return 1;
  }

  /** The noise in the state. */
  record Epsilon() implements OutputType {
    @Override
    public Weights computeCleanWeights(Level level) {
      return new Weights(1 / level.unitSignal(), -level.unitNoise() / level.unitSignal());
    }

    @Override
    public Weights computeNoiseWeights(Level level) {
      return new Weights(0, 1);
    }
  }

  /** The clean sample. */
  record Clean() implements OutputType {
    @Override
    public Weights computeCleanWeights(Level level) {
      return new Weights(0, 1);
    }
  }

  /** The v of Salimans and Ho. */
  record V() implements OutputType {
    @Override
    public Weights computeCleanWeights(Level level) {
      return new Weights(level.unitSignal(), -level.unitNoise());
    }

    @Override
    public Weights computeNoiseWeights(Level level) {
      return new Weights(level.unitNoise(), level.unitSignal());
    }
  }

  /** The gradient of the log density. */
  record Score() implements OutputType {
    @Override
    public Weights computeCleanWeights(Level level) {
      return new Weights(1 / level.unitSignal(), level.noiseVariance() / level.unitSignal());
    }

    @Override
    public Weights computeNoiseWeights(Level level) {
      return new Weights(0, -level.unitNoise());
    }
  }

  /** A flow's velocity, which points at the data or at the noise. */
  record Velocity(boolean pointsAtData) implements OutputType {
    @Override
    public Weights computeCleanWeights(Level level) {
      return new Weights(level.scale(), pointsAtData ? level.noise() : -level.noise());
    }
  }

  /** The output of EDM's raw network, or its negative. */
  record Residual(double sigmaData, boolean negated) implements OutputType {
    @Override
    public Weights computeCleanWeights(Level level) {
      double fraction = sigmaData * computeInputFactor(level);
      return new Weights(
          level.scale() * fraction * fraction, (negated ? -1 : 1) * level.sigma() * fraction);
    }

    /** Returns EDM's {@code c_in}. */
    @Override
    public double computeInputFactor(Level level) {
      return 1 / StrictMath.hypot(level.sigma(), sigmaData);
    }
  }
}
