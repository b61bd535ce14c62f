package dev.backdrift.analysis.compare;

import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.RunSettings;
import dev.backdrift.sampler.data.Categorical.Kind;
import dev.backdrift.sampler.options.Spacing;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Answers "which rule, and how few steps?" for one model, by sampling it. One thread describes and
 * runs it; the denoiser stays the caller's. But for its timings, the result depends on the seed
 * alone.
 *
 * <p>A setting's distance is its largest gap from the reference in any {@link Aspect}. One that
 * reaches the target is run three more times, and judged on all four. The pick must also have a
 * margin: see {@link Outcome.Verdict}.
 */
public final class Comparison {

  /** The distance to reach, unless another target is set. */
  public static final double DEFAULT_QUALITY = 0.05;

  /** The most rows in a run. */
  public static final int MAX_ROWS = 200_000;

  /** Of more rows of data or inputs than this, a random part is used. */
  public static final int MAX_DATA_ROWS = 50_000;

  /** The most values in a run. */
  public static final int MAX_VALUES = 1 << 26;

  private static final List<String> RULES =
      List.of(
          "ddpm",
          "ddpm-large",
          "simple",
          "mixed:0.5",
          "exponential",
          "analytic-dpm",
          "analytic-ddim",
          "ddim",
          "euler",
          "euler-ancestral");

  private static final List<String> MULTISTEP_RULES =
      List.of("dpm++:2", "dpm++:3", "sde-dpm++:2", "unipc:2");

  private static final List<Spacing> SPACINGS =
      List.of(Spacing.AUTO, Spacing.HIGHEST, Spacing.KARRAS, Spacing.LOG_SNR);

  /** Hears how far a comparison has come, from any of its threads. */
  @FunctionalInterface
  public interface Listener {
    /** Takes counts of model calls; those that turn out not to be needed count as done. */
    void update(long done, long total);
  }

  final Denoiser denoiser;
  final Map<String, Matrix> inputs = new LinkedHashMap<>();
  @Nullable Denoiser rival;
  @Nullable Matrix data;
  @Nullable Integer rows;
  double distance = DEFAULT_QUALITY;
  @Nullable Rule referenceRule;
  @Nullable Integer referenceSteps;
  @Nullable Integer ddpmSteps;
  double guidance = 1;
  RunSettings run = RunSettings.DEFAULT.withSeed(0);
  Listener listener = (_, _) -> {};
  private List<Rule> rules = List.of();
  List<Spacing> spacings = List.of();
  List<Integer> steps = List.of();

  private Comparison(Denoiser denoiser) {
    this.denoiser = denoiser;
  }

  /** Starts describing a comparison. */
  public static Comparison of(Denoiser denoiser) {
    return new Comparison(denoiser);
  }

  /** Sets a condition, in the user's units: one row for all, or the rows to draw from. */
  public Comparison input(String name, float... rows) {
    inputs.put(
        name, Matrix.checked("input '" + name + "'", rows, denoiser.condition(name).width(), 1));
    return this;
  }

  /**
   * Measures against these rows, in the user's units; row i belongs with row i of the inputs.
   * Without data, the reference is exact draws from a closed-form model, or else a many-step run.
   *
   * <p>A setting that is as close to the data as the many-step run reaches the target. If that run
   * is over four times the target from the data, or the data has so few rows that they can hide
   * twice the target, the comparison is made as without data.
   */
  public Comparison data(float[] rows) {
    data = Matrix.checked("the data", rows, denoiser.sampleWidth(), ConditionStrata.MIN_ROWS);
    return this;
  }

  /** Also judges the pick on this copy of the model, such as one in another precision. */
  public Comparison rival(Denoiser copy) {
    rival = copy;
    return this;
  }

  /** Sets the many-step run's rule; by default it is the config's {@code referenceRule}. */
  public Comparison referenceRule(Rule rule) {
    referenceRule = rule;
    return this;
  }

  /**
   * Sets the many-step run's steps; by default every level, up to 1,000, or as many as Heun's rule
   * needs to converge.
   */
  public Comparison referenceSteps(int count) {
    referenceSteps = count;
    return this;
  }

