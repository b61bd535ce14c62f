package dev.backdrift.nativescore.lower;

import static dev.backdrift.nativescore.lower.GraphBuilder.FLOAT;
import static dev.backdrift.nativescore.lower.GraphBuilder.INT64;
import static dev.backdrift.nativescore.lower.GraphBuilder.OPEN;
import static dev.backdrift.nativescore.lower.GraphBuilder.with;

import dev.backdrift.nativescore.onnx.Wire;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;

/**
 * Draws a sound row-wise denoiser. Values stay near 1, and only exact values meet a step function,
 * so that rounding alone cannot part two engines.
 */
class RandomGraph {
  private static final int WIDTH = 6;
  private static final int MAX_SIZE = 200;

  final Random random;
  final GraphBuilder g;
  final int opset;
  final long rows;
  final List<Rows> pool = new ArrayList<>();

  /** A tensor with the batch first, and then these sizes. */
  record Rows(String name, List<Long> dims) {
    Rows(String name, long... dims) {
      this(name, Arrays.stream(dims).boxed().toList());
    }

    int size() {
      return (int) (long) dims.stream().reduce(1L, Math::multiplyExact);
    }

    int rank() {
      return dims.size() + 1;
    }

    int dim(int axis) {
      return dims.get(axis - 1).intValue();
    }

    int last() {
      return dim(dims.size());
    }

    Rows as(String other) {
      return new Rows(other, dims);
    }

    Rows as(String other, int axis, long size) {
      List<Long> changed = new ArrayList<>(dims);
      changed.set(axis - 1, size);
      return new Rows(other, changed);
    }
  }

  RandomGraph(long seed) {
    random = new Random(seed * 0x9E3779B97F4A7C15L);
    opset = oneOf(11, 13, 17, 18, 21, 23);
    rows = oneOf(OPEN, OPEN, OPEN, 1L, 3L);
    g = new GraphBuilder(opset);
  }

  static Wire.Model of(long seed) {
    return new RandomGraph(seed).draw();
  }

  private Wire.Model draw() {
    g.input("sample", FLOAT, rows, WIDTH).input("timestep", INT64, rows);
    String time = g.op("Cast", reshape("timestep", 1), with("to", FLOAT));
    pool.add(new Rows(g.op("Sin", g.op("Mul", time, weights(0.1, 4))), 4));
    pool.add(new Rows(g.op("Div", time, g.number(50)), 1));
    if (random.nextBoolean()) {
      g.input("observation", FLOAT, rows, 2, 3);
      pool.add(new Rows("observation", 2, 3));
    }
    if (random.nextBoolean()) {
      g.input("label", INT64, rows);
      pool.add(new Rows(g.op("Gather", weights(1, 4, WIDTH), "label"), WIDTH));
    }
    pool.add(new Rows("sample", WIDTH));
    for (int count = 3 + random.nextInt(25); count > 0; count--) {
      Rows next = step(chooseRandom());
      if (next.size() <= MAX_SIZE) {
        pool.add(next);
      }
    }
    Rows all =
        concat(concat(pool.getLast(), chooseRandom()), concat(chooseRandom(), chooseRandom()));
    return g.build(g.op("Add", "sample", dense(all, WIDTH).name()));
  }

  Rows step(Rows x) {
    int axis = 1 + random.nextInt(x.rank() - 1);
    return switch (random.nextInt(23)) {
      case 0, 1, 2, 3 -> dense(x, oneOf(1, 2, 6, 12, 16, 35));
      case 4, 5 -> activation(x);
      case 6 ->
          x.as(g.op(oneOf("Add", "Sub", "Mul", "Max", "Min", "PRelu"), x.name(), constant(x)));
      case 7 -> x.as(g.op(oneOf("Add", "Sub", "Mul"), constant(x), x.name()));
      case 8, 9 ->
          x.as(g.op(oneOf("Add", "Add", "Sub", "Max", "Sum", "Mean"), x.name(), matchShape(x)));
      case 10 -> x.as(g.op("Mul", g.op("Tanh", matchShape(x)), x.name()));
      case 11 -> concat(x, chooseRandom());
      case 12 -> slice(x, axis);
      case 13 -> reshaped(x);
      case 14 -> copied(x, axis);
      case 15 -> reduced(x, axis);
      case 16 -> norm(x, axis);
      case 17 -> decomposedActivation(x);
      case 18 -> attention(x);
      case 21 -> fourierFeatures();
      case 19 -> integerArithmetic();
      case 20 -> x.as(g.op(oneOf("Softmax", "LogSoftmax"), x.name(), with("axis", axis)));
      default -> x.as(g.op("Div", x.name(), g.op("Add", g.op("Abs", matchShape(x)), g.number(1))));
    };
  }

