package dev.backdrift.sampler;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import dev.backdrift.sampler.data.Scaling;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class DivergenceTest {
  private static final int ROWS = 2000;
  private static final Scaling QUANTILES = Scaling.quantile(new double[][] {{0, 50, 100}});

  private final AtomicLong evaluated = new AtomicLong();

  /** In one step, gives the start plus its shift, or 500 if the start is above the edge. */
  private Denoiser.Builder divergingAbove(double edge) {
    var shift = new Signature.Condition("shift", List.of(), false, 0);
    ScoreModel model =
        ScoreModel.of(
            new Signature(List.of(1), false, false, List.of(shift)),
            (_, buffers, rows) -> {
              evaluated.addAndGet(rows);
              for (int i = 0; i < rows; i++) {
                float x = buffers.state().getAtIndex(JAVA_FLOAT, i);
                float by = buffers.conditions().getFirst().getAtIndex(JAVA_FLOAT, i);
                buffers.output().setAtIndex(JAVA_FLOAT, i, x > edge ? 500 : x + by);
              }
            });
    return Denoiser.builder(model, SchedulerConfig.of(Schedule.ofBetas(0.5), Prediction.CLEAN));
  }

  private static Request request(Denoiser.Builder model) {
    return model.build().sampler().build().request().input("shift", 0).seed(1);
  }

  private static List<Tile> tiles(Request request) {
    List<Tile> tiles = new ArrayList<>();
    request.stream(
        ROWS,
        new TileSink<Tile>() {
          @Override
          public Tile encode(Tile tile) {
            return tile;
          }

          @Override
          public void write(Tile tile) {
            tiles.add(tile);
          }
        });
    return tiles;
  }

  @Test
  void quantileScalingRedrawsWhatItWouldHide() {
    float[] samples = request(divergingAbove(2.3).sampleScaling(QUANTILES)).sample(ROWS);
    assertThat(IntStream.range(0, ROWS).mapToDouble(i -> samples[i]).max().orElseThrow())
        .isBetween(98.0, 99.0);
    assertThat(
            request(divergingAbove(2.3).sampleScaling(QUANTILES)).batch(7).threads(3).sample(ROWS))
        .isEqualTo(samples);
  }

  @Test
  void amongMixedScalingsOnlyTheQuantileColumnsHaveALimit() {
    ScoreModel model =
        ScoreModel.of(
            Signature.of(2),
            (_, buffers, rows) -> {
              for (int i = 0; i < 2 * rows; i++) {
                float x = buffers.state().getAtIndex(JAVA_FLOAT, i);
                buffers.output().setAtIndex(JAVA_FLOAT, i, x > 2.3 ? 500 : x);
              }
            });
    Scaling plain = Scaling.standard(new double[] {0}, new double[] {1});
    float[] samples =
        Denoiser.builder(model, SchedulerConfig.of(Schedule.ofBetas(0.5), Prediction.CLEAN))
            .sampleScaling(Scaling.mixed(List.of(plain, QUANTILES)))
            .build()
            .sampler()
            .build()
            .request()
            .seed(1)
            .sample(ROWS);
    assertThat(IntStream.range(0, ROWS).mapToDouble(i -> samples[2 * i]).max()).hasValue(500);
    assertThat(IntStream.range(0, ROWS).mapToDouble(i -> samples[2 * i + 1]).max().orElseThrow())
        .isBetween(98.0, 99.0);
  }

  @Test
  void rowsThatALimitRedrawsAreOtherwiseCountedAsFar() {
    Sampler unexamined = divergingAbove(2.3).build().sampler().redrawOutliers(false).build();
    int far =
        tiles(unexamined.request().input("shift", 0).seed(1)).stream()
            .mapToInt(Tile::farRows)
            .sum();
    evaluated.set(0);
    List<Tile> limited = tiles(request(divergingAbove(2.3).sampleLimit(50)));
    assertThat(limited.stream().mapToInt(tile -> tile.redrawn().size()).sum())
        .isEqualTo(far)
        .isBetween(10, 35);
    assertThat(limited).allMatch(tile -> tile.farRows() == 0);
    assertThat(evaluated.get()).as("only bad rows are drawn again").isLessThan(ROWS + 2L * far);
  }

  @Test
  void aRedrawnRowKeepsItsOwnInputs() {
    float[] shifts = new float[200];
    for (int i = 0; i < shifts.length; i++) {
      shifts[i] = i;
    }
    try (Workspace workspace =
        divergingAbove(1.3).sampleLimit(400).build().sampler().build().workspace(200)) {
      workspace.input("shift").setRows(shifts, 200);
      float[] plain = request(divergingAbove(1.3).sampleLimit(400)).sample(200);
      for (int call = 0; call < 2; call++) {
        float[] out = new float[200];
        workspace.sample(1, 0, out);
        assertThat(IntStream.range(0, 200))
            .allMatch(i -> out[i] == plain[i] + i)
            .anyMatch(workspace::wasRedrawn);
      }
    }
  }

  @Test
  void aPlanUnderWhichMostRowsDivergeFailsWithTheCure() {
    for (double edge : new double[] {-0.1, -10}) {
      assertThatExceptionOfType(NonFiniteException.class)
          .isThrownBy(() -> request(divergingAbove(edge).sampleScaling(QUANTILES)).sample(40))
          .withMessageContainingAll("diverged", "more steps");
    }
  }

  @Test
  void withoutRedrawingADivergedRowIsAnError() {
    Sampler strict =
        divergingAbove(2.3).sampleLimit(50).build().sampler().redrawInvalid(false).build();
    assertThatExceptionOfType(NonFiniteException.class)
        .isThrownBy(() -> strict.request().input("shift", 0).seed(1).sample(ROWS))
        .withMessageContaining("beyond the limit of 50");
  }

  @Test
  void aKnownValueMayLieBeyondTheLimit() {
    Sampler imputing = divergingAbove(100).sampleLimit(8).build().sampler().impute().build();
    assertThat(imputing.request().input("shift", 0).known(new float[] {60}).sample(1))
        .containsExactly(60);
  }
}
