package dev.backdrift.sampler.diffusers;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.ParameterizedName.formatNumber;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * diffusers' {@code use_dynamic_shifting}. The scheduler derives its shift from a parameter mu,
 * which the pipeline computes from the number of tokens in a sample.
 */
final class DynamicShift {
  static final double MIN_SHIFT = 0.1;
  static final double MAX_SHIFT = 1000;

  /** The side of the square of latent pixels that form one token of an image. */
  private static final int PATCH_SIZE = 2;

  /** The pipelines whose mu is a function of the token count and the config alone. */
  private static final String PIPELINES_WITH_KNOWN_MU =
      "(Flux(?!2)|Chroma|QwenImage|LTX(?!2)|StableDiffusion3|CogView4).*|";

  /** The timesteps that a pipeline gives to the scheduler, before the shift. */
  enum BaseGrid {
    /** Flux and most later pipelines: even from 1 to 1 / S. */
    FLUX,
    /** The scheduler's own, as in Stable Diffusion 3: even from 1 to 1 / N. */
    SCHEDULER,
    /** The scheduler's own, truncated to integers. The network's time input is not shifted. */
    COGVIEW4
  }

  private final String pipelineClass;
  private final boolean linear;
  private final double baseShift;
  private final double maxShift;
  private final int baseTokenCount;
  private final int maxTokenCount;

  /** Reads the config's keys. {@code pipelineClass} is empty if it is unknown. */
  DynamicShift(TrackedConfig values, String pipelineClass) {
    this.pipelineClass = pipelineClass;
    linear = values.getChoice("time_shift_type", "exponential", "linear").equals("linear");
    baseShift = values.getNumber("base_shift", 0.5);
    maxShift = values.getNumber("max_shift", 1.15);
    baseTokenCount = values.getInteger("base_image_seq_len", 256, 1, Integer.MAX_VALUE);
    maxTokenCount = values.getInteger("max_image_seq_len", 4096, 1, Integer.MAX_VALUE);
  }

  /** Without a pipeline class, a linear shift of an image identifies CogView4, its only user. */
  BaseGrid selectBaseGrid(List<Integer> sampleShape) {
    if (pipelineClass.startsWith("CogView4")
        || (pipelineClass.isEmpty() && linear && sampleShape.size() == 3)) {
      return BaseGrid.COGVIEW4;
    }
    return pipelineClass.matches("(StableDiffusion3|HiDream|EasyAnimate).*")
        ? BaseGrid.SCHEDULER
        : BaseGrid.FLUX;
  }

  /** Returns the caller's mu, or else the one that the pipeline computes for this shape. */
  double resolveMu(@Nullable Double requestedMu, List<Integer> sampleShape) {
    if (requestedMu != null) {
      return requestedMu;
    }
    if (selectBaseGrid(sampleShape) == BaseGrid.COGVIEW4) {
      return baseShift + maxShift * Math.sqrt((double) countTokens(sampleShape) / baseTokenCount);
    }
    if (baseShift == maxShift) {
      return baseShift;
    }
    double slope = (maxShift - baseShift) / (maxTokenCount - baseTokenCount);
    return baseShift + slope * (countTokens(sampleShape) - baseTokenCount);
  }

  /** Returns the static shift that is equivalent to mu. */
  double computeShift(double mu) {
    double shift = linear ? mu : StrictMath.exp(mu);
    if (!(shift >= MIN_SHIFT && shift <= MAX_SHIFT)) {
      throw invalid(
          "mu must be from %s under time_shift_type %s, got %s",
          linear ? "0.1 to 1000" : "ln(0.1) to ln(1000)",
          linear ? "linear" : "exponential",
          formatNumber(mu));
    }
    return shift;
  }

  private int countTokens(List<Integer> shape) {
    boolean knownFormula = pipelineClass.matches(PIPELINES_WITH_KNOWN_MU);
    if (knownFormula && shape.size() == 2) {
      return shape.getFirst();
    }
    if (knownFormula && shape.size() == 3) {
      return (shape.get(1) / PATCH_SIZE) * (shape.get(2) / PATCH_SIZE);
    }
    String reason =
        knownFormula
            ? "sample shape %s (expected [tokens, channels] or [channels, height, width])"
                .formatted(shape)
            : "pipeline " + pipelineClass;
    throw invalid(
        "use_dynamic_shifting needs mu, which cannot be derived for %s; pass the pipeline's"
            + " mu, or set both base_shift and max_shift to it",
        reason);
  }
}
