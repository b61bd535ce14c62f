package dev.backdrift.sampler.run;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.kernel.Categories;
import dev.backdrift.kernel.Categories.Logits;
import dev.backdrift.kernel.Kernel;
import dev.backdrift.sampler.data.Categorical;
import dev.backdrift.sampler.data.Classes;
import dev.backdrift.sampler.data.RowCodec;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The multinomial columns of a tile, and the network's wider rows. In the loop's state, a
 * categorical column is an unused slot, so that every Gaussian operation runs on it unchanged.
 */
public final class MultinomialState {
  /** A logit that no softmax can tell from minus infinity. */
  private static final float MIN_LOGIT = -1e4f;

  private final int width;
  private final int networkWidth;

  /** The positions of the numeric and the categorical columns, in the state. */
  public final int[] numericColumns;

  private final int[] classColumns;

  /** For each column of the state, where its values start in the network's row. */
  private final int[] offsets;

  private final int[] sizes;
  private final int[] missingLogits;
  private final int[] given;
  public final Categories categories;

  /** What the network reads in place of the state. */
  final MemorySegment input;

  MultinomialState(RowCodec codec, Kernel kernel, Arena arena, int capacity) {
    Categorical categorical = codec.categorical().orElseThrow();
    width = codec.userWidth();
    networkWidth = width + categorical.extraWidth();
    numericColumns = codec.listNumericIndices();
    classColumns = IntStream.range(0, width).filter(codec::isClassIndex).toArray();
    offsets = new int[width];
    List<Categories.Column> columns = new ArrayList<>();
    IntStream.Builder missing = IntStream.builder();
    for (int column = 0, offset = 0; column < width; column++) {
      offsets[column] = offset;
      Classes classes = codec.getClasses(column);
      if (classes != null) {
        columns.add(new Categories.Column(offset, classes.size()));
        if (classes.missingIndex() != Classes.NONE) {
          missing.add(offset + classes.missingIndex());
        }
      }
      offset += classes == null ? 1 : classes.size();
    }
    sizes = columns.stream().mapToInt(Categories.Column::classes).toArray();
    missingLogits = missing.build().toArray();
    given = new int[capacity * classColumns.length];
    input = ModelEvaluator.allocateMatrix(arena, capacity, networkWidth);
    var code = new Categories.OneHotInput(input, networkWidth, categorical.on(), categorical.off());
    categories = new Categories(kernel, arena, columns, code, capacity);
  }

  /** Copies the state's numbers to the network's input, and zeroes the unused slots. */
  void scatter(MemorySegment state, int rows) {
    for (int column : numericColumns) {
      for (long row = 0; row < rows; row++) {
        float value = state.getAtIndex(JAVA_FLOAT, row * width + column);
        input.setAtIndex(JAVA_FLOAT, row * networkWidth + offsets[column], value);
      }
    }
    for (int classColumn : classColumns) {
      for (int row = 0; row < rows; row++) {
        state.setAtIndex(JAVA_FLOAT, (long) row * width + classColumn, 0);
      }
    }
  }

  /** Takes the numbers' part of the network's output, and leaves the unused slots as they are. */
  void gather(MemorySegment output, MemorySegment prediction, int rows) {
    for (int column : numericColumns) {
      for (long row = 0; row < rows; row++) {
        float value = output.getAtIndex(JAVA_FLOAT, row * networkWidth + offsets[column]);
        prediction.setAtIndex(JAVA_FLOAT, row * width + column, value);
      }
    }
  }

  /** Generates the uniform numbers that the next transition consumes. */
  void drawUniforms(RowIndexRanges rows, long seed, long draw) {
    for (int range = 0; range < rows.rangeCount(); range++) {
      categories.drawUniforms(
          rows.start(range), rows.length(range), seed, draw, rows.firstRowIndex(range));
    }
  }

  /** Each cell that is not NaN in these rows takes that class, with this probability. */
  public void imposeClasses(MemorySegment values, int rows, double keepProbability) {
    categories.imposeKnownClasses(readClasses(values, rows), rows, keepProbability);
  }

  private int[] readClasses(MemorySegment values, int rows) {
    for (int row = 0, cell = 0; row < rows; row++) {
      for (int classColumn : classColumns) {
        float value = values.getAtIndex(JAVA_FLOAT, (long) row * width + classColumn);
        given[cell++] = Float.isNaN(value) ? Categories.UNKNOWN : (int) value;
      }
    }
    return given;
  }

  /** Writes each row's probability of its known cells keeping their classes between two levels. */
  public void computeLikelihoods(
      MemorySegment known,
      double[] probabilities,
      int rows,
      double from,
      double to,
      Logits logits) {
    Arrays.fill(probabilities, 0, rows, 1);
    categories.multiplyLikelihoods(readClasses(known, rows), probabilities, rows, from, to, logits);
  }

  /** Keeps an unknown cell from taking the class of a missing cell. */
  void forbidMissing(MemorySegment logits, int rows) {
    for (int logitIndex : missingLogits) {
      for (long row = 0; row < rows; row++) {
        logits.setAtIndex(JAVA_FLOAT, row * networkWidth + logitIndex, MIN_LOGIT);
      }
    }
  }

  /** Writes each cell's class into its slot. */
  public void writeClasses(MemorySegment state, int rows) {
    for (int row = 0; row < rows; row++) {
      for (int i = 0; i < classColumns.length; i++) {
        state.setAtIndex(
            JAVA_FLOAT,
            (long) row * width + classColumns[i],
            (float) categories.getClassIndex(row, i));
      }
    }
  }

  /**
   * Writes each cell's most probable clean class into its slot of an estimate. The logits leave out
   * the evidence of the cell's own class, which the draw multiplies in.
   */
  void writeMostProbableClasses(
      MemorySegment logits, double alphaBar, MemorySegment estimate, int rows) {
    for (int i = 0; i < classColumns.length; i++) {
      double evidence = StrictMath.log1p(alphaBar * sizes[i] / (1 - alphaBar));
      for (int row = 0; row < rows; row++) {
        long start = (long) row * networkWidth + offsets[classColumns[i]];
        int best = categories.getClassIndex(row, i);
        double maxLogit = logits.getAtIndex(JAVA_FLOAT, start + best) + evidence;
        for (int k = 0; k < sizes[i]; k++) {
          if (logits.getAtIndex(JAVA_FLOAT, start + k) > maxLogit) {
            best = k;
            maxLogit = logits.getAtIndex(JAVA_FLOAT, start + k);
          }
        }
        estimate.setAtIndex(JAVA_FLOAT, (long) row * width + classColumns[i], (float) best);
      }
    }
  }
}
