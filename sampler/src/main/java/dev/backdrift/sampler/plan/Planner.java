package dev.backdrift.sampler.plan;

import static dev.backdrift.sampler.options.SamplingOption.BASE_SPACING;
import static dev.backdrift.sampler.options.SamplingOption.FIRST_DRAW;
import static dev.backdrift.sampler.options.SamplingOption.GUIDANCE;
import static dev.backdrift.sampler.options.SamplingOption.KEEP_NOISE;
import static dev.backdrift.sampler.options.SamplingOption.LEVELS;
import static dev.backdrift.sampler.options.SamplingOption.MATCH_NOISE;
import static dev.backdrift.sampler.options.SamplingOption.MU;
import static dev.backdrift.sampler.options.SamplingOption.RAISE_START;
import static dev.backdrift.sampler.options.SamplingOption.RECOMPUTE_EPSILON;
import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static dev.backdrift.sampler.options.SamplingOption.SCHEDULE_LEVELS;
import static dev.backdrift.sampler.options.SamplingOption.SPACING;
import static dev.backdrift.sampler.options.SamplingOption.START_LEVEL;
import static dev.backdrift.sampler.options.SamplingOption.STEPS;
import static dev.backdrift.sampler.options.SamplingOption.STEP_TABLE;
import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;
import dev.backdrift.sampler.options.SamplingOption;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import dev.backdrift.sampler.options.StepTable;
import dev.backdrift.sampler.plan.TimestepGridFactory.TimestepGrid;
import dev.backdrift.sampler.plan.TimestepGridFactory.TimestepGridRequest;
import dev.backdrift.sampler.process.ContinuousProcess;
import dev.backdrift.sampler.process.FlowProcess;
import dev.backdrift.sampler.rules.ModelCall;
import dev.backdrift.sampler.rules.RuleDefinition;
import dev.backdrift.sampler.rules.RuleFamily;
import dev.backdrift.sampler.rules.RuleRegistry;
import dev.backdrift.sampler.rules.SolverContext;
import dev.backdrift.sampler.theory.NoiseMatching;
import dev.backdrift.sampler.theory.OptimalTrajectory;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.function.ToDoubleFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Resolves a sampler's options into levels and coefficients. Used once. */
public final class Planner {

  private static final double MIN_LOG_SIGMA_STEP = 1e-3;

  /** Heun's correction divides by the lower sigma, so it overshoots on long steps in log sigma. */
  private static final int MIN_HEUN_STEPS = 12;

  private final ModelProperties properties;
  private final SchedulerDefinition scheduler;

  private final SamplingOptions options;
  private final RuleDefinition rule;
  private final boolean hasCustomRule;
  private final ToDoubleFunction<Level> posteriorVariance;
  private final Conditioning conditioning;
  private final @Nullable Double startLevel;
  private final @Nullable List<Double> listedLevels;
  private final boolean keepNoise;
  private final boolean matchNoise;
  private final int stepCount;
  private final boolean raisesStart;
  private final TimestepGrid grid;
  private final List<String> notes = new ArrayList<>();

  /**
   * Applies the defaults, and creates the grid.
   *
   * @param customRule a rule without a registered name, which replaces any other
   * @param posteriorVariance called only if the rule or the grid needs a calibration
   */
  public Planner(
      ModelProperties properties,
      SamplingOptions requested,
      SamplingOptions modelDefaults,
      @Nullable RuleDefinition customRule,
      List<Integer> sampleShape,
      ToDoubleFunction<Level> posteriorVariance) {
    this.properties = properties;
    options = selectDefaults(requested, modelDefaults).with(requested);
    this.posteriorVariance = posteriorVariance;
    scheduler = properties.scheduler();

    startLevel = options.get(START_LEVEL);
    StepTable table = options.get(STEP_TABLE);
    listedLevels = table != null ? table.levels() : options.get(LEVELS);
    keepNoise = options.get(KEEP_NOISE, false);
    matchNoise = options.get(MATCH_NOISE, false);
    hasCustomRule = customRule != null;
    rule =
        customRule != null
            ? customRule
            : table != null ? TunedPlans.createRule(table) : RuleRegistry.parse(selectRule());
    requireMultinomialSupport();
    conditioning = Conditioning.resolve(options, properties, rule);
    if (listedLevels != null && (options.has(STEPS) || options.has(SPACING))) {
      throw invalid(
          "levels replace steps and spacing, which must not be set; got steps %s and spacing %s",
          options.values().getOrDefault("steps", "unset"),
          options.values().getOrDefault("spacing", "unset"));
    }
    Spacing spacing = listedLevels != null ? Spacing.LISTED : requestedSpacing();
    stepCount = options.get(STEPS, getDefaultStepCount(spacing));
    boolean mayRaiseStart = options.get(RAISE_START, true);
    TimestepGrid gridFromNoise = createGrid(spacing, sampleShape, mayRaiseStart);
    raisesStart = mayRaiseStart && (startLevel == null || isContinuedBy(gridFromNoise, startLevel));
    grid = raisesStart == mayRaiseStart ? gridFromNoise : createGrid(spacing, sampleShape, false);
    requireUsedByGrid(MU, "a flow whose config has use_dynamic_shifting");
    requireUsedByGrid(BASE_SPACING, "a model with trained levels");
    requireUsedByGrid(SCHEDULE_LEVELS, "a closed-form model with discrete levels");
    notes.addAll(grid.notes());
  }

