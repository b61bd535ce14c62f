package dev.backdrift.bench.peers;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A chunk of actions from a camera image, in ten Euler steps over a cache of keys and values. */
final class SmolVlaWorkload implements PipelineWorkload<SmolVlaWorkload.Observation> {
  private static final int STEP_COUNT = 10;
  private static final String MASK = "prefix_pad_masks";
  private static final List<String> CACHE_NAMES =
      IntStream.range(0, 4)
          .boxed()
          .flatMap(layer -> Stream.of("past_key_" + layer, "past_value_" + layer))
          .toList();

  record Observation(Map<String, HostTensor> inputs, HostTensor start) {}

  @Override
  public String name() {
    return "smolvla";
  }

  @Override
  public List<String> graphFiles() {
    return List.of("prefill.onnx", "denoise.onnx");
  }

  @Override
  public String expectedFile() {
    return "result.npy";
  }

  @Override
  public Observation readReferenceRequest(Path directory) {
    Map<String, HostTensor> inputs = new HashMap<>();
    for (String name : List.of("image", "lang_tokens", "state", MASK)) {
      inputs.put(name, HostTensor.read(directory.resolve(name + ".npy")));
    }
    return new Observation(inputs, HostTensor.read(directory.resolve("start.npy")));
  }

  @Override
  public List<Observation> createRequests(
      Observation reference, int round, boolean quick, Random random) {
    Map<String, HostTensor> inputs = new HashMap<>(reference.inputs);
    inputs.computeIfPresent(
        "image", (_, image) -> HostTensor.generate(_ -> random.nextDouble(-1, 1), image.shape()));
    return List.of(new Observation(inputs, reference.start));
  }

  @Override
  public float[] runRequest(List<GraphRunner> graphs, Observation observation) {
    List<HostTensor> cache = graphs.get(0).run(observation.inputs, CACHE_NAMES);
    Map<String, HostTensor> inputs = new HashMap<>(observation.inputs);
    inputs.keySet().retainAll(List.of(MASK));
    for (int i = 0; i < cache.size(); i++) {
      inputs.put(CACHE_NAMES.get(i), cache.get(i));
    }
    HostTensor actions = observation.start;
    for (int step = 0; step < STEP_COUNT; step++) {
      inputs.put("x_t", actions);
      inputs.put("timestep", new HostTensor(new float[] {1 - (float) step / STEP_COUNT}, 1));
      float[] velocity = graphs.get(1).run(inputs, "v_t").values();
      float[] state = actions.values();
      actions = HostTensor.generate(i -> state[i] - velocity[i] / STEP_COUNT, actions.shape());
    }
    return actions.values();
  }
}
