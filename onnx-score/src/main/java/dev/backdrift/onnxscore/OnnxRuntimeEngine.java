package dev.backdrift.onnxscore;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.sampler.model.Engine;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.UnsupportedModelException;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Runs any ONNX graph on ONNX Runtime. Thread-safe; its native library loads on first use.
 *
 * <p>A model call runs on the calling thread alone, since separate rows use cores best. For fewer
 * rows than cores on a large network, set {@value #THREADS_PROPERTY} before loading it.
 */
public final class OnnxRuntimeEngine implements Engine {

  /** The system property that gives the threads within one model call. They sleep when idle. */
  public static final String THREADS_PROPERTY = "backdrift.onnxruntime.threads";

  /** Creates the engine. */
  public OnnxRuntimeEngine() {}

  @Override
  public String name() {
    return "onnxruntime";
  }

  @Override
  public Network load(Path onnx, EngineOptions options) {
    if (options.int16Trial() != null) {
      throw new UnsupportedModelException("precision int16 needs the native engine");
    }
    require(Files.isRegularFile(onnx), "%s: no such file", onnx);
    OrtGraph graph =
        ExtractedModel.withLocalFile(onnx, file -> OrtGraph.load(file, options, readThreadCount()));
    return new OrtNetwork(onnx, options, graph);
  }

  private static int readThreadCount() {
    String threads = System.getProperty(THREADS_PROPERTY, "1");
    if (!threads.matches("[1-9][0-9]{0,2}")) {
      throw invalid("%s must be an integer from 1 to 999, got '%s'", THREADS_PROPERTY, threads);
    }
    return Integer.parseInt(threads);
  }
}
