package dev.backdrift.cli;

import dev.backdrift.pipeline.LoadOptions;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.Precision;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that say how a model is loaded. */
public final class EngineOptions {
  @Option(
      names = "--engine",
      paramLabel = "NAME",
      order = 80,
      description = "auto (the default), native or onnxruntime.")
  private @Nullable String engine;

  @Option(
      names = "--library",
      paramLabel = "FILE",
      order = 81,
      description = "Take the network from your own shared library.")
  private @Nullable Path library;

  @Option(
      names = "--schedule",
      paramLabel = "NAME[:ARGS]",
      order = 82,
      description =
          "For a closed-form model: log-snr (the default), cosine, linear, scaled-linear, sigmoid,"
              + " li-yan, levels:ALPHA_BAR,..., flow or edm.")
  private @Nullable String schedule;

  @Option(
      names = "--precision",
      paramLabel = "NAME",
      order = 79,
      description =
          "float32, or int16 for up to twice the speed. Default: the folder's, or float32.")
  private @Nullable String precision;

  /** Loads a folder or a closed-form model; the caller closes it. */
  public Pipeline load(String model) {
    return Pipeline.load(model, createLoadOptions());
  }

  LoadOptions createLoadOptions() {
    LoadOptions options = LoadOptions.DEFAULT;
    options = engine == null ? options : options.engine(engine);
    options = library == null ? options : options.library(library);
    options = schedule == null ? options : options.schedule(schedule);
    return precision().map(options::precision).orElse(options);
  }

  Optional<Precision> precision() {
    return Optional.ofNullable(precision).map(Precision::parse);
  }
}
