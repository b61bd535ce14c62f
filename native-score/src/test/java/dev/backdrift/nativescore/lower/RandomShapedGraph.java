package dev.backdrift.nativescore.lower;

import static dev.backdrift.nativescore.lower.GraphBuilder.FLOAT;
import static dev.backdrift.nativescore.lower.GraphBuilder.INT64;
import static dev.backdrift.nativescore.lower.GraphBuilder.with;

import dev.backdrift.nativescore.onnx.Wire;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.LongStream;

/** Draws a sound denoiser of convolutions, resampling and attention, among all other operators. */
final class RandomShapedGraph extends RandomGraph {
  private static final int MAX_SIZE = 20_000;

  private RandomShapedGraph(long seed) {
    super(~seed);
  }

  static Wire.Model of(long seed) {
    return new RandomShapedGraph(seed).draw();
  }

  private Wire.Model draw() {
    long[] dims =
        random.nextInt(3) == 0
            ? new long[] {oneOf(1, 3, 17), oneOf(4, 9, 70, 130)}
            : new long[] {oneOf(1, 2, 3), oneOf(1, 4, 7, 12, 16), oneOf(4, 5, 12, 16)};
    long[] declared = LongStream.concat(LongStream.of(rows), Arrays.stream(dims)).toArray();
    g.input("sample", FLOAT, declared)
        .input("timestep", INT64, rows)
        .input("guide", FLOAT, declared);
    Rows sample = new Rows("sample", dims);
    pool.add(new Rows("guide", dims));
    pool.add(sample);
    pool.add(convolved(sample));
    for (int count = 2 + random.nextInt(9); count > 0; count--) {
      Rows x = random.nextInt(4) > 0 ? pool.getLast() : chooseRandom();
      Rows next = x.rank() == 2 ? x : shapedStep(x);
      if (next.size() <= MAX_SIZE && next.rank() > 2) {
        pool.add(next);
      }
    }
    // Every value of the last tensor reaches the output.
    Rows last = concat(pool.getLast(), chooseRandom());
    return g.build(
        g.op("Add", "sample", reshape(dense(dense(last, 3), sample.size()).name(), dims)));
  }

  private Rows shapedStep(Rows x) {
    return switch (random.nextInt(20)) {
      case 0, 1, 2, 3 -> convolved(x);
      case 4, 5 -> transposedConvolution(x);
      case 6 -> pooled(x);
      case 7 -> resized(x);
      case 8 -> random.nextBoolean() ? padded(x) : convolved(padded(x));
      case 9, 10 -> groupNorm(x);
      case 11, 12, 13 -> attended(x);
      case 14 -> reshaped(x);
      case 15 -> x.as(g.op("Add", g.op("Mul", x.name(), film(x)), film(x)));
      default -> step(x);
    };
  }

  /** Returns another tensor of the same shape, or else a function of this one. */
  @Override
  String matchShape(Rows x) {
    List<Rows> same = pool.stream().filter(other -> other.dims().equals(x.dims())).toList();
    return g.op("Cos", same.isEmpty() ? x.name() : same.get(random.nextInt(same.size())).name());
  }

  @Override
  Rows reshaped(Rows x) {
    if (x.rank() == 4 && x.dim(1) % 4 == 0 && random.nextBoolean()) {
      String spread =
          g.op("DepthToSpace", x.name(), with("blocksize", 2), with("mode", oneOf("DCR", "CRD")));
      return new Rows(spread, x.dim(1) / 4, 2L * x.dim(2), 2L * x.dim(3));
    }
    if (x.rank() == 4 && x.dim(2) % 2 == 0 && x.dim(3) % 2 == 0 && random.nextBoolean()) {
      return new Rows(
          g.op("SpaceToDepth", x.name(), with("blocksize", 2)),
          4L * x.dim(1),
          x.dim(2) / 2,
          x.dim(3) / 2);
    }
    List<Long> order = new ArrayList<>(LongStream.range(1, x.rank()).boxed().toList());
    Collections.shuffle(order, random);
    long[] perm =
        LongStream.concat(LongStream.of(0), order.stream().mapToLong(axis -> axis)).toArray();
    long[] dims = order.stream().mapToLong(axis -> x.dim(axis.intValue())).toArray();
    String moved = g.op("Transpose", x.name(), with("perm", perm));
    if (random.nextBoolean()) {
      dims = x.dims().stream().mapToLong(size -> size).toArray();
      moved = reshape(moved, dims);
    }
    return new Rows(moved, dims);
  }