  Rows dense(Rows x, int outputs) {
    double scale = 1 / Math.sqrt(x.last());
    if (x.rank() > 2 || random.nextInt(4) == 0) {
      String product = g.op("MatMul", x.name(), weights(scale, x.last(), outputs));
      return x.as(g.op("Add", weights(1, outputs), product), x.rank() - 1, outputs);
    }
    boolean flipped = random.nextBoolean();
    String matrix = flipped ? weights(scale, outputs, x.last()) : weights(scale, x.last(), outputs);
    return new Rows(
        g.op(
            "Gemm",
            x.name(),
            matrix,
            weights(1, outputs),
            with("transB", flipped ? 1 : 0),
            with("alpha", oneOf(1f, 1f, 0.7f)),
            with("beta", oneOf(1f, 1f, -0.5f))),
        outputs);
  }

  Rows activation(Rows x) {
    String in = x.name();
    return x.as(
        switch (random.nextInt(7)) {
          case 0 -> g.op(oneOf("LeakyRelu", "Elu", "Selu", "HardSigmoid"), in, with("alpha", 0.3f));
          case 1 -> g.op("Clip", in, oneOf("", g.number(0), g.number(-0.5)), g.number(0.8));
          case 2 -> g.op(opset < 20 ? "Softsign" : oneOf("Gelu", "Mish", "HardSwish", "Celu"), in);
          case 3 -> g.op(oneOf("Sqrt", "Log", "Reciprocal"), g.op("Exp", g.op("Cos", in)));
          case 4 ->
              g.op("Pow", g.op("Exp", g.op("Sin", in)), g.number(oneOf(2., 3., .5, -.5, -1., 1.3)));
          default -> g.op(oneOf("Relu", "Tanh", "Sigmoid", "Softplus", "Erf", "Neg", "Abs"), in);
        });
  }

  /** Writes an activation or a norm out, or something that only looks like one. */
  private Rows decomposedActivation(Rows x) {
    String in = x.name();
    String one = g.number(oneOf(1., 1., 1., 1.2));
    String other = oneOf(in, in, in, g.op("Abs", in));
    String gate =
        switch (random.nextInt(5)) {
          case 0 -> g.op("Sigmoid", g.op("Mul", other, one));
          case 1 -> g.op("Tanh", g.op("Softplus", other));
          case 2 ->
              g.op("Add", one, g.op("Erf", g.op("Div", other, g.number(oneOf(Math.sqrt(2), 2.)))));
          case 3 -> g.op("Div", one, g.op("Add", g.op("Exp", g.op("Neg", other)), one));
          default -> {
            int axis = 1 + random.nextInt(x.rank() - 1);
            String reduction = oneOf("ReduceMean", "ReduceMean", "ReduceSum");
            in = random.nextBoolean() ? in : g.op("Sub", in, reduce(reduction, other, axis));
            String spread = reduce(oneOf(reduction, "ReduceMean"), g.op("Mul", in, in), axis);
            yield g.op("Reciprocal", g.op("Sqrt", g.op("Add", spread, g.number(0.05))));
          }
        };
    String factor = oneOf(g.number(0.5), constant(x));
    return x.as(
        random.nextBoolean()
            ? g.op("Mul", g.op("Mul", factor, in), gate)
            : g.op("Mul", g.op("Mul", gate, in), factor));
  }

