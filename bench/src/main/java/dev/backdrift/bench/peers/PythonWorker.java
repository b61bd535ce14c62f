package dev.backdrift.bench.peers;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.backdrift.analysis.timing.Trial;
import java.io.BufferedReader;
import java.io.BufferedWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import tools.jackson.jr.ob.JSON;

/** The process of {@code bench/peers/worker.py}, which sleeps between calls. */
final class PythonWorker implements AutoCloseable {
  private final Process process;
  private final BufferedWriter requests;
  private final BufferedReader answers;

  PythonWorker(Path interpreter) {
    ProcessBuilder builder =
        new ProcessBuilder(interpreter.toString(), "bench/peers/worker.py")
            .redirectError(ProcessBuilder.Redirect.INHERIT);
    builder.environment().put("OMP_NUM_THREADS", "1");
    builder.environment().put("PYTHONPATH", BenchmarkContext.EXAMPLES.toString());
    try {
      process = builder.start();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    requests = process.outputWriter(UTF_8);
    answers = process.inputReader(UTF_8);
  }

  <T> T call(Class<T> type, String function, Map<String, ?> arguments) {
    try {
      requests.write(JSON.std.asString(Map.of("call", function, "arguments", arguments)) + "\n");
      requests.flush();
      String answer = answers.readLine();
      if (answer == null) {
        throw new IllegalStateException("Python failed in " + function + "; see its error above");
      }
      return type.cast(JSON.std.anyFrom(answer));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Returns the trial of a function that times itself, given the {@code seconds} to spend. */
  Trial createTrial(String function, Map<String, ?> arguments) {
    return budget -> {
      Map<String, Object> all = new HashMap<>(arguments);
      all.put("seconds", budget);
      return call(Number.class, function, all).doubleValue();
    };
  }

  @Override
  public void close() {
    process.destroy();
  }
}
