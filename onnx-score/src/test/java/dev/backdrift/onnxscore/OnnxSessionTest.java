package dev.backdrift.onnxscore;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.InputRoles;
import dev.backdrift.sampler.model.ScoreModel;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class OnnxSessionTest {
  private final Thread caller = Thread.currentThread();

  @ParameterizedTest
  @CsvSource({"1, 1", "2, 1", "3, 2", "4, 2", "5, 3", "6, 3"})
  void guidanceBranchesShareARunOfAFixedBatch(int rowCount, int expectedRunCount) {
    AtomicInteger runCount = new AtomicInteger();
    try (ScoreModel model = loadModel(Path.of("src/test/resources/graphs/batch-4.onnx"));
        SessionDriver conditional = new SessionDriver(model, rowCount, 7);
        SessionDriver unconditional = new SessionDriver(model, rowCount, 7)) {
      float[] state = new float[2 * rowCount];
      float[] labels = new float[rowCount];
      for (int i = 0; i < state.length; i++) {
        state[i] = i;
        labels[i / 2] = 1 + i / 2 % 4;
      }
      for (SessionDriver driver : List.of(conditional, unconditional)) {
        // A session checks once on the calling thread before each run.
        driver.session.setCancellationCheck(() -> runCount.addAndGet(isCaller() ? 1 : 0));
      }
      conditional.bindInputs(state, labels);
      unconditional.bindInputs(state, new float[rowCount]);
      conditional.session.evaluatePair(unconditional.session, 0, rowCount);

      assertThat(runCount).hasValue(expectedRunCount);
      for (int i = 0; i < state.length; i++) {
        assertThat(conditional.readOutput(rowCount)[i]).isEqualTo(2 * state[i] + 7 + labels[i / 2]);
        assertThat(unconditional.readOutput(rowCount)[i]).isEqualTo(2 * state[i] + 7);
      }
    }
  }

  @Test
  void cancellationEndsARunThatHasBegunAndLeavesTheSessionUsable() {
    Path file = Path.of(System.getProperty("backdrift.root"), "examples/fashion-unet/model.onnx");
    try (ScoreModel model = loadModel(file);
        SessionDriver driver = new SessionDriver(model, 16, 500)) {
      float[] state = new float[16 * model.signature().width()];
      float[] expected = driver.evaluate(state);
      driver.session.setCancellationCheck(() -> {
        if (!isCaller()) {
          throw new CancellationException("cancelled during the run");
        }
      });
      assertThatThrownBy(
              () -> {
                // On a loaded machine, a run can end before the watchdog is scheduled.
                for (int attempt = 0; attempt < 100; attempt++) {
                  driver.evaluate(state);
                }
              })
          .isInstanceOf(CancellationException.class)
          .hasMessage("cancelled during the run");
      driver.session.setCancellationCheck(() -> {});
      assertThat(driver.evaluate(state)).isEqualTo(expected);
    }
  }

  private boolean isCaller() {
    return Thread.currentThread().equals(caller);
  }

  private static ScoreModel loadModel(Path file) {
    return new OnnxRuntimeEngine().loadScoreModel(file, InputRoles.DEFAULT, EngineOptions.DEFAULT);
  }
}