  /** Returns the spacing that the caller or the model's defaults set, or else {@code AUTO}. */
  public Spacing requestedSpacing() {
    return options.get(SPACING, Spacing.AUTO);
  }

  /** Imputation has defaults of its own, unless the model was trained on clean known values. */
  private SamplingOptions selectDefaults(SamplingOptions requested, SamplingOptions modelDefaults) {
    if (requested.imputes() && !properties.knownClean()) {
      return SamplingOptions.NONE.with(RULE, Conditioning.selectDefaultRule(requested, properties));
    }
    return requested.has(LEVELS)
        ? modelDefaults.with(STEPS, null).with(SPACING, null)
        : modelDefaults;
  }

  private String selectRule() {
    String requested = options.get(RULE);
    if (requested != null) {
      return requested;
    }
    String configured = scheduler.defaults().requireRule();
    int stepCount = listedLevels != null ? listedLevels.size() : options.get(STEPS, MIN_HEUN_STEPS);
    if (!configured.equals("heun")
        || stepCount >= MIN_HEUN_STEPS
        || scheduler.process() instanceof FlowProcess) {
      return configured;
    }
    notes.add(
        "rule dpm++:2 replaces the default heun, which is unstable below %d steps"
            .formatted(MIN_HEUN_STEPS));
    return "dpm++:2";
  }

  private void requireUsedByGrid(SamplingOption<?> option, String validModels) {
    Object value = options.get(option);
    if (value != null && !grid.resolvedOptions().has(option)) {
      throw invalid("%s is %s, but it applies only to %s", option, value, validModels);
    }
  }

  private TimestepGrid createGrid(Spacing spacing, List<Integer> sampleShape, boolean raisesStart) {
    var request =
        new TimestepGridRequest(
            rule.family(),
            spacing,
            stepCount,
            raisesStart,
            properties.timestepEncoder(),
            options,
            sampleShape);
    return scheduler.gridFactory().createGrid(scheduler, request);
  }

  /** A start level needs no raised grid, unless it continues a run on one. */
  private static boolean isContinuedBy(TimestepGrid gridFromNoise, double startLevel) {
    return gridFromNoise.spacing() == Spacing.HIGHEST
        && gridFromNoise.callLevels().stream().anyMatch(level -> level.time() == startLevel);
  }