  private Rows norm(Rows x, int axis) {
    var epsilon = with("epsilon", 0.05f);
    long channels = x.dim(1);
    String scale = weights(1, channels);
    if (opset >= 17 && random.nextInt(3) > 0) {
      long[] dims = x.dims().stream().skip(axis - 1L).mapToLong(size -> size).toArray();
      String gain = weights(1, dims);
      return x.as(
          opset >= 23 && random.nextBoolean()
              ? g.op("RMSNormalization", x.name(), gain, with("axis", axis), epsilon)
              : g.op(
                  "LayerNormalization",
                  x.name(),
                  gain,
                  weights(1, dims),
                  with("axis", axis),
                  epsilon));
    }
    if (x.rank() > 2 && random.nextBoolean()) {
      return x.as(g.op("InstanceNormalization", x.name(), scale, weights(1, channels), epsilon));
    }
    String variance = g.op("Exp", weights(0.5, channels));
    return x.as(
        g.op(
            "BatchNormalization",
            x.name(),
            scale,
            weights(1, channels),
            weights(1, channels),
            variance));
  }

  private Rows slice(Rows x, int axis) {
    int size = x.dim(axis);
    int from = random.nextInt(size);
    int step = oneOf(1, 1, 2, -1, -3);
    int count = 1 + random.nextInt(Math.ceilDiv(step > 0 ? size - from : from + 1, Math.abs(step)));
    long end = from + (long) count * step;
    String starts = g.integers(oneOf(from, from - size));
    String ends = g.integers(end < 0 ? Long.MIN_VALUE : end);
    String axes = g.integers(oneOf(axis, axis - x.rank()));
    return x.as(g.op("Slice", x.name(), starts, ends, axes, g.integers(step)), axis, count);
  }

  Rows reshaped(Rows x) {
    if (x.rank() == 3) {
      String swapped = g.op("Transpose", x.name(), with("perm", new long[] {0, 2, 1}));
      return new Rows(swapped, x.dim(2), x.dim(1));
    }
    int groups = x.size() % 3 == 0 ? 3 : x.size() % 2 == 0 ? 2 : 1;
    if (random.nextBoolean()) {
      return new Rows(reshape(x.name(), groups, x.size() / groups), groups, x.size() / groups);
    }
    // Through a layout in which the batch is neither first nor an axis of its own.
    String across =
        g.op(
            "Transpose",
            reshape(x.name(), groups, x.size() / groups),
            with("perm", new long[] {1, 0, 2}));
    Rows merged =
        new Rows(g.op("Reshape", across, g.integers(-1, x.size() / groups)), x.size() / groups);
    String apart = g.op("Reshape", dense(merged, 4).name(), g.integers(groups, -1, 4));
    return new Rows(g.op("Transpose", apart, with("perm", new long[] {1, 0, 2})), groups, 4);
  }

  private Rows copied(Rows x, int axis) {
    int size = x.dim(axis);
    String in = x.name();
    return switch (random.nextInt(6)) {
      case 0 -> {
        long[] picks = random.longs(1 + random.nextInt(8), -size, size).toArray();
        yield x.as(g.op("Gather", in, g.integers(picks), with("axis", axis)), axis, picks.length);
      }
      case 1 -> {
        long[] repeats = LongStream.range(0, x.rank()).map(i -> i == axis ? 2 : 1).toArray();
        yield x.as(g.op("Tile", in, g.integers(repeats)), axis, 2L * size);
      }
      case 2 -> {
        long[] pads = new long[2 * x.rank()];
        pads[axis] = 1;
        pads[x.rank() + axis] = 2;
        yield x.as(g.op("Pad", in, g.integers(pads), g.number(0.25)), axis, size + 3L);
      }
      case 3 -> x.as(g.op("Concat", in, matchShape(x), with("axis", axis)), axis, 2L * size);
      case 4 -> {
        var exclusive = with("exclusive", random.nextInt(2));
        var reverse = with("reverse", random.nextInt(2));
        yield x.as(g.op("Tanh", g.op("CumSum", in, g.integer(axis), exclusive, reverse)));
      }
      default -> {
        if (size % 2 != 0) {
          yield x;
        }
        List<String> halves =
            opset < 18
                ? g.op(2, "Split", in, with("axis", axis))
                : g.op(2, "Split", in, with("axis", axis), with("num_outputs", 2));
        yield x.as(g.op("Mul", halves.get(0), g.op("Sigmoid", halves.get(1))), axis, size / 2);
      }
    };
  }

