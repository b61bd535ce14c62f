package dev.backdrift.sampler;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RequestTest {
  private static final int WIDTH = 7;

  private static Sampler sampler(String rule) {
    return Denoiser.of(
            Models.unitGaussian(WIDTH), Models.config("clip_sample", true, "clip_sample_range", 3))
        .sampler()
        .rule(Rule.parse(rule))
        .steps(8)
        .build();
  }

  /** Gives this output wherever the state at the top level is above 1. */
  private static Sampler.Builder failing(double output) {
    ScoreModel model =
        Models.pointwise(Signature.of(1), (time, x) -> time.input() == 500 && x > 1 ? output : x);
    return Denoiser.of(model, Models.config("clip_sample", true))
        .sampler()
        .rule(Rule.dpmSolver(2))
        .levels(750, 500, 250, 0);
  }

  private static final class Recorder implements TileSink<Tile> {
    final List<Long> firstRows = new ArrayList<>();
    final List<Long> redrawn = new ArrayList<>();

    @Override
    public Tile encode(Tile tile) {
      return tile;
    }

    @Override
    public void write(Tile tile) {
      firstRows.add(tile.firstRow());
      redrawn.addAll(tile.redrawn());
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"ddpm", "ddim", "sde-dpm++:3", "unipc:3"})
  void bitsDoNotDependOnHowTheWorkIsSplit(String rule) {
    Sampler sampler = sampler(rule);
    float[] whole = sampler.request().seed(42).sample(10);
    for (int batch : new int[] {1, 3, 10}) {
      for (int threads : new int[] {1, 4}) {
        assertThat(sampler.request().seed(42).batch(batch).threads(threads).sample(10))
            .isEqualTo(whole);
      }
    }
    assertThat(sampler.request().seed(42).sample(4)).isEqualTo(Arrays.copyOf(whole, 4 * WIDTH));
    float[] shard = Arrays.copyOfRange(whole, 4 * WIDTH, whole.length);
    assertThat(sampler.request().seed(42).first(4).sample(6)).isEqualTo(shard);
    try (Workspace workspace = sampler.workspace(6);
        Arena arena = Arena.ofConfined()) {
      MemorySegment out = arena.allocate(JAVA_FLOAT, 6 * WIDTH);
      workspace.sample(42, 4, out);
      assertThat(out.toArray(JAVA_FLOAT)).isEqualTo(shard);
      long[] numbers = {8, 2, 3, 4, 0};
      float[] scattered = new float[numbers.length * WIDTH];
      workspace.sample(42, numbers, numbers.length, scattered);
      for (int i = 0; i < scattered.length; i++) {
        assertThat(scattered[i]).isEqualTo(whole[(int) numbers[i / WIDTH] * WIDTH + i % WIDTH]);
      }
    }
  }

  @Test
  void rowsAndSeedsDoNotShareNoise() {
    Sampler sampler = sampler("ddpm");
    float[] first = sampler.request().seed(43).sample(1);
    assertThat(sampler.request().seed(42).first(1).sample(1)).doesNotContain(first);
    assertThat(sampler.request().seed(43).first(1L << 32).sample(1)).doesNotContain(first);
    Request unseeded = sampler.request();
    assertThat(unseeded.sample(1)).isNotEqualTo(unseeded.sample(1));
    assertThat(sampler.request().first(Workspace.MAX_ROWS - 1).sample(1)).hasSize(WIDTH);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> sampler.request().first(Workspace.MAX_ROWS - 1).sample(2));
    assertThat(sampler.request().sample(0)).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(doubles = {Double.NaN, Double.POSITIVE_INFINITY})
  void aBadRowIsNamedAndTheTilesBeforeItAreWritten(double output) {
    Sampler sampler = failing(output).build();
    long bad = 0;
    for (; ; bad++) {
      try {
        sampler.request().seed(9).first(bad).sample(1);
      } catch (NonFiniteException e) {
        assertThat(e.row()).isEqualTo(bad);
        break;
      }
    }
    Recorder recorder = new Recorder();
    assertThatThrownBy(() -> sampler.request().seed(9).batch(1).threads(4).stream(1000, recorder))
        .hasMessage("row " + bad + " is not finite at step 2 of 4 (level 500)");
    assertThat(recorder.firstRows).hasSize((int) bad).isSorted();
  }

  @Test
  void redrawsChangeOnlyTheBadRowsAndAreReproducible() {
    Sampler sampler = failing(Double.NaN).redrawInvalid(true).build();
    Recorder recorder = new Recorder();
    sampler.request().seed(1).stream(100, recorder);
    float[] redrawn = sampler.request().seed(1).sample(100);
    float[] sound =
        Denoiser.of(
                Models.pointwise(Signature.of(1), (_, x) -> x), Models.config("clip_sample", true))
            .sampler()
            .rule(Rule.dpmSolver(2))
            .levels(750, 500, 250, 0)
            .build()
            .request()
            .seed(1)
            .sample(100);
    assertThat(recorder.redrawn)
        .isNotEmpty()
        .isEqualTo(
            IntStream.range(0, 100)
                .filter(i -> redrawn[i] != sound[i])
                .mapToObj(i -> (long) i)
                .toList());
    assertThat(sampler.request().seed(1).batch(3).threads(3).sample(100)).isEqualTo(redrawn);
    assertThatThrownBy(() ->
            Models.constant(Double.NaN, Models.config())
                .sampler()
                .steps(2)
                .redrawInvalid(true)
                .build()
                .request()
                .sample(1))
        .hasMessageContaining("each of 8 draws");
  }

  @Test
  void runsOnAnyExecutorEvenOneThatNeverStarts() {
    Sampler sampler = sampler("ddpm");
    float[] serial = sampler.request().seed(1).sample(200);
    try (ExecutorService virtual = Executors.newVirtualThreadPerTaskExecutor()) {
      assertThat(sampler.request().seed(1).batch(3).threads(8, virtual).sample(200))
          .isEqualTo(serial);
    }
    List<Runnable> late = new ArrayList<>();
    assertThat(sampler.request().seed(1).batch(3).threads(3, late::add).sample(200))
        .isEqualTo(serial);
    late.forEach(Runnable::run);
    assertThat(sampler.request().seed(1).batch(3).threads(3, Runnable::run).sample(200))
        .isEqualTo(serial);
  }

  @Test
  void aFailingSinkEndsTheRun() {
    AtomicInteger writes = new AtomicInteger();
    TileSink<Tile> full =
        new TileSink<>() {
          @Override
          public Tile encode(Tile tile) {
            return tile;
          }

          @Override
          public void write(Tile tile) throws IOException {
            if (writes.incrementAndGet() == 3) {
              throw new IOException("disk full");
            }
          }
        };
    assertThatThrownBy(() -> sampler("ddpm").request().batch(1).threads(4).stream(1L << 39, full))
        .isInstanceOf(UncheckedIOException.class)
        .hasMessage("disk full");
    assertThat(writes).hasValue(3);
  }

  @Test
  void stopsOnCancelTimeoutOrInterrupt() {
    Sampler sampler = sampler("ddpm");
    Request cancelled = sampler.request().threads(2);
    Thread.ofVirtual().start(cancelled::cancel);
    assertThatThrownBy(() -> cancelled.stream(1L << 39, new Recorder()))
        .isExactlyInstanceOf(CancellationException.class);
    assertThatThrownBy(
            () -> sampler.request().timeout(Duration.ofMillis(5)).stream(1L << 39, new Recorder()))
        .isInstanceOf(DeadlineException.class);
    Thread.currentThread().interrupt();
    assertThatThrownBy(() -> sampler.request().threads(2).stream(1L << 39, new Recorder()))
        .isInstanceOf(CancellationException.class);
    assertThat(Thread.interrupted()).isTrue();
  }
}
