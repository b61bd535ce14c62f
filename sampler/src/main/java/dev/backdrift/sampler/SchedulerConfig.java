package dev.backdrift.sampler;

import static dev.backdrift.sampler.text.Checks.invalid;

import dev.backdrift.sampler.diffusers.SchedulerParser;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.options.Spacing;
import dev.backdrift.sampler.plan.ContinuousGridFactory;
import dev.backdrift.sampler.plan.SchedulerDefinition;
import dev.backdrift.sampler.process.AlphaBarTable;
import dev.backdrift.sampler.process.ContinuousProcess;
import dev.backdrift.sampler.process.DiscreteProcess;
import dev.backdrift.sampler.process.OutputType;
import dev.backdrift.sampler.rules.RuleFamily;
import dev.backdrift.sampler.text.NameSuggestions;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/** How a model was trained, and how it is sampled unless the caller says otherwise. Immutable. */
public final class SchedulerConfig {
  private static final int CLOSED_FORM_LEVELS = 500;

  /** diffusers' default betas reach pure noise only over this many levels. */
  private static final int DEFAULT_BETA_COUNT = 1000;

  final SchedulerDefinition definition;

  private SchedulerConfig(SchedulerDefinition definition) {
    this.definition = definition;
  }

  /**
   * Interprets the parsed JSON of a diffusers {@code scheduler_config.json}. Absent keys take
   * diffusers' defaults, so a DDPM or DDIM config clips unless it says otherwise.
   *
   * @throws IllegalArgumentException naming a setting that is wrong or not implemented
   */
  public static SchedulerConfig of(Map<String, ? extends @Nullable Object> json) {
    return of(json, "");
  }

  /**
   * As {@link #of(Map)}, for the pipeline that {@code _class_name} in {@code model_index.json}
   * names. The pipeline decides the grid and the mu of {@code use_dynamic_shifting}.
   */
  public static SchedulerConfig of(
      Map<String, ? extends @Nullable Object> json, String pipelineClass) {
    return new SchedulerConfig(SchedulerParser.read(json, pipelineClass));
  }

  /**
   * Returns a config that does not clip. It samples trained levels by DDPM over all of them, a flow
   * by 20 Euler steps, and EDM by 18 Heun steps. An EDM network that holds its own preconditioning
   * predicts {@link Prediction#CLEAN}.
   */
  public static SchedulerConfig of(Schedule schedule, Prediction prediction) {
    if (schedule.process instanceof ContinuousProcess process) {
      return new SchedulerConfig(
          ContinuousGridFactory.createDefaultScheduler(
              process, prediction.toOutputType(process), false));
    }
    AlphaBarTable table = schedule.process.alphaBarTable();
    return new SchedulerConfig(
        SchedulerParser.createUnclippedDdpm(
            table, _ -> table, 1, prediction.toOutputType(schedule.process), false));
  }

  /**
   * Returns a config for a model that is exact at every level, so that a plan of S steps takes a
   * schedule of S levels (500 by default), or picks from 1,000 where it has diffusers' default
   * betas. The model takes the state at scale 1, whatever the process.
   *
   * @param schedule as {@link Schedule#parse} reads it
   */
  public static SchedulerConfig forAnyLevels(String schedule, Prediction prediction) {
    if (Schedule.parse(schedule, CLOSED_FORM_LEVELS).process instanceof ContinuousProcess process) {
      return new SchedulerConfig(
          ContinuousGridFactory.createDefaultScheduler(
              process, prediction.toOutputType(process), true));
    }
    int minLevelCount =
        schedule.matches("(?i)\\s*(linear|scaled-linear|sigmoid)\\s*") ? DEFAULT_BETA_COUNT : 1;
    IntFunction<AlphaBarTable> tableFactory =
        levels -> Schedule.parse(schedule, levels).process.alphaBarTable();
    AlphaBarTable trained = tableFactory.apply(Math.max(CLOSED_FORM_LEVELS, minLevelCount));
    OutputType output = prediction.toOutputType(new DiscreteProcess(trained));
    return new SchedulerConfig(
        SchedulerParser.createUnclippedDdpm(trained, tableFactory, minLevelCount, output, true));
  }

  /** Returns this config with clean estimates clipped or not, whatever its own keys say. */
  public SchedulerConfig withClip(boolean clips) {
    return new SchedulerConfig(definition.withClip(clips));
  }

  /**
   * Returns this config for a network whose time input is the level's {@code level} (its number, as
   * usual), {@code alpha_bar}, {@code sigma} or {@code log_snr}.
   */
  public SchedulerConfig withTimeInput(String name) {
    if (schedule().isContinuous()) {
      throw invalid(
          "timestep.input applies only to trained levels, got '%s' for %s", name, schedule());
    }
    ToDoubleFunction<Level> time =
        switch (name) {
          case "level" -> Level::time;
          case "alpha_bar" -> Level::alphaBar;
          case "sigma" -> Level::sigma;
          case "log_snr" -> level -> -2 * level.logSigma();
          default ->
              throw NameSuggestions.unknown(
                  "time input", name, List.of("level", "alpha_bar", "sigma", "log_snr"));
        };
    return new SchedulerConfig(definition.withNetwork(definition.network().withTime(time)));
  }

  /** Returns the network's time input at a level, before the denoiser's offset and scale. */
  public double timeInput(Level level) {
    return definition.network().time().applyAsDouble(level);
  }

  /**
   * Returns the spacing that gives diffusers' exact grid for this config under a rule, including
   * where {@link Spacing#AUTO} takes a safer one.
   */
  public Spacing diffusersSpacing(Rule rule) {
    return definition.gridFactory().getConfiguredSpacing(rule.definition.family());
  }

  /** Returns the levels that the model was trained on. */
  public Schedule schedule() {
    return new Schedule(definition.process());
  }

  /** Returns what the model predicts. */
  public Prediction prediction() {
    return Prediction.of(definition.network().output());
  }

  /** Returns whether clean estimates are clipped or thresholded. */
  public boolean clips() {
    return definition.clip().isActive();
  }

  /** Returns the clip's parameters as text. Tuned plans store its hash, so it must not change. */
  public String describeClip() {
    var clip = definition.clip();
    return clip.thresholding()
        ? "threshold " + clip.ratio() + " " + clip.max()
        : "range " + clip.range();
  }

  /** Returns whether the config's own rule is implemented. */
  public boolean hasRule() {
    return !definition.defaults().rule().isEmpty();
  }

  /**
   * Returns the rule that applies when the caller names none.
   *
   * @throws IllegalArgumentException if the config's own rule is not implemented
   */
  public Rule rule() {
    return Rule.parse(definition.defaults().requireRule());
  }

  /**
   * Returns the rule whose run of many steps stands for the model itself: its kind of DDPM, or
   * Heun's for a flow or EDM.
   */
  public Rule referenceRule() {
    if (schedule().isContinuous()) {
      return Rule.heun();
    }
    return hasRule() && rule().definition.family() == RuleFamily.DDPM ? rule() : Rule.ddpm();
  }
}
