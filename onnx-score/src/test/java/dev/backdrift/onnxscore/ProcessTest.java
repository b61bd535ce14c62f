package dev.backdrift.onnxscore;

import static org.assertj.core.api.Assertions.assertThat;

import dev.backdrift.sampler.model.Engine;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.InputRoles;
import dev.backdrift.sampler.model.ScoreModel;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Tests that need a separate JVM. */
class ProcessTest {
  private static final int EXIT_CODE = 42;

  /** Exits while other threads run a model, load one, and fail to load one. */
  static final class ExitDuringCalls {
    public static void main(String[] args) throws InterruptedException {
      Engine engine = new OnnxRuntimeEngine();
      Path file = Path.of(args[0]);
      ScoreModel model = engine.loadScoreModel(file, InputRoles.DEFAULT, EngineOptions.DEFAULT);
      CountDownLatch busy = new CountDownLatch(3);
      Path small = Path.of(args[1]);
      repeatOnDaemonThread(
          busy,
          () -> engine.loadScoreModel(small, InputRoles.DEFAULT, EngineOptions.DEFAULT).close());
      repeatOnDaemonThread(
          busy,
          () -> {
            try {
              engine
                  .loadScoreModel(
                      file.resolveSibling("probe.safetensors"),
                      InputRoles.DEFAULT,
                      EngineOptions.DEFAULT)
                  .close();
            } catch (IllegalArgumentException _) {
              // The file is no model.
            }
          });
      repeatOnDaemonThread(
          busy,
          () -> {
            try (SessionDriver tile = new SessionDriver(model, 8, 500)) {
              tile.evaluate(new float[8 * model.signature().width()]);
            }
          });
      busy.await();
      // An application's own hook leaves time for calls to access what other hooks have freed.
      Runtime.getRuntime().addShutdownHook(new Thread(() -> LockSupport.parkNanos(500_000_000)));
      System.exit(EXIT_CODE);
    }

    private static void repeatOnDaemonThread(CountDownLatch busy, Runnable work) {
      Runnable forever =
          () -> {
            work.run();
            busy.countDown();
            try {
              while (true) {
                work.run();
              }
            } catch (RuntimeException e) {
              if (!String.valueOf(e.getMessage()).contains("the JVM is exiting")) {
                throw e;
              }
            }
          };
      Thread.ofPlatform().daemon().start(forever);
    }
  }

  @Test
  void exitDuringCallsIsQuietAndLeavesNoTelemetryFiles(@TempDir Path home)
      throws IOException, InterruptedException {
    ProcessBuilder builder =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                System.getProperty("java.class.path"),
                ExitDuringCalls.class.getName(),
                System.getProperty("backdrift.root") + "/examples/fashion-unet/model.onnx",
                Path.of("src/test/resources/graphs/batch-1.onnx").toAbsolutePath().toString())
            .directory(home.toFile())
            .redirectErrorStream(true);
    // ONNX Runtime keeps its device identifier under the home directory, unless it sees a CI
    // variable.
    builder.environment().clear();
    builder.environment().put("HOME", home.toString());
    Process process = builder.start();
    try {
      assertThat(process.waitFor(2, TimeUnit.MINUTES)).isTrue();
      assertThat(process.getInputStream()).isEmpty();
      assertThat(process.exitValue()).isEqualTo(EXIT_CODE);
    } finally {
      process.destroyForcibly();
    }
    try (Stream<Path> files = Files.list(home)) {
      assertThat(files).isEmpty();
    }
  }
}
