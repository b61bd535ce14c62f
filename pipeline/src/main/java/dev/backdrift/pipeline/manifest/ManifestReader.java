package dev.backdrift.pipeline.manifest;

import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.pipeline.internal.JsonFiles;
import dev.backdrift.pipeline.internal.JsonValue;
import dev.backdrift.pipeline.internal.RecordBinder.IgnoreUnknownKeys;
import dev.backdrift.pipeline.internal.RecordBinder.OneOf;
import dev.backdrift.pipeline.internal.RecordBinder.Range;
import dev.backdrift.sampler.Prediction;
import dev.backdrift.sampler.Schedule;
import dev.backdrift.sampler.SchedulerConfig;
import dev.backdrift.sampler.model.InputRoles;
import dev.backdrift.sampler.model.Signature;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Reads the manifest of a model directory, in our own layout or that of a diffusers export. */
public final class ManifestReader {
  @IgnoreUnknownKeys
  private record ProcessKind(@OneOf({"flow", "edm"}) String kind) {}

  private record Flow(
      String kind,
      @Range(min = 0, max = 1) int dataAt,
      @OneOf({"velocity", "sample", "epsilon"}) String predicts) {}

  private record Edm(
      String kind,
      double sigmaData,
      double sigmaMin,
      double sigmaMax,
      Optional<Double> rho,
      boolean preconditioned) {}

  @IgnoreUnknownKeys
  private record UnetShape(
      @Range(min = 1, max = Signature.MAX_WIDTH) int inChannels,
      @Range(min = 1, max = Signature.MAX_WIDTH) List<Integer> sampleSize) {}

  @IgnoreUnknownKeys
  private record SquareUnetShape(
      @Range(min = 1, max = Signature.MAX_WIDTH) int inChannels,
      @Range(min = 1, max = Signature.MAX_WIDTH) int sampleSize) {}

  private ManifestReader() {}

  /** Reads the JSON files only. The graphs need not exist, since a library may replace them. */
  public static ModelManifest read(Path directory) {
    if (!Files.isDirectory(directory)) {
      throw FileErrors.createFileError(
          directory,
          Files.exists(directory)
              ? "is a file; give the directory that holds model.onnx and scheduler_config.json"
              : "no such model directory");
    }
    SettingsFile settingsFile = SettingsFile.read(directory.resolve("backdrift.json"));
    ModelSettings settings = settingsFile.json().bind(ModelSettings.class);
    var _ = settings.parseDefaults();
    var _ = settings.parseRunOptions();
    Path scheduler = resolveFile(directory, "scheduler", "scheduler_config.json");
    Path unetConfig = directory.resolve("unet/config.json");
    Path modelIndex = directory.resolve("model_index.json");
    boolean hasProcess = settings.process().value() != null;
    if (Files.exists(scheduler) == hasProcess) {
      throw FileErrors.createFileError(
          directory,
          hasProcess
              ? "has both a scheduler_config.json and a process in backdrift.json; keep the one"
                  + " that the model was trained with"
              : "has no scheduler_config.json; save one with scheduler.save_config(directory), or"
                  + " describe a flow or EDM as the process in backdrift.json");
    }
    SchedulerConfig saved =
        hasProcess ? parseProcess(settings.process()) : readScheduler(scheduler, modelIndex);
    SchedulerConfig clipped = settings.clip().map(saved::withClip).orElse(saved);
    InputRoles roles =
        new InputRoles(
            settings.sample().name().orElse(InputRoles.DEFAULT.sample()),
            settings.timestep().name().orElse(InputRoles.DEFAULT.timestep()),
            settings.shapes());
    return new ModelManifest(
        directory,
        new ModelManifest.Graph(
            resolveFile(directory, "unet", "model.onnx"),
            roles,
            readDefaultShapes(unetConfig, roles)),
        settings.timestep().input().parseString(clipped::withTimeInput).orElse(clipped),
        settingsFile,
        settings,
        TableSchema.parse(settings),
        List.of(scheduler, settingsFile.path(), unetConfig, modelIndex));
  }

  private static Path resolveFile(Path directory, String subdirectory, String name) {
    Path direct = directory.resolve(name);
    Path nested = directory.resolve(subdirectory).resolve(name);
    return Files.exists(direct) || !Files.exists(nested) ? direct : nested;
  }

  /** No parameter is inferred, because a wrong process would still give plausible samples. */
  private static SchedulerConfig parseProcess(JsonValue json) {
    if (json.bind(ProcessKind.class).kind().equals("flow")) {
      Flow flow = json.bind(Flow.class);
      return SchedulerConfig.of(
          Schedule.flow(flow.dataAt()),
          switch (flow.predicts()) {
            case "velocity" -> Prediction.VELOCITY;
            case "sample" -> Prediction.CLEAN;
            default -> Prediction.EPSILON;
          });
    }
    Edm edm = json.bind(Edm.class);
    return SchedulerConfig.of(
        json.convert(() ->
            Schedule.edm(edm.sigmaData(), edm.sigmaMin(), edm.sigmaMax(), edm.rho().orElse(7.0))),
        edm.preconditioned() ? Prediction.CLEAN : Prediction.RESIDUAL);
  }

  private static SchedulerConfig readScheduler(Path file, Path modelIndex) {
    Map<String, Object> config = JsonFiles.readObject(file).toMap();
    JsonValue index = JsonFiles.readObjectIfPresent(modelIndex);
    String pipelineClass = getClassName(index);
    // These pipelines never clip their latents, whatever an old config says or omits.
    if (pipelineClass.contains("StableDiffusion") || index.get("vae_decoder").value() != null) {
      config.put("clip_sample", false);
    }
    return FileErrors.withFileContext(file, () -> SchedulerConfig.of(config, pipelineClass));
  }

  private static Map<String, List<Integer>> readDefaultShapes(Path unetConfig, InputRoles roles) {
    if (roles.shapes().containsKey(roles.sample())) {
      return Map.of();
    }
    JsonValue json = JsonFiles.readObjectIfPresent(unetConfig);
    if (json.get("sample_size").value() == null || json.get("in_channels").value() == null) {
      return Map.of();
    }
    List<Integer> shape = new ArrayList<>();
    if (json.get("sample_size").value() instanceof List) {
      UnetShape unet = json.bind(UnetShape.class);
      shape.add(unet.inChannels());
      shape.addAll(unet.sampleSize());
    } else {
      SquareUnetShape unet = json.bind(SquareUnetShape.class);
      shape.add(unet.inChannels());
      shape.addAll(
          Collections.nCopies(getClassName(json).contains("1D") ? 1 : 2, unet.sampleSize()));
    }
    return Map.of(roles.sample(), List.copyOf(shape));
  }

  private static String getClassName(JsonValue diffusersConfig) {
    return diffusersConfig.get("_class_name").parseString(name -> name).orElse("");
  }
}
