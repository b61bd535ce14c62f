package dev.backdrift.nativescore.lower;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.backdrift.nativescore.NativeModels;
import dev.backdrift.sampler.model.Engine;
import dev.backdrift.sampler.model.ScoreModel;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.ServiceLoader;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Trained models against the outputs that PyTorch gave for them. */
class ProbesTest {

  /** The counts are what a step needs once the time and the conditions have left the loop. */
  @ParameterizedTest
  @CsvSource({
    "digits, 319488",
    "digits-learned, 331776",
    "table, 146432",
    "policy, 134144",
    "tabddpm-wilt, 597504",
    "diffusion-ql-radio, 34816",
    "toy-heart, 3200",
    "policy-pendulum, 279000",
    "fashion-unet, 18000000",
    "unet-mnist, 11000000",
    "flow-unet-mnist, 18000000",
    "flow-vit-mnist, 4240000",
    "edm-dit-mnist, 13500000",
    "edm-dit-mnist-wrapped, 13500000",
    "edm-planner-hopper, 79400000",
    "csdi-physio, 506000000"
  })
  void agreesWithItsProbeAndNeedsNoSpareWork(String name, long needed) throws IOException {
    Path folder = folder(name);
    Map<String, float[]> probe = safetensors(folder.resolve("probe.safetensors"));
    float[] expected = probe.remove("output");
    float[] times = probe.remove("timestep");
    try (ScoreModel model = ModelInputs.load(folder.resolve("model.onnx"))) {
      int width = model.signature().outputWidth();
      float[] actual = new float[times.length * width];
      for (int row = 0; row < times.length; row++) {
        float[] all = new ModelInputs(times.length, times[row], probe).part(row, 1).run(model);
        System.arraycopy(all, 0, actual, row * width, width);
      }
      assertThat(ModelInputs.error(actual, expected)).isLessThan(OnnxRuntimeReference.TOLERANCE);
      assertThat(NativeModels.multiplyAdds(model).orElseThrow()).isBetween(1L, needed);
    }
  }

  @Test
  void theEngineIsAService() {
    assertThat(ServiceLoader.load(Engine.class)).extracting(Engine::name).contains("native");
  }

  private static Path folder(String name) {
    Path example = Path.of(System.getProperty("backdrift.root"), "examples", name);
    Path folder =
        Files.exists(example)
            ? example
            : Path.of(System.getProperty("backdrift.shared"), "models", name);
    assumeTrue(Files.exists(folder), "the model is not in this checkout");
    return folder;
  }

  private static Map<String, float[]> safetensors(Path file) throws IOException {
    byte[] bytes = Files.readAllBytes(file);
    ByteBuffer buffer = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    int start = 8 + (int) buffer.getLong();
    Map<String, float[]> arrays = new HashMap<>();
    for (var entry : new JsonMapper().readTree(Arrays.copyOfRange(bytes, 8, start)).properties()) {
      JsonNode offsets = entry.getValue().get("data_offsets");
      boolean whole = entry.getValue().get("dtype").asString().equals("I64");
      float[] values =
          new float[(offsets.get(1).asInt() - offsets.get(0).asInt()) / (whole ? 8 : 4)];
      buffer.position(start + offsets.get(0).asInt());
      for (int i = 0; i < values.length; i++) {
        values[i] = whole ? (float) buffer.getLong() : buffer.getFloat();
      }
      arrays.put(entry.getKey(), values);
    }
    return arrays;
  }
}
