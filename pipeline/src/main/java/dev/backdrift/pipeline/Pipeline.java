package dev.backdrift.pipeline;

import static dev.backdrift.sampler.text.Checks.invalid;
import static java.lang.System.Logger.Level.DEBUG;

import dev.backdrift.nativescore.NativeModels;
import dev.backdrift.nativescore.report.Int16Report;
import dev.backdrift.nativescore.report.StepCost;
import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.io.AtomicFiles;
import dev.backdrift.pipeline.load.ClosedFormLoader;
import dev.backdrift.pipeline.load.DirectoryModel;
import dev.backdrift.pipeline.load.LoadedModel;
import dev.backdrift.pipeline.load.NetworkLoader;
import dev.backdrift.pipeline.manifest.ModelManifest;
import dev.backdrift.pipeline.report.ForwardPassCheck;
import dev.backdrift.pipeline.report.PhaseTimes;
import dev.backdrift.pipeline.report.SamplingRunCheck;
import dev.backdrift.pipeline.verify.PhaseTimer;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.options.SamplingOptions;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Supplier;
import jdk.jfr.FlightRecorder;
import org.jspecify.annotations.Nullable;

/**
 * A loaded model, ready to make samplers. Any thread may use it; whoever loads it closes it.
 *
 * {@snippet :
 * try (Pipeline model = Pipeline.load(Path.of("examples/digits"))) {
 *   Sampler sampler = model.sampler().rule(Rule.ddim()).steps(20).build();
 *   float[] images = sampler.request().input("label", 7).seed(1).sample(64);
 * }
 * }
 *
 * <p>Any fault in a model directory is an {@link IllegalArgumentException} that names the file, and
 * a load that fails leaves nothing open.
 */
public final class Pipeline implements AutoCloseable {
  private static final System.Logger LOG = System.getLogger(Pipeline.class.getName());

  private final LoadedModel model;
  private final LoadOptions options;

  /** Null for a closed-form model, and for one that was built in Java. */
  private final @Nullable DirectoryModel directory;

  private Pipeline(LoadedModel model, LoadOptions options, @Nullable DirectoryModel directory) {
    this.model = model;
    this.options = options;
    this.directory = directory;
  }

  /** Loads a model directory on the best engine that can run it. */
  public static Pipeline load(Path directory) {
    return load(directory, LoadOptions.DEFAULT);
  }

  /**
   * Loads a model directory. It is refused if the network fails a row of its probe, or passes the
   * test of another prediction type than the declared one.
   */
  public static Pipeline load(Path directory, LoadOptions options) {
    return loadAndLog(
        directory.toString(),
        () -> {
          DirectoryModel loaded = options.loadDirectory(directory);
          return new Pipeline(loaded.model(), options, loaded);
        });
  }

  /** Loads a directory, or a closed-form model such as {@code gaussian:k=8,d=1024}. */
  public static Pipeline load(String model, LoadOptions options) {
    return ClosedFormLoader.isClosedForm(model)
        ? loadAndLog(model, () -> new Pipeline(options.loadClosedForm(model), options, null))
        : load(Path.of(model), options);
  }

  /**
   * Takes ownership of a model that was built in Java, so that jobs can run it.
   *
   * @param name identifies the weights in job records, so it must change whenever they do
   */
  public static Pipeline of(Denoiser denoiser, String name) {
    return new Pipeline(LoadedModel.fromJava(denoiser, name), LoadOptions.DEFAULT, null);
  }

  private static Pipeline loadAndLog(String name, Supplier<Pipeline> loader) {
    long start = System.nanoTime();
    Pipeline pipeline = null;
    String failure = null;
    try {
      pipeline = loader.get();
      LOG.log(
          DEBUG, "{0} runs on engine {1}: {2}", name, pipeline.engine(), pipeline.engineReason());
      return pipeline;
    } catch (RuntimeException e) {
      failure = e.getMessage();
      throw e;
    } finally {
      // Merely loading an event's class would slow the start of a JVM that records nothing.
      if (FlightRecorder.isInitialized()) {
        LoadEvent.emit(name, pipeline, failure, System.nanoTime() - start);
      }
    }
  }

