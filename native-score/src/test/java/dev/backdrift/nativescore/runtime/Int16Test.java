package dev.backdrift.nativescore.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.nativescore.NativeModels;
import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.report.Int16Report;
import dev.backdrift.nativescore.weights.Int16Panels;
import dev.backdrift.nativescore.weights.WeightStore;
import dev.backdrift.sampler.model.NetworkScoreModel;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;

class Int16Test {
  static final List<Tier> TIERS =
      Tier.available().stream().flatMap(tier -> Stream.of(tier, tier.plain())).toList();

  private static final int WIDTH = 128;
  private static final int ROWS = 32;

  private final SplittableRandom random = new SplittableRandom(12);

  /**
   * A sum is largest when the input is parallel to the weights, and when rounding moves every value
   * outward, as it does for some lengths of equal values. A sum that wrapped would be far off.
   */
  @ParameterizedTest
  @FieldSource("TIERS")
  void theLargestSumsDoNotOverflow(Tier tier) {
    for (int trial = 0; trial < 150; trial++) {
      int depth =
          trial < 12 ? trial + 1 : trial == 12 ? Int16Panels.MAX_DEPTH : random.nextInt(13, 5000);
      float[] vector = RandomNetwork.normals(random, depth, 1);
      float size = Math.scalb(1f, random.nextInt(-20, 20));
      int filled = trial % 4 == 3 ? random.nextInt(1, depth + 1) : depth;
      double squares = 0;
      for (int i = 0; i < depth; i++) {
        vector[i] =
            i >= filled ? 0 : size * (trial % 4 == 0 ? vector[i] : Math.copySign(1, vector[i]));
        squares += (double) vector[i] * vector[i];
      }
      float[] rows = Arrays.copyOf(vector, 2 * depth);
      for (int i = 0; i < depth; i++) {
        rows[depth + i] = -vector[i];
      }
      Value layer = Value.state(depth).dense(Matrix.of(depth, 1, vector));
      Value network = layer.gather(Collections.nCopies(depth, 0));
      try (ScoreModel model = Runs.compile(network, Signature.of(depth), Set.of(layer), tier)) {
        float[] sums = run(model, rows);
        assertThat(sums[0] / squares).as("depth %d", depth).isCloseTo(1, within(5e-3));
        assertThat(sums[depth]).isEqualTo(-sums[0]);
      }
    }
  }

  @ParameterizedTest
  @FieldSource("TIERS")
  void whatIsNotFiniteSurfacesInItsOwnRow(Tier tier) {
    Value hidden = RandomNetwork.dense(random, Value.state(40), 40);
    Value network = RandomNetwork.dense(random, hidden.apply(UnaryFunction.RELU), 40);
    try (ScoreModel model =
        Runs.compile(network, Signature.of(40), Set.of(hidden, network), tier)) {
      for (float bad : new float[] {Float.NaN, Float.POSITIVE_INFINITY, Float.NEGATIVE_INFINITY}) {
        float[] state = RandomNetwork.normals(random, 3 * 40, 1);
        state[40 + random.nextInt(40)] = bad;
        Arrays.fill(state, 80, 120, 0);
        float[] output = run(model, state);
        for (int i = 0; i < output.length; i++) {
          assertThat(Float.isFinite(output[i])).as("%s, at %d", bad, i).isEqualTo(i / 40 != 1);
        }
      }
    }
  }

  @Test
  void anOrdinaryNetworkRunsWhollyInIntegers() {
    assertThat(check(hidden -> RandomNetwork.dense(random, hidden, WIDTH)).heldBack()).isZero();
  }

  @Test
  void aHugeChannelIsBalancedAgainstItsWeights() {
    float[] gains = new float[WIDTH];
    Arrays.fill(gains, 1);
    gains[5] = 30_000;
    float[] weights = RandomNetwork.normals(random, WIDTH * WIDTH, 0.1f);
    for (int column = 0; column < WIDTH; column++) {
      weights[5 * WIDTH + column] /= gains[5];
    }
    Int16Report report =
        check(hidden -> hidden.mul(Value.constant(gains)).dense(Matrix.of(WIDTH, WIDTH, weights)));
    assertThat(report.heldBack()).isZero();
  }

  @Test
  void aLayerUnderALargeOffsetStaysInFloats() {
    float[] weights = RandomNetwork.normals(random, WIDTH * WIDTH, 0.1f);
    for (int i = 0; i < weights.length / 2; i++) {
      weights[weights.length / 2 + i] = -weights[i];
    }
    Int16Report report =
        check(hidden -> hidden.add(Value.constant(500)).dense(Matrix.of(WIDTH, WIDTH, weights)));
    assertThat(report.heldBack()).isEqualTo(1);
    assertThat(report.layers()).isEqualTo(2);
  }

  @Test
  void aHugeRowLeavesTheOthersAccurate() {
    Value layer = RandomNetwork.dense(random, Value.state(WIDTH), WIDTH);
    float[] state = RandomNetwork.normals(random, 2 * WIDTH, 1);
    try (ScoreModel model =
        Runs.compile(layer, Signature.of(WIDTH), Set.of(layer), Tier.chosen())) {
      float[] alone = run(model, Runs.row(state, WIDTH, 0));
      Arrays.fill(state, WIDTH, 2 * WIDTH, 1e15f);
      assertThat(run(model, state)).startsWith(alone);
    }
  }

  /**
   * Puts a layer between two ordinary ones, and checks the result on other rows than the trial's.
   */
  private Int16Report check(UnaryOperator<Value> middle) {
    Value hidden = RandomNetwork.dense(random, Value.state(WIDTH), WIDTH).apply(UnaryFunction.SILU);
    Value network =
        RandomNetwork.dense(random, middle.apply(hidden).apply(UnaryFunction.SILU), WIDTH);
    float[] tried = RandomNetwork.normals(random, ROWS * WIDTH, 1);
    float[] state = RandomNetwork.normals(random, ROWS * WIDTH, 1);
    try (ScoreModel model =
        new NetworkScoreModel(
            new Int16LayerSelector(
                    network,
                    NetworkScoreModel.toNetworkSignature(Signature.of(WIDTH)),
                    new WeightStore(Tier.chosen()),
                    executable -> run(new NetworkScoreModel(executable), tried))
                .compile())) {
      float[] floats = Runs.run(network, Tier.chosen(), ROWS, state);
      assertThat(Int16Report.drift(floats, run(model, state), WIDTH)).isPositive().isLessThan(3e-3);
      return NativeModels.int16(model).orElseThrow();
    }
  }

  private static float[] run(ScoreModel model, float[] state) {
    return Runs.run(model.prepare(Runs.TIMES), model.signature(), ROWS, state, List.of());
  }
}
