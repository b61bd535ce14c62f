package dev.backdrift.bench.peers;

import ai.onnxruntime.NodeInfo;
import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.TensorInfo;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** A graph on ONNX Runtime, with all of its optimizations. */
final class OnnxRuntimeGraph implements GraphRunner {
  private final OrtEnvironment environment = OrtEnvironment.getEnvironment();
  private final OrtSession session;
  private final Map<String, NodeInfo> inputInfo;

  OnnxRuntimeGraph(Path onnx) {
    try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
      options.setIntraOpNumThreads(1);
      session = environment.createSession(onnx.toString(), options);
      inputInfo = session.getInputInfo();
    } catch (OrtException e) {
      throw new IllegalStateException(e);
    }
  }

  @Override
  public List<HostTensor> run(Map<String, HostTensor> inputs, List<String> outputNames) {
    Map<String, OnnxTensor> tensors = new HashMap<>();
    try (Arena arena = Arena.ofConfined()) {
      for (NodeInfo info : inputInfo.values()) {
        HostTensor input = Objects.requireNonNull(inputs.get(info.getName()), info.getName());
        OnnxJavaType type = ((TensorInfo) info.getInfo()).type;
        MemorySegment data = arena.allocate((long) type.size * input.values().length, 64);
        input.copyTo(data);
        tensors.put(
            info.getName(),
            OnnxTensor.createTensor(
                environment,
                data.asByteBuffer().order(ByteOrder.nativeOrder()),
                input.shape(),
                type));
      }
      List<HostTensor> outputs = new ArrayList<>();
      try (OrtSession.Result result = session.run(tensors, new LinkedHashSet<>(outputNames))) {
        for (String name : outputNames) {
          OnnxTensor output = (OnnxTensor) result.get(name).orElseThrow();
          outputs.add(new HostTensor(output.getFloatBuffer().array(), output.getInfo().getShape()));
        }
      }
      return outputs;
    } catch (OrtException e) {
      throw new IllegalStateException(e);
    } finally {
      tensors.values().forEach(OnnxTensor::close);
    }
  }

  @Override
  public void close() {
    try {
      session.close();
    } catch (OrtException e) {
      throw new IllegalStateException(e);
    }
  }
}
