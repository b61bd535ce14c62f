package dev.backdrift.pipeline;

import static org.assertj.core.api.Assertions.assertThat;

import dev.backdrift.sampler.DeadlineException;
import dev.backdrift.sampler.Sampler;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** More virtual threads than carriers, none of which yields between requests. */
class VirtualThreadTest {
  private static final int CALLER_COUNT = 32;
  private static final int REQUESTS_BEFORE_CLOSE = 200;

  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  @Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD) // Detects a deadlock.
  void closeReturnsAndEndsEveryCaller(int threadCount) throws Exception {
    CountDownLatch completed = new CountDownLatch(REQUESTS_BEFORE_CLOSE);
    try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
      List<Future<RuntimeException>> callers;
      try (Pipeline model = Pipeline.load(Folders.example("policy"))) {
        Sampler sampler = model.sampler().steps(5).build();
        float[] observation = new float[model.inputLayout("observation").width()];
        callers =
            IntStream.range(0, CALLER_COUNT)
                .mapToObj(_ ->
                    executor.submit(
                        () -> sampleUntilFailure(sampler, observation, threadCount, completed)))
                .toList();
        completed.await();
      }
      for (Future<RuntimeException> caller : callers) {
        assertThat(caller.get())
            .isInstanceOf(IllegalStateException.class)
            .hasMessageContaining("closed");
      }
    }
  }

  private static RuntimeException sampleUntilFailure(
      Sampler sampler, float[] observation, int threadCount, CountDownLatch completed) {
    while (true) {
      try {
        sampler
            .request()
            .input("observation", observation)
            .threads(threadCount)
            .timeout(Duration.ofMillis(200))
            .sample(100);
      } catch (DeadlineException _) {
        // A loaded machine may miss the deadline; the call has still returned.
      } catch (RuntimeException e) {
        return e;
      }
      completed.countDown();
    }
  }
}