  public ResolvedPlan resolve() {
    List<Level> callLevels = moveBelowPureNoise(applyStartLevel(selectLevels()));
    boolean endsOnEstimate = scheduler.clip().isActive() || !grid.process().reachesData();
    boolean keepsEpsilon = !options.get(RECOMPUTE_EPSILON, !scheduler.defaults().keepsEpsilon());
    SolverContext context =
        new SolverContext(
            appendEndLevel(callLevels),
            scheduler.defaults().solverOptions(),
            keepsEpsilon,
            grid.process(),
            grid.snapper(),
            endsOnEstimate,
            posteriorVariance);
    List<List<ModelCall>> modelCalls = computeModelCalls(context);
    requireVarianceHead(modelCalls);

    Optional<NoiseMatching.Result> matching = Optional.empty();
    if (matchNoise) {
      NoiseMatching.Result result = new NoiseMatching(rule, context, scheduler.anyLevel()).match();
      matching = Optional.of(result);
      context = context.withLevels(appendEndLevel(result.levels()));
      modelCalls = computeModelCalls(context);
      noteMatching(callLevels, result);
    }

    List<Level> levels = context.levels().subList(0, modelCalls.size() + 1);
    Level last = levels.getLast();
    boolean safe = checkSafety(levels);
    noteDepartures(last);

    double outputScale =
        matching
            .map(result -> result.target().unitSignal() / last.unitSignal())
            .orElse(grid.dividesBySignal() && !keepsNoise() ? 1 / last.unitSignal() : 1);
    long firstDraw = options.get(FIRST_DRAW, computeFirstDraw(levels.getFirst()));
    Guidance guidance = Guidance.resolve(options, properties, ModelCall.flatten(modelCalls));
    return new ResolvedPlan(
        options
            .with(grid.resolvedOptions())
            .with(conditioning.toOptions())
            .with(RULE, hasCustomRule ? null : rule.name())
            .with(STEPS, listedLevels == null ? stepCount : null)
            .with(SPACING, listedLevels == null ? grid.spacing() : null)
            .with(RAISE_START, raisesStart)
            .with(GUIDANCE, guidance.weight())
            .with(KEEP_NOISE, keepNoise)
            .with(MATCH_NOISE, matchNoise)
            .with(RECOMPUTE_EPSILON, !keepsEpsilon)
            .with(FIRST_DRAW, firstDraw),
        grid.process(),
        grid.spacing(),
        levels,
        modelCalls,
        computeStartDeviation(levels.getFirst()),
        startLevel != null,
        firstDraw,
        outputScale,
        keepNoise,
        guidance,
        conditioning,
        matching,
        safe,
        List.copyOf(notes));
  }

  private void requireMultinomialSupport() {
    if (properties.multinomial()
        && (rule.family().isMultistep() || rule.family() == RuleFamily.HEUN)) {
      throw invalid(
          "rule %s combines estimates from several states, between which multinomial columns"
              + " jump; use a first-order rule, such as ddpm-large or ddim",
          rule.name());
    }
    if (properties.multinomial() && matchNoise) {
      throw invalid("match_noise must be false for a model with multinomial columns");
    }
  }

  /**
   * A start at a level that the caller names may come from another run under the same seed, whose
   * noise must not be added again. Multiples of the golden ratio keep all levels' draws far apart.
   */
  private long computeFirstDraw(Level firstLevel) {
    if (startLevel == null && listedLevels == null) {
      return 0;
    }
    return (Float.floatToIntBits((float) firstLevel.time() + 0f) + 1L) * 0x9E3779B97F4A7C15L;
  }

  private int getDefaultStepCount(Spacing spacing) {
    TimestepGridFactory factory = scheduler.gridFactory();
    int preferredCount =
        conditioning.getDefaultStepCount(factory.getDefaultStepCount(rule.family()), properties);
    return Math.min(preferredCount, factory.getMaxDefaultStepCount(rule.family(), spacing));
  }

  private List<Level> selectLevels() {
    if (listedLevels != null) {
      List<Level> levels =
          listedLevels.stream().map(time -> grid.process().requireLevelAt("level", time)).toList();
      require(
          grid.process().isDescending(levels),
          "levels must each be less noisy than the one before, got %.200s",
          listedLevels);
      return levels;
    }
    if (grid.spacing() == Spacing.OPTIMAL) {
      return OptimalTrajectory.find(
          grid.process(), stepCount, posteriorVariance, scheduler::isUnsafe);
    }
    if (grid.callLevels().size() < stepCount) {
      notes.add(
          "the model takes integer levels only, so %d steps merge into %d"
              .formatted(stepCount, grid.callLevels().size()));
    }
    return grid.callLevels();
  }

  private List<Level> applyStartLevel(List<Level> levels) {
    if (startLevel == null) {
      return levels;
    }
    Level start = grid.process().requireLevelAt("start level", startLevel);
    // A time that was copied from a report is rounded, and must not add a step of no length.
    boolean continuous = grid.process() instanceof ContinuousProcess;
    Stream<Level> below =
        levels.stream()
            .filter(level -> grid.process().isBelow(level, start))
            .filter(
                level -> !continuous || start.logSigma() - level.logSigma() > MIN_LOG_SIGMA_STEP);
    return Stream.concat(Stream.of(start), below).toList();
  }