  /** Returns the release of Backdrift. */
  public static String version() {
    try (InputStream in =
        Objects.requireNonNull(Pipeline.class.getResourceAsStream("version.txt"))) {
      return new String(in.readAllBytes(), StandardCharsets.UTF_8).strip();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Starts describing a sampler; what is not set follows the model's defaults and config. */
  public Sampler.Builder sampler() {
    return denoiser().sampler();
  }

  /** Returns the model with its settings. The pipeline owns it: close the pipeline instead. */
  public Denoiser denoiser() {
    return model.denoiser();
  }

  /** Returns the directory or the text that the model was loaded from. */
  public String name() {
    return model.name();
  }

  /** Returns what runs the model: an engine's name, {@code library}, or {@code closed-form}. */
  public String engine() {
    return model.engine();
  }

  /** Returns why that engine runs it; after a fallback, the node that caused it. */
  public String engineReason() {
    return model.engineReason();
  }

  /** Returns whether the engine was selected automatically. */
  public boolean choseEngine() {
    return directory != null
        && options.library == null
        && directory.loader().engine().equals(NetworkLoader.AUTO);
  }

  /** Loads the same directory again, on this engine. The caller closes the result. */
  public Pipeline reload(String engine) {
    return reload(options.engine(engine).precision(precision()));
  }

  /** Loads the same directory again, in this precision. The caller closes the result. */
  public Pipeline reload(Precision precision) {
    return reload(options.precision(precision));
  }

  private Pipeline reload(LoadOptions newOptions) {
    Pipeline copy = load(requireManifest().directory(), newOptions);
    copy.requireDirectory().requireHashes(modelHash(), settingsHash());
    return copy;
  }

  /** Returns the multiply-adds of one row and step, if the native engine runs the model. */
  public OptionalLong multiplyAdds() {
    return directory == null
        ? OptionalLong.empty()
        : NativeModels.multiplyAdds(directory.network());
  }

  /** Returns the arithmetic of the layers. */
  public Precision precision() {
    return int16().isPresent() ? Precision.INT16 : Precision.FLOAT32;
  }

  /** Returns what the trial at load found, under {@link Precision#INT16}. */
  public Optional<Int16Report> int16() {
    return directory == null ? Optional.empty() : NativeModels.int16(directory.network());
  }

  /**
   * Times each operation of a step, for about a third of a second, in a call of {@code rowCount}
   * rows. Empty unless the native engine runs the model.
   */
  public synchronized List<StepCost> profile(int rowCount) {
    return findOpenDirectory()
        .map(open -> NativeModels.profile(open.network(), rowCount))
        .orElse(List.of());
  }

  /** Times the phases of a model directory's network on any engine, for at least 0.1 s. */
  public synchronized Optional<PhaseTimes> measurePhaseTimes() {
    return findOpenDirectory().map(open -> PhaseTimer.measure(open.network()));
  }

  /** Runs the network on {@code probe.safetensors}, if the directory has one. */
  public synchronized Optional<ForwardPassCheck> checkForwardPass() {
    return findOpenDirectory().flatMap(open -> open.verifier().checkForwardPass());
  }

  /** Samples from the start in {@code run.safetensors}, if the directory has one. */
  public synchronized Optional<SamplingRunCheck> checkSamplingRun() {
    return findOpenDirectory().flatMap(open -> open.verifier().checkSamplingRun());
  }

  /** Returns the SHA-256 of the ONNX file followed by its weights files, or of the library. */
  public String modelHash() {
    return model.modelHash();
  }

  /** Returns a SHA-256 of the content of {@code backdrift.json}. */
  public String settingsHash() {
    return model.settingsHash();
  }

  /**
   * Returns the files that another machine needs, at the same relative paths, for equal samples.
   */
  public List<Path> files() {
    return directory == null ? model.weightFiles() : directory.listFiles();
  }

  /** Returns the shape, column names and integer columns of samples. */
  public Layout layout() {
    return model.layout();
  }

  /** Returns the layout of an input, or throws an error that gives the nearest name. */
  public Layout inputLayout(String name) {
    Layout numeric =
        Layout.of(name, denoiser().condition(name).shape())
            .withDoubleColumns(denoiser().doubleColumns(name));
    return denoiser()
        .labels(name)
        .map(names -> numeric.withClasses(Map.of(0, names)))
        .orElse(numeric);
  }

  /**
   * Reads {@code calibration.json}. Plans that need it do so themselves.
   *
   * @throws IllegalArgumentException with the command to run, if it is missing or does not belong
   *     to these weights and settings
   */
  public Calibration calibration() {
    return requireDirectory().calibration().read();
  }

  /** Replaces {@code calibration.json} atomically, and returns its path. */
  public Path saveCalibration(Calibration calibration) {
    return requireDirectory().calibration().write(calibration);
  }

  /** Throws if {@link #saveCalibration} cannot write its file. */
  public void requireWritableCalibration() {
    AtomicFiles.resolveTarget(requireManifest().getCalibrationFile());
  }

  /**
   * Adds a plan to {@code tuned_plans.json} atomically, and returns the file's path. It replaces
   * the plan of the same steps and guidance, and all that were made for other weights or settings.
   *
   * @param plan a step table or a named rule with its steps, and the guidance it was validated for
   * @param isPreferred whether rule {@code tuned} is to select it if no steps are set
   * @param validation JSON values that record how the plan was validated; sampling ignores them
   */
  public Path saveTunedPlan(SamplingOptions plan, boolean isPreferred, Map<String, ?> validation) {
    return requireDirectory().tunedPlans().add(plan, isPreferred, validation);
  }

  /** Throws if {@link #saveTunedPlan} cannot write its file, or cannot read the present one. */
  public void requireWritableTunedPlans() {
    requireDirectory().tunedPlans().requireWritable();
  }

  /** Writes {@code defaults} into {@code backdrift.json}, for later loads, and returns its path. */
  public Path saveDefaults(SamplingOptions defaults) {
    return saveDefaults(defaults, null);
  }

  /** Also makes a precision the default, unless it is null. */
  public Path saveDefaults(SamplingOptions defaults, @Nullable Precision precision) {
    ModelManifest manifest = requireManifest();
    manifest
        .settingsFile()
        .saveDefaults(
            defaults,
            precision == null ? null : precision.toString(),
            Files.exists(manifest.getRunFile()));
    return manifest.settingsFile().path();
  }

  /** Throws if {@link #saveDefaults} cannot succeed, so that a caller can fail before a search. */
  public void requireWritableDefaults() {
    ModelManifest manifest = requireManifest();
    manifest.settingsFile().requireWritable(Files.exists(manifest.getRunFile()));
  }

  /** For synchronized callers, which {@link #close} then waits for. */
  private Optional<DirectoryModel> findOpenDirectory() {
    var _ = denoiser().preferredRows(); // Throws once the model is closed.
    return Optional.ofNullable(directory);
  }

  private DirectoryModel requireDirectory() {
    if (directory == null) {
      throw invalid("this operation needs a model directory, but %s has none", name());
    }
    return directory;
  }

  private ModelManifest requireManifest() {
    return requireDirectory().loader().manifest();
  }

  /** Stops running calls at their next step, and frees the model. Closing again does nothing. */
  @Override
  public synchronized void close() {
    denoiser().close();
  }
}
