package dev.backdrift.bench.peers;

import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.model.Signature;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import tools.jackson.jr.ob.JSON;

/** What all implementations compute: {@value #STEPS} steps of DDPM on one model directory. */
final class SamplingTask implements AutoCloseable {
  static final int STEPS = 20;

  final Path directory;
  final Pipeline pipeline;
  final Sampler sampler;
  final Signature signature;

  SamplingTask(Path directory) {
    this.directory = directory;
    pipeline = Pipeline.load(directory);
    sampler = createBuilder().build();
    signature = sampler.denoiser().signature();
  }

  String name() {
    return "`" + directory.getFileName() + "`";
  }

  Sampler.Builder createBuilder() {
    return pipeline.sampler().rule(Rule.ddpm()).steps(STEPS);
  }

  long multiplyAdds() {
    return pipeline
        .multiplyAdds()
        .orElseThrow(
            () -> new IllegalStateException(name() + " is not native: " + pipeline.engineReason()));
  }

  /** Returns the level of each model call, and last that of the data. */
  List<Level> levels() {
    return sampler.plan().levels();
  }

  /** Returns the network's time input at each step, worked out apart from our own loader. */
  double[] times() {
    Map<?, ?> timestep =
        readSettings("backdrift.json").get("timestep") instanceof Map<?, ?> map ? map : Map.of();
    double offset = getNumber(timestep, "offset", 0);
    double scale = getNumber(timestep, "scale", 1);
    return levels().stream().limit(STEPS).mapToDouble(at -> (at.time() + offset) * scale).toArray();
  }

  /** Returns the bound on clean estimates, which is infinite if the model does not clip. */
  float clip() {
    return sampler.denoiser().config().clips()
        ? (float) getNumber(readSettings("scheduler_config.json"), "clip_sample_range", 1)
        : Float.POSITIVE_INFINITY;
  }

  private Map<?, ?> readSettings(String name) {
    Path file = directory.resolve(name);
    return Files.exists(file) ? JSON.std.mapFrom(file.toFile()) : Map.of();
  }

  private static double getNumber(Map<?, ?> settings, String key, double defaultValue) {
    return settings.get(key) instanceof Number value ? value.doubleValue() : defaultValue;
  }

  @Override
  public void close() {
    pipeline.close();
  }
}
