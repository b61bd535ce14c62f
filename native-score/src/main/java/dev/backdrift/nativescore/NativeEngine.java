package dev.backdrift.nativescore;

import dev.backdrift.nativescore.lower.Lowering;
import dev.backdrift.nativescore.runtime.NativeNetwork;
import dev.backdrift.sampler.model.Engine;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.InputRoles;
import dev.backdrift.sampler.model.Network;
import java.lang.foreign.Arena;
import java.nio.file.Path;
import java.util.Optional;

/** Runs ONNX graphs on the C engine. Safe to call from any thread. */
public final class NativeEngine implements Engine {

  /** Creates the engine, which holds nothing. */
  public NativeEngine() {}

  @Override
  public String name() {
    return "native";
  }

  @Override
  public Network load(Path onnx, EngineOptions options) {
    return new NativeNetwork(onnx, options);
  }

  /**
   * Describes a node of a graph that releases up to 0.2.0 ran natively with other results than this
   * one gives, if there is one. Output of those releases must not be continued for such a graph.
   */
  public static Optional<String> findCorrectedNode(Path onnx, InputRoles roles) {
    try (Arena loading = Arena.ofConfined()) {
      return Lowering.of(onnx, EngineOptions.DEFAULT.withRoles(roles), roles.shapes(), loading)
          .findCorrectedNode();
    }
  }
}
