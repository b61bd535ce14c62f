package dev.backdrift.onnxscore;

import dev.backdrift.nativescore.lower.GraphMetadata;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.NetworkSignature;
import dev.backdrift.sampler.model.UnsupportedModelException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** A graph on ONNX Runtime. All of its executables run one session. */
final class OrtNetwork implements Network {
  private final Path onnx;
  private final EngineOptions options;
  private final OrtGraph graph;
  private boolean closed;

  OrtNetwork(Path onnx, EngineOptions options, OrtGraph graph) {
    this.onnx = onnx;
    this.options = options;
    this.graph = graph;
  }

  @Override
  public List<Input> inputs() {
    return graph.getInputs().stream().map(TensorSpec::toDeclaredInput).toList();
  }

  @Override
  public List<String> outputs() {
    return graph.getOutputs().stream().map(TensorSpec::name).toList();
  }

  @Override
  public synchronized Executable specialize(
      Map<String, List<Integer>> shapes, List<String> outputNames) {
    if (closed) {
      throw new IllegalStateException("the network is closed");
    }
    graph.retain();
    try {
      return new GraphInspector(graph, readGraphMetadata(shapes), shapes, outputNames)
          .createExecutable();
    } catch (RuntimeException | Error e) {
      graph.release();
      throw e;
    }
  }

  @Override
  public synchronized void close() {
    if (!closed) {
      closed = true;
      graph.release();
    }
  }

  private GraphMetadata readGraphMetadata(Map<String, List<Integer>> shapes) {
    try {
      return GraphMetadata.of(onnx, options, shapes);
    } catch (UnsupportedModelException _) {
      // An input is of a type that the lowering does not know, so only the declarations count.
      return new GraphMetadata(
          NetworkSignature.resolve(inputs(), options, shapes), 0, false, false);
    }
  }
}
