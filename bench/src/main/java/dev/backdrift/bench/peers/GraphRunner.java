package dev.backdrift.bench.peers;

import java.util.List;
import java.util.Map;

/** An ONNX file with open shapes on some runtime, in float32 on one thread. */
interface GraphRunner extends AutoCloseable {

  /** Returns the outputs with these names, in the same order. They must be floating-point. */
  List<HostTensor> run(Map<String, HostTensor> inputs, List<String> outputNames);

  default HostTensor run(Map<String, HostTensor> inputs, String outputName) {
    return run(inputs, List.of(outputName)).getFirst();
  }

  @Override
  void close();
}
