package dev.backdrift.sampler.run;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.util.Objects.requireNonNull;

import dev.backdrift.kernel.Kernel;
import dev.backdrift.kernel.Operands;
import dev.backdrift.kernel.Update;
import dev.backdrift.sampler.data.RowCodec;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The states of a tile of rows, and the kernel passes over them. It addresses their noise by seed,
 * draw and row index, and records the rows that become non-finite.
 */
public final class TileState {
  /** A retry takes its noise from draw indices that no plan reaches. */
  private static final long DRAWS_PER_ATTEMPT = 1L << 40;

  public final Kernel kernel;
  public final int capacity;
  public final int width;
  public final MemorySegment values;

  /** Null unless the model has multinomial columns. */
  final @Nullable MultinomialState classes;

  private final Arena arena;
  private final PreparedProgram.@Nullable Noise noiseSource;

  /** Receives the values of {@link #noiseSource}, if there is one. */
  final @Nullable MemorySegment noise;

  /** For each row, the step (from 1) at which it became non-finite, or 0. */
  private final int[] failedSteps;

  private RowIndexRanges rows = new RowIndexRanges(1);
  private long seed;

  /** The draw index that {@link #noiseSource} receives. The generator adds {@link #firstDraw}. */
  private long draw;

  private long firstDraw;

  TileState(
      RowCodec codec, PreparedProgram.@Nullable Noise noiseSource, Arena arena, int capacity) {
    this.arena = arena;
    this.capacity = capacity;
    this.noiseSource = noiseSource;
    width = codec.modelWidth();
    kernel = new Kernel(arena);
    classes = codec.isMultinomial() ? new MultinomialState(codec, kernel, arena, capacity) : null;
    values = allocateMatrix();
    noise = noiseSource == null ? null : allocateMatrix();
    failedSteps = new int[capacity];
  }

  /** Allocates a matrix with the shape of {@link #values}. */
  public MemorySegment allocateMatrix() {
    return ModelEvaluator.allocateMatrix(arena, capacity, width);
  }

  /** Returns the operands of an update of {@code target} by one other matrix and the noise. */
  public Operands createOperands(MemorySegment target, MemorySegment other) {
    return new Operands(target, other, null, 1, null, List.of(), null, noise);
  }

  void bind(long newSeed, RowIndexRanges newRows) {
    seed = newSeed;
    rows = newRows;
  }

  /** Clears the failures, and selects the first draw of a run. */
  void reset(int attempt, long newFirstDraw) {
    Arrays.fill(failedSteps, 0, rowCount(), 0);
    draw = attempt * DRAWS_PER_ATTEMPT;
    firstDraw = newFirstDraw;
  }

  RowIndexRanges rowIndices() {
    return rows;
  }

  public int rowCount() {
    return rows.rowCount();
  }

  public long valueCount() {
    return (long) rowCount() * width;
  }

  public MultinomialState requireClasses() {
    return requireNonNull(classes);
  }

  /** Returns the classes, after generating the uniform numbers of the current draw. */
  public MultinomialState drawClassUniforms() {
    requireClasses().drawUniforms(rows, seed, firstDraw + draw);
    return requireClasses();
  }

  /** Sets the states to the current draw's noise, times {@code deviation}. */
  void fillWithNoise(float deviation) {
    if (noiseSource != null) {
      readNoise(noiseSource, values);
      kernel.scaleValues(values, values, 0, valueCount(), deviation);
      return;
    }
    for (int i = 0; i < rows.rangeCount(); i++) {
      kernel.fillGaussian(
          values, offset(i), length(i), deviation, seed, firstDraw + draw, position(i));
    }
  }

  /** Moves to the next draw, whose noise is only read if {@code deviation} is nonzero. */
  public void advanceDraw(float deviation) {
    draw++;
    if (noiseSource != null && deviation != 0) {
      readNoise(noiseSource, requireNonNull(noise));
    }
  }

  /** Sets the known cells of the operands' target to {@code signal known + deviation z}. */
  public void blendKnown(float signal, float deviation, Operands operands) {
    advanceDraw(deviation);
    for (int i = 0; i < rows.rangeCount(); i++) {
      kernel.blendKnown(
          signal, deviation, operands, offset(i), length(i), seed, firstDraw + draw, position(i));
    }
  }

  /** Applies an update with the next draw's noise. */
  public void applyNoisyUpdate(Update update, Operands operands, int step) {
    advanceDraw(update.c());
    applyUpdate(update, operands, step);
  }

  void applyUpdate(Update update, Operands operands, int step) {
    boolean finite = true;
    if (update.c() == 0) {
      finite = kernel.applyUpdate(update, operands, 0, valueCount(), seed, firstDraw + draw, 0);
    } else {
      for (int i = 0; i < rows.rangeCount(); i++) {
        finite &=
            kernel.applyUpdate(
                update, operands, offset(i), length(i), seed, firstDraw + draw, position(i));
      }
    }
    if (!finite) {
      zeroNonFiniteValues(step);
    }
  }

  /** The model must never receive a non-finite state. */
  private void zeroNonFiniteValues(int step) {
    for (long i = 0; i < valueCount(); i++) {
      if (!Float.isFinite(values.getAtIndex(JAVA_FLOAT, i))) {
        values.setAtIndex(JAVA_FLOAT, i, 0);
        markFailed((int) (i / width), step);
      }
    }
  }

  void markFailed(int row, int step) {
    if (failedSteps[row] == 0) {
      failedSteps[row] = step;
    }
  }

  /** Returns whether any value is NaN, or larger in magnitude than {@code bound}. */
  public boolean anyExceeds(float bound) {
    // Magnitudes are ordered as their bits are, and the compiler vectorizes an integer maximum.
    int largest = 0;
    for (int i = 0, count = rowCount() * width; i < count; i++) {
      largest = Math.max(largest, values.getAtIndex(JAVA_INT, i) & Integer.MAX_VALUE);
    }
    return largest > Float.floatToRawIntBits(bound);
  }

  /** Copies one or more rows, and the step at which each failed or 0, into arrays. */
  public void copyOut(int firstRow, int rowCount, float[] states, int[] failures, int targetRow) {
    long byteOffset = (long) firstRow * width * Float.BYTES;
    MemorySegment.copy(values, JAVA_FLOAT, byteOffset, states, targetRow * width, rowCount * width);
    System.arraycopy(failedSteps, firstRow, failures, targetRow, rowCount);
  }

  /** Replaces all bound rows, their classes and their failed steps. */
  public void copyIn(float[] states, int[] failures) {
    MemorySegment.copy(states, 0, values, JAVA_FLOAT, 0, rowCount() * width);
    requireClasses().imposeClasses(values, rowCount(), 1);
    System.arraycopy(failures, 0, failedSteps, 0, rowCount());
  }

  private void readNoise(PreparedProgram.Noise source, MemorySegment target) {
    for (int i = 0; i < rows.rangeCount(); i++) {
      MemorySegment slice = i == 0 ? target : target.asSlice(offset(i) * Float.BYTES);
      source.fill(draw, rows.firstRowIndex(i), rows.length(i), slice);
    }
  }

  private long length(int range) {
    return (long) rows.length(range) * width;
  }

  private long offset(int range) {
    return (long) rows.start(range) * width;
  }

  private long position(int range) {
    return rows.firstRowIndex(range) * width;
  }
}
