package dev.backdrift.analysis.experiment;

import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.text.NameSuggestions;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Experiments on the claims of Cai, Jiao and Li, on the {@code log-snr} schedule. Each sets exact
 * values, where there are any, beside estimates from real runs of the sampler.
 */
public enum Experiment {
  /** The three distances against the ambient dimension. */
  DIMENSION,
  /** The three distances against the number of steps. */
  STEPS,
  /** The three distances against the intrinsic dimension. */
  RANK,
  /** The excess noise against the number of steps. */
  DELTA,
  /** The distance against an error injected into the score. */
  SCORE_ERROR,
  /** The three distances against the ambient dimension, on data that is not Gaussian. */
  MIXTURE;

  private static final int MAX_EFFORT = 100;

  /** A family of closed-form models that are not Gaussian, on {@code log-snr}. */
  public interface Target {
    /** Returns a few words for the plot. */
    String description();

    /** Opens the model of this width, lends it to the work, and closes it. */
    void use(int width, Consumer<Denoiser> work);
  }

  /**
   * How to run.
   *
   * @param effort a factor on the rows of every run: 4 halves the error bars
   * @param seed with the effort, it fixes every figure
   */
  public record Options(double effort, long seed, int threads, Target target) {
    /** Refuses an effort that is not above 0 and at most 100. */
    public Options {
      if (!(effort > 0 && effort <= MAX_EFFORT)) {
        throw new IllegalArgumentException(
            "the effort must be above 0 and at most " + MAX_EFFORT + ", not " + effort);
      }
    }
  }

  /** Runs the experiment on the caller's thread and as many more as the options allow. */
  public Result run(Options options) {
    ExperimentContext context = new ExperimentContext(options);
    return switch (this) {
      case DIMENSION -> GaussianSweeps.againstDimension(context);
      case STEPS -> GaussianSweeps.againstSteps(context);
      case RANK -> GaussianSweeps.againstRank(context);
      case DELTA -> GaussianSweeps.delta(context);
      case SCORE_ERROR -> ScoreError.run(context);
      case MIXTURE -> MixtureSweep.run(context, options.target());
    };
  }

  /** Returns the name for files and options. */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  /** Returns the experiment whose {@link #toString} is {@code name}, ignoring case. */
  public static Experiment parse(String name) {
    List<String> names = Stream.of(values()).map(Experiment::toString).toList();
    int index = names.indexOf(name.toLowerCase(Locale.ROOT));
    if (index < 0) {
      throw NameSuggestions.unknown("experiment", name, names);
    }
    return values()[index];
  }
}
