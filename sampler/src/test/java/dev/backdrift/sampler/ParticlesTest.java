package dev.backdrift.sampler;

import static java.lang.Float.NaN;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.data.Categorical;
import dev.backdrift.sampler.data.Classes;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Known values beside a multinomial class. A number lies about 1 if that is rare, or about -1. */
class ParticlesTest {
  private static final double RARE = 0.2;
  private static final double VARIANCE = 0.16;

  private final AtomicLong evaluatedRows = new AtomicLong();

  @AutoClose private final Denoiser model = createModel(RARE, VARIANCE, -1, 1);

  /**
   * The number has this variance, about {@code usualMean} or, in the rare class, {@code rareMean}.
   */
  private Denoiser createModel(double share, double variance, double usualMean, double rareMean) {
    return Denoiser.builder(
            ScoreModel.of(
                Signature.of(3),
                (time, buffers, rows) -> {
                  evaluatedRows.addAndGet(rows);
                  evaluateExactly(share, variance, usualMean, rareMean, time, buffers, rows);
                }),
            SchedulerConfig.of(Schedule.cosine(100), Prediction.CLEAN))
        .categorical(
            new Categorical(
                Categorical.Kind.MULTINOMIAL,
                Map.of(1, Classes.of(List.of("usual", "rare"))),
                1,
                0))
        .build();
  }

  private static void evaluateExactly(
      double share,
      double variance,
      double usualMean,
      double rareMean,
      ScoreModel.Time time,
      ScoreModel.Buffers buffers,
      int rows) {
    double gap = rareMean - usualMean;
    double abar = time.alphaBar();
    double signal = Math.sqrt(abar);
    double spread = abar * variance + 1 - abar;
    for (long at = 0; at < 3L * rows; at += 3) {
      double x = buffers.state().getAtIndex(JAVA_FLOAT, at);
      double logOdds =
          Math.log(share / (1 - share))
              + signal * gap * (x - signal * (usualMean + gap / 2)) / spread;
      double evidence = (1 + abar) / (1 - abar);
      boolean looksRare = buffers.state().getAtIndex(JAVA_FLOAT, at + 2) == 1;
      double centre =
          rareMean - gap / (1 + Math.exp(logOdds) * (looksRare ? evidence : 1 / evidence));
      double clean = centre + signal * variance / spread * (x - signal * centre);
      buffers.output().setAtIndex(JAVA_FLOAT, at, (float) clean);
      buffers.output().setAtIndex(JAVA_FLOAT, at + 1, 0);
      buffers.output().setAtIndex(JAVA_FLOAT, at + 2, (float) logOdds);
    }
  }

  private static float[] filled(Sampler.Builder builder, float... known) {
    return builder.build().request().known(known).seed(1).threads(2).sample(2000);
  }

  @Test
  void aKnownClassTakesTheNumberToItsOwnMode() {
    float[] rows = filled(model.sampler().impute(), NaN, 1);
    assertThat(Models.mean(rows, 0, 2)).isCloseTo(1, within(0.05));
    assertThat(Math.sqrt(Models.variance(rows, 0, 2))).isCloseTo(0.4, within(0.04));
    assertThat(Models.mean(filled(model.sampler().impute(10), NaN, 1), 0, 2))
        .as("under resampling")
        .isLessThan(0.9);
  }

  @ParameterizedTest
  @ValueSource(doubles = {0.01, 0.001})
  void aVeryRareKnownClassGetsItsOwnNumbers(double share) {
    try (Denoiser rare = createModel(share, 0.09, 0, 3)) {
      float[] rows =
          rare.sampler().impute().build().request().known(new float[] {NaN, 1}).seed(1).sample(300);
      assertThat(IntStream.range(0, 300).filter(row -> rows[2 * row] < 1.5).count()).isLessThan(6);
      assertThat(Models.mean(rows, 0, 2)).isCloseTo(3, within(0.06));
      assertThat(Math.sqrt(Models.variance(rows, 0, 2))).isCloseTo(0.3, within(0.05));
    }
  }

