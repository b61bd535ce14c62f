package dev.backdrift.analysis.compare;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.analysis.Estimate;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.DoubleFunction;
import java.util.function.DoubleUnaryOperator;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Samples from known laws, sound and deliberately damaged. */
class QualityTest {
  private static final int ROWS = 10_000;
  private static final double CLOSE = Comparison.DEFAULT_QUALITY;

  private final Random random = new Random(1);

  private static Matrix draw(int count, Supplier<double[]> law) {
    double[] all = Stream.generate(law).limit(count).flatMapToDouble(DoubleStream::of).toArray();
    float[] values = new float[all.length];
    for (int i = 0; i < all.length; i++) {
      values[i] = (float) all[i];
    }
    return new Matrix(values, all.length / count);
  }

  private static Quality between(Matrix samples, Matrix reference) {
    return Quality.of(samples.values, reference.values, reference.width);
  }

  /** Returns the damaged samples' quality, having checked that sound ones are close. */
  private static Quality damaged(Supplier<double[]> law, UnaryOperator<Matrix> damage) {
    Matrix reference = draw(ROWS, law);
    Matrix sound = draw(ROWS, law);
    assertThat(between(sound, reference).distance().value())
        .as("sound samples")
        .isLessThan(0.8 * CLOSE);
    return between(damage.apply(sound), reference);
  }

  private static UnaryOperator<Matrix> without(Predicate<double[]> dropped) {
    return rows ->
        rows.select(
            IntStream.range(0, rows.count())
                .filter(row ->
                    !dropped.test(
                        IntStream.range(0, rows.width)
                            .mapToDouble(i -> rows.values[row * rows.width + i])
                            .toArray()))
                .toArray());
  }

  private static UnaryOperator<Matrix> eachValue(DoubleUnaryOperator change) {
    return rows -> {
      for (int i = 0; i < rows.values.length; i++) {
        rows.values[i] = (float) change.applyAsDouble(rows.values[i]);
      }
      return rows;
    };
  }

  private Matrix shuffleEachColumn(Matrix rows) {
    float[] values = new float[rows.values.length];
    for (int column = 0; column < rows.width; column++) {
      int[] order = Matrix.permutation(rows.count(), random);
      for (int row = 0; row < order.length; row++) {
        values[row * rows.width + column] = rows.values[order[row] * rows.width + column];
      }
    }
    return new Matrix(values, rows.width);
  }

  private double[] normal(int width) {
    return DoubleStream.generate(random::nextGaussian).limit(width).toArray();
  }

  /** Days of four assets, with this correlation within a day. */
  private double[] assets(int days, double correlation) {
    double[] market = normal(days);
    return IntStream.range(0, 4 * days)
        .mapToDouble(i ->
            Math.sqrt(correlation) * market[i / 4]
                + Math.sqrt(1 - correlation) * random.nextGaussian())
        .toArray();
  }

  @Test
  void aShiftAndAShrinkageAreMeasuredInDeviations() {
    Quality shrunk = damaged(() -> normal(5), eachValue(x -> 0.8 * x));
    assertThat(shrunk.worst()).isEqualTo(Aspect.SPREAD);
    assertThat(shrunk.distance().value()).isCloseTo(0.2, within(0.02));
    assertThat(shrunk.deviationRatio().value()).isCloseTo(0.8, within(0.015));
    assertThat(damaged(() -> normal(1), eachValue(x -> x + 0.3)).gaps().get(Aspect.CENTRE))
        .isCloseTo(0.3, within(0.04));
  }

  @Test
  void shuffledColumnsAreFarAtAnyWidth() {
    for (int days : new int[] {12, 100}) {
      Quality quality = damaged(() -> assets(days, 0.6), this::shuffleEachColumn);
      assertThat(quality.gaps().get(Aspect.DEPENDENCE)).isCloseTo(0.6, within(0.05));
      assertThat(quality.gaps().get(Aspect.SPREAD)).as("a hedged pair").isGreaterThan(0.5);
    }
  }

