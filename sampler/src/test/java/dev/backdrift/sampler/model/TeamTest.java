package dev.backdrift.sampler.model;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(60)
class TeamTest {
  private final List<Thread> threads = new ArrayList<>();

  private Thread thread(Runnable work) {
    threads.add(Thread.ofPlatform().daemon().unstarted(work));
    return threads.getLast();
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 3, 40})
  void everyShareOfEveryJobIsDoneOnce(int helpers) throws InterruptedException {
    int[] done = new int[helpers + 1];
    try (WorkerPool team = new WorkerPool(helpers, this::thread)) {
      for (int job = 1; job <= 500; job++) {
        team.run((share, _) -> done[share]++);
        assertThat(done).containsOnly(job);
      }
    }
    for (Thread helper : threads) {
      helper.join();
    }
  }

  @Test
  void helpersWorkWhenAwakeAndThenSleep() {
    Phaser both = new Phaser(2);
    try (WorkerPool team = new WorkerPool(1, this::thread)) {
      for (int call = 1; call <= 3; call++) {
        team.run((_, _) -> both.arriveAndAwaitAdvance());
        team.rest();
        assertThat(both.getPhase()).isEqualTo(call);
        while (LockSupport.getBlocker(threads.getFirst()) != team) {
          LockSupport.parkNanos(100_000);
        }
      }
    }
  }

  @Test
  void helpersThatNeverRunHoldNobodyUp() {
    int[] done = new int[4];
    try (WorkerPool team = new WorkerPool(3, _ -> thread(() -> {}))) {
      team.run((share, _) -> done[share]++);
    }
    assertThat(done).containsOnly(1);
  }

  @Test
  void aHelpersFailureReachesTheCallerOnce() {
    Phaser both = new Phaser(2);
    WorkerPool.Task failsFirst =
        (_, worker) -> {
          if (both.arriveAndAwaitAdvance() == 1 && worker == 1) {
            throw new IllegalStateException("broken");
          }
        };
    try (WorkerPool team = new WorkerPool(1, this::thread)) {
      assertThatIllegalStateException()
          .isThrownBy(() -> team.run(failsFirst))
          .withMessage("broken");
      team.run(failsFirst);
    }
  }
}
