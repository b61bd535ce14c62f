package dev.backdrift.sampler;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.model.Signature;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Rows that diverge where the model declares no limit, and large rows that have not diverged. */
class OutlierTest {
  private static final int ROW_COUNT = 2000;

  private static Sampler.Builder createSampler(Models.Pointwise noise) {
    return Denoiser.of(Models.pointwise(Signature.of(1), noise), Models.config())
        .sampler()
        .steps(20);
  }

  /** Exact for a standard normal up to a threshold, above which the prediction saturates. */
  private static Sampler.Builder createSaturating(double threshold) {
    return createSampler((time, x) ->
            Math.sqrt(1 - time.alphaBar()) * x * (x > threshold ? 0 : 1)
                + (x > threshold ? 0.8 : 0))
        .rule(Rule.ddim());
  }

  /** The exact noise for the data {@code weights[i] N(means[i], deviations[i]^2)}. */
  private static Models.Pointwise createMixture(
      double[] weights, double[] means, double[] deviations) {
    return (time, x) -> {
      double signal = Math.sqrt(time.alphaBar());
      double[] logWeights = new double[weights.length];
      double[] scores = new double[weights.length];
      double largest = Double.NEGATIVE_INFINITY;
      for (int i = 0; i < weights.length; i++) {
        double variance = 1 + time.alphaBar() * (deviations[i] * deviations[i] - 1);
        double offset = x - signal * means[i];
        scores[i] = offset / variance;
        logWeights[i] = Math.log(weights[i] / Math.sqrt(variance)) - offset * scores[i] / 2;
        largest = Math.max(largest, logWeights[i]);
      }
      double total = 0;
      double score = 0;
      for (int i = 0; i < weights.length; i++) {
        double weight = Math.exp(logWeights[i] - largest);
        total += weight;
        score += weight * scores[i];
      }
      return Math.sqrt(1 - time.alphaBar()) * score / total;
    };
  }

  private static float[] sample(Sampler.Builder builder) {
    return builder.build().request().seed(1).sample(ROW_COUNT);
  }

  private static long countFar(float[] samples) {
    return IntStream.range(0, samples.length)
        .filter(row -> Math.abs(samples[row]) > Workspace.FAR)
        .count();
  }

  @Test
  void rareDivergedRowsAreReplacedAndTheOthersKeepTheirBits() {
    float[] raw = sample(createSaturating(2.3).redrawOutliers(false));
    float[] samples = sample(createSaturating(2.3));
    assertThat(countFar(raw)).isBetween(10L, 40L);
    assertThat(countFar(samples)).isZero();
    assertThat(IntStream.range(0, ROW_COUNT))
        .allMatch(row -> raw[row] > Workspace.FAR || raw[row] == samples[row]);
    assertThat(
            createSaturating(2.3).build().request().seed(1).batch(7).threads(2).sample(ROW_COUNT))
        .isEqualTo(samples);
  }

  @Test
  void anObserverLastSeesTheReplacement() {
    float[] observed = new float[ROW_COUNT];
    float[] samples =
        createSaturating(2.3)
            .build()
            .request()
            .seed(1)
            .observe((_, firstRow, rows, estimates) ->
                System.arraycopy(estimates, 0, observed, (int) firstRow, rows))
            .sample(ROW_COUNT);
    assertThat(observed).containsExactly(samples, within(1e-4f));
  }

  @Test
  void frequentDivergenceFailsWithTheCure() {
    assertThatExceptionOfType(NonFiniteException.class)
        .isThrownBy(() -> sample(createSaturating(0.85)))
        .matches(NonFiniteException::isSystematic)
        .withMessageContainingAll("rows diverged", "sample.limit");
  }

  @ParameterizedTest
  @CsvSource({
    "1, 0, 50",
    "1, 300, 1",
    "0.02, 60, 1",
    "0.02, 60, 0.001",
    "0.02, 0, 100",
    "0.1, 0, 200"
  })
  void largeOrHeavyTailedDataIsNotTruncated(double share, double mean, double deviation) {
    Models.Pointwise exact =
        createMixture(
            new double[] {1 - share, share}, new double[] {0, mean}, new double[] {1, deviation});
    for (Rule rule : new Rule[] {Rule.ddpm(), Rule.ddim(), Rule.dpmSolver(2)}) {
      float[] raw = sample(createSampler(exact).rule(rule).redrawOutliers(false));
      assertThat(countFar(raw)).isPositive();
      assertThat(sample(createSampler(exact).rule(rule))).as("%s", rule).isEqualTo(raw);
    }
  }

  @Test
  void largeDataSurvivesANetworkWithAnError() {
    Models.Pointwise exact = createMixture(new double[] {1}, new double[] {40}, new double[] {10});
    Models.Pointwise inexact = (time, x) -> exact.at(time, x) + 0.3 * time.alphaBar();
    assertThat(sample(createSampler(inexact)))
        .isEqualTo(sample(createSampler(inexact).redrawOutliers(false)));
  }

  @Test
  void anUntrainedNetworkCostsOneMoreCall() {
    AtomicLong callCount = new AtomicLong();
    float[] samples =
        sample(
            createSampler((_, _) -> {
              callCount.incrementAndGet();
              return -0.1;
            }));
    assertThat(countFar(samples)).isGreaterThan(ROW_COUNT / 2);
    assertThat(callCount).hasValue(21L * ROW_COUNT);
  }
}
