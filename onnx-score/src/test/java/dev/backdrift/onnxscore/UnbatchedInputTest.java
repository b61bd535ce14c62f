package dev.backdrift.onnxscore;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.backdrift.nativescore.NativeEngine;
import dev.backdrift.sampler.model.Engine;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.InputRoles;
import dev.backdrift.sampler.model.ScoreModel;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Each graph computes {@code sample + timestep + ids}, where {@code ids} has no batch axis. */
class UnbatchedInputTest {
  private static final List<Integer> SHAPE = List.of(3, 2);
  private static final int WIDTH = 6;

  static Stream<Arguments> listGraphs() {
    return Stream.of(
        Arguments.of("ids-open-batch", Map.of()),
        Arguments.of("ids-batch-1", Map.of()),
        Arguments.of("ids-batch-2", Map.of()),
        Arguments.of("ids-batch-3", Map.of("ids", SHAPE)),
        Arguments.of("ids-named-tokens", Map.of("sample", SHAPE)),
        Arguments.of("ids-unnamed-tokens", Map.of("ids", SHAPE)));
  }

  @ParameterizedTest
  @MethodSource("listGraphs")
  void eachRowTakesTheWholeInputOnBothEngines(String graph, Map<String, List<Integer>> shapes) {
    for (Engine engine : List.of(new NativeEngine(), new OnnxRuntimeEngine())) {
      try (ScoreModel model = loadGraph(engine, graph, shapes);
          SessionDriver tile = new SessionDriver(model, 5, 7)) {
        assertThat(model.signature().conditions().getFirst().shape()).isEqualTo(SHAPE);
        for (int[] idsOfRow : new int[][] {{0, 0, 0, 0, 0}, {0, 1, 1, 1, 2}, {3}}) {
          float[] state = new float[idsOfRow.length * WIDTH];
          float[] ids = new float[state.length];
          float[] expected = new float[state.length];
          for (int i = 0; i < state.length; i++) {
            state[i] = 0.25f * i;
            ids[i] = 100 * idsOfRow[i / WIDTH] + 10 * (i % WIDTH);
            expected[i] = state[i] + 7 + ids[i];
          }
          assertThat(tile.evaluate(state, ids)).as(engine.name()).containsExactly(expected);
        }
      }
    }
  }

  @Test
  void anOpenFirstAxisThatIsNotTheBatchIsRefusedWithoutItsSize() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> loadGraph(new OnnxRuntimeEngine(), "ids-unnamed-tokens", Map.of()))
        .withMessageContainingAll("input 'ids'", "\"shapes\"");
  }

  private static ScoreModel loadGraph(
      Engine engine, String graph, Map<String, List<Integer>> shapes) {
    Path onnx = Path.of("src/test/resources/graphs", graph + ".onnx");
    return engine.loadScoreModel(
        onnx, new InputRoles("sample", "timestep", shapes), EngineOptions.DEFAULT);
  }
}
