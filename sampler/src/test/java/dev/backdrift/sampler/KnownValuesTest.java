package dev.backdrift.sampler;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Conditioning by probes, on every process. */
class KnownValuesTest {
  static final List<String> KINDS = Networks.KINDS;
  private static final int ACTIONS = 16;

  /** A chunk of actions follows the upper arc or the lower. */
  private static Denoiser arcs(String kind) {
    double[] arc = new double[ACTIONS];
    double[][] covariance = new double[ACTIONS][ACTIONS];
    for (int i = 0; i < ACTIONS; i++) {
      arc[i] = upper(i);
      for (int j = 0; j < ACTIONS; j++) {
        covariance[i][j] =
            0.0025 * Math.exp(-Math.pow((i - j) / 16.0, 2) / 0.18) + (i == j ? 1e-4 : 0);
      }
    }
    return Networks.of(kind, ACTIONS, Networks.pair(arc, covariance));
  }

  private static float upper(int action) {
    return (float) (0.8 * Math.sin(Math.PI * (action + 1) / ACTIONS));
  }

  private static float[] prefix() {
    float[] known = new float[ACTIONS];
    for (int i = 0; i < ACTIONS; i++) {
      known[i] = i < 3 ? upper(i) : Float.NaN;
    }
    return known;
  }

  private static double wrongShare(Sampler.Builder builder, int rows) {
    float[] chunks = builder.build().request().known(prefix()).seed(1).sample(rows);
    return (double) IntStream.range(0, rows).filter(row -> chunks[row * ACTIONS + 7] < 0.4).count()
        / rows;
  }

  @ParameterizedTest
  @FieldSource("KINDS")
  void theFirstActionsDecideTheMode(String kind) {
    Denoiser model = arcs(kind);
    assertThat(model.sampler().impute().plan().evaluations()).isEqualTo(900);
    assertThat(wrongShare(model.sampler().impute(), 600)).isLessThan(0.01);
    assertThat(wrongShare(model.sampler().impute().steps(10), 2000)).isLessThan(0.01);
    assertThat(wrongShare(model.sampler().impute().steps(10).rule(Rule.euler()), 2000))
        .isLessThan(0.01);
  }

  @Test
  void writingThemInDoesNot() {
    assertThat(wrongShare(arcs("cosine").sampler().impute(1).steps(10).rule(Rule.ddim()), 1000))
        .isGreaterThan(0.3);
  }

  @ParameterizedTest
  @ValueSource(strings = {"cosine", "linear", "velocity-1", "edm-raw"})
  void theDefaultRecoversAGaussianConditional(String kind) {
    Denoiser model =
        Networks.of(kind, 2, Networks.pair(new double[2], new double[][] {{1, 0.9}, {0.9, 1}}));
    float[] samples =
        model
            .sampler()
            .impute()
            .build()
            .request()
            .known(new float[] {1, Float.NaN})
            .seed(1)
            .sample(100_000);

    assertThat(Models.mean(samples, 1, 2)).isCloseTo(0.9, within(0.01));
    assertThat(Models.variance(samples, 1, 2)).isCloseTo(0.19, within(0.01));
  }

  /** The right values are those of the Gaussian conditional, by Schur's complement. */
  @ParameterizedTest
  @ValueSource(strings = {"cosine", "velocity-1", "edm-raw"})
  void theDefaultContinuesASmoothSeries(String kind) {
    int length = 32;
    int knownCount = 16;
    double deviation = kind.startsWith("edm") ? 0.5 : 1;
    double[][] covariance = new double[length][length];
    for (int i = 0; i < length; i++) {
      for (int j = 0; j < length; j++) {
        covariance[i][j] =
            deviation * deviation * (Math.exp(-(i - j) * (i - j) / 32.0) + (i == j ? 0.001 : 0));
      }
    }
    float[] known = new float[length];
    for (int i = 0; i < length; i++) {
      known[i] = i < knownCount ? (float) (deviation * Math.sin(i / 3.0)) : Float.NaN;
    }
    Denoiser model = Networks.of(kind, length, Networks.pair(new double[length], covariance));
    float[] samples =
        model.sampler().impute().build().request().known(known).seed(1).threads(2).sample(250);

    double[] mean = new double[length];
    double[][] remaining = Arrays.stream(covariance).map(double[]::clone).toArray(double[][]::new);
    for (int pivot = 0; pivot < knownCount; pivot++) {
      for (int i = pivot + 1; i < length; i++) {
        double slope = remaining[i][pivot] / remaining[pivot][pivot];
        mean[i] += slope * (known[pivot] - mean[pivot]);
        for (int j = pivot + 1; j < length; j++) {
          remaining[i][j] -= slope * remaining[pivot][j];
        }
      }
    }
    for (int i = knownCount; i < length; i++) {
      double expected = Math.sqrt(remaining[i][i]);
      assertThat(Models.mean(samples, i, length)).isCloseTo(mean[i], within(0.35 * expected));
      assertThat(Math.sqrt(Models.variance(samples, i, length)))
          .isCloseTo(expected, within(0.25 * expected));
    }
  }

