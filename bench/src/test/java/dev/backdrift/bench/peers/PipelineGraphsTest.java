package dev.backdrift.bench.peers;

import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Six pipelines' unedited graphs on the native engine, against PyTorch's runs. Each is skipped
 * until {@code pipelines.py NAME bench/target/pipelines/small/NAME --shrink 4} has written it.
 */
class PipelineGraphsTest {
  private static final Path GENERATED =
      Path.of(System.getProperty("backdrift.root"), "bench/target/pipelines/small");

  private final List<GraphRunner> graphs = new ArrayList<>();
  private Path directory = GENERATED;

  @AfterEach
  void closeGraphs() {
    graphs.forEach(GraphRunner::close);
  }

  static Stream<PipelineWorkload<?>> createWorkloads() {
    return Stream.of(new SupertonicWorkload(), new SdTurboWorkload(), new SmolVlaWorkload());
  }

  @ParameterizedTest
  @MethodSource("createWorkloads")
  <R> void benchmarkedPipelineMatchesItsReference(PipelineWorkload<R> workload) {
    loadGraphs(workload.name(), workload.graphFiles());
    R request = workload.readReferenceRequest(directory.resolve("reference"));
    assertMatches(workload.runRequest(graphs, request), workload.expectedFile());
  }

  @Test
  void cosyVoiceMatchesItsReference() {
    loadGraphs("cosyvoice", List.of("estimator.onnx", "vocoder.onnx"));
    Map<String, HostTensor> inputs =
        new HashMap<>(Map.of("mask", appendRow(readReference("mask"), 1)));
    Stream.of("mu", "spks", "cond")
        .forEach(name -> inputs.put(name, appendRow(readReference(name), 0)));
    HostTensor state = readReference("start");
    for (int step = 0; step < 10; step++) {
      double time = 1 - Math.cos(Math.PI * step / 20);
      double stepSize = 1 - Math.cos(Math.PI * (step + 1) / 20) - time;
      inputs.put("x", appendRow(state, 1));
      inputs.put("t", HostTensor.generate(_ -> time, 2));
      HostTensor velocity = graphs.get(0).run(inputs, "estimator_out");
      state = combine(1, state, 1.7 * stepSize, velocity.getRow(0));
      state = combine(1, state, -0.7 * stepSize, velocity.getRow(1));
    }
    assertMatches(graphs.get(1).run(Map.of("mel", state), "wav").values(), "wav.npy");
  }

  @Test
  void zipVoiceMatchesItsReference() {
    loadGraphs("zipvoice", List.of("fm_decoder.onnx"));
    Map<String, HostTensor> inputs = new HashMap<>(Map.of("guidance_scale", createScalar(1)));
    Stream.of("text_condition", "speech_condition")
        .forEach(name -> inputs.put(name, readReference(name)));
    HostTensor state = readReference("start");
    for (int step = 0; step < 8; step++) {
      inputs.put("x", state);
      inputs.put("t", createScalar(step / 8.0));
      state = combine(1, state, 1 / 8.0, graphs.get(0).run(inputs, "v").values());
    }
    assertMatches(state.values(), "result.npy");
  }

  @Test
  void latentConsistencyMatchesItsReference() {
    loadGraphs("lcm", new SdTurboWorkload().graphFiles());
    HostTensor ids = new HostTensor(readReference("input_ids").getRow(0), 1, 77);
    Map<String, HostTensor> inputs =
        new HashMap<>(Map.of("timestep_cond", readReference("timestep_cond")));
    inputs.put(
        "encoder_hidden_states", graphs.get(0).run(Map.of("input_ids", ids), "last_hidden_state"));
    HostTensor state = readReference("start");
    for (int step = 0; step < 4; step++) {
      int timestep = List.of(999, 759, 499, 259).get(step);
      double alphaBar = SdTurboWorkload.computeAlphaBar(timestep);
      if (step > 0) {
        state =
            combine(
                Math.sqrt(alphaBar),
                state,
                Math.sqrt(1 - alphaBar),
                readReference("noise").getRow(step - 1));
      }
      inputs.put("sample", state);
      inputs.put("timestep", createScalar(timestep));
      // At these timesteps the boundary condition's weights are within 1e-7 of 0 and 1.
      float[] epsilon = graphs.get(1).run(inputs, "out_sample").values();
      state = combine(1 / Math.sqrt(alphaBar), state, -Math.sqrt(1 / alphaBar - 1), epsilon);
    }
    assertMatches(
        graphs.get(2).run(Map.of("latent_sample", state), "sample").values(), "image.npy");
  }

  @ParameterizedTest
  @ValueSource(floats = {1.001f, Float.NaN})
  void aResultThatDiffersIsRejected(float actual) {
    assertThatIllegalStateException()
        .isThrownBy(
            () -> PipelinesSection.requireAgreement("peer", new float[] {actual}, new float[] {1}))
        .withMessageContaining("peer differs");
  }

  private void loadGraphs(String name, List<String> files) {
    directory = GENERATED.resolve(name);
    assumeTrue(
        Files.exists(directory.resolve("reference/result.npy")),
        directory + " has not been generated");
    files.forEach(file -> graphs.add(new NativeGraph(directory.resolve(file))));
  }

  private HostTensor readReference(String name) {
    return HostTensor.read(directory.resolve("reference/" + name + ".npy"));
  }

  private void assertMatches(float[] actual, String expectedFile) {
    float[] expected =
        HostTensor.read(directory.resolve("reference").resolve(expectedFile)).values();
    PipelinesSection.requireAgreement(directory.getFileName().toString(), actual, expected);
  }

  private static HostTensor createScalar(double value) {
    return HostTensor.generate(_ -> value);
  }

  /** Returns two rows: the tensor's only row, and that row times {@code factor}. */
  private static HostTensor appendRow(HostTensor tensor, double factor) {
    float[] row = tensor.values();
    long[] shape = tensor.shape().clone();
    shape[0] = 2;
    return HostTensor.generate(i -> (i < row.length ? 1 : factor) * row[i % row.length], shape);
  }

  /** Returns {@code a x + b y}. */
  private static HostTensor combine(double a, HostTensor x, double b, float[] y) {
    return HostTensor.generate(i -> a * x.values()[i] + b * y[i], x.shape());
  }
}
