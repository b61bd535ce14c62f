package dev.backdrift.nativescore.runtime;

import dev.backdrift.nativescore.network.BinaryFunction;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.sampler.model.Signature;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;

/** A seeded graph of every operation and phase. It is continuous, so rounding stays small. */
final class RandomNetwork {
  static final int CATEGORIES = 3;
  private static final List<Integer> WIDTHS = List.of(1, 2, 5, 16, 17, 32, 50, 64, 70, 130, 270);
  private static final List<UnaryFunction> UNARY =
      List.of(
          UnaryFunction.RELU,
          UnaryFunction.RELU,
          UnaryFunction.SILU,
          UnaryFunction.MISH,
          UnaryFunction.GELU,
          UnaryFunction.TANH,
          UnaryFunction.SIN);
  private static final List<BinaryFunction> BINARY =
      List.of(BinaryFunction.ADD, BinaryFunction.ADD, BinaryFunction.SUB, BinaryFunction.MAX);

  final Value output;
  final Signature signature;
  private final RandomGenerator random;
  private final List<Value> pool = new ArrayList<>();
  private final Value label = Value.condition(0, 1);

  RandomNetwork(long seed) {
    random = new SplittableRandom(seed);
    int width = pick(WIDTHS);
    Signature.Condition other =
        random.nextBoolean()
            ? new Signature.Condition("vector", List.of(pick(WIDTHS)), false, 0)
            : new Signature.Condition("second", List.of(), true, CATEGORIES);
    var first = new Signature.Condition("label", List.of(), true, CATEGORIES);
    signature = new Signature(List.of(width), false, false, List.of(first, other));
    pool.add(Value.time());
    pool.add(Value.ofTime(2, time -> new float[] {(float) time.alphaBar(), 1}));
    pool.add(Value.condition(1, other.width()));
    pool.add(Value.state(width));
    pool.add(Value.state(width));
    for (int count = random.nextInt(25); count > 0; count--) {
      pool.add(grow(random.nextBoolean() ? pool.getLast() : pick(pool)));
    }
    output = random.nextBoolean() ? resized(pool.getLast(), width) : sumOfLast(width);
  }

  static float[] normals(RandomGenerator random, int count, double deviation) {
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      values[i] = (float) (random.nextGaussian() * deviation);
    }
    return values;
  }

  static Value dense(RandomGenerator random, Value input, int width) {
    float[] weights = normals(random, input.width() * width, 1 / Math.sqrt(input.width()));
    return input.dense(Matrix.of(input.width(), width, weights), normals(random, width, 0.3));
  }

  private Value sumOfLast(int width) {
    return pool.reversed().stream()
        .limit(4)
        .map(value -> resized(value, width))
        .reduce(Value::add)
        .orElseThrow();
  }

  private Value grow(Value x) {
    int width = x.width();
    int from = random.nextInt(width);
    int group = pick(List.of(width, width, width % 2 == 0 ? width / 2 : 1));
    return switch (random.nextInt(14)) {
      case 0, 1 -> dense(random, x, pick(WIDTHS));
      case 2 -> dense(random, x, width).add(like(x)).add(like(x)).apply(pick(UNARY));
      case 3 -> x.apply(pick(UNARY));
      case 4 -> x.apply(pick(BINARY), like(x));
      case 5 -> like(x).apply(UnaryFunction.TANH).mul(x);
      case 6 -> x.slice(from, random.nextInt(from, width) + 1);
      case 7 -> width > 300 ? x : Value.concat(List.of(pick(pool), x, like(x)));
      case 8 -> x.gather(random.ints(pick(WIDTHS), 0, width).boxed().toList());
      case 9 -> random.nextBoolean() ? x.max(group) : x.sum(group).div(Value.constant(group));
      case 10 -> x.softmax(group);
      case 11 -> {
        Value norm = random.nextBoolean() ? x.layerNorm(group, 0.5f) : x.rmsNorm(group, 0.5f);
        norm = random.nextBoolean() ? norm.mul(like(x).apply(UnaryFunction.TANH)) : norm;
        yield like(x).add(norm);
      }
      case 12 -> label.select(x, like(x));
      default -> label.lookup(Matrix.of(CATEGORIES, width, normals(random, CATEGORIES * width, 1)));
    };
  }

  /** Returns a value that can be combined with this one. */
  private Value like(Value x) {
    int width = random.nextInt(6) == 0 ? 1 : x.width();
    return random.nextInt(4) == 0
        ? Value.constant(normals(random, width, 1))
        : resized(pick(pool), width);
  }

  private Value resized(Value x, int width) {
    if (x.width() < width || (x.width() > width && random.nextBoolean())) {
      return dense(random, x, width);
    }
    return x.slice(x.width() - width, x.width());
  }

  private <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
