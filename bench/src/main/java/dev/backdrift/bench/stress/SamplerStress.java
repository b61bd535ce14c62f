package dev.backdrift.bench.stress;

import static org.openjdk.jcstress.annotations.Expect.ACCEPTABLE;

import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.GaussianModel;
import dev.backdrift.sampler.Prediction;
import dev.backdrift.sampler.SchedulerConfig;
import dev.backdrift.sampler.Tile;
import dev.backdrift.sampler.TileSink;
import dev.backdrift.sampler.Workspace;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.Outcome;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.LL_Result;

/** The cases, each with the outcomes that the Javadoc allows. */
public final class SamplerStress {
  private SamplerStress() {}

  @JCStressTest
  @State
  @Outcome(id = "right, right", expect = ACCEPTABLE)
  public static class SharedSampler {
    private static String sampleAlone(int row) {
      try (Workspace workspace = SamplerFixture.SAMPLER.workspace(1)) {
        return SamplerFixture.sample(workspace, row);
      }
    }

    @Actor
    public void first(LL_Result result) {
      result.r1 = sampleAlone(0);
    }

    @Actor
    public void second(LL_Result result) {
      result.r2 = sampleAlone(1);
    }
  }

  @JCStressTest
  @State
  @Outcome(id = "right, right", expect = ACCEPTABLE, desc = "One after the other")
  @Outcome(
      id = {"right, busy", "busy, right"},
      expect = ACCEPTABLE,
      desc = "The second is refused")
  public static class ConcurrentWorkspaceUse {
    private final Workspace workspace = SamplerFixture.SAMPLER.workspace(1);

    @Actor
    public void first(LL_Result result) {
      result.r1 = SamplerFixture.sample(workspace, 0);
    }

    @Actor
    public void second(LL_Result result) {
      result.r2 = SamplerFixture.sample(workspace, 1);
    }

    @Arbiter
    public void close(LL_Result result) {
      workspace.close();
    }
  }

  @JCStressTest
  @State
  @Outcome(
      id = {"right, right", "cancelled, right"},
      expect = ACCEPTABLE,
      desc = "Usable afterwards")
  public static class Cancellation {
    private final Workspace workspace = SamplerFixture.SAMPLER.workspace(1);

    @Actor
    public void sample(LL_Result result) {
      result.r1 = SamplerFixture.sample(workspace, 0);
    }

    @Actor
    public void cancel() {
      workspace.cancel();
    }

    @Arbiter
    public void resume(LL_Result result) {
      boolean held = SamplerFixture.sample(workspace, 1).equals("cancelled");
      workspace.resume();
      result.r2 = held ? SamplerFixture.sample(workspace, 1) : "lost";
      workspace.close();
    }
  }

  @JCStressTest
  @State
  @Outcome(
      id = {"right, orderly", "closed, orderly"},
      expect = ACCEPTABLE)
  public static class CloseDuringCall {
    private final CloseTrackingModel model = new CloseTrackingModel();
    private final Denoiser denoiser =
        Denoiser.of(model, SchedulerConfig.forAnyLevels("log-snr@4", Prediction.CLEAN));
    private final Workspace workspace = SamplerFixture.createSampler(denoiser).workspace(1);

    @Actor
    public void sampleThenClose(LL_Result result) {
      result.r1 = SamplerFixture.sample(workspace, 0);
      workspace.close();
    }

    @Actor
    public void closeModel() {
      denoiser.close();
    }

    @Arbiter
    public void check(LL_Result result) {
      result.r2 = model.closes.get() == 2 && !model.misused ? "orderly" : "misused";
    }
  }

  @JCStressTest
  @State
  @Outcome(id = "right, helped", expect = ACCEPTABLE)
  public static class TileDistribution implements TileSink<float[]> {
    private final float[] written = new float[SamplerFixture.SERIAL.length];
    private int position;
    private volatile @Nullable Runnable helper;

    @Actor
    public void request(LL_Result result) {
      SamplerFixture.SAMPLER
          .request()
          .seed(SamplerFixture.SEED)
          .batch(1)
          .threads(2, task -> helper = task)
          .stream(SamplerFixture.ROWS, this);
      result.r1 = Arrays.equals(written, SamplerFixture.SERIAL) ? "right" : "wrong";
    }

    @Actor
    public void help(LL_Result result) {
      Runnable task;
      while ((task = helper) == null) {
        Thread.onSpinWait();
      }
      task.run();
      result.r2 = "helped";
    }

    @Override
    public float[] encode(Tile tile) {
      return tile.values().clone();
    }

    @Override
    public void write(float[] row) {
      System.arraycopy(row, 0, written, position, row.length);
      position += row.length;
    }
  }

  /** Notices a call that overlaps or follows a close, and closes out of order. */
  private static final class CloseTrackingModel implements ScoreModel {
    private final ScoreModel inner = new GaussianModel(SamplerFixture.WIDTH, SamplerFixture.WIDTH);
    final AtomicInteger closes = new AtomicInteger();
    volatile boolean misused;

    @Override
    public Signature signature() {
      return inner.signature();
    }

    @Override
    public Prepared prepare(List<Time> times) {
      return (buffers, arena) -> {
        Session session = inner.prepare(times).open(buffers, arena);
        return new Session() {
          @Override
          public void evaluate(int time, int rows) {
            session.evaluate(time, rows);
            expect(closes.get(), 0);
          }

          @Override
          public void close() {
            expect(closes.getAndIncrement(), 0);
          }
        };
      };
    }

    @Override
    public void close() {
      expect(closes.getAndIncrement(), 1);
    }

    private void expect(int closesSoFar, int wanted) {
      if (closesSoFar != wanted) {
        misused = true;
      }
    }
  }
}
