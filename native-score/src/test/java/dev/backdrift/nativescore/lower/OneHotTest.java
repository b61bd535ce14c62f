package dev.backdrift.nativescore.lower;

import static org.assertj.core.api.Assertions.assertThat;

import ai.onnxruntime.OrtException;
import dev.backdrift.nativescore.NativeEngine;
import dev.backdrift.nativescore.NativeModels;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.InputRoles;
import dev.backdrift.sampler.model.OneHot;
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

class OneHotTest {
  private static final int NUMBERS = 3;
  private static final int CLASSES = 1500;
  private static final int WIDTH = NUMBERS + CLASSES;
  private static final int ROWS = 5;

  @ParameterizedTest
  @ValueSource(floats = {0, -69.07755f})
  void aCodeCostsAFewRowsOfWeightsAndAnyValuesStayRight(float off, @TempDir Path folder)
      throws IOException, OrtException {
    Random random = new Random(4);
    GraphBuilder graph = GraphBuilder.denoiser(WIDTH);
    String hidden =
        graph.op(
            "MatMul",
            "sample",
            graph.floats(ModelInputs.gaussian(random, WIDTH * 100), WIDTH, 100));
    String weights = graph.floats(ModelInputs.gaussian(random, WIDTH * 100), 100, WIDTH);
    Path onnx = graph.write(graph.op("MatMul", graph.op("Relu", hidden), weights), folder);
    float[] state = ModelInputs.gaussian(random, ROWS * WIDTH);
    // The last row is no code at all.
    for (int row = 0; row < ROWS - 1; row++) {
      Arrays.fill(state, row * WIDTH + NUMBERS, (row + 1) * WIDTH, off);
      state[row * WIDTH + NUMBERS + random.nextInt(CLASSES)] = off == 0 ? 1 : 0;
    }
    ModelInputs feed = new ModelInputs(ROWS, 1, Map.of("sample", state));
    try (ScoreModel model =
        new NativeEngine()
            .loadScoreModel(
                onnx,
                InputRoles.DEFAULT,
                EngineOptions.DEFAULT.withOneHots(List.of(new OneHot(NUMBERS, CLASSES, off))))) {
      float[] all = feed.run(model);
      assertThat(ModelInputs.error(all, OnnxRuntimeReference.run(onnx, feed)))
          .isLessThan(OnnxRuntimeReference.TOLERANCE);
      assertThat(all).startsWith(feed.part(0, 1).run(model)).isEqualTo(feed.run(model, 1));
      assertThat(NativeModels.multiplyAdds(model)).hasValue(100 * WIDTH);
    }
  }
}
