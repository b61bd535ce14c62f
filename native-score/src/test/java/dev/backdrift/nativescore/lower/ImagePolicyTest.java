package dev.backdrift.nativescore.lower;

import static dev.backdrift.nativescore.lower.GraphBuilder.FLOAT;
import static dev.backdrift.nativescore.lower.GraphBuilder.OPEN;
import static dev.backdrift.nativescore.lower.GraphBuilder.with;
import static org.assertj.core.api.Assertions.assertThat;

import ai.onnxruntime.OrtException;
import dev.backdrift.nativescore.NativeModels;
import dev.backdrift.nativescore.onnx.Wire;
import dev.backdrift.sampler.model.ScoreModel;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A policy exported as one graph with its ResNet-18, which has 334 million multiply-adds here. */
class ImagePolicyTest {
  private static final int ACTIONS = 32;
  private static final int FEATURES = 512;
  private static final int HIDDEN = 256;

  private final GraphBuilder graph =
      GraphBuilder.denoiser(ACTIONS).input("image", FLOAT, OPEN, 3, 96, 96);
  private final Random random = new Random(18);

  @Test
  void aStepCostsOnlyTheLayersOnTheActions(@TempDir Path folder) throws IOException, OrtException {
    String time =
        graph.op("Unsqueeze", graph.op("Cast", "timestep", with("to", FLOAT)), graph.integers(1));
    String all = graph.op("Concat", "sample", resNet18("image"), time, with("axis", 1));
    String hidden =
        graph.op("Mish", graph.op("MatMul", all, weights(ACTIONS + FEATURES + 1, HIDDEN)));
    Path onnx = graph.write(graph.op("MatMul", hidden, weights(HIDDEN, ACTIONS)), folder);

    OnnxRuntimeReference.assertAgrees(onnx, 3);
    try (ScoreModel model = ModelInputs.load(onnx)) {
      assertThat(NativeModels.multiplyAdds(model)).hasValue(2 * ACTIONS * HIDDEN);
    }
  }

  private String resNet18(String image) {
    String x = graph.op("Relu", convolve(image, 3, 64, 7, 2));
    x = graph.op("MaxPool", x, with("kernel_shape", new long[] {3, 3}), strides(2), pads(1));
    for (int block = 0, inputs = 64; block < 8; block++) {
      int channels = 64 << (block / 2);
      int stride = channels / inputs;
      String inner = graph.op("Relu", convolve(x, inputs, channels, 3, stride));
      String shortcut = stride == 1 ? x : convolve(x, inputs, channels, 1, stride);
      x = graph.op("Relu", graph.op("Add", convolve(inner, channels, channels, 3, 1), shortcut));
      inputs = channels;
    }
    return graph.op("Flatten", graph.op("GlobalAveragePool", x));
  }

  private String convolve(String x, int inputs, int outputs, int side, int stride) {
    return graph.op(
        "Conv", x, weights(outputs, inputs, side, side), strides(stride), pads(side / 2));
  }

  private static Wire.Attribute.Builder strides(int stride) {
    return with("strides", new long[] {stride, stride});
  }

  private static Wire.Attribute.Builder pads(int size) {
    return with("pads", new long[] {size, size, size, size});
  }

  private String weights(long... dims) {
    float[] values = new float[(int) Arrays.stream(dims).reduce(1, Math::multiplyExact)];
    float scale = (float) Math.sqrt(3.0 * dims[0] / values.length);
    for (int i = 0; i < values.length; i++) {
      values[i] = random.nextFloat(-scale, scale);
    }
    return graph.floats(values, dims);
  }
}