  private Rows convolved(Rows x) {
    int rank = x.rank() - 2;
    int channels = x.dim(1);
    int groups =
        oneOf(1, 1, 1, channels, channels % 2 == 0 ? 2 : 1, channels % 4 == 0 ? channels / 2 : 1);
    int outputs = groups * (groups > 2 ? oneOf(1, 2) : oneOf(1, 4, 10, 16, 24, 33, 70));
    boolean plain = random.nextBoolean();
    boolean same = !plain && random.nextInt(4) == 0;
    long[] dims = new long[rank + 1];
    long[] weights = new long[rank + 2];
    long[] strides = new long[rank];
    long[] dilations = new long[rank];
    long[] pads = new long[2 * rank];
    dims[0] = weights[0] = outputs;
    weights[1] = channels / groups;
    long inputs = weights[1];
    for (int i = 0; i < rank; i++) {
      int size = x.dim(2 + i);
      weights[2 + i] = plain ? 3 : oneOf(1, 1, 2, 3, 3, 5);
      strides[i] = plain ? 1 : oneOf(1, 1, 2, 3);
      dilations[i] = plain || same ? 1 : oneOf(1, 1, 2);
      long reach = (weights[2 + i] - 1) * dilations[i] + 1;
      pads[i] = plain ? 1 : random.nextInt((int) Math.min(reach, 3));
      pads[rank + i] = Math.max(plain ? 1 : random.nextInt(2), reach - size - pads[i]);
      if (size + pads[i] <= dilations[i] || dilations[i] > size) {
        pads[i] = 0;
        pads[rank + i] = Math.max(0, reach - size);
      }
      dims[1 + i] =
          same
              ? Math.ceilDiv(size, strides[i])
              : (size + pads[i] + pads[rank + i] - reach) / strides[i] + 1;
      inputs *= weights[2 + i];
    }
    return new Rows(
        g.op(
            "Conv",
            x.name(),
            weights(1 / Math.sqrt((double) inputs), weights),
            oneOf("", weights(1, outputs)),
            with("group", groups),
            with("strides", strides),
            with("dilations", dilations),
            same ? with("auto_pad", oneOf("SAME_UPPER", "SAME_LOWER")) : with("pads", pads)),
        dims);
  }

  private Rows transposedConvolution(Rows x) {
    int rank = x.rank() - 2;
    int groups = oneOf(1, 1, x.dim(1), x.dim(1) % 2 == 0 ? 2 : 1);
    int each = groups > 2 ? 1 : oneOf(1, 5, 16);
    boolean tiles = random.nextInt(3) == 0;
    long[] dims = new long[rank + 1];
    long[] weights = new long[rank + 2];
    long[] strides = new long[rank];
    long[] dilations = new long[rank];
    long[] extra = new long[rank];
    long[] pads = new long[2 * rank];
    dims[0] = (long) groups * each;
    weights[0] = x.dim(1);
    weights[1] = each;
    for (int i = 0; i < rank; i++) {
      strides[i] = oneOf(1, 2, 2, 3);
      weights[2 + i] = tiles ? strides[i] : oneOf(3, 4);
      dilations[i] = tiles ? 1 : oneOf(1, 1, 2);
      pads[i] = tiles ? 0 : random.nextInt(2);
      pads[rank + i] = tiles ? 0 : random.nextInt(2);
      extra[i] = tiles ? 0 : random.nextLong(strides[i]);
      dims[1 + i] =
          (x.dim(2 + i) - 1) * strides[i]
              + (weights[2 + i] - 1) * dilations[i]
              + 1
              + extra[i]
              - pads[i]
              - pads[rank + i];
    }
    return new Rows(
        g.op(
            "ConvTranspose",
            x.name(),
            weights(Math.sqrt(0.5 * groups / x.dim(1)), weights),
            weights(1, dims[0]),
            with("group", groups),
            with("strides", strides),
            with("dilations", dilations),
            with("output_padding", extra),
            with("pads", pads)),
        dims);
  }

