package dev.backdrift.sampler;

import dev.backdrift.sampler.process.DiscreteProcess;
import dev.backdrift.sampler.process.EdmProcess;
import dev.backdrift.sampler.process.FlowProcess;
import dev.backdrift.sampler.process.NoiseProcess;
import dev.backdrift.sampler.process.OutputType;

/** What a model's output stands for. */
public enum Prediction {
  /** The noise in the state. */
  EPSILON,
  /** The clean sample. */
  CLEAN,
  /** {@code sqrt(alphaBar) epsilon - sqrt(1 - alphaBar) x0}. */
  V,
  /** The gradient of the log density, {@code -epsilon / sqrt(1 - alphaBar)}. */
  SCORE,
  /** A flow's {@code dx/dt}, in its own t. */
  VELOCITY,
  /**
   * EDM's raw network: it takes {@code c_in x} and {@code ln(sigma) / 4}, and the clean sample is
   * {@code c_skip x + c_out output}.
   */
  RESIDUAL;

  OutputType toOutputType(NoiseProcess process) {
    OutputType type =
        switch (this) {
          case EPSILON -> new OutputType.Epsilon();
          case CLEAN -> new OutputType.Clean();
          case V -> process instanceof DiscreteProcess ? new OutputType.V() : null;
          case SCORE -> process instanceof DiscreteProcess ? new OutputType.Score() : null;
          case VELOCITY ->
              process instanceof FlowProcess flow
                  ? new OutputType.Velocity(flow.dataAtOne())
                  : null;
          case RESIDUAL ->
              process instanceof EdmProcess edm
                  ? new OutputType.Residual(edm.sigmaData(), false)
                  : null;
        };
    if (type == null) {
      throw new IllegalArgumentException(
          "prediction %s does not go with %s: V and SCORE need trained levels, VELOCITY a flow, and RESIDUAL EDM"
              .formatted(this, process.describe()));
    }
    return type;
  }

  static Prediction of(OutputType type) {
    return switch (type) {
      case OutputType.Epsilon _ -> EPSILON;
      case OutputType.Clean _ -> CLEAN;
      case OutputType.V _ -> V;
      case OutputType.Score _ -> SCORE;
      case OutputType.Velocity _ -> VELOCITY;
      case OutputType.Residual _ -> RESIDUAL;
    };
  }
}