  @Test
  void theFirstStepOfAFlowUsesTheKnownValues() {
    Denoiser model =
        Networks.of(
            "velocity-1", 2, Networks.pair(new double[2], new double[][] {{1, 0.9}, {0.9, 1}}));
    Sampler sampler = model.sampler().rule(Rule.euler()).steps(4).impute().build();
    float[] samples = sampler.request().known(new float[] {1, Float.NaN}).seed(1).sample(2000);
    assertThat(Models.mean(samples, 1, 2)).isCloseTo(0.9, within(0.03));
  }

  @Test
  void theModelIsCalledOnlyWhileARowIsActive() {
    AtomicInteger callCount = new AtomicInteger();
    ScoreModel model = ScoreModel.of(Signature.of(3), (_, _, _) -> callCount.incrementAndGet());
    // A zero output gives large samples, which the outlier test would spend a call on.
    Sampler sampler =
        Denoiser.of(model, Models.config())
            .sampler()
            .steps(5)
            .impute()
            .redrawOutliers(false)
            .build();
    callCount.set(0);
    sampler.request().known(new float[] {Float.NaN, Float.NaN, Float.NaN}).seed(1).sample(1);
    assertThat(callCount.getAndSet(0)).isEqualTo(5);
    sampler.request().known(new float[] {1, Float.NaN, Float.NaN}).seed(1).sample(1);
    assertThat(callCount).hasValue(10);
  }

  @ParameterizedTest
  @ValueSource(strings = {"ddpm", "heun", "unipc:3"})
  void aRowDependsOnItsOwnKnownValuesAlone(String rule) {
    Sampler sampler =
        arcs("velocity-1").sampler().rule(Rule.parse(rule)).steps(6).probes(3).build();
    float[] known = new float[5 * ACTIONS];
    for (int i = 0; i < known.length; i++) {
      known[i] = i % ACTIONS < 4 * (i / ACTIONS) ? upper(i % ACTIONS) : Float.NaN;
    }
    float[] whole = sampler.request().known(known).seed(1).sample(5);
    assertThat(sampler.request().known(known).seed(1).batch(2).threads(2).sample(5))
        .isEqualTo(whole);
    float[] free =
        arcs("velocity-1")
            .sampler()
            .rule(Rule.parse(rule))
            .levels(sampler.plan().levels().stream().limit(6).mapToDouble(Level::time).toArray())
            .build()
            .request()
            .seed(1)
            .sample(1);
    assertThat(Arrays.copyOf(whole, ACTIONS))
        .as("with nothing known")
        .containsExactly(free, within(1e-4f));
  }

  @Test
  void aRowThatIsNotFiniteIsReportedAndNeverShownToTheModel() {
    ScoreModel model =
        Models.pointwise(
            Signature.of(2),
            (time, x) -> {
              assertThat(x).isFinite();
              return time.input() == 500 ? Double.NaN : x;
            });
    Sampler sampler =
        Denoiser.of(model, Models.config()).sampler().levels(750, 500, 0).impute().build();
    assertThatThrownBy(() -> sampler.request().known(new float[] {1, Float.NaN}).sample(1))
        .isInstanceOf(NonFiniteException.class)
        .hasMessageContaining("step 2");
  }

  @Test
  void aModelTrainedOnCleanValuesSeesThemAtEveryCall() {
    List<Double> seen = new ArrayList<>();
    Denoiser model =
        Networks.builder(
                "edm-raw",
                2,
                (_, _) ->
                    x -> {
                      seen.add(x[0]);
                      return new double[2];
                    })
            .knownClean(true)
            .build();
    model.sampler().impute().build().request().known(new float[] {3, Float.NaN}).sample(1);
    assertThat(seen).hasSize(35).allSatisfy(x -> assertThat(x).isCloseTo(3, within(1e-5)));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> model.sampler().probes(2).plan())
        .withMessageContaining("clean");
  }
}
