package dev.backdrift.sampler;

import static dev.backdrift.sampler.options.SamplingOption.GUIDANCE;
import static dev.backdrift.sampler.options.SamplingOption.GUIDANCE_INTERVAL;
import static dev.backdrift.sampler.options.SamplingOption.IMPUTE;
import static dev.backdrift.sampler.options.SamplingOption.KEEP_NOISE;
import static dev.backdrift.sampler.options.SamplingOption.LEVELS;
import static dev.backdrift.sampler.options.SamplingOption.MATCH_NOISE;
import static dev.backdrift.sampler.options.SamplingOption.MU;
import static dev.backdrift.sampler.options.SamplingOption.PARTICLES;
import static dev.backdrift.sampler.options.SamplingOption.PASSES;
import static dev.backdrift.sampler.options.SamplingOption.PROBES;
import static dev.backdrift.sampler.options.SamplingOption.RECOMPUTE_EPSILON;
import static dev.backdrift.sampler.options.SamplingOption.REDRAW_INVALID;
import static dev.backdrift.sampler.options.SamplingOption.REDRAW_OUTLIERS;
import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static dev.backdrift.sampler.options.SamplingOption.SPACING;
import static dev.backdrift.sampler.options.SamplingOption.START_LEVEL;
import static dev.backdrift.sampler.options.SamplingOption.STEPS;
import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.requireInRange;

import dev.backdrift.kernel.Kernel;
import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.data.Scaling;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.options.SamplingOption;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import dev.backdrift.sampler.plan.ModelProperties;
import dev.backdrift.sampler.plan.Planner;
import dev.backdrift.sampler.plan.ResolvedPlan;
import dev.backdrift.sampler.plan.TunedPlans;
import dev.backdrift.sampler.run.CancellationToken;
import dev.backdrift.sampler.run.DivergenceDetector;
import dev.backdrift.sampler.run.PreparedProgram;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ThreadFactory;
import org.jspecify.annotations.Nullable;

/**
 * A plan and the model prepared for it. Immutable and shared by threads; it needs no closing, and
 * works until its model is closed.
 *
 * <p>Row i depends only on the model, the plan, the seed, i and that row's inputs, so its bits are
 * the same through a request or a workspace, and for any tile size or thread count.
 */
public final class Sampler {

  /** Enough calls for the JIT's last tier, unless the time runs out first. */
  private static final int WARM_UP_CALLS = 20_000;

  private static final Duration WARM_UP_TIME = Duration.ofSeconds(2);

  private final Denoiser denoiser;
  private final Plan plan;
  private final PreparedProgram program;
  private final Builder builder;

  private Sampler(Builder builder, Plan plan) {
    this.builder = builder;
    this.plan = plan;
    denoiser = builder.denoiser;
    // Unsafe levels harm every row, and a caller's noise may not cover further draws.
    boolean redrawsOutliers =
        plan.options().get(REDRAW_OUTLIERS, true)
            && builder.noiseSource == null
            && plan.isSafe()
            && plan.steps() > 0
            && plan.hasUnboundedValues(denoiser.context);
    program =
        new PreparedProgram(
            denoiser.context,
            plan.program,
            builder.noiseSource,
            plan.options().get(REDRAW_INVALID, false),
            redrawsOutliers
                ? DivergenceDetector.findLowestLevel(denoiser.context, plan.resolved)
                : null);
  }

  /** Returns this sampler for another copy of its model, such as one on another engine. */
  public Sampler on(Denoiser copy) {
    return new Sampler(new Builder(builder, copy), plan);
  }

  /** Returns a new builder that holds this sampler's options. */
  public Builder toBuilder() {
    return new Builder(builder, denoiser);
  }

  /** Returns the options that the caller set. {@link Plan#options} has the resolved ones. */
  public SamplingOptions requestedOptions() {
    return builder.options;
  }

  /** Returns the model, which this sampler does not own. */
  public Denoiser denoiser() {
    return denoiser;
  }

  /** Returns the plan. */
  public Plan plan() {
    return plan;
  }

  /** Returns whether rows that diverge or are not finite are drawn again. */
  public boolean redrawsInvalid() {
    return program.redraws();
  }

  /** Returns whether rows that diverge are drawn again where the model declares no limit. */
  public boolean redrawsOutliers() {
    return program.redrawsOutliers();
  }

  /** Starts describing a run of any size. */
  public Request request() {
    return new Request(program, plan);
  }

  /** Returns buffers for up to this many rows a call; the caller closes them. */
  public Workspace workspace(int rows) {
    return workspace(rows, 0);
  }

  /**
   * Returns a workspace with this many threads of its own, which share each large layer with the
   * caller and leave the bits as they are. They spin during a call, and end when it is closed.
   */
  public Workspace workspace(int rows, int helpers) {
    return workspace(rows, helpers, Workspace.HELPERS);
  }