  private Rows reduced(Rows x, int axis) {
    String kind = oneOf("Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp");
    return x.as(g.op("Softsign", reduce("Reduce" + kind, x.name(), axis)), axis, 1);
  }

  private Rows attention(Rows x) {
    if (x.rank() != 3 || x.size() * x.dim(1) > 1000) {
      return reshaped(x);
    }
    String keys =
        g.op("Transpose", g.op("Tanh", matchShape(x)), with("perm", new long[] {0, 2, 1}));
    String scores = g.op("Softmax", g.op("MatMul", g.op("Tanh", x.name()), keys), with("axis", 2));
    return x.as(
        opset < 12
            ? g.op("MatMul", scores, x.name())
            : g.op("Einsum", scores, x.name(), with("equation", "...qk,...kd->...qd")));
  }

  private Rows fourierFeatures() {
    Rows picked =
        slice(pool.stream().filter(x -> x.name().equals("sample")).findFirst().orElseThrow(), 1);
    String column = reshape(g.op("Mul", picked.name(), g.number(oneOf(1., 2.5))), picked.size(), 1);
    return new Rows(g.op("Cos", g.op("Mul", column, weights(1, 16))), picked.size(), 16);
  }

  private Rows integerArithmetic() {
    String shifted = g.op("Sub", "timestep", g.integer(random.nextInt(100)));
    String divisor = g.integer(oneOf(-7, -2, 3, 7));
    String quotient = g.op("Div", shifted, g.op("Mul", divisor, g.integer(4)));
    String rest = g.op("Mod", shifted, divisor, with("fmod", random.nextInt(2)));
    String index =
        g.op("Where", g.op(oneOf("Less", "Greater", "Equal"), rest, quotient), rest, quotient);
    return new Rows(g.op("Gather", weights(1, 13, 5), index), 5);
  }

  private String reduce(String operator, String input, int axis) {
    boolean asInput = opset >= (operator.equals("ReduceSum") ? 13 : 18);
    return g.op(operator, input, asInput ? g.integers(axis) : with("axes", new long[] {axis}));
  }

  Rows concat(Rows a, Rows b) {
    String joined =
        g.op("Concat", g.op("Flatten", a.name()), g.op("Flatten", b.name()), with("axis", -1));
    return new Rows(joined, (long) a.size() + b.size());
  }

  /** Returns another tensor of the pool, brought to the same shape. */
  String matchShape(Rows x) {
    Rows other = chooseRandom();
    Rows flat = new Rows(g.op("Flatten", other.name()), other.size());
    String sized = flat.size() == x.size() ? flat.name() : dense(flat, x.size()).name();
    return reshape(sized, x.dims().stream().mapToLong(size -> size).toArray());
  }

  String reshape(String input, long... dims) {
    String batch =
        switch (random.nextInt(4)) {
          case 0 -> g.integers(-1);
          case 1 -> g.integers(0);
          case 2 -> g.integers(rows);
          default -> g.op("Gather", g.op("Shape", "sample"), g.integers(0));
        };
    return g.op("Reshape", input, g.op("Concat", batch, g.integers(dims), with("axis", 0)));
  }

  String constant(Rows x) {
    return weights(
        1, x.dims().stream().mapToLong(size -> random.nextBoolean() ? size : 1).toArray());
  }

  String weights(double scale, long... dims) {
    float[] values = ModelInputs.gaussian(random, new Rows("", dims).size());
    for (int i = 0; i < values.length; i++) {
      values[i] *= (float) scale;
    }
    return g.floats(values, dims);
  }

  Rows chooseRandom() {
    return pool.get(random.nextBoolean() ? pool.size() - 1 : random.nextInt(pool.size()));
  }

  @SafeVarargs
  final <T> T oneOf(T... choices) {
    return choices[random.nextInt(choices.length)];
  }
}