  /** Sets the rules; none means every family that the model can run. */
  public Comparison rules(List<Rule> chosen) {
    rules = List.copyOf(chosen);
    return this;
  }

  /**
   * Tries each rule with each of these spacings; none means {@code auto}, and also {@code highest},
   * {@code karras} and {@code log-snr} if no steps are set.
   */
  public Comparison spacings(List<Spacing> chosen) {
    spacings = chosen.stream().distinct().toList();
    return this;
  }

  /**
   * Tries all of these step counts; with none, each rule's steps rise until it meets the target.
   */
  public Comparison steps(List<Integer> counts) {
    counts.forEach(count -> requirePositive("steps", count));
    steps = counts.stream().distinct().sorted().toList();
    return this;
  }

  /** Makes the target this distance. */
  public Comparison quality(double target) {
    if (!(target > 0 && Double.isFinite(target))) {
      throw new IllegalArgumentException("quality must be finite and above 0, got " + target);
    }
    distance = target;
    ddpmSteps = null;
    return this;
  }

  /** Makes the target the distance of {@code ddpm} at this many steps. */
  public Comparison qualityOfDdpm(int count) {
    ddpmSteps = requirePositive("ddpm's steps", count);
    distance = DEFAULT_QUALITY;
    return this;
  }

  /** Sets the rows in each run; by default 4,000, or 400 for each condition if that is more. */
  public Comparison rows(long count) {
    if (count < ConditionStrata.MIN_ROWS || count > MAX_ROWS) {
      throw new IllegalArgumentException(
          "a comparison takes "
              + ConditionStrata.MIN_ROWS
              + " to "
              + MAX_ROWS
              + " rows, got "
              + count);
    }
    rows = (int) count;
    return this;
  }

  /** Guides every run, the reference included. */
  public Comparison guidance(double weight) {
    guidance = weight;
    return this;
  }

  /** Sets the seed from which each run's own is drawn; the default is 0. */
  public Comparison seed(long value) {
    run = run.withSeed(value);
    return this;
  }

  /** Samples on the caller's thread and {@code count - 1} more. */
  public Comparison threads(int count) {
    run = run.withThreads(count);
    return this;
  }

  /** Reports progress. */
  public Comparison listener(Listener progress) {
    listener = progress;
    return this;
  }

  /** Runs the comparison. */
  public Findings run() {
    return new ComparisonRun(this).run();
  }

  /** Returns a setting for each rule and spacing. */
  List<Candidate> methods() {
    List<Spacing> grids =
        !spacings.isEmpty() ? spacings : steps.isEmpty() ? SPACINGS : List.of(Spacing.AUTO);
    int few = Math.min(4, denoiser.config().schedule().size());
    Map<String, Candidate> methods = new LinkedHashMap<>();
    for (Rule rule : rules.isEmpty() ? defaultRules() : rules) {
      for (Spacing grid : grids) {
        Candidate method =
            new Candidate(rule, Optional.of(grid).filter(named -> named != Spacing.AUTO), few);
        methods.putIfAbsent(method.method(), method);
      }
    }
    return List.copyOf(methods.values());
  }

  private List<Rule> defaultRules() {
    List<Rule> all = new ArrayList<>(RULES.stream().map(Rule::parse).toList());
    if (denoiser.categorical().filter(code -> code.kind() == Kind.MULTINOMIAL).isEmpty()) {
      MULTISTEP_RULES.forEach(name -> all.add(Rule.parse(name)));
    }
    if (denoiser.signature().varianceHead()) {
      all.add(Rule.improvedDdpm());
    }
    if (denoiser.config().schedule().isContinuous()) {
      all.addAll(List.of(Rule.heun(), Rule.midpoint()));
    }
    return all;
  }

  private static int requirePositive(String what, int count) {
    if (count < 1) {
      throw new IllegalArgumentException(what + " must be 1 or more, got " + count);
    }
    return count;
  }
}
