package dev.backdrift.onnxscore;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.InputRoles;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class TrainedModelsTest {

  @ParameterizedTest
  @CsvSource({
    "digits, 11", "digits-learned, 11", "table, 2", "policy, 0", "fashion-unet, 0",
    "tabddpm-wilt, 2", "diffusion-ql-radio, 0", "toy-heart, 0", "policy-pendulum, 0",
        "unet-mnist, 0"
  })
  void agreesWithPyTorchFromSeveralThreads(String name, int labelCount) throws IOException {
    Path example = Path.of(System.getProperty("backdrift.root"), "examples", name);
    Path directory =
        Files.exists(example)
            ? example
            : Path.of(System.getProperty("backdrift.shared"), "models", name);
    assumeTrue(Files.exists(directory));
    ProbeFile probe = new ProbeFile(Files.readAllBytes(directory.resolve("probe.safetensors")));
    try (ScoreModel model =
        new OnnxRuntimeEngine()
            .loadScoreModel(
                directory.resolve("model.onnx"), InputRoles.DEFAULT, EngineOptions.DEFAULT)) {
      Signature signature = model.signature();
      assertThat(signature.conditions().stream().mapToInt(Signature.Condition::categories).sum())
          .isEqualTo(labelCount);
      IntStream.range(0, 16).parallel().forEach(row -> checkRow(model, probe, row));
    }
  }

  private static void checkRow(ScoreModel model, ProbeFile probe, int row) {
    float[][] conditions =
        model.signature().conditions().stream()
            .map(condition -> probe.readRow(condition.name(), row))
            .toArray(float[][]::new);
    float[] expected = probe.readRow("output", row);
    float scale = 1;
    for (float value : expected) {
      scale = Math.max(scale, Math.abs(value));
    }
    try (SessionDriver driver = new SessionDriver(model, 2, probe.readRow("timestep", row)[0])) {
      assertThat(driver.evaluate(probe.readRow("sample", row), conditions))
          .containsExactly(expected, within(1e-4f * scale));
    }
  }

  /** A safetensors file of float32 and int64 tensors. */
  private static final class ProbeFile {
    private final ByteBuffer bytes;
    private final JsonNode header;
    private final int dataStart;

    ProbeFile(byte[] file) {
      bytes = ByteBuffer.wrap(file).order(ByteOrder.LITTLE_ENDIAN);
      dataStart = Long.BYTES + bytes.getInt(0);
      header = JsonMapper.shared().readTree(file, Long.BYTES, bytes.getInt(0));
    }

    float[] readRow(String name, int row) {
      JsonNode tensor = header.get(name);
      boolean whole = tensor.get("dtype").asString().equals("I64");
      int size = whole ? Long.BYTES : Float.BYTES;
      int start = tensor.at("/data_offsets/0").asInt();
      int rowBytes = (tensor.at("/data_offsets/1").asInt() - start) / tensor.at("/shape/0").asInt();
      float[] values = new float[rowBytes / size];
      for (int i = 0; i < values.length; i++) {
        int at = dataStart + start + row * rowBytes + i * size;
        values[i] = whole ? (float) bytes.getLong(at) : bytes.getFloat(at);
      }
      return values;
    }
  }
}
