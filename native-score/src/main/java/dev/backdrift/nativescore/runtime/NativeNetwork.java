package dev.backdrift.nativescore.runtime;

import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.data.ConstantPool;
import dev.backdrift.nativescore.lower.Lowering;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.onnx.OnnxModel;
import dev.backdrift.nativescore.rewrite.GraphOptimizer;
import dev.backdrift.nativescore.weights.WeightStore;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.NetworkSignature;
import java.lang.foreign.Arena;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * An ONNX graph on the C engine. It is parsed once, and lowered for each shape over one copy of the
 * folded and the packed weights. One thread specializes at a time, which blocks no executable.
 */
public final class NativeNetwork implements Network {
  private final EngineOptions options;
  private final WeightStore weightStore = new WeightStore(Tier.chosen());
  private final Arena arena;
  private final OnnxModel model;
  private final ConstantPool constantPool;

  /** Maps and parses the files. */
  @SuppressWarnings("MustBeClosedChecker") // The network owns the arena.
  public NativeNetwork(Path onnx, EngineOptions options) {
    this.options = options;
    arena = Arena.ofShared();
    constantPool = new ConstantPool(arena);
    try {
      model = new OnnxModel(onnx, arena);
    } catch (RuntimeException | Error e) {
      arena.close();
      throw e;
    }
  }

  @Override
  public synchronized List<Input> inputs() {
    return model.inputs().stream().map(OnnxModel.Input::toDeclaredInput).toList();
  }

  @Override
  public List<String> outputs() {
    return model.graph().outputs();
  }

  @Override
  public synchronized Executable specialize(
      Map<String, List<Integer>> shapes, List<String> outputNames) {
    if (!arena.scope().isAlive()) {
      throw new IllegalStateException("the network is closed");
    }
    try (Arena temporary = Arena.ofConfined()) {
      ConstantPool pool = constantPool.withTemporaryArena(temporary);
      Lowering.Result lowered = Lowering.of(model, options, shapes, outputNames, pool).getResult();
      NetworkSignature signature = lowered.signature();
      Value output = GraphOptimizer.optimize(lowered.output(), signature, options.oneHots(), pool);
      var trial = options.int16Trial();
      var baselineTrial = options.baselineInt16Trial();
      if (trial == null) {
        return NativeExecutable.compile(output, signature, Set.of(), weightStore);
      }
      Int16LayerSelector selector = new Int16LayerSelector(output, signature, weightStore, trial);
      return baselineTrial == null || signature.perBind().isEmpty()
          ? selector.compile()
          : selector.compile(baselineTrial);
    }
  }

  public WeightStore weightStore() {
    return weightStore;
  }

  @Override
  public synchronized void close() {
    if (arena.scope().isAlive()) {
      arena.close();
    }
  }
}
