package dev.backdrift.sampler.options;

import dev.backdrift.sampler.process.AlphaBarTable;
import dev.backdrift.sampler.rules.RuleRegistry;
import dev.backdrift.sampler.text.NameSuggestions;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;

/**
 * A key of {@link SamplingOptions}: an option's name in JSON, its type and its valid range. The
 * constants are all the options that exist. Immutable.
 *
 * @param <T> the type of the option's value
 */
public final class SamplingOption<T> {
  /** The upper limit of {@link #PROBES}, which is also its default. */
  public static final int MAX_PROBES = 8;

  private static final Map<String, SamplingOption<?>> BY_NAME = new LinkedHashMap<>();

  /** A rule's name, with its parameters after a colon. */
  public static final SamplingOption<String> RULE =
      register("rule", (name, json) -> RuleRegistry.parse(JsonValues.toText(name, json)).name());

  /** The number of levels to visit. */
  public static final SamplingOption<Integer> STEPS =
      registerInteger("steps", 1, AlphaBarTable.MAX_LEVELS);

  /** How those levels are selected. */
  public static final SamplingOption<Spacing> SPACING =
      register("spacing", (name, json) -> Spacing.parse(JsonValues.toText(name, json)));

  /** The times of the levels to visit, noisiest first, in place of steps and spacing. */
  public static final SamplingOption<List<Double>> LEVELS =
      register("levels", (name, json) -> JsonValues.toNumbers(name, json, 1, Integer.MAX_VALUE));

  /** The levels and coefficients of rule {@code tuned}, in place of the model's stored plans. */
  public static final SamplingOption<StepTable> STEP_TABLE =
      register("step_table", StepTable::parse);

  /** The time of the level at which the caller supplies states or clean samples. */
  public static final SamplingOption<Double> START_LEVEL =
      register("start_level", JsonValues::toFiniteNumber);

  /** The dynamic shift of a flow whose config has {@code use_dynamic_shifting}. */
  public static final SamplingOption<Double> MU = register("mu", JsonValues::toFiniteNumber);

  /** The weight of classifier-free guidance; 1 is none. */
  public static final SamplingOption<Double> GUIDANCE =
      register("guidance", JsonValues::toFiniteNumber);

  /** The lower and the upper time, strictly between which guidance applies. */
  public static final SamplingOption<List<Double>> GUIDANCE_INTERVAL =
      register("guidance_interval", (name, json) -> JsonValues.toNumbers(name, json, 2, 2));

  /** Whether rows are conditioned on known values. The next three options imply it. */
  public static final SamplingOption<Boolean> IMPUTE = registerBoolean("impute");

  /** The maximum number of model calls that correct each estimate for the known values. */
  public static final SamplingOption<Integer> PROBES = registerInteger("probes", 0, MAX_PROBES);

  /** The number of resampling passes over each step. */
  public static final SamplingOption<Integer> PASSES = registerInteger("passes", 1, 1000);

  /** The initial number of particles for each row with multinomial columns. */
  public static final SamplingOption<Integer> PARTICLES = registerInteger("particles", 2, 1000);

  /** Whether the output is the state at the lowest level, in the model's units. */
  public static final SamplingOption<Boolean> KEEP_NOISE = registerBoolean("keep_noise");

  /** Whether the levels are moved so that the rule leaves the nominal amount of noise. */
  public static final SamplingOption<Boolean> MATCH_NOISE = registerBoolean("match_noise");

  /** Whether DDIM derives the noise from the clipped estimate. */
  public static final SamplingOption<Boolean> RECOMPUTE_EPSILON =
      registerBoolean("recompute_epsilon");

  /** Whether a row that is not finite, or exceeds the model's limit, is drawn again. */
  public static final SamplingOption<Boolean> REDRAW_INVALID = registerBoolean("redraw_invalid");

  /** Whether a row that has diverged is drawn again where the model declares no limit. */
  public static final SamplingOption<Boolean> REDRAW_OUTLIERS = registerBoolean("redraw_outliers");

  /**
   * The index of the first noise draw of a run whose start the caller supplies. By default it is 0,
   * or derived from the first level if a start level or levels are set.
   */
  public static final SamplingOption<Long> FIRST_DRAW =
      register(
          "first_draw",
          (name, json) -> JsonValues.toInteger(name, json, Long.MIN_VALUE, Long.MAX_VALUE));

  /** Whether a grid that starts too low for pure noise, or is unsafe, may be replaced. */
  public static final SamplingOption<Boolean> RAISE_START = registerBoolean("raise_start");

  /**
   * Replaces the {@code timestep_spacing} of a config of trained levels if that key is absent. By
   * default the rule decides.
   */
  public static final SamplingOption<Spacing> BASE_SPACING =
      register(
          "base_spacing",
          (name, json) -> Spacing.parseTimestepSpacing(name, JsonValues.toText(name, json)));

  /** The size of the schedule of a closed-form model. By default it follows from the steps. */
  public static final SamplingOption<Integer> SCHEDULE_LEVELS =
      registerInteger("schedule_levels", 1, AlphaBarTable.MAX_LEVELS);

  /** The options that a model's {@code defaults} may set. */
  public static final List<SamplingOption<?>> MODEL_DEFAULTS = List.of(RULE, STEPS, SPACING);

  private final String name;

  /** Validates a JSON value, given the option's name, and converts it to the option's type. */
  private final BiFunction<String, Object, T> decoder;

  private SamplingOption(String name, BiFunction<String, Object, T> decoder) {
    this.name = name;
    this.decoder = decoder;
  }

  private static <T> SamplingOption<T> register(
      String name, BiFunction<String, Object, T> decoder) {
    var option = new SamplingOption<>(name, decoder);
    BY_NAME.put(name, option);
    return option;
  }

  private static SamplingOption<Integer> registerInteger(String name, int min, int max) {
    return register(name, (_, json) -> (int) JsonValues.toInteger(name, json, min, max));
  }

  private static SamplingOption<Boolean> registerBoolean(String name) {
    return register(name, JsonValues::toBoolean);
  }

  static SamplingOption<?> forName(String name) {
    SamplingOption<?> option = BY_NAME.get(name);
    if (option == null) {
      throw NameSuggestions.unknown("option", name, BY_NAME.keySet());
    }
    return option;
  }

  T decode(Object json) {
    return decoder.apply(name, json);
  }

  /** Returns the option's name in JSON. */
  @Override
  public String toString() {
    return name;
  }
}
