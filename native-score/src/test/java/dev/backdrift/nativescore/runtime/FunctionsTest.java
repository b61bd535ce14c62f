package dev.backdrift.nativescore.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.fail;

import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.network.BinaryFunction;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class FunctionsTest {
  private static final float ALPHA = 0.3f;
  private static final float BETA = 0.6f;
  private static final double TOLERANCE = 4 * Math.ulp(1f);
  private static final float[] EDGES = {
    0,
    -0f,
    1,
    -1,
    0.5f,
    -0.5f,
    1.5f,
    2.5f,
    -2,
    2,
    3,
    -3,
    10,
    88.5f,
    -88.5f,
    100,
    -100,
    1e-30f,
    8388609,
    1e30f,
    -1e30f,
    Float.MAX_VALUE,
    Float.POSITIVE_INFINITY,
    Float.NaN
  };

  @ParameterizedTest
  @EnumSource
  void unaryFunctionsAreAccurate(UnaryFunction function) {
    SplittableRandom random = new SplittableRandom(1);
    float[] inputs = new float[30_000];
    for (int i = 0; i < inputs.length; i++) {
      double size = i % 3 == 0 ? Math.exp(random.nextDouble(-40, 88)) : i % 3 == 1 ? 2 : 30;
      inputs[i] = i < EDGES.length ? EDGES[i] : (float) (size * random.nextDouble(-1, 1));
    }
    // These pass through zero, or reach it, by cancellation; the others keep relative accuracy.
    double floor =
        switch (function) {
          case SIN, COS, GELU, GELU_TANH, HARD_SIGMOID, HARD_SWISH -> 0.5;
          default -> 1e-29;
        };
    for (Tier tier : Tier.available()) {
      float[] results = Runs.run(Value.state(3).apply(function, ALPHA, BETA), tier, 999, inputs);
      for (int i = 0; i < inputs.length; i++) {
        double expected = Reference.unary(function, inputs[i], ALPHA, BETA);
        if (!close(results[i], expected, floor)) {
          fail("%s of %s is %s on %s, not %s", function, inputs[i], results[i], tier, expected);
        }
      }
    }
  }

  @ParameterizedTest
  @EnumSource
  void binaryFunctionsAreAccurate(BinaryFunction function) {
    int edges = EDGES.length * EDGES.length;
    float[] pairs = RandomNetwork.normals(new SplittableRandom(2), 2 * (edges + 5000), 8);
    for (int i = 0; i < edges; i++) {
      pairs[2 * i] = EDGES[i / EDGES.length];
      pairs[2 * i + 1] = EDGES[i % EDGES.length];
    }
    Value state = Value.state(2);
    Value result = state.slice(0, 1).apply(function, state.slice(1, 2));
    for (Tier tier : Tier.available()) {
      float[] results = Runs.run(Value.concat(List.of(result, result)), tier, 64, pairs);
      for (int i = 0; i < pairs.length; i += 2) {
        // Java has NaN for powers of 1 and -1 that C, NumPy and ONNX Runtime take to be 1.
        boolean unit = pairs[i] == 1 || (pairs[i] == -1 && Float.isInfinite(pairs[i + 1]));
        double expected =
            function == BinaryFunction.POW && unit
                ? 1
                : Reference.binary(function, pairs[i], pairs[i + 1]);
        if (!close(results[i], expected, 1e-29)) {
          fail("%s of %s, %s is %s on %s", function, pairs[i], pairs[i + 1], results[i], tier);
        }
      }
    }
  }

  @Test
  void wholePowersAreExact() {
    Value powers = Value.constant(10).apply(BinaryFunction.POW, Value.state(4));
    for (Tier tier : Tier.available()) {
      assertThat(Runs.run(powers, tier, 1, new float[] {0, 1, 3, 7}))
          .containsExactly(1, 10, 1000, 1e7f);
    }
  }

  private static boolean close(float actual, double expected, double floor) {
    return Float.compare(actual, (float) expected) == 0
        || (Double.isFinite(expected)
            && Math.abs(actual - expected) <= TOLERANCE * Math.max(floor, Math.abs(expected)));
  }
}