  /**
   * Predicted noise does not determine the sample at zero signal, so such a run starts at the
   * highest safe level.
   */
  private List<Level> moveBelowPureNoise(List<Level> callLevels) {
    boolean needsSignal = scheduler.network().dividesBySignal();
    // A probe learns nothing at zero signal, so the first step would ignore the known values.
    if (callLevels.getFirst().alphaBar() > 0 || !(needsSignal || conditioning.probes() > 0)) {
      return callLevels;
    }
    double gain = SchedulerDefinition.MAX_ERROR_GAIN - 1;
    double nextAlphaBar = callLevels.size() > 1 ? callLevels.get(1).alphaBar() : 1;
    List<Level> moved = new ArrayList<>(callLevels);
    moved.set(0, grid.process().locate(nextAlphaBar / (gain * gain)));
    moved = grid.snapper().apply(moved);
    if (listedLevels != null || startLevel != null || moved.getFirst().alphaBar() == 0) {
      require(
          !needsSignal,
          "a model that predicts epsilon cannot start at level %s, which has no signal; list levels below it",
          callLevels.getFirst().formatTime());
      return callLevels;
    }
    return moved;
  }

  /** Adds the level on which the last step lands. */
  private List<Level> appendEndLevel(List<Level> callLevels) {
    return Stream.concat(callLevels.stream(), Stream.of(grid.end())).toList();
  }

  private List<List<ModelCall>> computeModelCalls(SolverContext context) {
    return rule.computeSteps(context, keepsNoise() ? context.stepCount() - 1 : context.stepCount());
  }

  private boolean keepsNoise() {
    return keepNoise || matchNoise;
  }

  private void requireVarianceHead(List<List<ModelCall>> modelCalls) {
    if (ModelCall.flatten(modelCalls).stream().noneMatch(ModelCall::learnsVariance)) {
      return;
    }
    require(
        properties.varianceHead(),
        "rule %s needs a model whose output also holds a variance; use rule ddpm",
        rule.name());
    require(
        !matchNoise,
        "match_noise needs scalar coefficients, but rule %s learns its variance",
        rule.name());
  }

  private boolean checkSafety(List<Level> levels) {
    for (int i = 1; i < levels.size(); i++) {
      Transition step = new Transition(levels.get(i - 1), levels.get(i));
      if (!grid.process().isTrained(step) && scheduler.isUnsafe(step)) {
        notes.add(
            "these levels are unsafe: step %d multiplies the model's error by %d, so samples can blow up; spacing highest avoids that"
                .formatted(i, Math.round(scheduler.computeErrorGain(step))));
        return false;
      }
    }
    return true;
  }

  /**
   * Adds a note where the result is not what a user of the model's own sampler, or of the option,
   * would assume.
   */
  private void noteDepartures(Level last) {
    if (scheduler.clip().isActive()
        && rule.family() == RuleFamily.DDIM
        && !scheduler.defaults().keepsEpsilon()
        && !options.has(RECOMPUTE_EPSILON)) {
      notes.add(
          "epsilon is recomputed after the clip; turning recompute-epsilon off gives diffusers'"
              + " DDIM");
    } else if (rule.family().worksInSigma()
        && rule.family() != RuleFamily.HEUN
        && !options.imputes()
        && Double.isFinite(scheduler.clip().range())
        && !scheduler.clipping().explicit()) {
      notes.add(
          "the config's clip is kept; \"clip\": false in backdrift.json gives diffusers' result for"
              + " this rule");
    }
    if (keepNoise && !matchNoise) {
      notes.add(
          "the output is the state at level "
              + last.formatTime()
              + ", the start level for a run that continues it");
    }
  }

  private double computeStartDeviation(Level first) {
    OptionalDouble declared = properties.startDeviation();
    return declared.isPresent()
        ? declared.getAsDouble() / (first.scale() * properties.noiseDeviation())
        : grid.startDeviation().applyAsDouble(first);
  }

  private void noteMatching(List<Level> requested, NoiseMatching.Result result) {
    if (!result.target().equals(requested.getLast())) {
      notes.add(
          "noise is matched at level %s, the lowest that the trained levels reach"
              .formatted(result.target().formatTime()));
    }
    if (Math.abs(result.mismatch()) >= 5e-5) {
      notes.add(
          "%d whole levels leave the noise's variance off by %s%%"
              .formatted(result.levels().size(), Math.round(result.mismatch() * 1e4) / 100.0));
    }
  }
}
