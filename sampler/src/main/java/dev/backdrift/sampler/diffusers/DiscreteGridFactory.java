package dev.backdrift.sampler.diffusers;

import static dev.backdrift.sampler.options.SamplingOption.BASE_SPACING;
import static dev.backdrift.sampler.options.SamplingOption.SCHEDULE_LEVELS;
import static dev.backdrift.sampler.text.Checks.invalid;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import dev.backdrift.sampler.plan.SchedulerDefinition;
import dev.backdrift.sampler.plan.TimestepGridFactory;
import dev.backdrift.sampler.process.AlphaBarTable;
import dev.backdrift.sampler.process.DiscreteProcess;
import dev.backdrift.sampler.rules.RuleFamily;
import java.util.List;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * A config's grids over trained levels, and the safer ones that replace them by default.
 *
 * @param tableFactory the table of each size, which differs from {@code trained} only for a model
 *     that is exact at any level
 * @param minTableSize of such a model's table, which otherwise has one level for each step
 * @param spacing {@code AUTO} if the config names none
 */
record DiscreteGridFactory(
    AlphaBarTable trained,
    IntFunction<AlphaBarTable> tableFactory,
    int minTableSize,
    Spacing spacing,
    int stepsOffset,
    boolean karras,
    boolean logLinear,
    double lambdaMin,
    boolean alphaToOne,
    boolean endsAtSigmaMin)
    implements TimestepGridFactory {
  /** With no more steps than this, the default grids start far below pure noise. */
  private static final int FEW_STEPS = 3;

  /** The largest fraction of the data's mean that the start of a default grid may lose. */
  private static final double MAX_MEAN_LOSS = 0.02;

  private record Selection(Spacing spacing, List<Level> levels, List<String> notes) {
    Selection(Spacing spacing, List<Level> levels) {
      this(spacing, levels, List.of());
    }
  }

  static DiscreteGridFactory read(
      TrackedConfig values,
      AlphaBarTable trained,
      IntFunction<AlphaBarTable> tableFactory,
      int minTableSize) {
    return new DiscreteGridFactory(
        trained,
        tableFactory,
        minTableSize,
        values.has("timestep_spacing")
            ? Spacing.parse(values.getChoice("timestep_spacing", "leading", "trailing", "linspace"))
            : Spacing.AUTO,
        values.getInteger("steps_offset", 0, 0, AlphaBarTable.MAX_LEVELS),
        values.getBoolean("use_karras_sigmas", false),
        values.getChoice("interpolation_type", "linear", "log_linear").equals("log_linear"),
        values.getNumber("lambda_min_clipped", Double.NEGATIVE_INFINITY),
        values.getBoolean("set_alpha_to_one", true),
        values.getChoice("final_sigmas_type", "zero", "sigma_min").equals("sigma_min"));
  }

  /**
   * An absent key takes the default of the rule's class, as diffusers' {@code from_config} does.
   */
  private Spacing getBaseSpacing(RuleFamily family) {
    if (spacing != Spacing.AUTO) {
      return spacing;
    }
    return family.worksInSigma() ? Spacing.LINSPACE : Spacing.LEADING;
  }

  @Override
  public Spacing getConfiguredSpacing(RuleFamily family) {
    return isLogLinear(family) ? Spacing.AUTO : applyKarras(family, getBaseSpacing(family));
  }

  private Spacing applyKarras(RuleFamily family, Spacing baseSpacing) {
    boolean readsKarras = family.worksInSigma() && family != RuleFamily.ANCESTRAL;
    return karras && readsKarras ? Spacing.KARRAS : baseSpacing;
  }

  private boolean isLogLinear(RuleFamily family) {
    return family == RuleFamily.EULER && logLinear && !karras;
  }

  @Override
  public int getMaxDefaultStepCount(RuleFamily family, Spacing selectedSpacing) {
    boolean shifted =
        (selectedSpacing == Spacing.AUTO || selectedSpacing == Spacing.LISTED)
            && getBaseSpacing(family) == Spacing.LEADING;
    return Math.max(1, trained.size() - (shifted ? stepsOffset : 0));
  }

  @Override
  public TimestepGrid createGrid(SchedulerDefinition scheduler, TimestepGridRequest request) {
    RuleFamily family = request.family();
    Spacing baseSpacing =
        spacing == Spacing.AUTO
            ? request.options().get(BASE_SPACING, getBaseSpacing(family))
            : spacing;
    boolean selectsFromTrained =
        request.spacing() == Spacing.OPTIMAL || request.spacing() == Spacing.LISTED;
    int defaultSize = selectsFromTrained ? trained.size() : Math.max(request.steps(), minTableSize);
    int tableSize = request.options().get(SCHEDULE_LEVELS, defaultSize);
    AlphaBarTable fullTable = tableFactory.apply(tableSize);
    if (request.spacing() != Spacing.LISTED && request.steps() > fullTable.size()) {
      throw invalid(
          "steps must be from 1 to the schedule's %d levels, got %d",
          fullTable.size(), request.steps());
    }
    AlphaBarTable table =
        family.worksInSigma() || request.spacing() == Spacing.KARRAS
            ? fullTable.withFiniteSigmas()
            : fullTable;
    DiscreteGrid grid =
        new DiscreteGrid(
            table, this, scheduler, family, baseSpacing, request.timestepEncoder().integer());
    Selection selection = selectLevels(grid, request);
    Spacing selectedSpacing = selection.spacing();
    if (!DiscreteGrid.isDescending(selection.levels())) {
      throw invalid(
          "%s spacing repeats a level at %d steps of %d under this rule; use fewer steps or highest",
          selectedSpacing, request.steps(), table.size());
    }
    boolean staysNoisy =
        switch (family) {
          case DDPM, ANCESTRAL, HEUN -> false;
          case DDIM -> !alphaToOne;
          case EULER, DPM_SOLVER, UNIPC -> endsAtSigmaMin || selectedSpacing == Spacing.LOG_LINEAR;
        };
    // Euler starts with the noise's own deviation, unless its spacing is leading.
    Spacing base =
        Set.of(Spacing.LISTED, Spacing.LOG_LINEAR, Spacing.KARRAS).contains(selectedSpacing)
            ? baseSpacing
            : selectedSpacing;
    boolean startsAtNoiseDeviation =
        family.isEuler() && (base == Spacing.LINSPACE || base == Spacing.TRAILING);
    return new TimestepGrid(
        new DiscreteProcess(table),
        selectedSpacing,
        selection.levels(),
        staysNoisy ? table.level(0) : Level.CLEAN,
        first -> startsAtNoiseDeviation ? first.unitNoise() : 1,
        family.isEuler(),
        grid::snapLevels,
        selection.notes(),
        SamplingOptions.NONE
            .with(BASE_SPACING, baseSpacing)
            .with(SCHEDULE_LEVELS, scheduler.anyLevel() ? tableSize : null));
  }

  private Selection selectLevels(DiscreteGrid grid, TimestepGridRequest request) {
    Spacing requested = request.spacing();
    if (isLogLinear(request.family())
        && (requested == Spacing.AUTO || requested == Spacing.LOG_LINEAR)) {
      var selection = new Selection(Spacing.LOG_LINEAR, grid.computeLogLinear(request.steps()));
      return requested == Spacing.AUTO ? replaceIfFaulty(grid, request, selection) : selection;
    }
    return switch (requested) {
      case OPTIMAL, LISTED -> new Selection(requested, List.of());
      case HIGHEST -> new Selection(requested, grid.computeHighest(request.steps()));
      case LOG_SNR -> new Selection(requested, grid.computeLogSnr(request.steps()));
      case AUTO -> replaceIfFaulty(grid, request, selectSafeDefault(grid, request));
      case LOG_LINEAR, SHIFTED ->
          throw invalid(
              "spacing must be one of %s under this config and rule, got %s",
              Spacing.listNames(), requested);
      default -> selectNamed(grid, request);
    };
  }

  private Selection selectNamed(DiscreteGrid grid, TimestepGridRequest request) {
    Spacing requested =
        request.spacing() == Spacing.EVEN_OFFSET && stepsOffset == 0
            ? Spacing.EVEN
            : request.spacing();
    boolean addsOffset = requested == Spacing.LEADING || requested == Spacing.EVEN_OFFSET;
    List<Level> levels =
        grid.computeLevels(requested, request.steps(), addsOffset ? stepsOffset : 0);
    if (!hasFewSteps(grid, request) || !startsBelow(levels, grid.computeHighest(request.steps()))) {
      String note =
          "%s spacing %s; spacing highest avoids that"
              .formatted(requested, describeMeanLoss(request, levels));
      return new Selection(
          requested, levels, losesMean(grid, request, levels) ? List.of(note) : List.of());
    }
    if (requested == Spacing.KARRAS) {
      // Euler's Karras levels take their ends from the config's grid.
      return new Selection(requested, grid.computeHighestKarras(request.steps()));
    }
    String fault =
        "%s spacing starts at level %s, too low for a start from noise; leave the spacing out"
            .formatted(requested, levels.getFirst().formatTime());
    if ((requested == Spacing.EVEN || requested == Spacing.EVEN_OFFSET)
        && levels.getFirst().time() == 0) {
      throw new IllegalArgumentException(fault);
    }
    // An explicit diffusers spacing is never replaced.
    return new Selection(requested, levels, List.of(fault));
  }

  private Selection selectSafeDefault(DiscreteGrid grid, TimestepGridRequest request) {
    boolean fewSteps = hasFewSteps(grid, request);
    Spacing configured = applyKarras(request.family(), grid.baseSpacing());
    List<Level> levels = grid.computeLevels(configured, request.steps(), stepsOffset);
    int offset = configured == Spacing.LEADING ? stepsOffset : 0;
    List<Level> safer =
        fewSteps
            ? grid.computeHighest(request.steps())
            : grid.computeLevels(Spacing.EVEN, request.steps(), offset);
    String fault;
    if (configured == Spacing.LEADING || (fewSteps && startsBelow(levels, safer))) {
      fault = "starts at level " + levels.getFirst().formatTime();
    } else if (!DiscreteGrid.isDescending(levels)) {
      fault = "repeats a level";
    } else if (grid.scheduler().isUnsafe(DiscreteGrid.getFirstStep(levels))) {
      fault = "multiplies the model's first error by over " + SchedulerDefinition.MAX_ERROR_GAIN;
    } else {
      return new Selection(configured, levels);
    }
    Spacing selectedSpacing =
        fewSteps ? Spacing.HIGHEST : offset == 0 ? Spacing.EVEN : Spacing.EVEN_OFFSET;
    boolean departs = !safer.equals(levels) && !grid.scheduler().anyLevel();
    String note =
        "%s spacing replaces the config's %s, which %s"
            .formatted(selectedSpacing, configured, fault);
    return new Selection(selectedSpacing, safer, departs ? List.of(note) : List.of());
  }

  /** Replaces a default grid that loses too much of the data's mean, or has an unsafe step. */
  private static Selection replaceIfFaulty(
      DiscreteGrid grid, TimestepGridRequest request, Selection selection) {
    List<Level> levels = selection.levels();
    String fault;
    if (losesMean(grid, request, levels)) {
      fault = describeMeanLoss(request, levels);
    } else if (request.raisesStart()
        && IntStream.range(0, levels.size())
            .mapToObj(index -> DiscreteGrid.getFirstStep(levels.subList(index, levels.size())))
            .anyMatch(grid.scheduler()::isUnsafe)
        && !levels.equals(grid.computeHighest(request.steps()))) {
      fault =
          "has a step that multiplies the model's error by over "
              + SchedulerDefinition.MAX_ERROR_GAIN;
    } else {
      return selection;
    }
    String note = "highest spacing replaces %s, which %s".formatted(selection.spacing(), fault);
    return new Selection(Spacing.HIGHEST, grid.computeHighest(request.steps()), List.of(note));
  }

  /** Whether a start from noise loses over {@link #MAX_MEAN_LOSS}, and a higher one is safe. */
  private static boolean losesMean(
      DiscreteGrid grid, TimestepGridRequest request, List<Level> levels) {
    return request.raisesStart()
        && estimateMeanLoss(request, levels) > MAX_MEAN_LOSS
        && startsBelow(levels, grid.computeHighest(request.steps()));
  }

  /**
   * A random start lacks the signal times the data's mean. For data of unit variance, a
   * deterministic rule carries at most that error to the end, and DDPM multiplies it by the signal.
   */
  private static double estimateMeanLoss(TimestepGridRequest request, List<Level> levels) {
    Level first = levels.getFirst();
    return request.family() == RuleFamily.DDPM ? first.alphaBar() : first.unitSignal();
  }

  private static String describeMeanLoss(TimestepGridRequest request, List<Level> levels) {
    return "starts at level %s and can lose %d%% of the data's mean"
        .formatted(
            levels.getFirst().formatTime(), Math.round(100 * estimateMeanLoss(request, levels)));
  }

  /** Whether a run from noise has few steps, and so a choice of levels that matters. */
  private static boolean hasFewSteps(DiscreteGrid grid, TimestepGridRequest request) {
    return request.steps() <= FEW_STEPS
        && request.steps() < grid.schedule().size()
        && request.raisesStart();
  }

  private static boolean startsBelow(List<Level> levels, List<Level> others) {
    return levels.getFirst().time() < others.getFirst().time();
  }
}
