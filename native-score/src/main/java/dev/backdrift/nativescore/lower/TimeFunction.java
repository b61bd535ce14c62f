package dev.backdrift.nativescore.lower;

import static dev.backdrift.nativescore.data.Unsupported.refuse;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.data.MatrixView;
import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.Concat;
import dev.backdrift.nativescore.network.Dense;
import dev.backdrift.nativescore.network.Lookup;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Reduce;
import dev.backdrift.nativescore.network.Select;
import dev.backdrift.nativescore.network.Slice;
import dev.backdrift.nativescore.network.Source;
import dev.backdrift.nativescore.network.Stack;
import dev.backdrift.nativescore.network.Unary;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.rewrite.Graphs;
import dev.backdrift.nativescore.tensor.ConstantFunctions;
import dev.backdrift.nativescore.tensor.LoadBudget;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;

/**
 * Evaluates in Java, in double, a value that depends on nothing but the time. It copies its
 * constants, so it outlives the model's files. Immutable.
 */
final class TimeFunction implements Function<List<Double>, float[]> {
  /** Timesteps at the scales of flows, EDM's log sigma, and schedules of up to 1,000 levels. */
  private static final double[] TEST_TIMESTEPS = {-1.3, 0, 0.013, 0.37, 1, 3, 17, 99, 617.3, 999};

  /** Twice the float32 rounding error of a sinusoidal embedding at timestep 1,000. */
  private static final double TOLERANCE = 0x1p-12;

  /** Computes one element from the rows of the operation's inputs. */
  private interface Element {
    double compute(double[][] inputs, int position, int channel);
  }

  private interface Kernel {
    double[] compute(double[][] inputs, List<Double> time);
  }

  private record Step(Kernel kernel, List<Integer> inputIndices, boolean inDouble) {}

  private final List<Step> steps = new ArrayList<>();

  /**
   * Compiles a value, or refuses the model if an operation has no double implementation.
   *
   * @param doubleValues the values that the graph computes in double; the others are rounded
   */
  TimeFunction(Value output, Set<Value> doubleValues, LoadBudget budget) {
    Map<Value, Integer> indices = new HashMap<>();
    for (Value value : Graphs.sortTopologically(output)) {
      budget.charge(LoadBudget.NODE_COST + 4L * value.width());
      List<Integer> inputs = value.operation().inputs().stream().map(indices::get).toList();
      boolean inDouble = doubleValues.contains(value);
      indices.put(value, steps.size());
      steps.add(new Step(compileKernel(value, inDouble, budget), inputs, inDouble));
    }
  }

  @Override
  public float[] apply(List<Double> time) {
    double[] row = evaluate(time, true);
    float[] result = new float[row.length];
    for (int i = 0; i < row.length; i++) {
      result[i] = (float) row[i];
    }
    return result;
  }

  /**
   * Returns whether float32 throughout gives double's result at the test timesteps. The error of an
   * element near zero is relative to the largest element, or to 1 if that is less.
   */
  boolean agreesInFloat32() {
    for (double timestep : TEST_TIMESTEPS) {
      List<Double> time = Collections.nCopies(Integer.MAX_VALUE, timestep);
      double[] expected = evaluate(time, true);
      double[] actual = evaluate(time, false);
      double scale =
          Arrays.stream(expected).filter(Double::isFinite).map(Math::abs).max().orElse(0);
      for (int i = 0; i < expected.length; i++) {
        if (Double.compare(actual[i], expected[i]) != 0
            && !(Math.abs(actual[i] - expected[i])
                <= TOLERANCE * Math.max(Math.abs(expected[i]), Math.min(scale, 1)))) {
          return false;
        }
      }
    }
    return true;
  }

  private double[] evaluate(List<Double> time, boolean useDouble) {
    double[][] rows = new double[steps.size()][];
    for (int index = 0; index < rows.length; index++) {
      Step step = steps.get(index);
      double[][] inputs = step.inputIndices.stream().map(i -> rows[i]).toArray(double[][]::new);
      double[] row = step.kernel.compute(inputs, time);
      rows[index] =
          useDouble && step.inDouble ? row : Arrays.stream(row).map(x -> (float) x).toArray();
    }
    return rows[rows.length - 1];
  }

