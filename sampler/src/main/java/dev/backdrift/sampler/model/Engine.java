package dev.backdrift.sampler.model;

import java.nio.file.Path;

/** Runs ONNX files. Engines are found as services, and may be called from any thread. */
public interface Engine {

  /** Returns the name by which users choose this engine. */
  String name();

  /**
   * Loads a graph; the caller owns the result.
   *
   * @throws UnsupportedModelException if the file is valid but this engine cannot run it
   * @throws IllegalArgumentException if the file is damaged
   */
  Network load(Path onnx, EngineOptions options);

  /**
   * Loads a graph as a denoiser of one shape; the caller owns the result.
   *
   * @throws UnsupportedModelException if the file is valid but this engine cannot run it
   * @throws IllegalArgumentException if the file is damaged or is no denoiser
   */
  default ScoreModel loadScoreModel(Path onnx, InputRoles roles, EngineOptions options) {
    try (Network network = load(onnx, options.withRoles(roles))) {
      return NetworkScoreModel.specialize(network, roles);
    }
  }
}
