package dev.backdrift.pipeline.job.migration;

import static dev.backdrift.sampler.options.SamplingOption.REDRAW_INVALID;
import static dev.backdrift.sampler.options.SamplingOption.REDRAW_OUTLIERS;

import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.internal.JsonFiles;
import dev.backdrift.sampler.Plan;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.data.Sha256;
import dev.backdrift.sampler.options.SamplingOptions;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/**
 * The content of a version 1 record, which has hashes and descriptions but no options. The keys
 * here are literals because that format is frozen.
 */
public record Version1Job(
    Map<String, String> notes, Map<String, String> settings, boolean finished, long redrawnCount) {

  /** The {@code known text} of a job whose CSV output has only the model's columns. */
  public static final String MODEL_COLUMNS = "not copied";

  /** The {@code choice of int16 layers} of a job that takes them from the trial of 0.2.0. */
  public static final String LEGACY_INT16_TRIAL = "legacy trial";

  /** The settings that a migrated job keeps, though no new job has them. */
  public static final Map<String, String> PINNED_SETTINGS =
      Map.of("known text", MODEL_COLUMNS, "choice of int16 layers", LEGACY_INT16_TRIAL);

  private static final String MANIFEST = "backdrift.json";
  private static final String UNITS = "choice of units";
  private static final String SCALING_PRECISION = "scaling precision";

  /** Release 0.1.0 wrote no note of its defaults. */
  boolean isFromRelease010() {
    return notes.getOrDefault("defaults", "0.1.0").equals("0.1.0");
  }

  String planDescription() {
    return notes.getOrDefault("plan", "");
  }

  /**
   * Returns resolved options that include those of {@code requested} and reproduce the stored
   * fingerprint, if there are any.
   */
  public Optional<SamplingOptions> deriveOptions(Sampler requested) {
    boolean redrawsOutliers = "redrawn".equals(notes.get("outliers"));
    boolean redrawsInvalid = requested.redrawsInvalid() || (redrawnCount > 0 && !redrawsOutliers);
    return new OptionSearch(this, requested)
        .findPlan()
        .map(plan ->
            plan.options()
                .with(REDRAW_INVALID, redrawsInvalid)
                .with(REDRAW_OUTLIERS, redrawsOutliers));
  }

  /** Returns the settings as version 2 stores them. */
  public Map<String, String> migrateSettings(Pipeline model) {
    Map<String, String> migrated = new LinkedHashMap<>(settings);
    for (Path file : model.files()) {
      if (file.endsWith(MANIFEST)) {
        migrated.replace(MANIFEST, hashInFileOrder(file), model.settingsHash());
      }
    }
    if (settings.containsKey("precision")) {
      migrated.putIfAbsent("choice of int16 layers", LEGACY_INT16_TRIAL);
    }
    if (isFromRelease010() && settings.containsKey("known")) {
      migrated.put("known text", MODEL_COLUMNS);
    }
    return migrated;
  }

  private static String hashInFileOrder(Path manifest) {
    Map<String, Object> content = JsonFiles.readObject(manifest).toMap();
    content.values().removeIf(Objects::isNull);
    content.remove("defaults");
    content.remove("run");
    return new Sha256().add(content.toString()).hex();
  }

  /**
   * Describes the fault in the job's method, if it had one. Its rows then cannot be trusted.
   *
   * @param plan the job's plan if options were derived, and otherwise the caller's
   * @param currentSettings the settings that this release records for that plan
   */
  public Optional<String> findFault(
      Pipeline model, Plan plan, Map<String, String> currentSettings) {
    String description = planDescription();
    if (currentSettings.containsKey(SCALING_PRECISION)
        && !settings.containsKey(SCALING_PRECISION)) {
      return Optional.of(
          "float32 in the user's units, which cannot resolve some of this model's columns");
    }
    if (description.matches(".*, \\d+ probes?\\b.*")) {
      return Optional.of(
          "a fixed number of probes, under which rows with known values can diverge or be biased");
    }
    if (description.matches(".*, \\d+ particles.*")) {
      return Optional.of(
          "a fixed number of particles, under which a rare known class gets another's numbers");
    }
    if (description.contains(", clean known values") && plan.hasCleanTokenTimes()) {
      return Optional.of("the step's time for known tokens, which biases the other tokens");
    }
    if (isFromRelease010()
        && currentSettings.containsKey(UNITS)
        && plan.fingerprint().equals(settings.get("plan"))) {
      return Optional.of("states scaled or rounded like samples, from which no run can start");
    }
    return Version1Models.findGraphFault(model, settings.getOrDefault("engine", ""));
  }

  /** Returns a sentence on how a release may have caused the setting {@code key} to differ. */
  public String explainDifference(String key, String currentPlanDescription) {
    if (key.equals("known text")) {
      return " Release 0.2.0 copied its formulas unescaped: if the known file is unchanged, run the job again.";
    }
    if (key.equals("plan")
        && currentPlanDescription.equals(planDescription())
        && currentPlanDescription.matches("unipc.*, shifted spacing.*")) {
      return " Release 0.2.0 took UniPC's grid of diffusers 0.36 for configs of later versions too: run the job again.";
    }
    return isFromRelease010() ? " Release 0.1.0, which began it, can also finish it." : "";
  }
}
