package dev.backdrift.nativescore.tensor;

import static dev.backdrift.nativescore.data.Unsupported.BATCH_SIZE;
import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireAtMost;
import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.DIV;
import static dev.backdrift.nativescore.network.BinaryFunction.MAX;
import static dev.backdrift.nativescore.network.BinaryFunction.MIN;
import static dev.backdrift.nativescore.network.BinaryFunction.SUB;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.data.MatrixView;
import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.data.TypedBuffer;
import dev.backdrift.nativescore.network.BinaryFunction;
import dev.backdrift.nativescore.network.UnaryFunction;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Tensor elements that are constant at load time. Each is {@code number + slope * rows}, so that it
 * can be a size that grows with the batch. Folds take constant tensors of one size, and work a
 * block at a time.
 */
@SuppressWarnings("ArrayRecordComponent")
record ConstantTensor(TypedBuffer buffer, double @Nullable [] slopes) implements Tensor.Content {
  private static final int BLOCK_SIZE = 4096;

  /** Computes the results from index {@code from} on. */
  private interface BlockFunction {
    double[] compute(int from, int count);
  }

  static ConstantTensor of(double[] numbers, double[] slopes) {
    boolean grows = Arrays.stream(slopes).anyMatch(slope -> slope != 0);
    return new ConstantTensor(TypedBuffer.of(numbers), grows ? slopes : null);
  }

  /** Returns elements, which must be the same for any batch. */
  double[] read(AxisOffsets view, int from, int count) {
    double[] values = new double[count];
    if (buffer.type() == TensorType.FLOAT) {
      float[] floats = toRow(view).read(0, 1, from, count);
      for (int i = 0; i < count; i++) {
        values[i] = floats[i];
      }
      return values;
    }
    int[] offsets = view.offsets(from, count);
    for (int i = 0; i < count; i++) {
      SymbolicSize size = at(offsets[i]);
      require(!size.dependsOnBatch(), BATCH_SIZE);
      values[i] = size.offset();
    }
    return values;
  }

  SymbolicSize at(int offset) {
    return offset == AxisOffsets.GAP
        ? new SymbolicSize(0, 0)
        : new SymbolicSize(buffer.get(offset), slopes == null ? 0 : slopes[offset]);
  }

  IntegerRange range(AxisOffsets given) {
    AxisOffsets view = given.removeBroadcasts()[0];
    double low = Double.POSITIVE_INFINITY;
    double high = Double.NEGATIVE_INFINITY;
    boolean exact = true;
    for (int from = 0; from < view.size(); from += BLOCK_SIZE) {
      for (double number : read(view, from, Math.min(BLOCK_SIZE, view.size() - from))) {
        low = Math.min(low, number);
        high = Math.max(high, number);
        exact &= (float) number == number && Math.abs(number) < 0x1p53;
      }
    }
    return new IntegerRange(low, high, exact);
  }

  /** Applies a function, or with none only converts. */
  static ConstantTensor map(Tensor x, @Nullable UnaryFunction function, TensorType type) {
    return computeBlocks(
        Arrays.asList("map", function),
        List.of(x),
        x.shape().size(),
        type,
        (from, count) -> {
          double[] values = readBlock(x, from, count);
          for (int i = 0; function != null && i < count; i++) {
            values[i] = ConstantFunctions.apply(function, values[i]);
          }
          return values;
        });
  }

  /** Combines pairs of numbers of one type, into numbers of another. */
  static ConstantTensor combine(
      Tensor left, BinaryFunction function, Tensor right, TensorType type) {
    List<Tensor> operands = List.of(left, right);
    boolean integral = left.type().isIntegral();
    int size = left.shape().size();
    if (hasSlopes(operands)) {
      return computeSizes(
          left.budget(),
          size,
          i -> {
            SymbolicSize a = left.symbolicElement(i);
            SymbolicSize b = right.symbolicElement(i);
            return a.dependsOnBatch() || b.dependsOnBatch()
                ? a.apply(function, b)
                : new SymbolicSize(
                    type.convert(fold(function, a.offset(), b.offset(), integral, type)), 0);
          });
    }
    return computeBlocks(
        List.of("combine", function, integral),
        operands,
        size,
        type,
        (from, count) -> {
          double[] values = readBlock(left, from, count);
          double[] others = readBlock(right, from, count);
          for (int i = 0; i < count; i++) {
            values[i] = fold(function, values[i], others[i], integral, type);
          }
          return values;
        });
  }

  /** Folds each group of elements. */
  static ConstantTensor reduce(Tensor x, BinaryFunction function, int run) {
    TensorType type = x.type();
    x.budget().charge(x.shape().size() / 4);
    return computeBlocks(
        List.of("reduce", function, run),
        List.of(x),
        x.shape().size() / run,
        type,
        (from, count) -> {
          double[] totals = new double[count];
          for (int done = 0, all = count * run; done < all; done += BLOCK_SIZE) {
            double[] values = readBlock(x, from * run + done, Math.min(BLOCK_SIZE, all - done));
            for (int i = 0; i < values.length; i++) {
              int at = (done + i) / run;
              totals[at] =
                  (done + i) % run == 0
                      ? values[i]
                      : fold(function, totals[at], values[i], type.isIntegral(), type);
            }
          }
          return totals;
        });
  }

