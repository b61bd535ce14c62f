package dev.backdrift.pipeline.manifest;

import dev.backdrift.pipeline.internal.JsonValue;
import dev.backdrift.pipeline.internal.RecordBinder.OneOf;
import dev.backdrift.pipeline.internal.RecordBinder.Range;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.options.SamplingOption;
import dev.backdrift.sampler.options.SamplingOptions;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * The keys of {@code backdrift.json}, as docs/models.md describes them: a new key is a new
 * component. Every key is optional, and an unknown one is refused. Immutable.
 *
 * @param run the options behind {@code run.safetensors}, if they are no longer the defaults
 */
public record ModelSettings(
    Sample sample,
    Timestep timestep,
    @Range(min = 1, max = Signature.MAX_WIDTH) Map<String, List<Integer>> shapes,
    Map<String, JsonValue> unconditional,
    Map<String, JsonValue> scaling,
    JsonValue columns,
    List<JsonValue> wholeColumns,
    JsonValue categorical,
    Map<String, JsonValue> labels,
    Optional<Boolean> clip,
    JsonValue process,
    @OneOf({"clean", "noisy"}) Optional<String> known,
    JsonValue defaults,
    JsonValue run) {
  static final String PRECISION = "precision";

  record Sample(
      Optional<String> name,
      Optional<Double> startStd,
      Optional<Double> noiseStd,
      Optional<Double> limit) {}

  /** The network receives {@code (input + offset) * scale} as its time. */
  public record Timestep(
      Optional<String> name, JsonValue input, Optional<Double> offset, Optional<Double> scale) {
    public double getOffset() {
      return offset.orElse(0.0);
    }

    public double getScale() {
      return scale.orElse(1.0);
    }
  }

  /** Returns whether the model was trained with known values written in without noise. */
  public boolean isKnownClean() {
    return known.equals(Optional.of("clean"));
  }

  /** Returns {@code defaults.precision}, whose type belongs to the API above this package. */
  public <T> Optional<T> parsePrecision(Function<String, T> parser) {
    return defaults.get(PRECISION).parseString(parser);
  }

  SamplingOptions parseDefaults() {
    return parseOptions(defaults);
  }

  /** Returns the options that {@code run.safetensors} was sampled with. */
  public SamplingOptions parseRunOptions() {
    return parseOptions(run.value() == null ? defaults : run);
  }

  static SamplingOptions parseOptions(JsonValue json) {
    json.requireKeysIn(
        Stream.concat(
                SamplingOption.MODEL_DEFAULTS.stream().map(Object::toString), Stream.of(PRECISION))
            .toList());
    Map<String, Object> options = SettingsFile.getNonNullMembers(json);
    options.remove(PRECISION);
    // One at a time first, so that an error has the key's path.
    options.forEach(
        (key, value) -> json.get(key).convert(() -> new SamplingOptions(Map.of(key, value))));
    return new SamplingOptions(options);
  }
}
