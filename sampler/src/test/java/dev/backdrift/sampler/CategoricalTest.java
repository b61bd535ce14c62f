package dev.backdrift.sampler;

import static java.lang.Float.NaN;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.data.Categorical;
import dev.backdrift.sampler.data.Categorical.Kind;
import dev.backdrift.sampler.data.Classes;
import dev.backdrift.sampler.data.RowSource;
import dev.backdrift.sampler.data.Scaling;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.options.Spacing;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.DoubleUnaryOperator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A table of two classes, a unit normal number, and three classes. */
class CategoricalTest {
  private static final double[][] JOINT = {{0.45, 0.04, 0.11}, {0.02, 0.3, 0.08}};
  private static final Map<Integer, Classes> COLUMNS =
      Map.of(0, Classes.of(List.of("no", "yes")), 2, Classes.of(List.of("a", "b", "")));
  private static final int ROWS = 40_000;

  /** Four standard errors of the largest share. */
  private static final double CHANCE = 0.01;

  private static final SchedulerConfig CONFIG =
      SchedulerConfig.of(Schedule.cosine(100), Prediction.EPSILON);

  /** The law of a clean class given the other column's noisy one, up to a factor. */
  private static double belief(boolean first, int clean, int other, double alphaBar) {
    int others = first ? 3 : 2;
    double sum = 0;
    for (int k = 0; k < others; k++) {
      double joint = first ? JOINT[clean][k] : JOINT[k][clean];
      sum += joint * ((k == other ? alphaBar : 0) + (1 - alphaBar) / others);
    }
    return sum;
  }

  private static Denoiser multinomial(DoubleUnaryOperator onLogit) {
    ScoreModel model =
        ScoreModel.of(
            Signature.of(6),
            (time, buffers, rows) -> {
              for (long at = 0; at < 6L * rows; at += 6) {
                int first = buffers.state().getAtIndex(JAVA_FLOAT, at) == 5 ? 0 : 1;
                int last = 0;
                while (buffers.state().getAtIndex(JAVA_FLOAT, at + 3 + last) != 5) {
                  last++;
                }
                for (int i = 0; i < 6; i++) {
                  double value =
                      i == 2
                          ? Math.sqrt(1 - time.alphaBar())
                              * buffers.state().getAtIndex(JAVA_FLOAT, at + 2)
                          : onLogit.applyAsDouble(
                              Math.log(
                                  belief(i < 2, i % 3, i < 2 ? last : first, time.alphaBar())));
                  buffers.output().setAtIndex(JAVA_FLOAT, at + i, (float) value);
                }
              }
            });
    return Denoiser.builder(model, CONFIG)
        .categorical(new Categorical(Kind.MULTINOMIAL, COLUMNS, 5, -3))
        .sampleScaling(Scaling.standard(new double[] {100}, new double[] {10}))
        .build();
  }

  private static Denoiser multinomial() {
    return multinomial(logit -> logit);
  }

  private static double[] shares(float[] rows) {
    double[] shares = new double[6];
    for (int i = 0; i < rows.length; i += 3) {
      shares[3 * (int) rows[i] + (int) rows[i + 2]] += 3.0 / rows.length;
    }
    return shares;
  }

  /** Takes the law of the six states through each step's transition matrix. */
  private static double[] exactLaw(List<Level> levels) {
    double[] law = new double[6];
    Arrays.fill(law, 1.0 / 6);
    for (int step = 1; step < levels.size(); step++) {
      double[] next = new double[6];
      for (int state = 0; state < 6; state++) {
        double[] first = move(true, state / 3, state % 3, levels.get(step - 1), levels.get(step));
        double[] last = move(false, state % 3, state / 3, levels.get(step - 1), levels.get(step));
        for (int to = 0; to < 6; to++) {
          next[to] += law[state] * first[to / 3] * last[to % 3];
        }
      }
      law = next;
    }
    return law;
  }

  private static double[] move(boolean first, int own, int other, Level from, Level to) {
    int size = first ? 2 : 3;
    double alpha = from.alphaBar() / to.alphaBar();
    double[] p =
        normalised(
            IntStream.range(0, size)
                .mapToDouble(k -> belief(first, k, other, from.alphaBar()))
                .toArray());
    return normalised(
        IntStream.range(0, size)
            .mapToDouble(k ->
                (to.alphaBar() * p[k] + (1 - to.alphaBar()) / size)
                    * ((k == own ? alpha : 0) + (1 - alpha) / size))
            .toArray());
  }

  private static double[] normalised(double[] weights) {
    double sum = Arrays.stream(weights).sum();
    return Arrays.stream(weights).map(weight -> weight / sum).toArray();
  }

  @ParameterizedTest
  @CsvSource({"ddpm, 1", "ddim, 2", "ddpm-large, 3", "euler, 4", "euler-ancestral, 7", "simple, 5"})
  void theClassesFollowTheExactLawOfTheirChain(String rule, int steps) {
    try (Denoiser model = multinomial()) {
      Sampler sampler = model.sampler().rule(Rule.parse(rule)).steps(steps).build();
      assertThat(shares(sampler.request().seed(1).sample(ROWS)))
          .containsExactly(exactLaw(sampler.plan().levels()), within(CHANCE));
    }
  }

