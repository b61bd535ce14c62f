package dev.backdrift.nativescore.lower;

import static org.assertj.core.api.Assertions.assertThat;

import ai.onnxruntime.NodeInfo;
import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtLoggingLevel;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.TensorInfo;
import dev.backdrift.sampler.model.ScoreModel;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/** ONNX Runtime with its own rewrites off, as the judge of what a graph means. */
final class OnnxRuntimeReference {
  static final double TOLERANCE = 1e-4;

  private static final OrtEnvironment ENVIRONMENT =
      OrtEnvironment.getEnvironment(OrtLoggingLevel.ORT_LOGGING_LEVEL_FATAL);

  private OnnxRuntimeReference() {}

  static void assertAgrees(Path onnx, double... times) throws OrtException {
    try (ScoreModel model = ModelInputs.load(onnx)) {
      for (double time : times) {
        ModelInputs feed = ModelInputs.random(model.signature(), 15, time, 1);
        assertThat(ModelInputs.error(feed.run(model), run(onnx, feed)))
            .as("%s at time %s", onnx.getFileName(), time)
            .isLessThan(TOLERANCE);
      }
    }
  }

  static float[] run(Path onnx, ModelInputs feed) throws OrtException {
    try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
      options.setIntraOpNumThreads(1);
      options.setSessionLogLevel(OrtLoggingLevel.ORT_LOGGING_LEVEL_FATAL);
      options.setOptimizationLevel(OrtSession.SessionOptions.OptLevel.NO_OPT);
      try (OrtSession session = ENVIRONMENT.createSession(onnx.toString(), options)) {
        long fixed = ((TensorInfo) session.getInputInfo().get("sample").getInfo()).getShape()[0];
        int batch = fixed > 0 ? (int) fixed : feed.rows();
        float[] all = {};
        for (int first = 0; first < feed.rows(); first += batch) {
          FloatBuffer part = run(session, feed, first, batch);
          int start = all.length;
          all = Arrays.copyOf(all, start + part.remaining());
          part.get(all, start, part.remaining());
        }
        return all;
      }
    }
  }

  private static FloatBuffer run(OrtSession session, ModelInputs feed, int first, int batch)
      throws OrtException {
    Map<String, OnnxTensor> inputs = new HashMap<>();
    try {
      for (NodeInfo input : session.getInputInfo().values()) {
        inputs.put(input.getName(), tensor(input, feed, first, batch));
      }
      try (OrtSession.Result result = session.run(inputs)) {
        return ((OnnxTensor) result.get(0)).getFloatBuffer();
      }
    } finally {
      inputs.values().forEach(OnnxTensor::close);
    }
  }

  private static OnnxTensor tensor(NodeInfo input, ModelInputs feed, int first, int batch)
      throws OrtException {
    TensorInfo info = (TensorInfo) input.getInfo();
    long[] shape = Arrays.stream(info.getShape()).map(size -> size < 0 ? batch : size).toArray();
    int count = (int) Arrays.stream(shape).reduce(1, Math::multiplyExact);
    OnnxJavaType type = info.type;
    ByteBuffer bytes = ByteBuffer.allocateDirect(count * type.size).order(ByteOrder.nativeOrder());
    float[] rows = feed.arrays().get(input.getName());
    for (int i = 0; i < count; i++) {
      double value = rows == null ? feed.time() : rows[first * (count / batch) + i];
      switch (type) {
        case FLOAT -> bytes.putFloat((float) value);
        case DOUBLE -> bytes.putDouble(value);
        case INT64 -> bytes.putLong((long) value);
        case INT32 -> bytes.putInt((int) value);
        default -> bytes.put((byte) value);
      }
    }
    return OnnxTensor.createTensor(ENVIRONMENT, bytes.flip(), shape, type);
  }
}
