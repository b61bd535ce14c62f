package dev.backdrift.pipeline.manifest;

import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.pipeline.internal.JsonFiles;
import dev.backdrift.pipeline.internal.JsonValue;
import dev.backdrift.pipeline.internal.RecordBinder;
import dev.backdrift.pipeline.internal.RecordBinder.IgnoreUnknownKeys;
import dev.backdrift.pipeline.internal.RecordBinder.Range;
import dev.backdrift.pipeline.io.AtomicFiles;
import dev.backdrift.sampler.Schedule;
import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.data.Sha256;
import dev.backdrift.sampler.model.Signature;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A model directory's {@code calibration.json}: Gamma by level, and what it was measured on. */
public final class CalibrationFile {
  private static final String FORMAT = "backdrift-calibration";
  private static final int FORMAT_VERSION = 1;

  /** Schedules are compared up to rounding, so that a later release may compute them otherwise. */
  private static final double LEVEL_TOLERANCE = 1e-6;

  @IgnoreUnknownKeys
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Content(
      String modelSha256,
      String prediction,
      double timeOffset,
      double timeScale,
      String scalingSha256,
      @Range(min = 0) long rows,
      double dataVariance,
      double[] alphaBar,
      double[] gamma,
      double[] standardError) {}

  private final ModelManifest manifest;
  private final Path file;
  private final String modelHash;
  private final String advice;

  /** Reads nothing yet. {@code library} replaces the graph, unless it is null. */
  public CalibrationFile(
      ModelManifest manifest, String modelHash, Signature signature, @Nullable Path library) {
    this.manifest = manifest;
    this.modelHash = modelHash;
    file = manifest.getCalibrationFile();
    List<String> inputs = signature.conditions().stream().map(Signature.Condition::name).toList();
    advice =
        ". Run: backdrift calibrate "
            + quoteForShell(manifest.directory().toString())
            + (library == null ? "" : ", with the library " + library)
            + (inputs.isEmpty() ? "" : ", with typical values of the inputs " + inputs);
  }

  static String quoteForShell(String text) {
    return text.matches("[\\w./@:+-]+") ? text : "'" + text.replace("'", "'\\''") + "'";
  }

  /** Reads the file, and refuses one that was made for other weights or settings. */
  public Calibration read() {
    if (!Files.exists(file)) {
      throw new IllegalArgumentException(
          "this rule or spacing needs a calibration, and there is no " + file + advice);
    }
    try {
      Content content = JsonFiles.readDocument(file, FORMAT, FORMAT_VERSION).bind(Content.class);
      requireCurrent(content);
      return FileErrors.withFileContext(
          file,
          () ->
              new Calibration(
                  content.gamma(),
                  content.standardError(),
                  content.dataVariance(),
                  content.rows()));
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(e.getMessage() + advice, e);
    }
  }

  private void requireCurrent(Content content) {
    requireEqual("other weights", "model_sha256", modelHash, content.modelSha256());
    double[] alphaBars = computeAlphaBars();
    String schedule = "another schedule";
    requireEqual(schedule, "the length of gamma", alphaBars.length, content.gamma().length);
    requireEqual(schedule, "the length of alpha_bar", alphaBars.length, content.alphaBar().length);
    for (int i = 0; i < alphaBars.length; i++) {
      if (Math.abs(content.alphaBar()[i] - alphaBars[i]) > LEVEL_TOLERANCE) {
        requireEqual(schedule, "alpha_bar[" + i + "]", alphaBars[i], content.alphaBar()[i]);
      }
    }
    ModelSettings.Timestep timestep = manifest.settings().timestep();
    requireEqual(
        "another prediction type",
        "prediction",
        manifest.config().prediction().name(),
        content.prediction());
    // Adding 0.0 makes -0.0 equal to 0.0.
    requireEqual(
        "another time input",
        "time_offset",
        timestep.getOffset() + 0.0,
        content.timeOffset() + 0.0);
    requireEqual("another time input", "time_scale", timestep.getScale(), content.timeScale());
    requireEqual(
        "another process, time input or scaling",
        "scaling_sha256",
        computeUnitsHash(manifest),
        content.scalingSha256());
  }

  private void requireEqual(String cause, String key, Object expected, Object actual) {
    if (!expected.equals(actual)) {
      throw FileErrors.createFileError(
          file,
          "was made for %s: %s must be %s, got %.64s".formatted(cause, key, expected, actual));
    }
  }

  /** Replaces the file atomically, and returns its path. */
  public Path write(Calibration calibration) {
    double[] alphaBars = computeAlphaBars();
    if (calibration.gamma().length != alphaBars.length) {
      throw new IllegalArgumentException(
          "the calibration has %d levels, but the model has %d"
              .formatted(calibration.gamma().length, alphaBars.length));
    }
    Content content =
        new Content(
            modelHash,
            manifest.config().prediction().name(),
            manifest.settings().timestep().getOffset(),
            manifest.settings().timestep().getScale(),
            computeUnitsHash(manifest),
            calibration.rows(),
            calibration.dataVariance(),
            alphaBars,
            calibration.gamma(),
            calibration.standardError());
    Map<String, Object> json = JsonFiles.createDocument(FORMAT, FORMAT_VERSION);
    json.putAll(RecordBinder.toMap(content));
    AtomicFiles.write(file, JsonFiles.encodeReadable(file, json));
    return file;
  }

  private double[] computeAlphaBars() {
    Schedule schedule = manifest.config().schedule();
    return IntStream.range(0, schedule.size())
        .mapToDouble(i -> schedule.level(i).alphaBar())
        .toArray();
  }

  /**
   * Hashes the scalings, the encoding of classes, and the units of noise and time, independently of
   * key order. Stored calibrations hold the result, so the hashed text must never change.
   */
  static String computeUnitsHash(ModelManifest manifest) {
    ModelSettings settings = manifest.settings();
    Map<String, String> units = new TreeMap<>();
    settings
        .scaling()
        .forEach((name, scaling) -> {
          for (JsonValue part :
              scaling.value() instanceof List ? scaling.elements() : List.of(scaling)) {
            String prefix = name + part.path().substring(scaling.path().length()) + ".";
            for (String key : SettingsFile.getNonNullMembers(part).keySet()) {
              units.put(prefix + key, Arrays.toString(part.get(key).bind(double[].class)));
            }
          }
        });
    if (manifest.table().categorical().isPresent()) {
      Map<Integer, Integer> classCounts = new TreeMap<>();
      manifest
          .table()
          .getClasses()
          .forEach((column, classes) -> classCounts.put(column, classes.size()));
      units.put("categorical", new TreeMap<>(settings.categorical().toMap()) + " " + classCounts);
    }
    settings.sample().noiseStd().ifPresent(std -> units.put("noise_std", std.toString()));
    settings
        .timestep()
        .input()
        .parseString(name -> name)
        .ifPresent(name -> units.put("timestep.input", name));
    // Alpha-bars do not show at which end a flow's data is, or EDM's sigma_data.
    Schedule schedule = manifest.config().schedule();
    return new Sha256().add(units.toString() + (schedule.isContinuous() ? schedule : "")).hex();
  }
}
