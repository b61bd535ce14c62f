package dev.backdrift.nativescore.runtime;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.network.Operation;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.rewrite.Graphs;
import dev.backdrift.nativescore.weights.WeightStore;
import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.NetworkSignature;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/**
 * A network that computes some layers in both formats, so that a trial can choose without
 * compiling.
 */
final class MixedPrecisionModel implements Network.Executable {
  private final NetworkSignature signature;
  private final NativeExecutable executable;
  private final float[] switches;

  MixedPrecisionModel(
      Value output, NetworkSignature signature, List<Value> layers, WeightStore store) {
    this.signature = signature;
    switches = new float[Math.max(1, layers.size())];
    List<Signature.Condition> conditions = new ArrayList<>(signature.perBind());
    Value enabled = Value.condition(conditions.size(), switches.length);
    conditions.add(new Signature.Condition("switches", List.of(switches.length), false, 0));
    Map<Value, Value> copies = new HashMap<>();
    Set<Value> int16Layers = new HashSet<>();
    for (Value value : Graphs.sortTopologically(output)) {
      List<Value> inputs = value.operation().inputs().stream().map(copies::get).toList();
      Operation operation = value.operation().withInputs(inputs);
      Value copy = Value.of(operation);
      int index = int16Layers.size();
      if (index < layers.size() && layers.get(index).equals(value)) {
        Value rounded = Value.of(operation);
        int16Layers.add(rounded);
        copy = enabled.slice(index, index + 1).select(rounded, copy);
      }
      copies.put(value, copy);
    }
    executable =
        NativeExecutable.compile(
            Objects.requireNonNull(copies.get(output)),
            signature.withPerBind(conditions),
            int16Layers,
            store);
  }

  /** Has sessions that are opened from now on take these layers in 16 bits. */
  MixedPrecisionModel selectInt16Layers(BitSet layers) {
    for (int i = 0; i < switches.length; i++) {
      switches[i] = layers.get(i) ? 1 : 0;
    }
    return this;
  }

  @Override
  public NetworkSignature signature() {
    return signature;
  }

  @Override
  public int preferredRows() {
    return executable.preferredRows();
  }

  @Override
  public Network.Prepared prepare(List<List<Double>> steps) {
    Network.Prepared prepared = executable.prepare(steps);
    return (buffers, arena) -> {
      MemorySegment rows = NativeMemory.floats((long) buffers.rows() * switches.length, arena);
      for (long row = 0; row < buffers.rows(); row++) {
        MemorySegment.copy(
            switches, 0, rows, JAVA_FLOAT, row * switches.length * Float.BYTES, switches.length);
      }
      List<MemorySegment> conditions = new ArrayList<>(buffers.perBind());
      conditions.add(rows);
      return prepared.open(
          new Network.Buffers(
              buffers.rows(), conditions, buffers.perEvaluation(), buffers.outputs()),
          arena);
    };
  }

  @Override
  public void close() {
    executable.close();
  }
}