  private Rows pooled(Rows x) {
    int rank = x.rank() - 2;
    long[] dims = x.dims().stream().mapToLong(size -> size).toArray();
    if (random.nextInt(5) == 0) {
      return x.as(
          g.op("Sub", x.name(), g.op(oneOf("GlobalAveragePool", "GlobalMaxPool"), x.name())));
    }
    long[] kernel = new long[rank];
    long[] strides = new long[rank];
    long[] pads = new long[2 * rank];
    for (int i = 0; i < rank; i++) {
      kernel[i] = Math.min(dims[1 + i], oneOf(1, 2, 3));
      strides[i] = oneOf(1, 2);
      pads[i] = pads[rank + i] = random.nextLong(kernel[i] / 2 + 1);
      dims[1 + i] = (dims[1 + i] + 2 * pads[i] - kernel[i]) / strides[i] + 1;
    }
    boolean largest = random.nextBoolean();
    return new Rows(
        g.op(
            largest ? "MaxPool" : "AveragePool",
            x.name(),
            with("kernel_shape", kernel),
            with("strides", strides),
            with("pads", pads),
            largest ? with("ceil_mode", 0) : with("count_include_pad", random.nextInt(2))),
        dims);
  }

  private Rows resized(Rows x) {
    long[] dims = x.dims().stream().mapToLong(size -> size).toArray();
    float[] scales = new float[x.rank()];
    Arrays.fill(scales, 1);
    String mode = x.rank() == 4 ? oneOf("nearest", "nearest", "linear", "cubic") : "nearest";
    for (int axis = 2; axis < x.rank(); axis++) {
      scales[axis] = x.dim(axis) > 3 ? oneOf(2f, 2f, 1.5f, 0.5f) : 2;
      dims[axis - 1] = (long) (scales[axis] * x.dim(axis));
    }
    return new Rows(
        g.op(
            "Resize",
            x.name(),
            opset < 13 ? g.floats(new float[0], 0) : "",
            g.floats(scales, scales.length),
            with("mode", mode),
            with("nearest_mode", oneOf("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")),
            with(
                "coordinate_transformation_mode",
                oneOf("asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"))),
        dims);
  }

  private Rows padded(Rows x) {
    String mode = oneOf("constant", "reflect", "edge", opset >= 19 ? "wrap" : "constant");
    long[] dims = x.dims().stream().mapToLong(size -> size).toArray();
    long[] pads = new long[2 * x.rank()];
    for (int axis = mode.equals("constant") ? oneOf(1, 2) : 2; axis < x.rank(); axis++) {
      pads[axis] = random.nextInt(Math.min(3, x.dim(axis)));
      pads[x.rank() + axis] = random.nextInt(Math.min(3, x.dim(axis)));
      dims[axis - 1] += pads[axis] + pads[x.rank() + axis];
    }
    return new Rows(g.op("Pad", x.name(), g.integers(pads), with("mode", mode)), dims);
  }

  /** As exporters spell it. */
  private Rows groupNorm(Rows x) {
    int groups = oneOf(1, x.dim(1), x.dim(1) % 2 == 0 ? 2 : 1, x.dim(1) % 8 == 0 ? 8 : 1);
    String norm =
        g.op(
            "InstanceNormalization",
            reshape(x.name(), groups, x.size() / groups),
            weights(1, groups),
            weights(1, groups),
            with("epsilon", 0.05f));
    String back = reshape(norm, x.dims().stream().mapToLong(size -> size).toArray());
    return activation(x.as(g.op("Add", g.op("Mul", back, constant(x)), film(x))));
  }

