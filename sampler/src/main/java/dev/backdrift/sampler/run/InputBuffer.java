package dev.backdrift.sampler.run;

import static dev.backdrift.sampler.text.Checks.invalid;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import dev.backdrift.sampler.data.Classes;
import dev.backdrift.sampler.data.RowCodec;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Array;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** One of a worker's inputs: checks and encodes what is set, and holds it for the model. */
public final class InputBuffer {
  /** As a {@code firstRow}: the one given row is broadcast to all rows. */
  static final long ALL_ROWS = -1;

  private final ModelLifecycle.SessionLease lease;
  private final InputValidator validator;
  private final RowCodec codec;
  private final boolean hasClasses;
  private final int capacity;
  private final float[] scaled;

  /** In the model's units. */
  private final MemorySegment buffer;

  /** As the caller gave them. */
  private final float[] given;

  /** The same as doubles; empty unless the codec has double columns. */
  private final double[] givenDoubles;

  private @Nullable StartScaleCheck scaleCheck;
  private int rowsSet;

  public InputBuffer(
      ModelLifecycle.SessionLease lease,
      InputValidator validator,
      RowCodec codec,
      Arena arena,
      int capacity) {
    this.lease = lease;
    this.validator = validator;
    this.codec = codec;
    hasClasses = codec.categorical().isPresent();
    this.capacity = capacity;
    buffer = ModelEvaluator.allocateMatrix(arena, capacity, codec.modelWidth());
    given = new float[capacity * codec.userWidth()];
    givenDoubles = new double[codec.doubleColumns().isEmpty() ? 0 : given.length];
    scaled = new float[capacity * codec.modelWidth()];
  }

  /** Makes this the buffer of initial states. Called before any value is set. */
  public InputBuffer withScaleCheck(StartScaleCheck check) {
    scaleCheck = check;
    return this;
  }

  public MemorySegment buffer() {
    return buffer;
  }

  public float[] given() {
    return given;
  }

  public double[] givenDoubles() {
    return givenDoubles;
  }

  public int width() {
    return validator.width();
  }

  public void set(float value) {
    validator.requireWidth(1);
    lease.enter();
    try {
      given[0] = value;
      Arrays.fill(givenDoubles, value);
      validateAndEncode(1, ALL_ROWS, null);
    } finally {
      lease.leave();
    }
  }

  public void set(String label) {
    set((float) validator.getLabelIndex(label, codec.getClasses(0)));
  }

  /** Broadcasts one row, from an array of a type that {@link #setRows} takes. */
  public void setRow(Object row) {
    validator.requireWidth(Array.getLength(row));
    setRows(row, 1, ALL_ROWS, null);
  }

  /**
   * Sets the first rows. An error names a row by {@code rowIndices} if they are not null, and
   * otherwise by counting from {@code firstRow}.
   *
   * @param values an array of floats, doubles or unsigned bytes, or a segment of floats
   */
  @SuppressWarnings("IfChainToSwitch") // Linking a pattern switch would delay the first call.
  public void setRows(Object values, int rows, long firstRow, long @Nullable [] rowIndices) {
    lease.enter();
    try {
      int count = validateSize(rows, countValues(values));
      if (values instanceof MemorySegment segment) {
        MemorySegment.copy(segment, JAVA_FLOAT_UNALIGNED, 0, given, 0, count);
      } else if (values instanceof double[] doubles) {
        for (int i = 0; i < count; i++) {
          given[i] = (float) doubles[i];
        }
      } else if (values instanceof byte[] bytes) {
        for (int i = 0; i < count; i++) {
          given[i] = (float) Byte.toUnsignedInt(bytes[i]);
        }
      } else {
        System.arraycopy(values, 0, given, 0, count);
      }
      for (int i = 0; i < Math.min(count, givenDoubles.length); i++) {
        givenDoubles[i] = values instanceof double[] doubles ? doubles[i] : given[i];
      }
      validateAndEncode(rows, firstRow, rowIndices);
    } finally {
      lease.leave();
    }
  }

  /** Returns the length of an array, or the number of floats in a segment. */
  public static long countValues(Object values) {
    return values instanceof MemorySegment segment
        ? segment.byteSize() / Float.BYTES
        : Array.getLength(values);
  }

  public void clear() {
    lease.enter();
    rowsSet = 0;
    lease.leave();
  }

  /** Swaps two rows of the model's buffer, if the input is set. */
  void swapRows(int first, int second) {
    long width = codec.modelWidth();
    for (long column = 0; isSet() && first != second && column < width; column++) {
      float value = buffer.getAtIndex(JAVA_FLOAT, first * width + column);
      buffer.setAtIndex(
          JAVA_FLOAT,
          first * width + column,
          buffer.getAtIndex(JAVA_FLOAT, second * width + column));
      buffer.setAtIndex(JAVA_FLOAT, second * width + column, value);
    }
  }

  /** Whether a value of the model's rows is unknown. */
  public boolean isMissing(int index) {
    return Float.isNaN(scaled[index]);
  }

  public boolean isSet() {
    return rowsSet > 0;
  }

  public void requireRows(int rows) {
    if (rowsSet < rows) {
      throw isSet()
          ? invalid("%s is set for %d rows, but %d are sampled", validator.name(), rowsSet, rows)
          : invalid(
              "%s is missing; it takes %d value%s for a row",
              validator.name(), width(), width() == 1 ? "" : "s");
    }
  }

  private int validateSize(int rows, long available) {
    if (rows < 1 || rows > capacity || available < (long) rows * width()) {
      throw invalid(
          "%s takes 1 to %d rows of %d values, got %d values for %d rows",
          validator.name(), capacity, width(), available, rows);
    }
    return rows * width();
  }

  private void repeatFirstRow(Object array, int length) {
    for (int filled = width(); filled < length; filled *= 2) {
      System.arraycopy(array, 0, array, filled, Math.min(filled, length - filled));
    }
  }

  private void validateAndEncode(int givenRows, long firstRow, long @Nullable [] rowIndices) {
    int rows = firstRow == ALL_ROWS ? capacity : givenRows;
    if (firstRow == ALL_ROWS) {
      repeatFirstRow(given, given.length);
      repeatFirstRow(givenDoubles, givenDoubles.length);
    }
    rowsSet = 0;
    int count = rows * width();
    codec.encode(given, scaled, rows);
    codec.doubleColumns().encode(givenDoubles, scaled, rows);
    for (int i = 0; i < count; i++) {
      // A quantile scaling would hide an infinity, and a one-hot code has other indices.
      float value = Float.isInfinite(given[i]) || hasClasses ? given[i] : scaled[i];
      Classes classes = hasClasses ? codec.getClasses(i % width()) : null;
      if (!validator.allows(value, classes)) {
        long rowIndex = rowIndices != null ? rowIndices[i / width()] : firstRow + i / width();
        throw validator.createException(value, classes, firstRow == ALL_ROWS ? ALL_ROWS : rowIndex);
      }
    }
    if (scaleCheck != null) {
      scaleCheck.validate(scaled, rows);
    }
    MemorySegment.copy(scaled, 0, buffer, JAVA_FLOAT, 0, rows * codec.modelWidth());
    rowsSet = rows;
  }
}