  @Test
  void everyColumnAndCloselyCorrelatedPairIsMeasuredInWideRows() {
    // Column 3 has a deviation of 0.1, and column 200 is column 40 plus such noise.
    DoubleFunction<double[]> law =
        pairNoise -> {
          double[] row = normal(256);
          row[3] *= 0.1;
          row[200] = row[40] + pairNoise * row[200];
          // Rare nonzero values, as at an image's border, must raise no false alarm.
          for (int column = 220; column < 256; column++) {
            row[column] *= random.nextInt(20 * (column - 219)) == 0 ? 1 : 0;
          }
          return row;
        };
    SampleQualityEvaluator evaluator =
        new SampleQualityEvaluator(List.of(draw(4000, () -> law.apply(0.1))), 256, true, CLOSE, 0);
    Matrix samples = draw(2000, () -> law.apply(0.1));
    Map<Aspect, Double> soundGaps = evaluator.measureQuality(List.of(samples), 0).gaps();

    assertThat(List.of(soundGaps.get(Aspect.CENTRE), soundGaps.get(Aspect.SPREAD)))
        .allMatch(gap -> gap < 0.8 * CLOSE);
    for (int row = 0; row < samples.count(); row++) {
      samples.values[256 * row + 3] = 2 * samples.values[256 * row + 3] + 0.1f;
    }
    Quality quality = evaluator.measureQuality(List.of(samples), 0);
    assertThat(quality.gaps().get(Aspect.CENTRE)).isCloseTo(1, within(0.15));
    assertThat(quality.gaps().get(Aspect.SPREAD)).isGreaterThan(0.85);
    assertThat(
            evaluator
                .measureQuality(List.of(draw(2000, () -> law.apply(0.2))), 0)
                .gaps()
                .get(Aspect.SPREAD))
        .isCloseTo(1, within(0.15));
  }

  @Test
  void aSmallErrorInEveryCorrelationIsSeenThroughTheNoise() {
    Quality quality = damaged(() -> assets(12, 0.6), _ -> draw(ROWS, () -> assets(12, 0.54)));
    assertThat(quality.gaps().get(Aspect.DEPENDENCE)).isBetween(CLOSE, 2 * CLOSE);
  }

  @Test
  void dependenceWithoutCorrelationIsSeen() {
    Supplier<double[]> ring =
        () -> {
          double angle = random.nextDouble(2 * Math.PI);
          return new double[] {Math.cos(angle), Math.sin(angle)};
        };
    Supplier<double[]> stormyDays =
        () -> {
          double volatility = random.nextInt(5) == 0 ? 3 : 1;
          return DoubleStream.of(normal(6)).map(x -> x * volatility).toArray();
        };
    for (Supplier<double[]> law : List.of(ring, stormyDays)) {
      assertThat(damaged(law, this::shuffleEachColumn).gaps().get(Aspect.DEPENDENCE))
          .isGreaterThan(3 * CLOSE);
    }
  }

  @Test
  void aModeThatIsDroppedFromTheMiddleIsMissed() {
    Supplier<double[]> grid =
        () ->
            new double[] {
              random.nextInt(-2, 3) + random.nextGaussian() / 10,
              random.nextInt(-2, 3) + random.nextGaussian() / 10
            };
    Quality quality = damaged(grid, without(row -> Math.hypot(row[0], row[1]) < 0.5));
    assertThat(quality.gaps().get(Aspect.MODES)).isGreaterThan(1.5 * CLOSE);
  }

  @Test
  void rowsBetweenTwoModesAreSeen() {
    Supplier<double[]> two =
        () -> new double[] {(random.nextBoolean() ? 1 : -1) + random.nextGaussian() / 10};
    Quality quality =
        damaged(two, eachValue(x -> random.nextInt(20) == 0 ? x * random.nextDouble(0.6) : x));
    assertThat(quality.gaps().get(Aspect.MODES)).isGreaterThan(1.5 * CLOSE);
  }

