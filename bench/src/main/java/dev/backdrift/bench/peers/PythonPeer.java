package dev.backdrift.bench.peers;

import dev.backdrift.analysis.timing.SyntheticConditions;
import dev.backdrift.analysis.timing.Trial;
import dev.backdrift.sampler.model.Signature;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * An implementation in the Python process, which times itself.
 *
 * @param peer its key in {@code worker.py}
 */
record PythonPeer(String name, String peer, SamplingTask task, PythonWorker python)
    implements SamplerImplementation {
  static final String ONNX_RUNTIME = "ONNX Runtime, Python";
  static final String DIFFUSERS = "diffusers, PyTorch";

  /** Returns the peers that can run this task: PyTorch needs the network's source. */
  static List<SamplerImplementation> all(SamplingTask task, PythonWorker python) {
    SamplerImplementation onnxRuntime = new PythonPeer(ONNX_RUNTIME, "onnxruntime", task, python);
    return python.call(
            Boolean.class, "has_architecture", Map.of("folder", task.directory.toString()))
        ? List.of(onnxRuntime, new PythonPeer(DIFFUSERS, "diffusers", task, python))
        : List.of(onnxRuntime);
  }

  @Override
  public Trial createTrial(int rows) {
    Map<String, Object> job = job(rows, new SyntheticConditions(task.signature, rows).next());
    return python.createTrial("loop_seconds", Map.of("job", job));
  }

  @Override
  public float[] sample(int rows, float[][] conditions, float[][] draws) {
    float[][] noise = Arrays.copyOfRange(draws, 1, draws.length);
    Map<String, ?> arguments =
        Map.of("job", job(rows, conditions), "start", draws[0], "noise", noise);
    List<?> answer = python.call(List.class, "samples", arguments);
    float[] samples = new float[answer.size()];
    for (int i = 0; i < samples.length; i++) {
      samples[i] = ((Number) answer.get(i)).floatValue();
    }
    return samples;
  }

  private Map<String, Object> job(int rows, float[][] values) {
    List<Map<String, Object>> conditions = new ArrayList<>();
    for (int i = 0; i < values.length; i++) {
      Signature.Condition one = task.signature.conditions().get(i);
      conditions.add(
          Map.of(
              "name", one.name(), "shape", one.shape(), "whole", one.whole(), "values", values[i]));
    }
    return Map.of(
        "peer", peer,
        "folder", task.directory.toString(),
        "rows", rows,
        "shape", task.signature.shape(),
        "levels",
            task.levels().stream().limit(SamplingTask.STEPS).map(at -> (int) at.time()).toList(),
        "times", task.times(),
        "conditions", conditions);
  }
}
