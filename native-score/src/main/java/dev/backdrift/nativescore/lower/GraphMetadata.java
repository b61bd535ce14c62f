package dev.backdrift.nativescore.lower;

import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.NetworkSignature;
import java.lang.foreign.Arena;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/**
 * What a graph implies about its inputs, whichever engine runs it.
 *
 * @param inputs with the range of each label, and without outputs
 * @param batch the rows that the inputs fix, or that tracing left in a reshape; 0 if neither did
 * @param quantizesBatch whether it scales activations by the largest in the whole batch
 * @param halfPrecision whether it computes in 16-bit floats
 */
public record GraphMetadata(
    NetworkSignature inputs, long batch, boolean quantizesBatch, boolean halfPrecision) {

  /**
   * Reads a model, but not its weights.
   *
   * @throws IllegalArgumentException if a file is corrupt, or no engine should run the model
   */
  public static GraphMetadata of(
      Path onnx, EngineOptions options, Map<String, List<Integer>> shapes) {
    try (Arena arena = Arena.ofConfined()) {
      return Lowering.of(onnx, options, shapes, arena).getMetadata();
    }
  }
}
