package dev.backdrift.nativescore.weights;

import static dev.backdrift.nativescore.data.Unsupported.require;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.data.TypedBuffer;
import dev.backdrift.nativescore.network.Matrix;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A layer in 16-bit integers: its weights as pairs, its bias, a scale for each column, and a factor
 * for each input.
 *
 * <p>No sum can overflow. The engine scales each input vector to the norm {@link #INPUT_NORM}, each
 * run of a column that one sum takes has at most {@link #WEIGHT_NORM}, rounding adds at most 23 to
 * either, and by Cauchy and Schwarz a sum is at most the product of the two, which is under 2^31.
 */
public record Int16Panels(Float32Panels floats, int taps, @Nullable Matrix bias)
    implements PackedWeights {
  public static final float INPUT_NORM = 32_700;

  /** Beyond this many inputs, their norm in float32 could be too far off. */
  public static final int MAX_DEPTH = 1 << 16;

  static final float WEIGHT_NORM = 65_500;

  /** The inputs in one sum: twice the engine's {@code SLAB}. */
  private static final int RUN = 2048;

  /** Inputs whose weights are within this factor of the median's are not balanced. */
  private static final double BALANCE_THRESHOLD = 4;

  private static final float ROUNDER = 0x1.8p23f;

  @Override
  public Key toKey() {
    return new Key(
        floats.toKey(),
        List.of(taps, bias == null ? "no bias" : bias.grid().toKey()),
        WeightFormat.INT16);
  }

  /** Returns the inputs of one tap and group. */
  public int depth() {
    return floats.depth() / taps;
  }

  public int pairs() {
    return Math.ceilDiv(depth(), 2);
  }

  /** Returns the words of the weights, after which the bias starts. */
  public long weightWords(Tier tier) {
    return columnWords(tier) * taps * pairs();
  }

  /** Returns the words of the bias, and again of the scales. */
  public long columnWords(Tier tier) {
    return floats.groups() * NativeMemory.roundUp(floats.width(), tier.lanes());
  }

  @Override
  public long countWords(Tier tier) {
    return weightWords(tier) + 2 * columnWords(tier) + (long) floats.groups() * depth();
  }

  @Override
  public void write(TypedBuffer memory, Tier tier) {
    if (bias != null) {
      new PackedConstant.Bias(bias, floats.groups())
          .write(memory.sliceFrom(weightWords(tier)), tier);
    }
    int padded = (int) NativeMemory.roundUp(floats.width(), tier.lanes());
    try (Arena arena = Arena.ofConfined()) {
      TypedBuffer all =
          new TypedBuffer(TensorType.FLOAT, NativeMemory.floats(floats.countWords(tier), arena));
      floats.write(all, tier);
      require(Float32Panels.isFinite(all), "it has weights that are not finite");
      for (int group = 0; group < floats.groups(); group++) {
        TypedBuffer own = all.sliceFrom((long) group * padded * floats.depth());
        float[] factors = balance(own, padded, tier.panel());
        memory.write(
            weightWords(tier) + 2 * columnWords(tier) + (long) group * depth(), factors, depth());
        for (int column = 0; column < padded; column += tier.panel()) {
          long first = (long) group * padded + column;
          int width = Math.min(tier.panel(), padded - column);
          TypedBuffer panel = own.sliceFrom((long) column * floats.depth());
          float[] gains = gains(panel, width, factors);
          round(panel, factors, gains, memory.sliceFrom(first * taps * pairs()).bytes());
          for (int i = 0; i < width; i++) {
            gains[i] = 1 / gains[i];
          }
          memory.write(weightWords(tier) + columnWords(tier) + first, gains, width);
        }
      }
    }
  }

  /**
   * An input whose weights are tiny is likely to be huge, and would cost the others their
   * precision. So each is multiplied by how far the norm of its weights lies outside the ordinary,
   * and they are divided.
   */
  private float[] balance(TypedBuffer group, int padded, int panel) {
    double[] squares = new double[floats.depth()];
    float[] row = new float[panel];
    for (int column = 0; column < padded; column += panel) {
      int width = Math.min(panel, padded - column);
      for (int input = 0; input < squares.length; input++) {
        group.read((long) column * squares.length + (long) input * width, row, 0, width);
        squares[input] = plusSquares(squares[input], row, width);
      }
    }
    for (int input = depth(); input < squares.length; input++) {
      squares[input % depth()] += squares[input];
    }
    double[] sorted = Arrays.copyOf(squares, depth());
    Arrays.sort(sorted);
    double median =
        sorted[sorted.length / 2] > 0 ? sorted[sorted.length / 2] : sorted[sorted.length - 1];
    float[] factors = new float[depth()];
    for (int input = 0; input < factors.length; input++) {
      double ratio =
          median > 0 ? Math.clamp(Math.sqrt(squares[input] / median), 0x1p-40, 0x1p40) : 1;
      factors[input] =
          (float) (ratio / Math.clamp(ratio, 1 / BALANCE_THRESHOLD, BALANCE_THRESHOLD));
    }
    return factors;
  }

  /** Takes four at a time, which every panel's width allows, so that the order is the same. */
  private static double plusSquares(double sum, float[] row, int width) {
    double total = sum;
    for (int i = 0; i < width; i += 4) {
      total += (square(row[i]) + square(row[i + 1])) + (square(row[i + 2]) + square(row[i + 3]));
    }
    return total;
  }

  private static double square(double x) {
    return x * x;
  }

  /** Returns the most by which each column may be multiplied. */
  private float[] gains(TypedBuffer panel, int width, float[] factors) {
    float[] row = new float[width];
    double[] run = new double[width];
    double[] norms = new double[width];
    double[] peaks = new double[width];
    for (int input = 0; input < floats.depth(); input++) {
      int own = input % depth();
      panel.read((long) input * width, row, 0, width);
      include(row, 1.0 / factors[own], run, peaks);
      for (int i = 0; (own + 1 == depth() || (own + 1) % RUN == 0) && i < width; i++) {
        norms[i] = Math.max(norms[i], run[i]);
        run[i] = 0;
      }
    }
    for (int i = 0; i < width; i++) {
      double gain =
          Math.min(WEIGHT_NORM / Math.sqrt(norms[i]), (Short.MAX_VALUE - 1) / Math.sqrt(peaks[i]));
      row[i] = (float) Math.min(gain, 0x1p80);
    }
    return row;
  }

  private static void include(float[] row, double factor, double[] sums, double[] peaks) {
    for (int i = 0; i < row.length; i++) {
      double square = square(row[i] * factor);
      sums[i] += square;
      peaks[i] = Math.max(peaks[i], square);
    }
  }

  private void round(TypedBuffer panel, float[] factors, float[] gains, MemorySegment to) {
    int width = gains.length;
    float[] row = new float[width];
    int[] words = new int[width];
    long next = 0;
    for (int input = 0; input < floats.depth(); input++) {
      int own = input % depth();
      panel.read((long) input * width, row, 0, width);
      pack(row, 1 / factors[own], gains, own % 2 * Short.SIZE, words);
      if (own % 2 == 1 || own + 1 == depth()) {
        MemorySegment.copy(words, 0, to, JAVA_INT, next++ * width * Integer.BYTES, width);
        Arrays.fill(words, 0);
      }
    }
  }

  private static void pack(float[] row, float factor, float[] gains, int shift, int[] words) {
    for (int i = 0; i < row.length; i++) {
      words[i] |= (Float.floatToRawIntBits(row[i] * factor * gains[i] + ROUNDER) & 0xffff) << shift;
    }
  }
}
