package dev.backdrift.nativescore.lower;

import static dev.backdrift.nativescore.lower.GraphBuilder.FLOAT;
import static dev.backdrift.nativescore.lower.GraphBuilder.INT64;
import static dev.backdrift.nativescore.lower.GraphBuilder.OPEN;
import static dev.backdrift.nativescore.lower.GraphBuilder.with;
import static org.assertj.core.api.Assertions.assertThat;

import dev.backdrift.nativescore.runtime.NativeNetwork;
import dev.backdrift.nativescore.weights.WeightStore;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.NetworkScoreModel;
import dev.backdrift.sampler.model.ScoreModel;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class WeightSharingTest {
  private static final int CHANNELS = 128;
  private static final long FLOAT32_WEIGHT_BYTES = 5L * CHANNELS * CHANNELS * Float.BYTES;

  private final Random random = new Random(1);

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void executablesOfDifferentShapesShareTheirPackedWeights(boolean int16, @TempDir Path directory)
      throws IOException {
    Path onnx = writeGraph(directory);
    // This trial finds no error, so every candidate layer runs in int16.
    EngineOptions options =
        int16
            ? ModelInputs.OPTIONS.withInt16(model -> new float[model.signature().width()], null)
            : ModelInputs.OPTIONS;
    WeightStore store;
    ScoreModel longer;
    long byteCount;
    try (NativeNetwork network = new NativeNetwork(onnx, options);
        ScoreModel shorter = specialize(network, 9)) {
      store = network.weightStore();
      byteCount = store.countBytes();
      assertThat((double) byteCount / FLOAT32_WEIGHT_BYTES)
          .isBetween(int16 ? 0.5 : 1, int16 ? 0.55 : 1.05);
      longer = specialize(network, 40);
      assertThat(store.countBytes()).isEqualTo(byteCount);
      assertThat(shorter.signature().shape()).containsExactly(CHANNELS, 9);
    }
    // The executable that packed the weights is closed, and so is the file.
    try (longer;
        Network other = new NativeNetwork(onnx, options);
        ScoreModel unshared = specialize(other, 40)) {
      assertThat(store.countBytes()).isEqualTo(byteCount);
      ModelInputs inputs = ModelInputs.random(longer.signature(), 2, 3, 2);
      assertThat(inputs.run(longer)).isEqualTo(inputs.run(unshared));
    }
    assertThat(store.countBytes()).isZero();
  }

  private static ScoreModel specialize(Network network, int length) {
    return new NetworkScoreModel(
        network.specialize(Map.of("sample", List.of(CHANNELS, length)), network.outputs()));
  }

  /** Its layers have an initializer, a weight-normalized one, and one that absorbs a scale. */
  private Path writeGraph(Path directory) throws IOException {
    GraphBuilder graph =
        new GraphBuilder(20)
            .input("sample", FLOAT, OPEN, CHANNELS, OPEN)
            .input("timestep", INT64, OPEN);
    String convolved =
        graph.op(
            "Conv",
            "sample",
            addWeights(graph, CHANNELS, CHANNELS, 3),
            with("pads", new long[] {1, 1}));
    String tokens =
        graph.op("Transpose", graph.op("Relu", convolved), with("perm", new long[] {0, 2, 1}));
    String direction = addWeights(graph, CHANNELS, CHANNELS);
    String norms =
        graph.op(
            "Sqrt",
            graph.op("ReduceSum", graph.op("Mul", direction, direction), graph.integers(0)));
    String hidden = graph.op("Tanh", graph.op("MatMul", tokens, graph.op("Div", direction, norms)));
    String scaled =
        graph.op(
            "Mul",
            graph.op("MatMul", hidden, addWeights(graph, CHANNELS, CHANNELS)),
            addWeights(graph, CHANNELS));
    return graph.write(
        graph.op("Transpose", scaled, with("perm", new long[] {0, 2, 1})), directory);
  }

  private String addWeights(GraphBuilder graph, long... dims) {
    int count = (int) Arrays.stream(dims).reduce(1, Math::multiplyExact);
    return graph.floats(ModelInputs.gaussian(random, count), dims);
  }
}
