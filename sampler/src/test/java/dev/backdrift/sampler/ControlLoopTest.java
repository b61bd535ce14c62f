package dev.backdrift.sampler;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.backdrift.sampler.data.Scaling;
import dev.backdrift.sampler.level.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Starting from the last plan, carrying a run on, following it, and ending it on time. */
class ControlLoopTest {
  static final List<String> KINDS = Networks.KINDS;
  private static final Scaling UNITS = Scaling.standard(new double[] {100}, new double[] {38});

  private static Denoiser scaled(String kind) {
    return Networks.builder(kind, 1, Networks.normal(1, 0.25)).sampleScaling(UNITS).build();
  }

  private static double[] times(Denoiser model) {
    return model.sampler().rule(Rule.ddim()).steps(10).plan().levels().stream()
        .limit(10)
        .mapToDouble(Level::time)
        .toArray();
  }

  @ParameterizedTest
  @FieldSource("KINDS")
  void aCleanSampleIsScaledAndNoisedUnderTheSeed(String kind) {
    Denoiser model = scaled(kind);
    double time = times(model)[6];
    // With one level and its noise kept, the output is the start itself.
    Sampler sampler = model.sampler().levels(time).startLevel(time).keepNoise(true).build();
    float[] starts = sampler.request().from(new float[] {176}).seed(1).sample(20_000);
    Level level = sampler.plan().levels().getFirst();
    assertThat(Models.mean(starts, 0, 1))
        .isCloseTo(2 * level.signal(), within(0.03 * level.noise()));
    assertThat(Math.sqrt(Models.variance(starts, 0, 1)) / level.noise()).isCloseTo(1, within(0.02));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> sampler.request().from(new float[1]).start(new float[1]).sample(1))
        .withMessageContaining("not both");
  }

  @ParameterizedTest
  @FieldSource("KINDS")
  void aKeptStateCarriesTheRunOn(String kind) {
    Denoiser model = scaled(kind);
    double[] times = times(model);
    Supplier<Sampler.Builder> ddim = () -> model.sampler().rule(Rule.ddim());
    float[] halfway =
        ddim.get()
            .levels(Arrays.copyOf(times, 5))
            .keepNoise(true)
            .build()
            .request()
            .seed(1)
            .sample(8);
    assertThat(ddim.get().steps(10).startLevel(times[4]).build().request().start(halfway).sample(8))
        .containsExactly(ddim.get().steps(10).build().request().seed(1).sample(8), within(1e-3f));
  }

  @ParameterizedTest
  @ValueSource(strings = {"cosine@1000", "flow", "edm"})
  void partsOfAStochasticRunUnderOneSeedKeepTheLaw(String schedule) {
    Denoiser model = Denoiser.of(new GaussianModel(1, 1), schedule);
    Supplier<Sampler.Builder> rule = () -> model.sampler().rule(Rule.ddpmLarge());
    Sampler whole = rule.get().steps(90).build();
    double[] times = whole.plan().levels().stream().limit(90).mapToDouble(Level::time).toArray();
    int rows = 20_000;
    float[] clean = whole.request().seed(1).sample(rows);
    double variance = Models.variance(clean, 0, 1);

    float[] state =
        rule.get()
            .levels(Arrays.copyOf(times, 51))
            .keepNoise(true)
            .build()
            .request()
            .seed(1)
            .sample(rows);
    Sampler second = rule.get().levels(Arrays.copyOfRange(times, 50, 61)).keepNoise(true).build();
    state = second.request().start(state).seed(1).sample(rows);
    Sampler third = rule.get().steps(90).startLevel(times[60]).build();
    assertThat(Models.variance(third.request().start(state).seed(1).sample(rows), 0, 1))
        .isCloseTo(variance, withinPercentage(5));

    // A deterministic sample is a function of the first draw, which must not noise it again.
    float[] smooth =
        model.sampler().rule(Rule.ddim()).steps(90).build().request().seed(1).sample(rows);
    double apart = Models.variance(third.request().from(smooth).seed(2).sample(rows), 0, 1);
    assertThat(Models.variance(third.request().from(smooth).seed(1).sample(rows), 0, 1))
        .isCloseTo(apart, withinPercentage(5));
  }

  @ParameterizedTest
  @ValueSource(strings = {"ddpm", "heun", "unipc:2"})
  void anObserverSeesEachEstimateAndChangesNothing(String rule) {
    Sampler sampler = scaled("velocity-1").sampler().rule(Rule.parse(rule)).steps(5).build();
    Map<Integer, Float> path = new TreeMap<>();
    float[] watched =
        sampler
            .request()
            .seed(1)
            .observe((step, _, _, estimates) -> path.put(step, estimates[0]))
            .sample(1);
    assertThat(watched).isEqualTo(sampler.request().seed(1).sample(1));
    assertThat(path).containsOnlyKeys(1, 2, 3, 4, 5);
    assertThat(path.get(5)).isCloseTo(watched[0], within(1e-3f));
  }

  @Test
  void aCallThatRunsOutOfTimeGivesItsLatestEstimateIfAsked() {
    Denoiser model =
        Networks.builder(
                "linear", 2, Networks.pair(new double[2], new double[][] {{1, 0.9}, {0.9, 1}}))
            .sampleScaling(UNITS)
            .build();
    try (Workspace workspace = model.sampler().steps(10).impute().build().workspace(1)) {
      workspace.known().set(new float[] {138, Float.NaN});
      List<Float> path = new ArrayList<>();
      workspace.observe((_, _, _, estimates) -> path.add(estimates[1]));
      float[] out = new float[2];
      workspace.timeout(Duration.ZERO);
      assertThatThrownBy(() -> workspace.sample(1, 0, out)).isInstanceOf(DeadlineException.class);

      workspace.estimateAtDeadline(true);
      workspace.sample(1, 0, out);
      assertThat(workspace.wasCutShort()).isTrue();
      assertThat(path).hasSize(1);
      assertThat(out).containsExactly(138, path.getFirst());

      workspace.timeout(Duration.ofDays(1));
      workspace.sample(1, 0, out);
      assertThat(workspace.wasCutShort()).isFalse();
      assertThat(path).hasSize(11);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"ddim", "heun"})
  void aDeadlineInTheMiddleOfARunEndsItAtThatStep(String rule) {
    List<Float> path = new ArrayList<>();
    AtomicLong stallNanos = new AtomicLong();
    Networks.Posterior stallsInStepFour =
        (signal, noise) -> {
          long end = System.nanoTime() + (path.size() == 3 ? stallNanos.get() : 0);
          while (System.nanoTime() - end < 0) {
            LockSupport.parkNanos(end - System.nanoTime());
          }
          return Networks.normal(1, 0.25).at(signal, noise);
        };
    Denoiser model =
        Networks.builder("velocity-1", 1, stallsInStepFour).sampleScaling(UNITS).build();
    try (Workspace workspace =
        model.sampler().rule(Rule.parse(rule)).steps(10).build().workspace(1)) {
      workspace.observe((_, _, _, estimates) -> path.add(estimates[0]));
      float[] whole = new float[1];
      workspace.sample(1, 0, whole);
      List<Float> wholePath = List.copyOf(path);

      workspace.estimateAtDeadline(true);
      float[] out = new float[1];
      // A slow machine may miss the deadline by itself, earlier, and then gets a later one.
      stallNanos.set(10_000_000);
      do {
        path.clear();
        workspace.timeout(Duration.ofNanos(stallNanos.updateAndGet(nanos -> 2 * nanos)));
        workspace.sample(1, 0, out);
        assertThat(workspace.wasCutShort()).isTrue();
      } while (path.size() < 4 && stallNanos.get() < 10_000_000_000L);
      assertThat(path).isEqualTo(wholePath.subList(0, 4));
      assertThat(out).containsExactly(wholePath.get(3)).isNotEqualTo(whole);

      stallNanos.set(0);
      workspace.timeout(null);
      workspace.sample(1, 0, out);
      assertThat(out).isEqualTo(whole);
    }
  }

  @Test
  void theLevelThatAKeptStateNamesAddsNoStep() {
    Denoiser model = scaled("velocity-1");
    assertThat(model.sampler().levels(0, 1 / 3.0).keepNoise(true).plan().notes())
        .anyMatch(note -> note.contains("state at level 0.333333"));
    assertThat(model.sampler().steps(3).startLevel(0.333333).plan().steps()).isEqualTo(2);
    assertThat(model.sampler().steps(3).startLevel(0.33).plan().steps()).isEqualTo(3);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> model.sampler().levels(0, 0.5, 1).plan())
        .withMessageContaining("name only where steps start");
  }
}
