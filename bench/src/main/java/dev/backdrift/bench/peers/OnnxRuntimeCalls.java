package dev.backdrift.bench.peers;

import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtLoggingLevel;
import ai.onnxruntime.OrtSession;
import dev.backdrift.analysis.timing.SyntheticConditions;
import dev.backdrift.analysis.timing.Trial;
import dev.backdrift.sampler.model.Signature;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/**
 * A network on ONNX Runtime, as a careful Java programmer would call it: tensors made once, a
 * pinned output, and one time for the whole batch where the graph lets it.
 */
final class OnnxRuntimeCalls implements AutoCloseable {
  private final OrtEnvironment environment = OrtEnvironment.getEnvironment();
  private final OrtSession.SessionOptions options = new OrtSession.SessionOptions();
  private final List<OnnxTensor> tensors = new ArrayList<>();
  private final Signature signature;
  private final OrtSession session;
  private final boolean sharesTime;

  OnnxRuntimeCalls(Path directory, Signature signature, int threads) {
    this.signature = signature;
    try {
      options.setIntraOpNumThreads(threads);
      options.setSessionLogLevel(OrtLoggingLevel.ORT_LOGGING_LEVEL_FATAL);
      session = environment.createSession(directory.resolve("model.onnx").toString(), options);
    } catch (OrtException e) {
      throw new IllegalStateException(e);
    }
    sharesTime = acceptsSharedTime();
  }

  private boolean acceptsSharedTime() {
    try {
      createFilledBuffer(new Call(3, 1)).evaluate(1);
      return true;
    } catch (IllegalStateException _) {
      return false;
    }
  }

  /** Returns buffers of their own; calls on different ones may run side by side. */
  Call call(int rows) {
    return new Call(rows, sharesTime ? 1 : rows);
  }

  /** Returns the trial of a bare call of the network, on synthetic inputs. */
  Trial createTrial(int rows) {
    return Trial.of(createSyntheticCall(rows, 1));
  }

  /** Returns so many bare calls in a row. */
  Runnable createSyntheticCall(int rows, int calls) {
    Call call = createFilledBuffer(call(rows));
    return () -> {
      for (int i = 0; i < calls; i++) {
        call.evaluate(1);
      }
    };
  }

  private Call createFilledBuffer(Call call) {
    call.bind(new SyntheticConditions(signature, call.rows).next());
    SplittableRandom random = new SplittableRandom(1);
    for (int i = 0; i < call.state.capacity(); i++) {
      call.state.put(i, (float) random.nextGaussian());
    }
    return call;
  }

  @Override
  public void close() {
    tensors.forEach(OnnxTensor::close);
    try (options) {
      session.close();
    } catch (OrtException e) {
      throw new IllegalStateException(e);
    }
  }

  /** The tensors of one batch. */
  final class Call {
    final FloatBuffer state;
    final FloatBuffer output;
    private final Map<String, OnnxTensor> inputs = new HashMap<>();
    private final Map<String, OnnxTensor> outputs = new HashMap<>();
    private final List<ByteBuffer> conditions = new ArrayList<>();
    private final ByteBuffer time;
    private final int rows;
    private final int timeRows;

    private Call(int rows, int timeRows) {
      this.rows = rows;
      this.timeRows = timeRows;
      String result = session.getOutputNames().iterator().next();
      state = tensor(inputs, "sample", rows, signature.shape(), false).asFloatBuffer();
      output = tensor(outputs, result, rows, signature.shape(), false).asFloatBuffer();
      time = tensor(inputs, "timestep", timeRows, List.of(), signature.wholeTime());
      for (Signature.Condition one : signature.conditions()) {
        conditions.add(tensor(inputs, one.name(), rows, one.shape(), one.whole()));
      }
    }

    void bind(float[][] values) {
      for (int i = 0; i < values.length; i++) {
        for (int j = 0; j < values[i].length; j++) {
          put(conditions.get(i), j, values[i][j], signature.conditions().get(i).whole());
        }
      }
    }

    void evaluate(double moment) {
      for (int i = 0; i < timeRows; i++) {
        put(time, i, moment, signature.wholeTime());
      }
      try {
        session.run(inputs, outputs).close();
      } catch (OrtException e) {
        throw new IllegalStateException(e);
      }
    }
  }

  private static void put(ByteBuffer tensor, int index, double value, boolean whole) {
    if (whole) {
      tensor.putLong(index * Long.BYTES, (long) value);
    } else {
      tensor.putFloat(index * Float.BYTES, (float) value);
    }
  }

  private ByteBuffer tensor(
      Map<String, OnnxTensor> ports, String name, int rows, List<Integer> row, boolean whole) {
    long[] shape = Stream.concat(Stream.of(rows), row.stream()).mapToLong(n -> n).toArray();
    OnnxJavaType type = whole ? OnnxJavaType.INT64 : OnnxJavaType.FLOAT;
    int bytes = row.stream().reduce(rows * type.size, Math::multiplyExact);
    ByteBuffer buffer = ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
    try {
      tensors.add(OnnxTensor.createTensor(environment, buffer, shape, type));
    } catch (OrtException e) {
      throw new IllegalStateException(e);
    }
    ports.put(name, tensors.getLast());
    return buffer;
  }
}