  @Test
  void aRowCostsWhatItsOwnValuesNeed() {
    try (Denoiser rare = createModel(1e-5, 0.09, 0, 3)) {
      Sampler sampler = rare.sampler().impute().build();
      ToLongFunction<float[]> countCalls =
          known -> {
            evaluatedRows.set(0);
            sampler.request().known(known).seed(1).sample(1);
            return evaluatedRows.get();
          };
      assertThat(countCalls.applyAsLong(new float[] {0.1f, 0})).isZero();
      assertThat(countCalls.applyAsLong(new float[] {NaN, NaN})).isEqualTo(101);
      assertThat(countCalls.applyAsLong(new float[] {NaN, 0})).isEqualTo(2001);
      assertThat(countCalls.applyAsLong(new float[] {NaN, 1})).isGreaterThan(8000);

      float[] known = {NaN, 1, 0.1f, 0, NaN, 0, NaN, NaN, NaN, 1, 3, NaN};
      float[] whole = sampler.request().known(known).seed(2).sample(6);
      assertThat(sampler.request().known(known).seed(2).batch(1).sample(6)).isEqualTo(whole);
      assertThat(sampler.request().known(known).seed(2).observe((_, _, _, _) -> {}).sample(6))
          .isEqualTo(whole);
    }
  }

  @Test
  void weightsThatStayDegenerateAreRefusedByRow() {
    try (Denoiser rare = createModel(1e-30, 0.01, 0, 3)) {
      Request request = rare.sampler().steps(10).particles(2).build().request();
      assertThatIllegalArgumentException()
          .isThrownBy(() -> request.known(new float[] {NaN, 0, NaN, 1}).seed(1).sample(2))
          .withMessageContainingAll("row 1", "512 particles", "raise particles");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"ddim", "ddim:0.3", "renoise"})
  void aRuleThatWouldBiasTheParticlesIsRefused(String rule) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> model.sampler().rule(Rule.parse(rule)).impute().plan())
        .withMessageContainingAll("a rule that adds noise", "ddpm-large");
  }

  @ParameterizedTest
  @ValueSource(strings = {"ddpm", "ddim:1", "euler-ancestral"})
  void aRuleWithTheStepOfDdpmIsAccepted(String rule) {
    float[] rows = filled(model.sampler().rule(Rule.parse(rule)).steps(25).impute(), NaN, 1);
    assertThat(Models.mean(rows, 0, 2)).isCloseTo(1, within(0.1));
  }

  @ParameterizedTest
  @ValueSource(floats = {0.1f, 0.3f, 1})
  void aKnownNumberGivesTheClassItsOdds(float x) {
    double odds = RARE / (1 - RARE) * Math.exp(2 * x / VARIANCE);
    assertThat(Models.mean(filled(model.sampler().impute(), x, NaN), 1, 2))
        .isCloseTo(odds / (1 + odds), within(0.04));
  }

  @Test
  void aRowDependsOnItsOwnKnownValuesAlone() {
    Sampler sampler = model.sampler().steps(8).particles(5).build();
    assertThat(sampler.plan().evaluations()).isEqualTo(8 * 5 + 1);
    float[] known = new float[2 * 40];
    for (int i = 0; i < known.length; i++) {
      known[i] = i % 3 == 0 ? NaN : i % 2 == 0 ? 0.01f * i : i / 2 % 2;
    }
    float[] whole = sampler.request().known(known).seed(2).sample(40);
    assertThat(sampler.request().known(known).seed(2).batch(7).threads(2).sample(40))
        .isEqualTo(whole);
  }

  @Test
  void whatCannotWorkIsRefused() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> model.sampler().particles(4).impute(3).plan())
        .withMessageContaining("in place of resampling");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> model.sampler().particles(1).plan())
        .withMessageContaining("particles must be an integer from 2 to 1000, got 1");
  }
}
