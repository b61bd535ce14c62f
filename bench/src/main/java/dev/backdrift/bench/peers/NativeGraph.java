package dev.backdrift.bench.peers;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.nativescore.NativeEngine;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.NetworkSignature;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature.Condition;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.LongStream;

/**
 * A graph on the native engine, compiled once for each shape. Like the peers, it computes the whole
 * graph at every call.
 */
final class NativeGraph implements GraphRunner {
  private final String batchInput;
  private final Network network;
  private final Map<List<?>, Network.Executable> executables = new HashMap<>();

  NativeGraph(Path onnx) {
    NativeEngine engine = new NativeEngine();
    try (Network declared = engine.load(onnx, EngineOptions.DEFAULT)) {
      batchInput =
          declared.inputs().stream()
              .filter(input -> input.dims().size() > 1)
              .findFirst()
              .orElseThrow()
              .name();
    }
    network =
        engine.load(
            onnx,
            EngineOptions.DEFAULT.withFrequencies(
                Map.of(batchInput, Network.Frequency.PER_EVALUATION)));
  }

  @Override
  public List<HostTensor> run(Map<String, HostTensor> inputs, List<String> outputNames) {
    Map<String, List<Integer>> shapes = new HashMap<>();
    inputs.forEach((name, input) -> {
      if (input.shape().length > 1) {
        shapes.put(name, Arrays.stream(input.shape()).skip(1).mapToObj(Math::toIntExact).toList());
      }
    });
    Network.Executable executable =
        executables.computeIfAbsent(
            List.of(shapes, outputNames), _ -> network.specialize(shapes, outputNames));
    NetworkSignature signature = executable.signature();
    int rows = (int) Objects.requireNonNull(inputs.get(batchInput)).shape()[0];
    try (Arena arena = Arena.ofConfined()) {
      Network.Buffers buffers =
          new Network.Buffers(
              rows,
              allocateBuffers(signature.perBind(), inputs, rows, arena),
              allocateBuffers(signature.perEvaluation(), inputs, rows, arena),
              allocateBuffers(signature.outputs(), Map.of(), rows, arena));
      try (ScoreModel.Session session =
          executable.prepare(List.of(List.of())).open(buffers, arena)) {
        session.bind(rows);
        session.evaluate(0, rows);
      }
      List<HostTensor> outputs = new ArrayList<>();
      for (Condition output : signature.outputs()) {
        LongStream rowShape = output.shape().stream().mapToLong(Integer::longValue);
        outputs.add(
            new HostTensor(
                buffers.outputs().get(outputs.size()).toArray(JAVA_FLOAT),
                LongStream.concat(LongStream.of(rows), rowShape).toArray()));
      }
      return outputs;
    }
  }

  /** An input without a batch axis is repeated in every row. */
  private static List<MemorySegment> allocateBuffers(
      List<Condition> tensors, Map<String, HostTensor> inputs, int rows, Arena arena) {
    List<MemorySegment> buffers = new ArrayList<>();
    for (Condition tensor : tensors) {
      int count = Math.multiplyExact(rows, tensor.width());
      MemorySegment buffer = arena.allocate((long) Float.BYTES * count, 64);
      HostTensor input = inputs.get(tensor.name());
      for (int from = 0; input != null && from < count; from += input.values().length) {
        MemorySegment.copy(
            input.values(),
            0,
            buffer,
            JAVA_FLOAT,
            (long) Float.BYTES * from,
            input.values().length);
      }
      buffers.add(buffer);
    }
    return buffers;
  }

  @Override
  public void close() {
    executables.values().forEach(Network.Executable::close);
    network.close();
  }
}
