package dev.backdrift.cli;

import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.Precision;
import java.util.Optional;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** The MODEL argument, and how it is loaded. */
public final class ModelOptions {
  @Parameters(
      index = "0",
      paramLabel = "MODEL",
      description = "A model folder, or a closed-form model such as gaussian:k=8,d=1024.")
  private String model;

  @Mixin private EngineOptions engine;

  /** Loads the model; the caller closes it. */
  public Pipeline load() {
    return engine.load(model);
  }

  /** Loads the model even if it fails its probe or its prediction type; the caller closes it. */
  Pipeline loadUnverified() {
    return Pipeline.load(model, engine.createLoadOptions().skipVerification());
  }

  /** Returns the precision that was asked for. */
  Optional<Precision> precision() {
    return engine.precision();
  }
}