  private static Kernel compileKernel(Value value, boolean inDouble, LoadBudget budget) {
    int positions = value.positions();
    int channels = value.channels();
    if (value.operation() instanceof Source.OfTime source) {
      // The only double source is a per-step input.
      return inDouble && source.function() instanceof Source.StepInput(int index)
          ? (_, time) -> new double[] {time.get(index)}
          : (_, time) -> widen(source.function().apply(time));
    }
    if (value.operation() instanceof Stack) {
      return (inputs, _) -> Arrays.stream(inputs).flatMapToDouble(Arrays::stream).toArray();
    }
    Element element = compileElement(value, budget);
    return (inputs, _) -> {
      double[] row = new double[positions * channels];
      Arrays.setAll(row, i -> element.compute(inputs, i / channels, i % channels));
      return row;
    };
  }

  /** The result captures no {@link Value}, whose matrices may lie in the model's files. */
  private static Element compileElement(Value value, LoadBudget budget) {
    int channels = value.channels();
    List<Element> operands = new ArrayList<>();
    for (Value input : value.operation().inputs()) {
      operands.add(readOperand(input, operands.size()));
    }
    return switch (value.operation()) {
      case Source.Constant(Matrix matrix) -> {
        double[] values = copyMatrix(matrix, budget);
        yield (_, p, c) -> values[p * channels + c];
      }
      case Unary(var function, _, _, _) when ConstantFunctions.isFoldable(function) ->
          (in, p, c) -> ConstantFunctions.apply(function, in[0][p * channels + c]);
      case Binary(var function, _, _) ->
          (in, p, c) ->
              ConstantFunctions.apply(
                  function, operands.get(0).compute(in, p, c), operands.get(1).compute(in, p, c));
      case Select _ ->
          (in, p, c) ->
              operands.get(operands.get(0).compute(in, p, c) != 0 ? 1 : 2).compute(in, p, c);
      case Slice(_, int from, _) -> (in, p, c) -> operands.getFirst().compute(in, p, from + c);
      case Rearrange(_, AxisOffsets down, AxisOffsets across) ->
          (in, p, c) ->
              down.at(p) == AxisOffsets.GAP || across.at(c) == AxisOffsets.GAP
                  ? 0
                  : in[0][down.at(p) + across.at(c)];
      case Concat(List<Value> parts) -> {
        int[] widths = parts.stream().mapToInt(Value::channels).toArray();
        yield (in, p, c) -> {
          int part = 0;
          int channel = c;
          while (channel >= widths[part]) {
            channel -= widths[part++];
          }
          return operands.get(part).compute(in, p, channel);
        };
      }
      case Reduce(_, int width, boolean largest) ->
          (in, p, c) -> {
            int from = (p * channels + c) * width;
            return Arrays.stream(in[0], from, from + width)
                .reduce(largest ? Math::max : Double::sum)
                .orElseThrow();
          };
      case Dense dense -> {
        double[] weights = copyMatrix(dense.weights(), budget);
        double[] bias = copyMatrix(dense.bias(), budget);
        int depth = dense.weights().rows();
        budget.charge((long) value.width() * depth);
        yield (in, p, c) -> {
          double sum = 0;
          for (int i = 0; i < depth; i++) {
            sum += in[0][p * depth + i] * weights[i * channels + c];
          }
          return sum + bias[c];
        };
      }
      case Lookup(_, Matrix matrix, _) -> {
        double[] table = copyMatrix(matrix, budget);
        int rows = matrix.rows();
        yield (in, p, c) ->
            in[0][p] >= -rows && in[0][p] < rows
                ? table[Math.floorMod((int) in[0][p], rows) * channels + c]
                : Double.NaN;
      }
      default ->
          throw refuse(
              "an input is computed in double by %s, which has only a float32 implementation"
                  .formatted(value.operation() instanceof Unary unary ? unary.function() : value));
    };
  }

  /** Reads an input, of which one position or one channel is broadcast. */
  private static Element readOperand(Value input, int index) {
    int positionStride = input.positions() == 1 ? 0 : input.channels();
    int channelStride = input.channels() == 1 ? 0 : 1;
    return (in, p, c) -> in[index][p * positionStride + c * channelStride];
  }

  private static double[] copyMatrix(Matrix matrix, LoadBudget budget) {
    MatrixView grid = matrix.grid();
    AxisOffsets offsets = grid.rows().then(grid.columns());
    budget.charge(4L * offsets.size());
    return Arrays.stream(offsets.offsets(0, offsets.size()))
        .mapToDouble(offset -> offset == AxisOffsets.GAP ? 0 : grid.buffer().get(offset))
        .toArray();
  }

  private static double[] widen(float[] values) {
    double[] widened = new double[values.length];
    Arrays.setAll(widened, i -> values[i]);
    return widened;
  }
}