  @Test
  void clippedTailsAreSeenThoughTheSpreadIsRight() {
    Quality quality = damaged(() -> normal(8), eachValue(x -> Math.clamp(x, -2, 2) / 0.9594));
    assertThat(quality.deviationRatio().value()).isCloseTo(1, within(0.015));
    // The outermost 1% of a Gaussian lie at 2.665 on average.
    assertThat(quality.gaps().get(Aspect.TAILS))
        .isCloseTo((1 - 2 / 0.9594 / 2.665) / 2, within(0.02));
  }

  @Test
  void aRareCategoryIsMissedAsACodeOrFarAway() {
    for (int rare : new int[] {2, 60}) {
      Supplier<double[]> table =
          () -> {
            double[] row = normal(6);
            row[3] = random.nextInt(100) == 0 ? rare : new int[] {0, 1, 3, 4}[random.nextInt(4)];
            return row;
          };
      assertThat(damaged(table, without(row -> row[3] == rare)).distance().value())
          .isGreaterThan(1.5 * CLOSE);
    }
  }

  @Test
  void soundSamplesAreCloseHoweverFewOrHeavyTailed() {
    Supplier<double[]> heavy = () -> DoubleStream.of(normal(4)).map(Math::exp).toArray();
    int far = 0;
    for (int i = 0; i < 40; i++) {
      Supplier<double[]> law = i % 2 == 0 ? heavy : () -> assets(2, 0.6);
      far += between(draw(3000, law), draw(400 + 50 * i, law)).distance().value() > CLOSE ? 1 : 0;
    }
    assertThat(far).as("false alarms").isLessThanOrEqualTo(3);
  }

  @Test
  void oneOutlierDoesNotChangeTheDistanceButSeveralRejectASetting() {
    Matrix reference = draw(ROWS, () -> normal(1));
    Matrix samples = draw(ROWS, () -> normal(1));
    Target target = new Target(CLOSE, 0);
    samples.values[0] = 1e30f;
    assertThat(between(samples, reference).outlierShare()).isEqualTo(1.0 / ROWS);
    assertThat(target.judge(between(samples, reference), ROWS)).isEqualTo(Outcome.Verdict.CLEAR);
    assertThat(between(reference, samples).deviationRatio().value()).isCloseTo(1, within(0.05));
    Arrays.fill(samples.values, 0, 10, 1e30f);
    assertThat(target.judge(between(samples, reference), ROWS)).isEqualTo(Outcome.Verdict.WILD);
    Arrays.fill(samples.values, 1e30f);
    assertThat(between(samples, reference).distance().value()).isGreaterThan(1);
  }

  @Test
  void theNetworksErrorInOneAspectDoesNotExcuseAnother() {
    Target target = new Target(CLOSE, 0).relaxTo(createQuality(Aspect.TAILS, 0.14));
    assertThat(target.judge(createQuality(Aspect.TAILS, 0.14), ROWS))
        .isEqualTo(Outcome.Verdict.CLEAR);
    assertThat(target.judge(createQuality(Aspect.TAILS, 0.145), ROWS))
        .isEqualTo(Outcome.Verdict.MISSED);
    assertThat(target.judge(createQuality(Aspect.SPREAD, 0.1), ROWS))
        .isEqualTo(Outcome.Verdict.MISSED);
  }

  private static Quality createQuality(Aspect aspect, double gap) {
    return new Quality(new Estimate(gap, 0), Map.of(aspect, gap), new Estimate(1, 0), 0);
  }

  @Test
  void refusesAReferenceWithNoSpread() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> between(draw(32, () -> normal(2)), new Matrix(new float[64], 2)))
        .withMessageContaining("not all alike");
  }

  @Test
  void aFewFarRowsDoNotHideANarrowBulk() {
    Quality quality =
        damaged(
            () -> normal(1),
            eachValue(x -> random.nextInt(400) == 0 ? Math.copySign(8, x) : 0.9 * x));
    assertThat(quality.deviationRatio().value()).isCloseTo(1, within(0.04));
    assertThat(quality.gaps().get(Aspect.SPREAD)).isGreaterThan(CLOSE);
  }
}