  @Test
  void manyStepsGiveTheDataAndCalibratedRulesWorkToo() {
    try (Denoiser model = multinomial()) {
      Sampler sampler = model.sampler().rule(Rule.ddpmLarge()).steps(100).build();
      float[] rows = sampler.request().seed(2).sample(10_000);
      assertThat(shares(rows))
          .containsExactly(new double[] {0.45, 0.04, 0.11, 0.02, 0.3, 0.08}, within(2 * CHANCE));
      assertThat(deviation(rows)).isCloseTo(10, within(0.3));
      var calibration = sampler.request().calibrate(1000, RowSource.of(rows, 3));
      Sampler analytic =
          model
              .sampler()
              .rule(Rule.analyticDpm())
              .calibration(calibration)
              .steps(4)
              .spacing(Spacing.EVEN)
              .build();
      assertThat(deviation(analytic.request().seed(3).sample(10_000))).isCloseTo(10, within(0.4));
    }
  }

  private static double deviation(float[] rows) {
    return Math.sqrt(
        IntStream.range(0, rows.length / 3)
            .mapToDouble(row -> Math.pow(rows[3 * row + 1] - 100, 2))
            .average()
            .orElseThrow());
  }

  @Test
  void theBitsDoNotDependOnHowTheWorkIsSplit() {
    try (Denoiser model = multinomial()) {
      Sampler sampler = model.sampler().steps(6).build();
      float[] whole = sampler.request().seed(4).sample(300);
      assertThat(sampler.request().seed(4).batch(7).threads(2).sample(300)).isEqualTo(whole);
      try (Workspace workspace = sampler.workspace(3)) {
        float[] some = new float[9];
        workspace.sample(4, new long[] {299, 17, 18}, 3, some);
        assertThat(some)
            .startsWith(Arrays.copyOfRange(whole, 897, 900))
            .endsWith(Arrays.copyOfRange(whole, 51, 57));
      }
    }
  }

  @Test
  void aKnownClassConditionsTheOthersAndNoGapIsFilledWithMissing() {
    try (Denoiser model = multinomial()) {
      Sampler sampler = model.sampler().steps(30).impute().build();
      double[] shares =
          shares(sampler.request().known(new float[] {NaN, NaN, 1}).seed(5).sample(3000));
      assertThat(shares[4]).isCloseTo(0.3 / 0.34, within(0.025));
      shares = shares(sampler.request().known(new float[] {1, 130, NaN}).seed(5).sample(3000));
      assertThat(shares[3] + shares[4]).isCloseTo(1, within(1e-9));
      assertThat(shares[4]).isCloseTo(0.3 / 0.32, within(0.025));
      assertThatIllegalArgumentException()
          .isThrownBy(() -> sampler.request().known(new float[] {2, NaN, NaN}).sample(1))
          .withMessageContaining("a class from 0 to 1");
    }
  }

  @Test
  void logitsThatAreNotFiniteAreReported() {
    try (Denoiser model = multinomial(_ -> Double.NaN)) {
      assertThatThrownBy(() -> model.sampler().steps(3).build().request().sample(2))
          .isInstanceOf(NonFiniteException.class);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"dpm++:2", "unipc:2", "sde-dpm++:2", "heun", "midpoint"})
  void refusesARuleOfHigherOrderByName(String rule) {
    try (Denoiser model = multinomial()) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> model.sampler().rule(Rule.parse(rule)).steps(8).plan())
          .withMessageContainingAll(rule, "multinomial");
    }
  }

  /** The exact score of six codes, which are the data. */
  private static Denoiser oneHot() {
    ScoreModel model =
        ScoreModel.of(
            Signature.of(6),
            (time, buffers, rows) -> {
              double gain = 2 * Math.sqrt(time.alphaBar()) / (1 - time.alphaBar());
              float[] x = buffers.state().toArray(JAVA_FLOAT);
              for (int at = 0; at < 6 * rows; at += 6) {
                int row = at;
                double[] logs = new double[6];
                Arrays.setAll(
                    logs,
                    s ->
                        Math.log(JOINT[s / 3][s % 3])
                            + gain * (x[row + s / 3] + x[row + 3 + s % 3]));
                double top = Arrays.stream(logs).max().orElseThrow();
                double[] p = normalised(Arrays.stream(logs).map(l -> Math.exp(l - top)).toArray());
                double[] mean = {-1, -1, Math.sqrt(time.alphaBar()) * x[at + 2], -1, -1, -1};
                for (int s = 0; s < 6; s++) {
                  mean[s / 3] += 2 * p[s];
                  mean[3 + s % 3] += 2 * p[s];
                }
                for (int i = 0; i < 6; i++) {
                  buffers.output().setAtIndex(JAVA_FLOAT, at + i, (float) mean[i]);
                }
              }
            });
    return Denoiser.builder(model, SchedulerConfig.of(Schedule.cosine(100), Prediction.CLEAN))
        .categorical(new Categorical(Kind.ONE_HOT, COLUMNS, 1, -1))
        .build();
  }

  @Test
  void oneHotColumnsTakeAnyRuleAndKnownClasses() {
    try (Denoiser model = oneHot()) {
      Sampler sampler = model.sampler().rule(Rule.parse("dpm++:2")).steps(25).build();
      assertThat(shares(sampler.request().seed(6).sample(8000)))
          .containsExactly(new double[] {0.45, 0.04, 0.11, 0.02, 0.3, 0.08}, within(2 * CHANCE));
      Sampler filling = model.sampler().steps(30).impute().build();
      double[] shares =
          shares(filling.request().known(new float[] {1, NaN, NaN}).seed(7).sample(2000));
      assertThat(shares[3] + shares[4]).isCloseTo(1, within(1e-9));
      assertThat(shares[4]).isCloseTo(0.3 / 0.32, within(0.05));
    }
  }
}
