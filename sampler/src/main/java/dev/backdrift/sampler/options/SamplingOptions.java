package dev.backdrift.sampler.options;

import static dev.backdrift.sampler.options.SamplingOption.IMPUTE;
import static dev.backdrift.sampler.options.SamplingOption.MODEL_DEFAULTS;
import static dev.backdrift.sampler.options.SamplingOption.PARTICLES;
import static dev.backdrift.sampler.options.SamplingOption.PASSES;
import static dev.backdrift.sampler.options.SamplingOption.PROBES;

import dev.backdrift.sampler.text.NameSuggestions;
import java.io.Serializable;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The options of a sampler. Immutable. An option that is not set follows the model's defaults, and
 * then its config.
 *
 * <p>The constructor validates each value. Whether the values suit each other and the model is
 * checked by planning.
 *
 * @param values JSON values by {@linkplain SamplingOption option name}, in canonical form and order
 */
public record SamplingOptions(Map<String, Object> values) implements Serializable {
  /** Sets no option. */
  public static final SamplingOptions NONE = new SamplingOptions(Map.of());

  /**
   * Reads parsed JSON, in which a null value is an option that is not set.
   *
   * @throws IllegalArgumentException naming an unknown option, or a value outside its range
   */
  public SamplingOptions {
    Map<String, Object> canonical = new TreeMap<>();
    values.forEach((name, json) -> {
      SamplingOption<?> option = SamplingOption.forName(name);
      if (json != null) {
        canonical.put(name, JsonValues.encode(option.decode(json)));
      }
    });
    values = Collections.unmodifiableMap(canonical);
  }

  /** Reads a model's {@code defaults}, which may set the rule, the steps and the spacing. */
  public static SamplingOptions parseModelDefaults(Map<String, Object> json) {
    List<String> validNames = MODEL_DEFAULTS.stream().map(Object::toString).toList();
    for (String name : json.keySet()) {
      if (!validNames.contains(name)) {
        throw NameSuggestions.unknown("key", name, validNames);
      }
    }
    return new SamplingOptions(json);
  }

  /** Returns whether an option is set. */
  public boolean has(SamplingOption<?> option) {
    return values.containsKey(option.toString());
  }

  /** Returns an option's value, or null if it is not set. */
  public <T> @Nullable T get(SamplingOption<T> option) {
    Object json = values.get(option.toString());
    return json == null ? null : option.decode(json);
  }

  /** Returns an option's value, or the fallback if it is not set. */
  public <T> T get(SamplingOption<T> option, T fallback) {
    return Objects.requireNonNullElse(get(option), fallback);
  }

  /** Returns a copy with an option set, or unset if the value is null. */
  public <T> SamplingOptions with(SamplingOption<T> option, @Nullable T value) {
    Map<String, Object> changed = new TreeMap<>(values);
    changed.compute(option.toString(), (_, _) -> value == null ? null : JsonValues.encode(value));
    return new SamplingOptions(changed);
  }

  /** Returns a copy in which every option that {@code overrides} sets has that value. */
  public SamplingOptions with(SamplingOptions overrides) {
    Map<String, Object> changed = new TreeMap<>(values);
    changed.putAll(overrides.values);
    return new SamplingOptions(changed);
  }

  /** Returns the size of the step table, or else the steps, or 0 if neither is set. */
  public int countSteps() {
    StepTable table = get(SamplingOption.STEP_TABLE);
    return table != null ? table.steps().size() : get(SamplingOption.STEPS, 0);
  }

  /** Returns whether rows are conditioned on known values. */
  public boolean imputes() {
    return get(IMPUTE, false) || has(PROBES) || has(PASSES) || has(PARTICLES);
  }
}