  /** As {@link #workspace(int, int)}, with the caller's kind of threads. */
  public Workspace workspace(int rows, int helpers, ThreadFactory threads) {
    denoiser.context.validateTileRows(rows);
    requireInRange("helpers", helpers, 0, Workspace.MAX_HELPERS);
    return denoiser
        .context
        .lifecycle()
        .withNewLease(lease -> {
          @SuppressWarnings("MustBeClosedChecker") // The workspace owns it, through its lease.
          Arena arena = Arena.ofShared();
          lease.onClose(arena::close);
          return new Workspace(
                  program, plan, lease, new CancellationToken(DeadlineException::new), arena, rows)
              .withHelpers(helpers, threads);
        });
  }

  /**
   * Gets the hot path compiled now, on this thread, instead of during the first real calls. It
   * samples one row with plain inputs for up to two seconds, after warming the kernel.
   */
  public void warmUp() {
    Kernel.warmUp();
    long end = System.nanoTime() + WARM_UP_TIME.toNanos();
    float[] row = new float[denoiser.sampleWidth()];
    try (Workspace workspace = workspace(1)) {
      for (int call = 0; call < WARM_UP_CALLS; call++) {
        // Half of the calls are timed, so that neither kind is new to the compiler later.
        long remainingNanos = end - System.nanoTime();
        workspace.timeout(call % 2 == 0 ? Duration.ofNanos(remainingNanos) : null);
        setZeroInputs(workspace, row);
        workspace.sample(call, call, row);
      }
    } catch (DeadlineException | NonFiniteException _) {
      // The time is over, or zeros do not suit this model; the kernel is warm either way.
    }
  }

  private void setZeroInputs(Workspace workspace, float[] row) {
    for (Signature.Condition condition : denoiser.signature().conditions()) {
      float[] zeros = condition.createDefaultRow();
      Scaling scaling = denoiser.context.inputScalings().get(condition.name());
      if (scaling != null) {
        scaling.toUser(zeros, 1, zeros.length);
      }
      workspace.input(condition.name()).set(zeros);
    }
    if (plan.needsStart()) {
      workspace.start().set(new float[workspace.start().width()]);
    }
    if (plan.passes() > 0) {
      Arrays.fill(row, Float.NaN);
      workspace.known().set(row);
    }
  }

  /**
   * Collects a sampler's options, on one thread. What is not set follows the model's defaults, and
   * then its config.
   */
  public static final class Builder {
    private final Denoiser denoiser;
    private SamplingOptions options = SamplingOptions.NONE;
    private SamplingOptions defaults;
    private @Nullable Rule customRule;
    private @Nullable Calibration calibration;
    private PreparedProgram.@Nullable Noise noiseSource;

    Builder(Denoiser denoiser) {
      this.denoiser = denoiser;
      defaults = denoiser.defaults();
    }

    private Builder(Builder other, Denoiser denoiser) {
      this.denoiser = denoiser;
      options = other.options;
      defaults = other.defaults;
      customRule = other.customRule;
      calibration = other.calibration;
      noiseSource = other.noiseSource;
    }

    /** Replaces every option that was set so far. */
    public Builder options(SamplingOptions options) {
      this.options = options;
      return this;
    }

    /** Sets one option, or unsets it if the value is null. */
    public <T> Builder set(SamplingOption<T> option, @Nullable T value) {
      return options(options.with(option, value));
    }

    /** Takes this rule, steps and spacing as the defaults, in place of the model's own. */
    public Builder defaults(SamplingOptions defaults) {
      this.defaults = SamplingOptions.parseModelDefaults(defaults.values());
      return this;
    }

    /** Sets the rule. A config that clips keeps clipping under it. */
    public Builder rule(Rule rule) {
      customRule = rule.registered ? null : rule;
      return set(RULE, rule.registered ? rule.toString() : null);
    }

    /** Sets the number of levels to visit. */
    public Builder steps(int steps) {
      return set(STEPS, steps);
    }

    /** Sets how those levels are picked. One of diffusers' spacings is its grid exactly. */
    public Builder spacing(Spacing spacing) {
      return set(SPACING, spacing);
    }

    /**
     * Sets the mu of a flow whose config has {@code use_dynamic_shifting}. By default it follows
     * from the sample's shape, as in the model's pipeline.
     */
    public Builder mu(double mu) {
      return set(MU, mu);
    }

    /** Visits exactly these levels, noisiest first, in place of steps and spacing. */
    public Builder levels(int... levels) {
      return levels(Arrays.stream(levels).asDoubleStream().toArray());
    }

    /** Does the same for a flow's times, or EDM's sigmas. */
    public Builder levels(double... levels) {
      return set(LEVELS, Arrays.stream(levels).boxed().toList());
    }

