package dev.backdrift.nativescore.onnx;

import dev.backdrift.sampler.model.InputRoles;
import java.lang.foreign.Arena;
import java.nio.file.Path;
import java.util.List;

/** Finds and checks the files of an ONNX model. Safe to call from any thread. */
public final class OnnxFiles {
  private OnnxFiles() {}

  /**
   * Returns the model's own file, then each external weights file that its graph, subgraphs or
   * functions name. Those are resolved against the model's directory under the names that the model
   * uses, so a copy that keeps their relative paths is a working model. Weights are not read.
   *
   * @throws IllegalArgumentException if the model is missing, corrupt or has too many nodes, or if
   *     a weights file is missing, too short, or outside the model's directory, also through a link
   */
  public static List<Path> of(Path onnx) {
    try (Arena arena = Arena.ofConfined()) {
      return new OnnxModel(onnx, arena).files();
    }
  }

  /** Returns the shape of one row's time in a model that has loaded under these roles. */
  public static List<Integer> readTimeShape(Path onnx, InputRoles roles) {
    try (Arena arena = Arena.ofConfined()) {
      return new OnnxModel(onnx, arena)
          .inputs().stream()
              .filter(input -> input.name().equals(roles.timestep()))
              .map(input -> input.toDeclaredInput().resolveShape(roles.shapes(), 1))
              .findFirst()
              .orElseThrow();
    }
  }
}
