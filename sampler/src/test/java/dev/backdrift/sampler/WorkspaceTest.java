package dev.backdrift.sampler;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class WorkspaceTest {

  /** Holds each evaluation until it is let go, and records what is closed. */
  private static final class Gated implements ScoreModel {
    final CountDownLatch entered = new CountDownLatch(1);
    final CountDownLatch release = new CountDownLatch(1);
    final List<String> events = Collections.synchronizedList(new ArrayList<>());

    @Override
    public Signature signature() {
      return Signature.of(1);
    }

    @Override
    public Prepared prepare(List<Time> times) {
      return (_, _) ->
          new Session() {
            @Override
            public void evaluate(int time, int rows) {
              entered.countDown();
              try {
                release.await();
              } catch (InterruptedException e) {
                throw new IllegalStateException(e);
              }
              events.add("evaluate");
            }

            @Override
            public void close() {
              events.add("close session");
            }
          };
    }

    @Override
    public void close() {
      events.add("close model");
    }
  }

  @Test
  void eightThreadsShareOneSamplerAndWorkspacesCarryNoHistory() throws Exception {
    Sampler sampler =
        Denoiser.of(Models.unitGaussian(5), Models.config()).sampler().rule(Rule.uniPc(3)).build();
    try (ExecutorService pool = Executors.newFixedThreadPool(8)) {
      List<Future<float[]>> results =
          IntStream.range(0, 8)
              .mapToObj(seed ->
                  pool.submit(() -> {
                    float[] out = new float[15];
                    try (Workspace workspace = sampler.workspace(3)) {
                      for (int call = 50; call >= 0; call--) {
                        workspace.sample(seed, call, out);
                      }
                    }
                    return out;
                  }))
              .toList();
      for (int seed = 0; seed < 8; seed++) {
        assertThat(results.get(seed).get()).isEqualTo(sampler.request().seed(seed).sample(3));
      }
    }
  }

  @Test
  void aSecondThreadIsRefusedAndCancelEndsTheFirst() throws Exception {
    Gated model = new Gated();
    try (Denoiser denoiser = Denoiser.of(model, Models.config());
        Workspace workspace = denoiser.sampler().steps(3).build().workspace(1);
        ExecutorService pool = Executors.newVirtualThreadPerTaskExecutor()) {
      float[] out = {123};
      Future<?> call = pool.submit(() -> workspace.sample(1, 0, out));
      model.entered.await();
      assertThatIllegalStateException()
          .isThrownBy(() -> workspace.sample(1, 0, out))
          .withMessageContaining("in use");
      assertThatIllegalStateException().isThrownBy(() -> workspace.start().set(1));
      workspace.cancel();
      model.release.countDown();
      assertThatThrownBy(call::get).hasCauseInstanceOf(CancellationException.class);
      assertThat(model.events).hasSize(1);
      workspace.resume();
      workspace.timeout(Duration.ZERO);
      assertThatThrownBy(() -> workspace.sample(1, 0, out)).isInstanceOf(DeadlineException.class);
      assertThat(out).containsExactly(123);
      workspace.timeout(Duration.ofDays(1));
      workspace.sample(1, 0, out);
      assertThat(out).doesNotContain(123);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void closingDuringACallWaitsForItsStep(boolean throughRequest) throws Exception {
    Gated model = new Gated();
    Denoiser denoiser = Denoiser.of(model, Models.config());
    Sampler sampler = denoiser.sampler().steps(3).build();
    try (ExecutorService pool = Executors.newSingleThreadExecutor()) {
      Future<?> call =
          pool.submit(() -> {
            if (throughRequest) {
              sampler.request().sample(1);
            } else {
              sampler.workspace(1).sample(1, 0, new float[1]);
            }
          });
      model.entered.await();
      Thread closer = Thread.ofPlatform().start(denoiser::close);
      while (closer.getState() != Thread.State.TIMED_WAITING) {
        Thread.onSpinWait();
      }
      model.release.countDown();
      closer.join();
      assertThatThrownBy(call::get).hasCauseInstanceOf(IllegalStateException.class);
    }
    denoiser.close();
    assertThat(model.events).containsExactly("evaluate", "close session", "close model");
    assertThatIllegalStateException().isThrownBy(() -> sampler.request().sample(1));
    assertThatIllegalStateException().isThrownBy(() -> sampler.workspace(1));
    assertThatIllegalStateException().isThrownBy(() -> denoiser.sampler().build());
  }

  @Test
  void aClosedWorkspaceThrowsAndClosesOnce() {
    Gated model = new Gated();
    Workspace workspace = Denoiser.of(model, Models.config()).sampler().build().workspace(1);
    workspace.close();
    workspace.close();
    assertThat(model.events).containsExactly("close session");
    assertThatIllegalStateException().isThrownBy(() -> workspace.sample(1, 0, new float[1]));
  }

  @Test
  void aModelCannotCloseItsOwnDenoiser() {
    Denoiser[] self = new Denoiser[1];
    self[0] =
        Denoiser.of(ScoreModel.of(Signature.of(1), (_, _, _) -> self[0].close()), Models.config());
    assertThatIllegalStateException()
        .isThrownBy(() -> self[0].sampler().build().request().sample(1))
        .withMessageContaining("from inside");
  }

  @Test
  void aRefusedInputIsNeverSampled() {
    Sampler sampler =
        Denoiser.of(Models.labelled(), Models.config("prediction_type", "sample"))
            .sampler()
            .steps(1)
            .build();
    try (Workspace workspace = sampler.workspace(2)) {
      float[] out = new float[2];
      workspace.input("label").setRows(MemorySegment.ofArray(new float[] {4}), 1);
      assertThatIllegalArgumentException()
          .isThrownBy(() -> workspace.sample(1, 0, out))
          .withMessageContaining("set for 1 rows");
      workspace.sample(1, 0, 1, out);
      assertThat(out).containsExactly(4, 0);
      assertThatIllegalArgumentException().isThrownBy(() -> workspace.input("label").set(-1));
      assertThatIllegalArgumentException().isThrownBy(() -> workspace.sample(1, 0, 1, out));
      workspace.input("label").set(3);
      assertThatIllegalArgumentException().isThrownBy(() -> workspace.sample(1, 0, new float[1]));
    }
  }

  @Test
  void labelsMayStartAboveOrBelowZero() {
    for (int lowest : new int[] {1, -1}) {
      Signature signature =
          new Signature(
              List.of(1),
              false,
              false,
              List.of(new Signature.Condition("label", List.of(), true, 3, lowest)));
      ScoreModel echo =
          ScoreModel.of(
              signature,
              (_, buffers, _) -> buffers.output().copyFrom(buffers.conditions().getFirst()));
      try (Denoiser model =
          Denoiser.of(echo, SchedulerConfig.of(Schedule.ofBetas(0.5), Prediction.CLEAN))) {
        Sampler sampler = model.sampler().build();
        sampler.warmUp();
        float[] labels = {lowest, lowest + 2};
        assertThat(sampler.request().inputRows("label", labels).sample(2)).isEqualTo(labels);
        for (float outside : new float[] {lowest - 1, lowest + 3}) {
          assertThatIllegalArgumentException()
              .isThrownBy(() -> sampler.request().input("label", outside).sample(1))
              .withMessageContaining("must be from " + lowest + " to " + (lowest + 2));
        }
      }
    }
  }
}
