package dev.backdrift.onnxscore;

import ai.onnxruntime.NodeInfo;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtLoggingLevel;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.OrtSession.SessionOptions;
import dev.backdrift.nativescore.onnx.NodeEditor;
import dev.backdrift.nativescore.onnx.OnnxModel;
import dev.backdrift.nativescore.onnx.OnnxRewriter;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.UnsupportedModelException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.regex.Pattern;

/** A file loaded into ONNX Runtime. Thread-safe and reference-counted. */
final class OrtGraph {

  /** The Java binding passes tensors as byte buffers. */
  private static final long MAX_TENSOR_BYTES = Integer.MAX_VALUE - 64;

  /** A shorter run would end before the watchdog polled it twice. */
  private static final long LONG_RUN_NANOS = 4_000_000;

  private static final Pattern CODES_AND_SOURCE_LINES =
      Pattern.compile(
          "Error code - \\w+ - message: |/\\S+\\.(cc|h|cpp):\\d+ [^(]*\\([^)]*\\)( const)? ");

  private final OrtLibrary library;
  private final SessionOptions options;
  private final OrtSession session;
  private final AtomicInteger referenceCount = new AtomicInteger(1);

  /** Predicts the next run's duration. The trial runs at load set it first. */
  private volatile long lastNanosPerRow;

  static OrtGraph load(Path onnx, EngineOptions engineOptions, int threadCount) {
    OrtLibrary library = OrtLibrary.getInstance();
    try {
      return library.callNative(() -> new OrtGraph(library, onnx, engineOptions, threadCount));
    } catch (OrtException e) {
      String message = "ONNX Runtime cannot load " + onnx + ": " + describeCause(e);
      throw e.getCode() == OrtException.OrtErrorCode.ORT_NOT_IMPLEMENTED
          ? new UnsupportedModelException(message)
          : new IllegalArgumentException(message, e);
    }
  }

  /** Loads the file itself, or a copy in memory if some of its nodes must be corrected. */
  private OrtGraph(OrtLibrary library, Path onnx, EngineOptions engineOptions, int threadCount)
      throws OrtException {
    this.library = library;
    options = new SessionOptions();
    Path file = onnx.toAbsolutePath();
    try (Arena arena = Arena.ofConfined()) {
      options.setIntraOpNumThreads(threadCount);
      options.addConfigEntry("session.intra_op.allow_spinning", "0");
      // Failures reach the caller as exceptions, so the log would only repeat them.
      options.setSessionLogLevel(OrtLoggingLevel.ORT_LOGGING_LEVEL_FATAL);
      OnnxModel model = new OnnxModel(onnx, arena);
      Consumer<NodeEditor> labelCheck = new LabelBoundsCheck(model, engineOptions)::apply;
      Optional<MemorySegment> corrected =
          OnnxRewriter.rewrite(model, labelCheck.andThen(OperatorWorkarounds::apply), arena);
      if (corrected.isEmpty()) {
        session = library.environment.createSession(file.toString(), options);
      } else {
        String directory = file.resolveSibling("").toString();
        options.addConfigEntry("session.model_external_initializers_file_folder_path", directory);
        session = library.environment.createSession(corrected.get().asByteBuffer(), options);
      }
    } catch (OrtException | RuntimeException e) {
      options.close();
      throw e;
    }
  }

  List<TensorSpec> getInputs() {
    return callNative(session::getInputInfo).values().stream().map(TensorSpec::of).toList();
  }

  List<TensorSpec> getOutputs() {
    return callNative(session::getOutputInfo).values().stream().map(TensorSpec::of).toList();
  }

  /** Returns the size of a tensor in a run of {@code rowCount} rows. */
  static long computeByteCount(TensorSpec spec, int rowCount) {
    long bytes = spec.countElements(rowCount) * spec.type().size;
    if (bytes > MAX_TENSOR_BYTES) {
      throw new IllegalArgumentException(
          "%d rows of '%s' exceed ONNX Runtime's 2 GB; use a smaller batch"
              .formatted(rowCount, spec.name()));
    }
    return bytes;
  }

  /** Views memory as a tensor, without copying. The caller must {@link #releaseTensors} it. */
  OnnxTensor createTensor(TensorSpec spec, MemorySegment memory, int rowCount) {
    MemorySegment used = memory.asSlice(0, computeByteCount(spec, rowCount));
    ByteBuffer bytes = used.asByteBuffer().order(ByteOrder.nativeOrder());
    return callNative(() ->
        OnnxTensor.createTensor(
            library.environment, bytes, spec.resolveShape(rowCount), spec.type()));
  }

  /** Frees and removes all tensors. */
  void releaseTensors(Map<String, OnnxTensor> tensors) {
    tensors.values().forEach(library::releaseResource);
    tensors.clear();
  }

  /**
   * Runs the graph, which writes directly into {@code outputs}. A run that is expected to be long
   * ends at its next node once {@code cancellationCheck} throws, with that exception.
   */
  void run(
      Map<String, OnnxTensor> inputs,
      Map<String, OnnxTensor> outputs,
      int rowCount,
      Runnable cancellationCheck) {
    long start = System.nanoTime();
    if (lastNanosPerRow * rowCount < LONG_RUN_NANOS) {
      callNative(() -> session.run(inputs, Set.of(), outputs, library.runOptions)).close();
    } else {
      callNative(() -> runCancellably(inputs, outputs, cancellationCheck)).close();
    }
    lastNanosPerRow = (System.nanoTime() - start) / rowCount;
  }

  private OrtSession.Result runCancellably(
      Map<String, OnnxTensor> inputs, Map<String, OnnxTensor> outputs, Runnable cancellationCheck)
      throws OrtException {
    try (var registration = CancellationWatchdog.register(library, cancellationCheck)) {
      try {
        return session.run(inputs, Set.of(), outputs, registration.options);
      } catch (OrtException e) {
        registration.throwIfCancelled();
        throw e;
      }
    }
  }

  /** Runs the graph to learn the outputs' shapes, which exporters often leave dynamic. */
  List<TensorSpec> observeOutputs(Map<String, OnnxTensor> inputs, List<String> names) {
    return callNative(() -> {
      try (OrtSession.Result result = session.run(inputs, Set.copyOf(names), library.runOptions)) {
        return names.stream()
            .map(
                name -> TensorSpec.of(new NodeInfo(name, result.get(name).orElseThrow().getInfo())))
            .toList();
      }
    });
  }

  /** Adds a reference, which the caller must {@link #release}. */
  void retain() {
    referenceCount.incrementAndGet();
  }

  /** Drops a reference. The last one frees the session. */
  void release() {
    if (referenceCount.decrementAndGet() == 0) {
      library.releaseResource(session);
      library.releaseResource(options);
    }
  }

  private <T> T callNative(OrtLibrary.Call<T> call) {
    try {
      return library.callNative(call);
    } catch (OrtException e) {
      // An index beyond an embedding table is reported as an invalid argument.
      throw e.getCode() == OrtException.OrtErrorCode.ORT_INVALID_ARGUMENT
          ? new IllegalArgumentException(
              LabelBoundsCheck.describeFailure(describeCause(e))
                  .orElse("the model rejected its inputs: " + describeCause(e)),
              e)
          : new IllegalStateException("the model failed in ONNX Runtime: " + describeCause(e), e);
    }
  }

  private static String describeCause(OrtException e) {
    String message = String.valueOf(e.getMessage()).strip().replaceAll("\\s+", " ");
    return CODES_AND_SOURCE_LINES.matcher(message).replaceAll("");
  }
}