    /**
     * Starts at this level, which is a flow's t or EDM's sigma, and visits the levels below. The
     * caller supplies the states there, or clean samples to start from.
     */
    public Builder startLevel(double level) {
      return set(START_LEVEL, level);
    }

    /** Sets the output to the unconditional one plus this weight times the difference. */
    public Builder guidance(double weight) {
      return set(GUIDANCE, weight);
    }

    /**
     * Guides only strictly between these times: levels, a flow's t, or EDM's sigmas. An end of the
     * process that is reached is included.
     */
    public Builder guidanceInterval(double low, double high) {
      return set(GUIDANCE_INTERVAL, List.of(low, high));
    }

    /**
     * Fills in rows around known values: by default 100 steps of {@code sde-dpm++:2}, with up to
     * eight probes each. Multinomial columns take {@code ddpm-large}, with 20 particles or more.
     */
    public Builder impute() {
      return set(IMPUTE, true);
    }

    /**
     * Imputes, correcting each estimate by at most this many more model calls. With 0, known values
     * are noised and written in, 10 times a step.
     */
    public Builder probes(int count) {
      return set(PROBES, count);
    }

    /**
     * Imputes a table with multinomial columns, by following this many candidates for each row and
     * keeping those that suit its known values. A row whose weights are degenerate gets up to 256
     * times as many, and then fails.
     */
    public Builder particles(int count) {
      return set(PARTICLES, count);
    }

    /** Imputes with this many passes over each step, and with no probes unless they are set too. */
    public Builder impute(int passes) {
      return set(PASSES, passes);
    }

    /**
     * Stops on the lowest level, and returns the state there, in the model's units, for another run
     * to start from.
     */
    public Builder keepNoise(boolean keep) {
      return set(KEEP_NOISE, keep);
    }

    /** Changes the levels so that the rule leaves the right amount of noise, and keeps it. */
    public Builder matchNoise(boolean match) {
      return set(MATCH_NOISE, match);
    }

    /**
     * Sets whether DDIM derives the noise from the clipped estimate, diffusers' {@code
     * use_clipped_model_output}. By default it does, unless the config's own class is DDIM.
     */
    public Builder recomputeEpsilon(boolean recompute) {
      return set(RECOMPUTE_EPSILON, recompute);
    }

    /** Uses this calibration in place of the model's own. */
    public Builder calibration(Calibration calibration) {
      this.calibration = calibration;
      return this;
    }

    /** Takes all noise from the caller, so that the seed has no effect. */
    public Builder noise(NoiseSource source) {
      noiseSource = source::fill;
      return this;
    }

    /**
     * Draws a row that diverges or is not finite again, from further noise, up to seven times. That
     * is the default if the model has a {@linkplain Denoiser#sampleLimit limit}. False also turns
     * {@link #redrawOutliers} off.
     */
    public Builder redrawInvalid(boolean redraw) {
      set(REDRAW_INVALID, redraw);
      return redraw ? this : redrawOutliers(false);
    }

    /**
     * Sets whether a row that has diverged is drawn again where the model declares no limit, as it
     * is by default. Such a row has a value beyond {@link Workspace#FAR} that the network's own
     * predictions do not support, and is several times as large as its other draws.
     */
    public Builder redrawOutliers(boolean redraw) {
      return set(REDRAW_OUTLIERS, redraw);
    }

    /**
     * Returns the plan alone, without preparing the model.
     *
     * @throws IllegalArgumentException naming the option or the step that cannot work
     */
    public Plan plan() {
      ModelProperties properties = denoiser.context.properties();
      boolean oneHot = denoiser.categorical().isPresent() && !properties.multinomial();
      if (oneHot && options.get(KEEP_NOISE, false)) {
        throw invalid(
            "keep_noise must be false for this model: a one-hot column has no class while it keeps its noise");
      }
      Rule custom = options.has(RULE) ? null : customRule;
      TunedPlans.Selection selection =
          TunedPlans.select(options, defaults, custom != null, denoiser.tunedPlans);
      Planner planner =
          new Planner(
              properties,
              SamplingOptions.NONE
                  .with(REDRAW_INVALID, denoiser.sampleLimit().isPresent())
                  .with(REDRAW_OUTLIERS, true)
                  .with(selection.requested()),
              selection.defaults(),
              custom == null ? null : custom.definition,
              denoiser.signature().shape(),
              denoiser.createPosteriorVariance(calibration));
      ResolvedPlan resolved = planner.resolve();
      Rule rule = custom != null ? custom : Rule.parse(resolved.options().get(RULE, ""));
      return new Plan(rule, planner.requestedSpacing(), resolved, properties);
    }

    /** Plans, and prepares the model for the plan. */
    public Sampler build() {
      return new Sampler(new Builder(this, denoiser), plan());
    }
  }
}
