package dev.backdrift.pipeline.manifest;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.internal.JsonValue;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.SchedulerConfig;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.model.InputRoles;
import dev.backdrift.sampler.model.ScoreModel;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * What a model directory declares: its graphs with their roles and dimensions, its process, and its
 * fitted files. Immutable. It is read from JSON alone, so mistakes are found before any weight is.
 *
 * @param config the scheduler config or the process, as amended by {@code settings}
 * @param configFiles the JSON files that the manifest is read from, if they exist
 */
public record ModelManifest(
    Path directory,
    Graph denoiser,
    SchedulerConfig config,
    SettingsFile settingsFile,
    ModelSettings settings,
    TableSchema table,
    List<Path> configFiles) {

  /**
   * One ONNX file of the model.
   *
   * @param roles with the shapes that {@code backdrift.json} gives
   * @param defaultShapes row shapes from a diffusers config, for inputs whose dimensions are open
   */
  public record Graph(Path file, InputRoles roles, Map<String, List<Integer>> defaultShapes) {
    /** Returns the roles with these row shapes added. */
    public InputRoles getRolesWith(Map<String, List<Integer>> addedShapes) {
      Map<String, List<Integer>> shapes = new HashMap<>(roles.shapes());
      shapes.putAll(addedShapes);
      return new InputRoles(roles.sample(), roles.timestep(), shapes);
    }
  }

  /** Returns the path of the fitted Gamma values, which need not exist. */
  public Path getCalibrationFile() {
    return directory.resolve("calibration.json");
  }

  /** Returns the path of the plans of rule {@code tuned}, which need not exist. */
  public Path getTunedPlansFile() {
    return directory.resolve("tuned_plans.json");
  }

  /** Returns the path of the reference forward pass, which need not exist. */
  public Path getProbeFile() {
    return directory.resolve("probe.safetensors");
  }

  /** Returns the path of the reference sampling run, which need not exist. */
  public Path getRunFile() {
    return directory.resolve("run.safetensors");
  }

  /** Returns the value of the denoiser's time input at a level. */
  public double getTimeInput(Level level) {
    return (config.timeInput(level) + settings.timestep().getOffset())
        * settings.timestep().getScale();
  }

  /** Starts a denoiser with only the settings that a run in the model's units needs. */
  public Denoiser.Builder createUnscaledBuilder(ScoreModel network) {
    Denoiser.Builder builder = Denoiser.builder(network, config);
    settings.sample().startStd().ifPresent(builder::startDeviation);
    return builder
        .noiseDeviation(settings.sample().noiseStd().orElse(1.0))
        .timeInput(settings.timestep().getOffset(), settings.timestep().getScale());
  }

  /** Starts a denoiser with every setting, and refuses keys that name no input of the network. */
  public Denoiser.Builder createBuilder(ScoreModel network, Layout layout) {
    Map<String, List<Integer>> conditionShapes = new LinkedHashMap<>();
    network
        .signature()
        .conditions()
        .forEach(input -> conditionShapes.put(input.name(), input.shape()));
    JsonValue json = settingsFile.json();
    Set<String> inputNames = new LinkedHashSet<>(conditionShapes.keySet());
    json.get("labels").requireKeysIn(inputNames);
    json.get("unconditional").requireKeysIn(inputNames);
    inputNames.add(denoiser.roles().sample());
    json.get("shapes").requireKeysIn(inputNames);
    inputNames.add("sample");
    json.get("scaling").requireKeysIn(inputNames);
    if (settings.scaling().keySet().stream()
            .filter(name -> !conditionShapes.containsKey(name))
            .count()
        > 1) {
      throw json.get("scaling")
          .error("scales the sample twice, as 'sample' and as '" + denoiser.roles().sample() + "'");
    }

    Denoiser.Builder builder = createUnscaledBuilder(network).defaults(settings.parseDefaults());
    table.categorical().ifPresent(builder::categorical);
    settings
        .labels()
        .forEach((name, values) -> builder.labels(name, TableSchema.parseClasses(values)));
    builder.knownClean(settings.isKnownClean());
    builder.wholeColumns(layout.wholeColumns().stream().mapToInt(column -> column).toArray());
    settings.sample().limit().ifPresent(builder::sampleLimit);
    settings
        .unconditional()
        .forEach(
            (name, values) -> builder.unconditional(name, toFloats(values.bind(double[].class))));
    settings
        .scaling()
        .forEach((name, scaling) -> {
          List<Integer> shape = conditionShapes.get(name);
          if (shape != null) {
            builder.scaling(name, ScalingParser.parse(scaling, shape));
          } else {
            builder.sampleScaling(ScalingParser.parse(scaling, layout.shape()));
          }
        });
    return builder;
  }

  private static float[] toFloats(double[] values) {
    float[] floats = new float[values.length];
    for (int i = 0; i < floats.length; i++) {
      floats[i] = (float) values[i];
    }
    return floats;
  }
}
