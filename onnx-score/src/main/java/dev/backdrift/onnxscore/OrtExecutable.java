package dev.backdrift.onnxscore;

import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.NetworkSignature;
import java.util.List;

/**
 * A graph whose inputs and outputs have their row shapes.
 *
 * @param batch the row count that every run must have, or {@link #DYNAMIC_BATCH}
 */
record OrtExecutable(
    OrtGraph graph,
    NetworkSignature signature,
    int batch,
    List<TensorSpec> perStep,
    List<TensorSpec> perBind,
    List<TensorSpec> perEvaluation,
    List<TensorSpec> outputs)
    implements Network.Executable {

  static final int DYNAMIC_BATCH = 0;

  @Override
  public Network.Prepared prepare(List<List<Double>> steps) {
    double[][] values =
        steps.stream()
            .map(step -> step.stream().mapToDouble(Double::doubleValue).toArray())
            .toArray(double[][]::new);
    return (buffers, arena) -> new OnnxSession(this, values, buffers, arena);
  }

  /**
   * Narrow rows need a large batch to amortize the fixed cost of each node. An image's activations
   * are many times its size, and a batch of them soon exceeds the cache.
   */
  @Override
  public int preferredRows() {
    return batch == DYNAMIC_BATCH ? Math.clamp(8_192 / signature.evaluationWidth(), 1, 128) : batch;
  }

  @Override
  public void close() {
    graph.release();
  }
}