  /** Returns a number for each channel, from the time or from the guide. */
  private String film(Rows x) {
    String time = g.op("Sin", g.op("Cast", reshape("timestep", 1), with("to", FLOAT)));
    Rows guide = new Rows(g.op("Flatten", "guide"), pool.getFirst().size());
    Rows context = oneOf(new Rows(time, 1), guide, concat(new Rows(time, 1), guide));
    long[] dims = new long[x.rank() - 1];
    Arrays.fill(dims, 1);
    dims[0] = x.dim(1);
    return reshape(g.op("Tanh", dense(activation(context), x.dim(1)).name()), dims);
  }

  private Rows attended(Rows x) {
    Rows from = tokens(x);
    Rows to = random.nextBoolean() ? from : tokens(chooseRandom());
    int queries = from.dim(1);
    int keys = to.dim(1);
    if (queries * keys > 5 * MAX_SIZE) {
      return x;
    }
    int heads = oneOf(1, 2, 4);
    int shared = oneOf(heads, heads, 1);
    int depth = oneOf(1, 3, 8, 20, 100);
    int width = oneOf(depth, depth, 5);
    String q = heads(from, heads, depth);
    String k = heads(to, shared, depth);
    String v = heads(to, shared, width);
    boolean[] allowed = new boolean[queries * keys];
    for (int i = 0; i < allowed.length; i++) {
      allowed[i] = i % keys == i / keys % keys || random.nextBoolean();
    }
    String mask = g.bools(allowed, queries, keys);
    String mixed;
    if (opset >= 23 && random.nextBoolean()) {
      mixed = g.op("Attention", q, k, v, oneOf("", mask, weights(1, queries, keys)));
    } else {
      String flipped = g.op("Transpose", k, with("perm", new long[] {0, 1, 3, 2}));
      if (random.nextInt(4) == 0) {
        mixed = g.op("MatMul", q, g.op("MatMul", g.op("Softmax", flipped, with("axis", 3)), v));
        mixed = g.op("Div", mixed, g.number(Math.sqrt(depth)));
      } else {
        String scores = g.op("Div", g.op("MatMul", q, flipped), g.number(Math.sqrt(depth)));
        for (int count = random.nextInt(3); count > 0; count--) {
          scores =
              switch (random.nextInt(3)) {
                case 0 -> g.op("Add", scores, weights(1, oneOf(1, heads), oneOf(1, queries), keys));
                case 1 ->
                    g.op("Where", mask, scores, g.number(oneOf(-1e4, Double.NEGATIVE_INFINITY)));
                default -> g.op("Mul", g.number(0.7), scores);
              };
        }
        mixed = g.op("MatMul", g.op("Softmax", scores, with("axis", 3)), v);
      }
    }
    String channelsFirst = g.op("Transpose", mixed, with("perm", new long[] {0, 1, 3, 2}));
    long[] dims = x.dims().stream().mapToLong(size -> size).toArray();
    dims[0] = (long) heads * width;
    if (random.nextBoolean()) {
      String merged =
          reshape(
              g.op("Transpose", mixed, with("perm", new long[] {0, 2, 1, 3})), queries, dims[0]);
      dims[0] = oneOf(3, 16);
      Rows projected = dense(new Rows(merged, queries, (long) heads * width), (int) dims[0]);
      channelsFirst = g.op("Transpose", projected.name(), with("perm", new long[] {0, 2, 1}));
    }
    return new Rows(reshape(channelsFirst, dims), dims);
  }

  private Rows tokens(Rows x) {
    int count = x.size() / x.dim(1);
    String flat = reshape(g.op("Tanh", x.name()), x.dim(1), count);
    return new Rows(g.op("Transpose", flat, with("perm", new long[] {0, 2, 1})), count, x.dim(1));
  }

  private String heads(Rows tokens, int heads, int depth) {
    String apart = reshape(dense(tokens, heads * depth).name(), tokens.dim(1), heads, depth);
    return g.op("Transpose", apart, with("perm", new long[] {0, 2, 1, 3}));
  }
}
