package dev.backdrift.sampler.model;

import java.util.Arrays;
import java.util.List;
import java.util.random.RandomGenerator;

/**
 * What a model takes and gives for one row. Immutable.
 *
 * @param shape the state's shape, without the batch axis
 * @param varianceHead whether each output row is the prediction followed by as many variance values
 * @param wholeTime whether the time input is an integer, so that only whole levels can be asked for
 */
public record Signature(
    List<Integer> shape, boolean varianceHead, boolean wholeTime, List<Condition> conditions) {

  /** The most values in one row of a state or a condition. */
  public static final int MAX_WIDTH = 1 << 24;

  /** Refuses empty and oversized shapes. */
  public Signature {
    shape = List.copyOf(shape);
    conditions = List.copyOf(conditions);
    widthOf("the sample", shape);
  }

  /** Returns the signature of an unconditional model on vectors, with a fractional time. */
  public static Signature of(int width) {
    return new Signature(List.of(width), false, false, List.of());
  }

  /** Returns the number of values in one row of the state. */
  public int width() {
    return widthOf("the sample", shape);
  }

  /** Returns the number of values in one row of the output. */
  public int outputWidth() {
    return varianceHead ? 2 * width() : width();
  }

  /**
   * An input beside the state and the time.
   *
   * @param shape without the batch axis; empty for one value
   * @param whole whether values are integers
   * @param categories how many labels there are; 0 when no bound is known
   * @param lowest the labels lie in {@code [lowest, lowest + categories)}
   */
  public record Condition(
      String name, List<Integer> shape, boolean whole, int categories, int lowest) {
    /** Refuses empty and oversized shapes. */
    public Condition {
      shape = List.copyOf(shape);
      widthOf("input '" + name + "'", shape);
    }

    /** Describes an input whose labels, if it has any, start at 0. */
    public Condition(String name, List<Integer> shape, boolean whole, int categories) {
      this(name, shape, whole, categories, 0);
    }

    /** Returns the number of values in one row. */
    public int width() {
      return widthOf(name, shape);
    }

    /** Returns whether a value lies among the labels, or no bound is known. */
    public boolean inRange(float value) {
      return categories == 0 || (value >= lowest && value < (double) lowest + categories);
    }

    /** Returns a valid row that says little: zeros, but for whole numbers that may not be 0. */
    public float[] createDefaultRow() {
      float[] row = new float[width()];
      Arrays.fill(row, whole && categories == 0 ? 1f : inRange(0) ? 0f : (float) lowest);
      return row;
    }

    /** Returns rows to time or try a model on: labels in range, or numbers from -1 to 1. */
    public float[] createSyntheticRows(int rows, RandomGenerator random) {
      // Columns may index tables of different sizes, of which the range is the largest.
      int count = Math.clamp(categories, 1, width() == 1 ? Integer.MAX_VALUE : 2);
      int first = categories == 0 ? 1 : lowest;
      float[] values = new float[Math.multiplyExact(rows, width())];
      for (int i = 0; i < values.length; i++) {
        values[i] = whole ? (float) (first + random.nextInt(count)) : 2 * random.nextFloat() - 1;
      }
      return values;
    }

    /** Returns the labels in words, as in "from 0 to 9"; empty when no bound is known. */
    public String range() {
      return categories == 0 ? "" : "from " + lowest + " to " + (lowest + (categories - 1L));
    }
  }

  private static int widthOf(String what, List<Integer> shape) {
    long width = 1;
    for (int size : shape) {
      width *= size;
      if (size < 1 || width > MAX_WIDTH) {
        throw new IllegalArgumentException(
            what + " has shape " + shape + ", but a row holds 1 to " + MAX_WIDTH + " values");
      }
    }
    return (int) width;
  }
}
