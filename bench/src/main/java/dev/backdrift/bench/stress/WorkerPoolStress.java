package dev.backdrift.bench.stress;

import static org.openjdk.jcstress.annotations.Expect.ACCEPTABLE;

import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.GaussianModel;
import dev.backdrift.sampler.Prediction;
import dev.backdrift.sampler.SchedulerConfig;
import dev.backdrift.sampler.Workspace;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.model.WorkerPool;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CountDownLatch;
import org.jspecify.annotations.Nullable;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.Outcome;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.LL_Result;

/**
 * Workspaces with more helpers than a small machine has cores, so that some are descheduled inside
 * a share. A case that hangs fails by jcstress's timeout.
 */
public final class WorkerPoolStress {
  private static final int HELPERS = 3;

  private WorkerPoolStress() {}

  @JCStressTest
  @State
  @Outcome(id = "broken then right, right", expect = ACCEPTABLE)
  public static class TaskFailure {
    @Actor
    public void sampleWithFailure(LL_Result result) {
      try (Denoiser model = createDenoiser(true)) {
        Workspace workspace = SamplerFixture.createSampler(model).workspace(1, HELPERS);
        result.r1 =
            SamplerFixture.sample(workspace, 0) + " then " + SamplerFixture.sample(workspace, 1);
      }
    }

    @Actor
    public void sampleWithoutFailure(LL_Result result) {
      try (Denoiser model = createDenoiser(false)) {
        result.r2 =
            SamplerFixture.sample(SamplerFixture.createSampler(model).workspace(1, HELPERS), 0);
      }
    }
  }

  @JCStressTest
  @State
  @Outcome(
      id = {"cancelled, right", "right, right"},
      expect = ACCEPTABLE)
  public static class Timeout {
    @Actor
    public void call(LL_Result result) {
      try (Denoiser model = createDenoiser(false)) {
        Workspace workspace = SamplerFixture.createSampler(model).workspace(1, HELPERS);
        workspace.timeout(Duration.ofNanos(20_000));
        result.r1 = SamplerFixture.sample(workspace, 0);
        workspace.timeout(null);
        result.r2 = SamplerFixture.sample(workspace, 1);
      }
    }
  }

  @JCStressTest
  @State
  @Outcome(
      id = {"right, done", "closed, done"},
      expect = ACCEPTABLE)
  public static class CloseWithActiveHelpers {
    private final Denoiser model = createDenoiser(false);
    private final CountDownLatch opened = new CountDownLatch(1);

    @Actor
    public void call(LL_Result result) {
      Workspace workspace = SamplerFixture.createSampler(model).workspace(1, HELPERS);
      opened.countDown();
      result.r1 = SamplerFixture.sample(workspace, 0);
    }

    @Actor
    public void close(LL_Result result) {
      while (opened.getCount() > 0) {
        Thread.onSpinWait();
      }
      model.close();
      result.r2 = "done";
    }
  }

  private static Denoiser createDenoiser(boolean failsOnce) {
    return Denoiser.of(
        new ParallelModel(failsOnce), SchedulerConfig.forAnyLevels("log-snr@4", Prediction.CLEAN));
  }

  /** Whichever thread takes the last share evaluates the model; a lost or late write would show. */
  private record ParallelModel(boolean failsOnce) implements ScoreModel {
    @Override
    public Signature signature() {
      return SamplerFixture.SAMPLER.denoiser().signature();
    }

    @Override
    public Prepared prepare(List<Time> times) {
      Prepared inner = new GaussianModel(SamplerFixture.WIDTH, SamplerFixture.WIDTH).prepare(times);
      return (buffers, arena) -> new ParallelSession(inner.open(buffers, arena), failsOnce);
    }
  }

  private static final class ParallelSession implements ScoreModel.Session {
    private final ScoreModel.Session inner;
    private boolean fails;
    private @Nullable WorkerPool pool;

    ParallelSession(ScoreModel.Session inner, boolean fails) {
      this.inner = inner;
      this.fails = fails;
    }

    @Override
    public void shareWith(WorkerPool offered, Arena arena) {
      pool = offered;
    }

    @Override
    public void evaluate(int time, int rows) {
      Objects.requireNonNull(pool)
          .run((share, _) -> {
            if (share == HELPERS && fails) {
              fails = false;
              throw new IllegalStateException("broken");
            } else if (share == HELPERS) {
              inner.evaluate(time, rows);
            }
          });
    }
  }
}
