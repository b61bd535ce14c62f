package dev.backdrift.onnxscore;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.backdrift.nativescore.NativeEngine;
import dev.backdrift.sampler.model.Engine;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.Network.Frequency;
import dev.backdrift.sampler.model.NetworkSignature;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * The contract on both engines. The graph gives twice = 2 sample, and noise = twice + timestep +
 * label.
 */
@ParameterizedClass
@ValueSource(booleans = {true, false})
record NetworkTest(boolean nativeEngine) {
  private static final Path GRAPH = Path.of("src/test/resources/graphs/two-outputs.onnx");
  private static final Map<String, float[]> ROWS =
      Map.of(
          "sample",
          new float[] {1, 2, 3, 4, 5, 6},
          "timestep",
          new float[] {7, 7, 7},
          "label",
          new float[] {3, 3, 3});

  @ParameterizedTest
  @EnumSource(Frequency.class)
  void everyFrequencyGivesTheSameOutputs(Frequency frequency) {
    Network.Executable executable;
    try (Network network =
        load(
            Map.of(
                "sample", Frequency.PER_EVALUATION, "timestep", frequency, "label", frequency))) {
      assertThat(network.inputs())
          .extracting(Network.Input::name)
          .containsExactly("sample", "timestep", "label");
      executable = network.specialize(Map.of(), network.outputs().reversed());
    }
    try (executable) {
      assertThat(evaluate(executable))
          .containsExactly(new float[] {2, 4, 6, 8, 10, 12}, new float[] {12, 14, 16, 18, 20, 22});
    }
  }

  @Test
  void anExecutableComputesOnlyTheOutputsThatItNames() {
    try (Network network = load(Map.of("sample", Frequency.PER_EVALUATION));
        Network.Executable executable = network.specialize(Map.of(), List.of("twice"))) {
      assertThat(evaluate(executable)).containsExactly(new float[] {2, 4, 6, 8, 10, 12});
      assertThatIllegalArgumentException()
          .isThrownBy(() -> network.specialize(Map.of(), List.of("thrice")))
          .withMessageContainingAll("thrice", "noise", "twice");
    }
  }

  @Test
  void closingANetworkTwiceLeavesItsExecutablesOpen() {
    Network network = load(Map.of("sample", Frequency.PER_EVALUATION));
    try (Network.Executable executable = network.specialize(Map.of(), List.of("twice"))) {
      network.close();
      network.close();
      assertThat(evaluate(executable)).containsExactly(new float[] {2, 4, 6, 8, 10, 12});
      assertThatIllegalStateException()
          .isThrownBy(() -> network.specialize(Map.of(), List.of("twice")));
    }
  }

  private Network load(Map<String, Frequency> frequencies) {
    Engine engine = nativeEngine ? new NativeEngine() : new OnnxRuntimeEngine();
    return engine.load(GRAPH, EngineOptions.DEFAULT.withFrequencies(frequencies));
  }

  private static List<float[]> evaluate(Network.Executable executable) {
    NetworkSignature signature = executable.signature();
    List<Double> step =
        signature.perStep().stream().map(input -> (double) ROWS.get(input.name())[0]).toList();
    try (Arena arena = Arena.ofConfined()) {
      Function<Signature.Condition, MemorySegment> allocate =
          tensor -> arena.allocateFrom(JAVA_FLOAT, ROWS.getOrDefault(tensor.name(), new float[6]));
      var buffers =
          new Network.Buffers(
              3,
              signature.perBind().stream().map(allocate).toList(),
              signature.perEvaluation().stream().map(allocate).toList(),
              signature.outputs().stream().map(allocate).toList());
      try (ScoreModel.Session session = executable.prepare(List.of(step)).open(buffers, arena)) {
        session.bind(3);
        session.evaluate(0, 3);
      }
      return buffers.outputs().stream().map(output -> output.toArray(JAVA_FLOAT)).toList();
    }
  }
}