  /** Chooses by the first of three tensors between the other two. */
  static ConstantTensor select(List<Tensor> operands) {
    Tensor test = operands.get(0);
    int size = test.shape().size();
    if (hasSlopes(operands)) {
      return computeSizes(
          test.budget(),
          size,
          i -> operands.get(readBlock(test, i, 1)[0] != 0 ? 1 : 2).symbolicElement(i));
    }
    return computeBlocks(
        List.of("select"),
        operands,
        size,
        operands.get(1).type(),
        (from, count) -> {
          double[] values = readBlock(test, from, count);
          double[] trueValues = readBlock(operands.get(1), from, count);
          double[] falseValues = readBlock(operands.get(2), from, count);
          for (int i = 0; i < count; i++) {
            values[i] = values[i] != 0 ? trueValues[i] : falseValues[i];
          }
          return values;
        });
  }

  /** Returns all elements of each tensor in turn. */
  static ConstantTensor concat(List<Tensor> parts, int total) {
    Tensor first = parts.getFirst();
    if (hasSlopes(parts)) {
      Iterator<SymbolicSize> sizes =
          parts.stream()
              .flatMap(
                  part -> IntStream.range(0, part.shape().size()).mapToObj(part::symbolicElement))
              .iterator();
      return computeSizes(first.budget(), total, _ -> sizes.next());
    }
    return store(
        List.of("join"),
        parts,
        total,
        first.type(),
        all -> {
          long next = 0;
          for (Tensor part : parts) {
            int size = part.shape().size();
            for (int from = 0; from < size; from += BLOCK_SIZE) {
              int count = Math.min(BLOCK_SIZE, size - from);
              all.write(next + from, readBlock(part, from, count), count);
            }
            next += size;
          }
        });
  }

  private static boolean hasSlopes(List<Tensor> operands) {
    return operands.stream().anyMatch(operand -> operand.constantData().slopes != null);
  }

  private static double[] readBlock(Tensor tensor, int from, int count) {
    return tensor.constantData().read(tensor.offsets(), from, count);
  }

  private static ConstantTensor computeSizes(
      LoadBudget budget, int count, IntFunction<SymbolicSize> generator) {
    budget.charge((long) LoadBudget.NODE_COST * count);
    double[] numbers = new double[count];
    double[] slopes = new double[count];
    for (int i = 0; i < count; i++) {
      SymbolicSize size = generator.apply(i);
      numbers[i] = size.offset();
      slopes[i] = size.slope();
    }
    return of(numbers, slopes);
  }

  private static double fold(
      BinaryFunction function, double a, double b, boolean integral, TensorType type) {
    double result = ConstantFunctions.apply(function, a, b);
    if (!integral || function == MIN || function == MAX || type == TensorType.BOOL) {
      return result;
    }
    // The end of a slice is often the largest integer, and stays beyond any size when it is moved.
    boolean isSentinel = (function == ADD || function == SUB) && Math.abs(result) >= 0x1p62;
    require(function != DIV || (long) b != 0, "integer division by zero");
    double magnitude = Math.max(Math.abs(result), Math.max(Math.abs(a), Math.abs(b)));
    requireAtMost("the magnitude of folded integers", isSentinel ? 0 : magnitude, (1L << 53) - 1);
    long quotient = function == DIV ? (long) a / (long) b : 0;
    return function == DIV ? (double) quotient : result;
  }

  private static ConstantTensor computeBlocks(
      List<?> operation, List<Tensor> operands, int size, TensorType type, BlockFunction blocks) {
    return store(
        operation,
        operands,
        size,
        type,
        all -> {
          for (int from = 0; from < size; from += BLOCK_SIZE) {
            double[] values = blocks.compute(from, Math.min(BLOCK_SIZE, size - from));
            for (int i = 0; i < values.length; i++) {
              values[i] = type.convert(values[i]);
            }
            all.write(from, values, values.length);
          }
        });
  }

  private static ConstantTensor store(
      List<?> operation,
      List<Tensor> operands,
      int size,
      TensorType type,
      Consumer<TypedBuffer> writer) {
    LoadBudget budget = operands.getFirst().budget();
    budget.charge(size);
    List<MatrixView> rows =
        operands.stream().map(x -> x.constantData().toRow(x.offsets())).toList();
    boolean floats = type == TensorType.FLOAT || type.bytes() < Float.BYTES;
    // A fold that reads only slices or broadcasts may differ for each shape, so it is not kept.
    boolean readsWholeWeights =
        rows.stream()
            .anyMatch(row ->
                row.columns().size() > BLOCK_SIZE && row.columns().size() == row.buffer().count());
    List<MatrixView> key = readsWholeWeights ? rows : List.of();
    return new ConstantTensor(
        budget.pool().fold(List.of(operation, type), key, floats, size, writer), null);
  }

  private MatrixView toRow(AxisOffsets view) {
    return new MatrixView(buffer, AxisOffsets.UNIT, view);
  }
}
