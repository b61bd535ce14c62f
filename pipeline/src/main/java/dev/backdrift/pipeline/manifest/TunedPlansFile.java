package dev.backdrift.pipeline.manifest;

import static dev.backdrift.sampler.options.SamplingOption.GUIDANCE;
import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static dev.backdrift.sampler.options.SamplingOption.STEPS;
import static dev.backdrift.sampler.options.SamplingOption.STEP_TABLE;

import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.pipeline.internal.JsonFiles;
import dev.backdrift.pipeline.internal.JsonValue;
import dev.backdrift.pipeline.internal.RecordBinder.IgnoreUnknownKeys;
import dev.backdrift.pipeline.io.AtomicFiles;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Schedule;
import dev.backdrift.sampler.data.Sha256;
import dev.backdrift.sampler.options.SamplingOptions;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.IntStream;

/** A model directory's {@code tuned_plans.json}: validated plans, in order of preference. */
public final class TunedPlansFile {
  private static final String FORMAT = "backdrift-tuned-plans";
  private static final int FORMAT_VERSION = 1;
  private static final List<String> PLAN_KEYS =
      List.of("rule", "steps", "spacing", "guidance", "step_table");

  /** The schedule is identified by so many evenly spaced levels, up to rounding. */
  private static final int SAMPLED_LEVELS = 9;

  private static final double LEVEL_TOLERANCE = 1e-6;

  @IgnoreUnknownKeys
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Content(
      String modelSha256, String settingsSha256, double[] alphaBar, List<JsonValue> plans) {}

  private final ModelManifest manifest;
  private final Path file;
  private final String modelHash;

  /** Reads nothing yet. */
  public TunedPlansFile(ModelManifest manifest, String modelHash) {
    this.manifest = manifest;
    this.modelHash = modelHash;
    file = manifest.getTunedPlansFile();
  }

  /** Reads the plans, and refuses those that were made for other weights or settings. */
  public List<SamplingOptions> read() {
    String advice =
        ". Set another rule, or run: backdrift tune "
            + CalibrationFile.quoteForShell(manifest.directory().toString());
    if (!Files.exists(file)) {
      throw new IllegalArgumentException(
          "rule tuned needs " + file + ", which is missing" + advice);
    }
    Content content = readContent();
    Optional<String> mismatch = findMismatch(content);
    if (mismatch.isPresent() || content.plans().isEmpty()) {
      throw FileErrors.createFileError(file, mismatch.orElse("has no plans") + advice);
    }
    return content.plans().stream().map(entry -> parsePlan(entry.get("options"))).toList();
  }

  /** Throws if {@link #add} would. A file that cannot be read is never overwritten. */
  public void requireWritable() {
    AtomicFiles.resolveTarget(file);
    readCurrentEntries().forEach(entry -> parsePlan(entry.get("options")));
  }

  /** Adds a plan, first if it is preferred and else last, and returns the file's path. */
  public Path add(SamplingOptions plan, boolean isPreferred, Map<String, ?> validation) {
    // Refuses a plan that the next read would refuse.
    var _ = parsePlan(new JsonValue(file.toString(), "options", plan.values()));
    List<Map<String, Object>> entries = new ArrayList<>();
    for (JsonValue entry : readCurrentEntries()) {
      SamplingOptions other = parsePlan(entry.get("options"));
      if (other.countSteps() != plan.countSteps()
          || !other.get(GUIDANCE, 1.0).equals(plan.get(GUIDANCE, 1.0))) {
        entries.add(entry.toMap());
      }
    }
    Map<String, Object> added = new LinkedHashMap<>();
    added.put("options", plan.values());
    added.put("validation", validation);
    entries.add(isPreferred ? 0 : entries.size(), added);

    Map<String, Object> json = JsonFiles.createDocument(FORMAT, FORMAT_VERSION);
    json.put("model_sha256", modelHash);
    json.put("settings_sha256", computeSettingsHash());
    json.put("alpha_bar", sampleAlphaBars());
    json.put("plans", entries);
    AtomicFiles.write(file, JsonFiles.encodeReadable(file, json));
    return file;
  }

  private Content readContent() {
    return JsonFiles.readDocument(file, FORMAT, FORMAT_VERSION).bind(Content.class);
  }

  private List<JsonValue> readCurrentEntries() {
    if (!Files.exists(file)) {
      return List.of();
    }
    Content content = readContent();
    return findMismatch(content).isPresent() ? List.of() : content.plans();
  }

  private static SamplingOptions parsePlan(JsonValue json) {
    json.requireKeysIn(PLAN_KEYS);
    SamplingOptions plan = json.convert(() -> new SamplingOptions(json.toMap()));
    boolean isTabulated = Rule.tuned().toString().equals(plan.get(RULE));
    if (!plan.has(RULE) || plan.has(STEP_TABLE) != isTabulated || plan.has(STEPS) == isTabulated) {
      throw json.error("must have rule tuned and a step_table, or another rule and its steps");
    }
    return plan;
  }

  private Optional<String> findMismatch(Content content) {
    if (!content.modelSha256().equals(modelHash)) {
      return describeMismatch("other weights", "model_sha256", modelHash, content.modelSha256());
    }
    double[] alphaBars = sampleAlphaBars();
    if (content.alphaBar().length != alphaBars.length
        || IntStream.range(0, alphaBars.length)
            .anyMatch(i -> Math.abs(content.alphaBar()[i] - alphaBars[i]) > LEVEL_TOLERANCE)) {
      return describeMismatch(
          "another schedule",
          "alpha_bar",
          Arrays.toString(alphaBars),
          Arrays.toString(content.alphaBar()));
    }
    String settingsHash = computeSettingsHash();
    return content.settingsSha256().equals(settingsHash)
        ? Optional.empty()
        : describeMismatch(
            "another process, prediction type, clip, time input, scaling or unconditional value",
            "settings_sha256",
            settingsHash,
            content.settingsSha256());
  }

  private static Optional<String> describeMismatch(
      String cause, String key, String expected, String actual) {
    return Optional.of(
        "was made for %s: %s must be %s, got %.200s".formatted(cause, key, expected, actual));
  }

  private double[] sampleAlphaBars() {
    Schedule schedule = manifest.config().schedule();
    return IntStream.range(0, SAMPLED_LEVELS)
        .mapToDouble(
            i -> schedule.level(i * (schedule.size() - 1) / (SAMPLED_LEVELS - 1)).alphaBar())
        .toArray();
  }

  /** Stored files hold the result, so the hashed text must never change for the same settings. */
  private String computeSettingsHash() {
    ModelSettings settings = manifest.settings();
    Map<String, Object> values = new TreeMap<>();
    values.put("units", CalibrationFile.computeUnitsHash(manifest));
    values.put("levels", manifest.config().schedule().size());
    values.put("prediction", manifest.config().prediction().name());
    values.put("clip", manifest.config().describeClip());
    // Adding 0.0 makes -0.0 equal to 0.0.
    values.put("time_offset", settings.timestep().getOffset() + 0.0);
    values.put("time_scale", settings.timestep().getScale());
    settings.sample().startStd().ifPresent(std -> values.put("start_std", std));
    settings
        .unconditional()
        .forEach((name, value) ->
            values.put("unconditional." + name, Arrays.toString(value.bind(double[].class))));
    return new Sha256().add(values.toString()).hex();
  }
}
