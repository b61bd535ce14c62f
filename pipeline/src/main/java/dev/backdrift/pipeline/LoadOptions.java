package dev.backdrift.pipeline;

import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.pipeline.load.ClosedFormLoader;
import dev.backdrift.pipeline.load.DirectoryModel;
import dev.backdrift.pipeline.load.LoadedModel;
import dev.backdrift.pipeline.load.NetworkLoader;
import dev.backdrift.pipeline.manifest.ManifestReader;
import dev.backdrift.pipeline.manifest.ModelManifest;
import dev.backdrift.sampler.text.NameSuggestions;
import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** How a model is loaded. Immutable: each method returns a changed copy. */
public final class LoadOptions {
  /** The native engine where it can run the model, and otherwise ONNX Runtime. */
  public static final LoadOptions DEFAULT =
      new LoadOptions(NetworkLoader.AUTO, null, null, null, true);

  private final String engine;
  final @Nullable Path library;
  private final @Nullable String schedule;
  private final @Nullable Precision precision;
  private final boolean verifies;

  private LoadOptions(
      String engine,
      @Nullable Path library,
      @Nullable String schedule,
      @Nullable Precision precision,
      boolean verifies) {
    this.engine = engine;
    this.library = library;
    this.schedule = schedule;
    this.precision = precision;
    this.verifies = verifies;
  }

  /** Chooses the engine: {@code auto}, {@code native}, {@code onnxruntime}, or a service's name. */
  public LoadOptions engine(String name) {
    return new LoadOptions(name, library, schedule, precision, verifies);
  }

  /** Takes the network from this shared library, which implements {@code backdrift_model.h}. */
  public LoadOptions library(Path file) {
    return new LoadOptions(engine, file, schedule, precision, verifies);
  }

  /** Sets a closed-form model's schedule, as {@code Schedule.parse} reads it. */
  public LoadOptions schedule(String text) {
    return new LoadOptions(engine, library, text, precision, verifies);
  }

  /** Sets the arithmetic, in place of the directory's default or float32. */
  public LoadOptions precision(Precision arithmetic) {
    return new LoadOptions(engine, library, schedule, arithmetic, verifies);
  }

  /**
   * Skips the tests of the probe and the prediction type, for a diagnostic tool that runs them
   * itself through {@link Pipeline#checkForwardPass} and {@code Denoiser.findPredictionTypeError}.
   */
  public LoadOptions skipVerification() {
    return new LoadOptions(engine, library, schedule, precision, false);
  }

  DirectoryModel loadDirectory(Path directory) {
    if (schedule != null) {
      throw new IllegalArgumentException(
          "schedule is for closed-form models, and a model directory has its own; got "
              + NameSuggestions.quote(schedule));
    }
    if (library != null && !engine.equals(NetworkLoader.AUTO)) {
      throw new IllegalArgumentException(
          "give an engine or a library, not both; got engine %s and library %s"
              .formatted(engine, library));
    }
    if (library != null && !directory.getFileSystem().equals(FileSystems.getDefault())) {
      throw FileErrors.createFileError(
          directory,
          "is not on the default file system, so a library cannot read it; extract it first");
    }
    ModelManifest manifest = ManifestReader.read(directory);
    Precision stored =
        manifest.settings().parsePrecision(Precision::parse).orElse(Precision.FLOAT32);
    boolean int16 = Objects.requireNonNullElse(precision, stored) == Precision.INT16;
    return DirectoryModel.load(
        new NetworkLoader(manifest, engine, library, int16, false), verifies);
  }

  LoadedModel loadClosedForm(String name) {
    if (library != null || !engine.equals(NetworkLoader.AUTO)) {
      throw new IllegalArgumentException(
          "a closed-form model takes no engine or library, got "
              + Objects.toString(library, engine));
    }
    return ClosedFormLoader.load(
        name, Objects.requireNonNullElse(schedule, "log-snr"), precision == Precision.INT16);
  }
}
