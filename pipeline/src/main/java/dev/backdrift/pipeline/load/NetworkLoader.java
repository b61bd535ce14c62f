package dev.backdrift.pipeline.load;

import dev.backdrift.nativescore.NativeEngine;
import dev.backdrift.nativescore.onnx.OnnxFiles;
import dev.backdrift.nativescore.onnx.OnnxModel;
import dev.backdrift.nativescore.onnx.OnnxNode;
import dev.backdrift.nativescore.plugin.CModels;
import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.pipeline.manifest.ModelManifest;
import dev.backdrift.pipeline.verify.GraphPrecision;
import dev.backdrift.pipeline.verify.PrecisionTrial;
import dev.backdrift.sampler.model.Engine;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.InputRoles;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.model.UnsupportedModelException;
import dev.backdrift.sampler.text.NameSuggestions;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.ServiceLoader;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Loads a manifest's denoiser graph on an engine, or a library in its place. Immutable.
 *
 * @param engine {@link #AUTO}, or an engine's name in any letter case
 * @param legacyInt16Trial whether to select int16 layers as release 0.2.0 did
 */
public record NetworkLoader(
    ModelManifest manifest,
    String engine,
    @Nullable Path library,
    boolean int16,
    boolean legacyInt16Trial) {
  /** The native engine where it can run the graph, and otherwise ONNX Runtime. */
  public static final String AUTO = "auto";

  private static final String NATIVE = "native";
  private static final String FALLBACK = "onnxruntime";
  private static final String NATIVE_REASON = "it runs every node of the graph";
  private static final String ADD_FALLBACK =
      "add the dependency dev.backdrift:backdrift-onnx-score";

  /** A loaded network, which the receiver closes, with its engine and the reason for that one. */
  record Result(ScoreModel network, String engine, String reason) {}

  /** Normalizes the engine's name. */
  public NetworkLoader {
    engine = engine.strip().toLowerCase(Locale.ROOT);
  }

  /**
   * Returns the files that hold the weights, and refuses a graph that names any outside its
   * directory.
   */
  List<Path> listWeightFiles() {
    if (library != null) {
      return List.of(FileErrors.requireFile(library));
    }
    if (!Files.exists(getFile())) {
      throw FileErrors.createFileError(
          manifest.directory(),
          "has no model.onnx or unet/model.onnx; export one with torch.onnx.export");
    }
    return OnnxFiles.of(FileErrors.requireFile(getFile()));
  }

  Result load() {
    if (library != null) {
      if (int16) {
        throw createInt16Error("the library " + library + " was given");
      }
      return new Result(
          CModels.load(library, manifest.directory()), "library", library + " was given");
    }
    try {
      return applyToRoles(int16 ? this::loadInt16 : this::loadFloat32);
    } catch (IllegalArgumentException e) {
      // An engine names the first node that it lacks, which hides that the cause is the type.
      if (GraphPrecision.isCausedByBfloat16(e, getFile())) {
        throw new UnsupportedModelException(
            ("%s computes in bfloat16, which no engine runs. Export model.float() instead, which"
                    + " keeps every weight; precision int16 then gives speed. The engine reported: %s")
                .formatted(getFile(), e.getMessage()));
      }
      throw e;
    }
  }

  /** Loads the graph again, in float32, with its time as a condition. The caller closes it. */
  ScoreModel loadWithTimeAsCondition(Signature signature) {
    InputRoles roles = manifest.denoiser().roles();
    Map<String, List<Integer>> shapes =
        Map.of(roles.sample(), signature.shape(), roles.timestep(), readTimeShape());
    return loadFloat32(manifest.denoiser().getRolesWith(shapes).withTimeAsCondition()).network();
  }

  List<Integer> readTimeShape() {
    return OnnxFiles.readTimeShape(getFile(), manifest.denoiser().roles());
  }

  /** Describes a node that the native engine of releases up to 0.2.0 computed differently. */
  public Optional<String> findCorrectedNode() {
    return applyToRoles(roles -> NativeEngine.findCorrectedNode(getFile(), roles));
  }

  /** Describes a node whose results changed on every engine after release 0.2.0. */
  public Optional<String> findCorrectedExport() {

    try (Arena arena = Arena.ofConfined()) {
      return new OnnxModel(getFile(), arena)
          .allNodes().stream()
              .filter(OnnxNode::isExportCorrected)
              .findFirst()
              .map(OnnxNode::toString);
    }
  }

  private Path getFile() {
    return manifest.denoiser().file();
  }

  /**
   * Default shapes only fill open dimensions: a graph may have been fixed at another resolution.
   */
  private <T> T applyToRoles(Function<InputRoles, T> reader) {
    ModelManifest.Graph graph = manifest.denoiser();
    try {
      return reader.apply(graph.getRolesWith(graph.defaultShapes()));
    } catch (IllegalArgumentException withDefaults) {
      if (graph.defaultShapes().isEmpty() || withDefaults instanceof UnsupportedModelException) {
        throw withDefaults;
      }
      try {
        return reader.apply(graph.roles());
      } catch (IllegalArgumentException _) {
        throw withDefaults;
      }
    }
  }

  private EngineOptions createOptions() {
    return EngineOptions.DEFAULT.withOneHots(manifest.table().listOneHots());
  }

  private Result loadFloat32(InputRoles roles) {
    boolean isNative = engine.equals(AUTO) || engine.equals(NATIVE);
    Engine selected =
        isNative
            ? new NativeEngine()
            : findEngine(engine)
                .orElseThrow(() ->
                    engine.equals(FALLBACK)
                        ? new IllegalArgumentException(
                            "ONNX Runtime is not installed; " + ADD_FALLBACK)
                        : NameSuggestions.unknown(
                            "engine", engine, List.of(AUTO, NATIVE, FALLBACK)));
    try {
      ScoreModel network = selected.loadScoreModel(getFile(), roles, createOptions());
      return new Result(
          network, selected.name(), engine.equals(AUTO) ? NATIVE_REASON : "it was asked for");
    } catch (UnsupportedModelException e) {
      if (engine.equals(AUTO)) {
        return loadOnFallback(roles, String.valueOf(e.getMessage()));
      }
      throw new UnsupportedModelException(
          "engine %s cannot run %s: %s%s"
              .formatted(
                  engine, getFile(), e.getMessage(), isNative ? "; choose engine auto" : ""));
    }
  }

  private Result loadOnFallback(InputRoles roles, String nativeFailure) {
    Engine fallback =
        findEngine(FALLBACK)
            .orElseThrow(() ->
                new UnsupportedModelException(
                    "the native engine cannot run %s: %s. To run it on ONNX Runtime, %s"
                        .formatted(getFile(), nativeFailure, ADD_FALLBACK)));
    return new Result(
        fallback.loadScoreModel(getFile(), roles, createOptions()),
        FALLBACK,
        "the native engine cannot run it: " + nativeFailure);
  }

  private Result loadInt16(InputRoles roles) {
    if (!engine.equals(AUTO) && !engine.equals(NATIVE)) {
      throw createInt16Error("engine " + engine + " was asked for");
    }
    PrecisionTrial legacyTrial = new PrecisionTrial(manifest, true);
    EngineOptions options =
        legacyInt16Trial
            ? createOptions().withInt16(legacyTrial, null)
            : createOptions().withInt16(new PrecisionTrial(manifest, false), legacyTrial);
    try {
      return new Result(
          new NativeEngine().loadScoreModel(getFile(), roles, options), NATIVE, NATIVE_REASON);
    } catch (UnsupportedModelException e) {
      throw createInt16Error("that cannot run " + getFile() + ": " + e.getMessage());
    }
  }

  static UnsupportedModelException createInt16Error(String cause) {
    return new UnsupportedModelException(
        "precision int16 needs an ONNX model on the native engine, but "
            + cause
            + "; choose precision float32");
  }

  private static Optional<Engine> findEngine(String name) {
    return ServiceLoader.load(Engine.class, NetworkLoader.class.getClassLoader()).stream()
        .map(ServiceLoader.Provider::get)
        .filter(candidate -> candidate.name().equals(name))
        .findFirst();
  }
}
