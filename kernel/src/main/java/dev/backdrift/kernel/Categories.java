package dev.backdrift.kernel;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The classes of a tile of rows under multinomial diffusion (Hoogeboom et al., 2021). At a level
 * {@code abar}, a cell has its clean class with that probability, and is otherwise uniform.
 *
 * <p>Every transition consumes the uniform numbers that {@link #drawUniforms} has generated, one
 * for each cell, and keeps the network's one-hot input up to date. Results have the same bits
 * however the rows are split into tiles, on every CPU and JVM. One thread at a time may use an
 * instance, and its kernel; calls allocate no more than the kernel's do.
 */
public final class Categories {
  /** Among known classes, this marks a cell that is not known. */
  public static final int UNKNOWN = -1;

  /** A class costs about as much scalar work as this many normal values. */
  private static final int WORK_PER_CLASS = 2;

  /**
   * One categorical column.
   *
   * @param offset where its values start, in a row of the network's input or output
   */
  public record Column(int offset, int classes) {}

  /**
   * The network's input: rows of {@code width} floats, of which this class writes those of the
   * categorical columns.
   *
   * @param on the value at a cell's class
   * @param off the value at each other class
   */
  public record OneHotInput(MemorySegment rows, int width, float on, float off) {}

  /**
   * The network's logits of the clean classes, laid out as its input is.
   *
   * @param unconditional the logits without the condition; null for no guidance
   */
  public record Logits(
      MemorySegment conditional, @Nullable MemorySegment unconditional, float guidance) {}

  private final Kernel kernel;
  private final Column[] columns;
  private final OneHotInput code;
  private final int capacity;
  private final int classesPerRow;
  private final MemorySegment table;
  private final int[] classes;
  private final int[] words;
  private final int[] selectedRows;
  private final boolean[] failed;

  /** Gives every cell class 0. Usable until the arena or the code's segment is closed. */
  public Categories(
      Kernel kernel, Arena arena, List<Column> columns, OneHotInput code, int capacity) {
    this.kernel = kernel;
    this.columns = columns.toArray(Column[]::new);
    this.code = code;
    this.capacity = capacity;
    int end = 0;
    for (Column column : columns) {
      if (column.offset < end || column.classes < 1) {
        throw new IllegalArgumentException(
            "column.offset must be at least %d and column.classes at least 1, got %s"
                .formatted(end, column));
      }
      Objects.checkFromIndexSize(column.offset, column.classes, code.width);
      end = column.offset + column.classes;
    }
    Kernel.checkSegment(code.rows, "code", 0, (long) capacity * code.width);
    classesPerRow = columns.stream().mapToInt(Column::classes).sum();
    int maxClassCount = columns.stream().mapToInt(Column::classes).max().orElse(0);
    table = arena.allocate(4L * Passes.MAX_LANES * (Passes.FIRST_LOGIT_ROW + maxClassCount), 64);
    classes = new int[Math.multiplyExact(capacity, columns.size())];
    words = new int[classes.length];
    selectedRows = new int[capacity];
    failed = new boolean[capacity];
    for (int row = 0; row < capacity; row++) {
      for (Column column : columns) {
        for (int k = 0; k < column.classes; k++) {
          writeCode(row, column.offset + k, k == 0 ? code.on : code.off);
        }
      }
    }
  }

  /** Returns a cell's class. */
  public int getClassIndex(int row, int column) {
    return classes[row * columns.length + Objects.checkIndex(column, columns.length)];
  }

  /**
   * Returns whether the last {@link #denoiseClasses} needed logits of this row that were not
   * finite.
   */
  public boolean hasFailed(int row) {
    return failed[row];
  }

  /**
   * Generates the uniform numbers of some rows of the tile, for the next transition. Each is a pure
   * function of the seed, the draw, the row index and the column, and independent of all normal
   * values.
   *
   * @param rowIndex the global index of the tile's row {@code first}; the others' follow it
   */
  public void drawUniforms(int first, int rows, long seed, long draw, long rowIndex) {
    Objects.checkFromIndexSize(first, rows, capacity);
    int count = rows * columns.length;
    Passes passes = kernel.selectPasses(count);
    for (int done = 0; done < count; ) {
      long position = rowIndex * columns.length + done;
      int index = (int) position & (Noise.UNIFORM_COUNT - 1);
      int n = Math.min(count - done, Noise.UNIFORM_COUNT - index);
      long generator = Long.divideUnsigned(position, Noise.UNIFORM_COUNT) * Noise.GENERATOR_COUNT;
      passes.seedGenerators(kernel.scratch, seed, ~draw, generator);
      long from = 4L * (Passes.STATES_OFFSET + index);
      MemorySegment.copy(
          kernel.scratch, JAVA_INT_UNALIGNED, from, words, first * columns.length + done, n);
      done += n;
    }
  }

  /** Returns the uniform number of a row's first cell, for a choice instead of a transition. */
  public float getRowUniform(int row) {
    return getUniform(row * columns.length);
  }

  /** Each cell keeps its class with this probability, and is otherwise uniform. */
  public void randomizeClasses(int rows, double keepProbability) {
    imposeKnownClasses(classes, rows, keepProbability);
  }

  /**
   * Each known cell takes its known class with this probability, and is otherwise uniform.
   *
   * @param known row by row, a class or {@link #UNKNOWN} for each column
   */
  public void imposeKnownClasses(int[] known, int rows, double keepProbability) {
    Objects.checkFromIndexSize(0, rows, capacity);
    for (int row = 0, cell = 0; row < rows; row++) {
      for (int column = 0; column < columns.length; column++, cell++) {
        if (known[cell] != UNKNOWN) {
          int classCount = columns[column].classes;
          double u = getUniform(cell);
          int next =
              u < 1 - keepProbability
                  ? (int) (u / (1 - keepProbability) * classCount)
                  : known[cell];
          setClass(row, column, Objects.checkIndex(next, classCount));
        }
      }
    }
  }

  /**
   * Moves from one level to a cleaner one, which is 1 at the end. With {@code alpha = from / to}
   * and p the softmax of the logits, a cell of class c among K goes to class k in proportion to
   *
   * <pre>(to p[k] + (1 - to) / K) (alpha [k = c] + (1 - alpha) / K)</pre>
   *
   * @return whether no row has {@link #hasFailed}
   */
  public boolean denoiseClasses(int rows, double from, double to, Logits logits) {
    checkArguments(rows, from, to, logits);
    Arrays.fill(failed, 0, rows, false);
    if (from == to) {
      return true;
    }
    double alpha = from / to;
    // For any logits, a cell changes class with at most this probability. Most cells of most steps
    // lie above it, and need no softmax.
    float maxMoveProbability = (float) ((1 - alpha) / (1 - from));
    Passes passes =
        kernel.selectPasses((long) (maxMoveProbability * WORK_PER_CLASS * rows * classesPerRow));
    int laneCount = passes.getLaneCount();
    boolean finite = true;
    for (int column = 0; column < columns.length; column++) {
      int classCount = columns[column].classes;
      float floor = (float) ((1 - to) / classCount);
      float currentClassWeight = (float) (alpha * classCount / (1 - alpha));
      int count = selectMovableRows(rows, column, maxMoveProbability);
      for (int first = 0; first < count; first += laneCount) {
        int cellCount = Math.min(laneCount, count - first);
        for (int lane = 0; lane < cellCount; lane++) {
          loadCell(selectedRows[first + lane], column, lane, laneCount, logits);
        }
        passes.sampleClasses(table, classCount, (float) to, floor, currentClassWeight);
        for (int lane = 0; lane < cellCount; lane++) {
          finite &= applyChoice(selectedRows[first + lane], column, readTable(lane));
        }
      }
    }
    return finite;
  }

  /**
   * Multiplies each row's entry of {@code probabilities} by the probability that {@link
   * #denoiseClasses}, given the same arguments, would leave all of its known cells in their current
   * classes. Logits that are not finite give NaN.
   *
   * @param known as for {@link #imposeKnownClasses}; only which cells are unknown counts
   */
  public void multiplyLikelihoods(
      int[] known, double[] probabilities, int rows, double from, double to, Logits logits) {
    checkArguments(rows, from, to, logits);
    double alpha = from == to ? 1 : from / to;
    Passes passes = kernel.selectPasses((long) WORK_PER_CLASS * rows * classesPerRow);
    int laneCount = passes.getLaneCount();
    for (int column = 0; column < columns.length; column++) {
      int classCount = columns[column].classes;
      double mixing = (1 - alpha) / classCount;
      int count = 0;
      for (int row = 0; row < rows; row++) {
        selectedRows[count] = row;
        count += known[row * columns.length + column] == UNKNOWN ? 0 : 1;
      }
      for (int first = 0; first < count; first += laneCount) {
        int cellCount = Math.min(laneCount, count - first);
        for (int lane = 0; lane < cellCount; lane++) {
          loadCell(selectedRows[first + lane], column, lane, laneCount, logits);
        }
        passes.sampleClasses(table, classCount, 1, 0, 0);
        for (int lane = 0; lane < cellCount; lane++) {
          double currentProbability = to * readTable(laneCount + lane) + (1 - to) / classCount;
          probabilities[selectedRows[first + lane]] *=
              currentProbability * (alpha + mixing) / (currentProbability * alpha + mixing);
        }
      }
    }
  }

  private void checkArguments(int rows, double from, double to, Logits logits) {
    Objects.checkFromIndexSize(0, rows, capacity);
    Kernel.checkSegment(logits.conditional, "logits", 0, (long) rows * code.width);
    Kernel.checkSegment(logits.unconditional, "unconditional", 0, (long) rows * code.width);
    if (!(0 <= from && from <= to && to <= 1)) {
      throw new IllegalArgumentException(
          "levels must satisfy 0 <= from <= to <= 1, got from=" + from + ", to=" + to);
    }
  }

  private int selectMovableRows(int rows, int column, float maxMoveProbability) {
    int bound = (int) Math.ceil(maxMoveProbability * 0x1p24f);
    int count = 0;
    for (int row = 0, cell = column; row < rows; row++, cell += columns.length) {
      // A branch here would be mispredicted often.
      selectedRows[count] = row;
      count += ((words[cell] >>> 8) - bound) >>> 31;
    }
    return count;
  }

  /** Puts a cell into one lane of the table that {@link Passes#sampleClasses} reads. */
  private void loadCell(int row, int column, int lane, int laneCount, Logits logits) {
    int cell = row * columns.length + column;
    MemorySegment laneTable = table;
    MemorySegment conditional = logits.conditional;
    MemorySegment unconditional = logits.unconditional;
    laneTable.setAtIndex(JAVA_FLOAT_UNALIGNED, lane, getUniform(cell));
    laneTable.setAtIndex(JAVA_FLOAT_UNALIGNED, laneCount + lane, (float) classes[cell]);
    long start = (long) row * code.width + columns[column].offset;
    long tableIndex = (long) Passes.FIRST_LOGIT_ROW * laneCount + lane;
    for (int k = 0, classCount = columns[column].classes;
        k < classCount;
        k++, tableIndex += laneCount) {
      float logit = conditional.getAtIndex(JAVA_FLOAT_UNALIGNED, start + k);
      if (unconditional != null) {
        float base = unconditional.getAtIndex(JAVA_FLOAT_UNALIGNED, start + k);
        logit = Fma.of(logits.guidance, logit - base, base);
      }
      laneTable.setAtIndex(JAVA_FLOAT_UNALIGNED, tableIndex, logit);
    }
  }

  private float readTable(int index) {
    return table.getAtIndex(JAVA_FLOAT_UNALIGNED, index);
  }

  private boolean applyChoice(int row, int column, float choice) {
    if (Float.isNaN(choice)) {
      failed[row] = true;
      return false;
    }
    setClass(row, column, (int) choice);
    return true;
  }

  private float getUniform(int cell) {
    return (float) (words[cell] >>> 8) * 0x1p-24f;
  }

  private void setClass(int row, int column, int next) {
    int cell = row * columns.length + column;
    writeCode(row, columns[column].offset + classes[cell], code.off);
    writeCode(row, columns[column].offset + next, code.on);
    classes[cell] = next;
  }

  private void writeCode(int row, int index, float value) {
    code.rows.setAtIndex(JAVA_FLOAT_UNALIGNED, (long) row * code.width + index, value);
  }
}
