package dev.backdrift.kernel;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * Corrects clean estimates for known cells, each row alone. The estimate moves by {@code C u},
 * where C is its covariance and u solves {@code C u = known - estimate} on the known cells, by
 * least-residual iterations. Each of those needs one product with C, a probe: the caller evaluates
 * the model at a perturbed state. A row iterates until its residual is within the tolerance, and at
 * most once for each of its known cells.
 *
 * <p>Calls come as {@link #begin}; then {@link #perturbState} and, while that returns true, {@link
 * #addBasisVector}; and {@link #finish}. They do not allocate, and a row's bits depend on nothing
 * but that row. The kernel's thread alone may call.
 */
public final class PosteriorCorrector {
  private static final float UNCLIPPED = Float.POSITIVE_INFINITY;

  /**
   * About how often a probe goes over the rows, which tells the kernel when vector code will pay.
   */
  private static final int PASSES_PER_PROBE = 12;

  /** The trace is a tight bound in a narrow row, which would damp data of a larger variance. */
  private static final int MIN_TRACE_WIDTH = 32;

  /**
   * The solver's parameters at one noise level.
   *
   * @param stepSize the length of the state's perturbation
   * @param gain turns the difference of two estimates into C times the unit direction
   * @param ridge added to C's diagonal on the known cells
   * @param maxEigenvalue an upper bound on the eigenvalues of the true C
   * @param dataVariance of one cell; times the row's width, it bounds the eigenvalues too
   * @param tolerance the root mean square residual at which a row has converged
   */
  public record Parameters(
      float stepSize,
      float gain,
      float ridge,
      float maxEigenvalue,
      float dataVariance,
      float tolerance) {}

  private final Kernel kernel;
  private final int capacity;
  private final int width;

  /**
   * Rows are padded with unknown cells to whole vectors of any width, which fixes the order of
   * sums.
   */
  private final int stride;

  private final MemorySegment savedState;
  private final MemorySegment known;
  private final MemorySegment baseEstimate;
  private final MemorySegment result;

  /** What is left of {@code known - estimate}; zero where nothing is known. */
  private final MemorySegment residual;

  /**
   * For each probe, what it does to the estimate, made orthogonal to the earlier ones' on the known
   * cells.
   */
  private final MemorySegment[] changes;

  /** The same on the known cells alone, with the ridge. */
  private final MemorySegment[] knownChanges;

  private final float[][] squaredNorms;
  private final float[] residualNorms;
  private final float[] maxEigenvalues;
  private final int[] knownCounts;

  /** For each row, whether it takes part in the current iteration. */
  private final boolean[] active;

  private int rows;
  private int iteration;

  /** Takes its buffers from the kernel's arena, for up to so many rows and probes. */
  public PosteriorCorrector(Kernel kernel, Arena arena, int capacity, int width, int probes) {
    this.kernel = kernel;
    this.capacity = capacity;
    this.width = width;
    stride = Math.ceilDiv(width, Passes.MAX_LANES) * Passes.MAX_LANES;
    Supplier<MemorySegment> matrix = () -> arena.allocate(4L * capacity * stride, 64);
    savedState = matrix.get();
    known = matrix.get().fill((byte) -1); // NaN
    baseEstimate = matrix.get();
    result = matrix.get();
    residual = matrix.get();
    changes = Stream.generate(matrix).limit(probes).toArray(MemorySegment[]::new);
    knownChanges = Stream.generate(matrix).limit(probes).toArray(MemorySegment[]::new);
    squaredNorms = new float[probes][capacity];
    residualNorms = new float[capacity];
    maxEigenvalues = new float[capacity];
    knownCounts = new int[capacity];
    active = new boolean[capacity];
  }

  /** Takes the known values of the rows that follow, with NaN for the other cells. */
  public void bind(MemorySegment values, int count) {
    rows = Objects.checkIndex(count, capacity + 1);
    pad(values, known);
    for (int row = 0; row < rows; row++) {
      int knownCount = 0;
      for (long i = (long) row * width; i < (row + 1L) * width; i++) {
        knownCount += Float.isNaN(values.getAtIndex(JAVA_FLOAT_UNALIGNED, i)) ? 0 : 1;
      }
      knownCounts[row] = knownCount;
    }
  }

  /** Takes the state and the model's own estimate there. */
  public void begin(MemorySegment state, MemorySegment estimate) {
    iteration = 0;
    Arrays.fill(active, 0, rows, true);
    pad(state, savedState);
    pad(estimate, baseEstimate);
    MemorySegment.copy(baseEstimate, 0, result, 0, 4 * valueCount());
    setKnownCells(residual, 1, -1, baseEstimate);
  }

  /**
   * Sets the state to the first one, moved along the residual in each row that has not converged.
   *
   * @return false if no row needs another iteration, so that the model need not be called
   */
  public boolean perturbState(MemorySegment state, Parameters parameters) {
    if (iteration == changes.length) {
      return false;
    }
    Passes passes = kernel.selectPasses(valueCount());
    MemorySegment perturbed = changes[iteration];
    MemorySegment.copy(savedState, 0, perturbed, 0, 4 * valueCount());
    boolean anyActive = false;
    for (int row = 0; row < rows; row++) {
      active[row] &= iteration < knownCounts[row];
      if (!active[row]) {
        continue;
      }
      float length = (float) Math.sqrt(dot(passes, residual, residual, row));
      active[row] = iteration == 0 || length > parameters.tolerance * Math.sqrt(knownCounts[row]);
      anyActive |= active[row];
      if (iteration == 0) {
        // The first residual shows data that is wider than declared.
        float variance = Math.max(parameters.dataVariance, length * length / knownCounts[row]);
        maxEigenvalues[row] =
            Math.min(parameters.maxEigenvalue, Math.max(width, MIN_TRACE_WIDTH) * variance);
      }
      residualNorms[row] = length + 1e-12f;
      // The model must not see a state that is not finite, and such a row's result is NaN anyway.
      if (active[row] && Float.isFinite(length)) {
        add(passes, perturbed, savedState, parameters.stepSize / residualNorms[row], residual, row);
      }
    }
    if (anyActive) {
      unpad(perturbed, state);
    }
    return anyActive;
  }

  /** Takes the estimate at the perturbed state, and improves each active row's result by it. */
  public void addBasisVector(MemorySegment estimate, Parameters parameters) {
    MemorySegment change = changes[iteration];
    MemorySegment knownChange = knownChanges[iteration];
    Passes passes = kernel.selectPasses(PASSES_PER_PROBE * valueCount());
    pad(estimate, change);
    // The gain is common to a probe's terms and cancels, so only the diagonal term carries it.
    combine(passes, change, change, -1, baseEstimate, 0, valueCount());
    setKnownCells(knownChange, 0, 1, change);
    for (int row = 0; row < rows; row++) {
      if (!active[row]) {
        continue;
      }
      // A covariance satisfies d.Cd >= |Cd|^2 / maxEigenvalue for a unit d. A trained network's
      // Jacobian need not, and the solve would then divide by nearly zero, so add the deficit.
      float minCurvature = dot(passes, change, change, row) * parameters.gain / maxEigenvalues[row];
      float curvature = dot(passes, change, residual, row) / residualNorms[row];
      float diagonal = parameters.ridge / parameters.gain + Math.max(0, minCurvature - curvature);
      add(passes, knownChange, knownChange, diagonal / residualNorms[row], residual, row);
      for (int earlier = 0; earlier < iteration; earlier++) {
        float overlap =
            computeWeight(
                dot(passes, knownChange, knownChanges[earlier], row), squaredNorms[earlier][row]);
        add(passes, knownChange, knownChange, -overlap, knownChanges[earlier], row);
        add(passes, change, change, -overlap, changes[earlier], row);
      }
      squaredNorms[iteration][row] = dot(passes, knownChange, knownChange, row);
      float weight =
          computeWeight(dot(passes, residual, knownChange, row), squaredNorms[iteration][row]);
      add(passes, result, result, weight, change, row);
      add(passes, residual, residual, -weight, knownChange, row);
    }
    iteration++;
  }

  /**
   * Restores the state, and writes the corrected estimate, which has the known values themselves.
   */
  public void finish(MemorySegment state, MemorySegment estimate) {
    blend(result, 1, 0, known);
    unpad(savedState, state);
    unpad(result, estimate);
  }

  /** The least-squares weight of a vector, which is 0 for one too short to tell from rounding. */
  private static float computeWeight(float product, float square) {
    return square < 1e-30f ? 0 : product / square;
  }

  private long valueCount() {
    return (long) rows * stride;
  }

  /** Sets {@code out = a known + c z} on the known cells, and zero on the others. */
  private void setKnownCells(MemorySegment out, float a, float c, MemorySegment z) {
    combine(kernel.selectPasses(valueCount()), out, savedState, -1, savedState, 0, valueCount());
    blend(out, a, c, z);
  }

  private void blend(MemorySegment out, float a, float c, MemorySegment z) {
    Passes passes = kernel.selectPasses(valueCount());
    for (long start = 0; start < valueCount(); start += passes.getMaxCount()) {
      passes.blendKnown(
          out,
          start,
          (int) Math.min(valueCount() - start, passes.getMaxCount()),
          a,
          known,
          c,
          z,
          start);
    }
  }

  private void add(
      Passes passes, MemorySegment out, MemorySegment x, float weight, MemorySegment y, int row) {
    combine(passes, out, x, weight, y, (long) row * stride, stride);
  }

  /** Sets {@code out = x + weight y}. */
  private static void combine(
      Passes passes,
      MemorySegment out,
      MemorySegment x,
      float weight,
      MemorySegment y,
      long offset,
      long count) {
    for (long start = offset; start < offset + count; start += passes.getMaxCount()) {
      passes.combineAndClamp(
          out,
          start,
          (int) Math.min(offset + count - start, passes.getMaxCount()),
          1,
          x,
          start,
          weight,
          y,
          start,
          UNCLIPPED);
    }
  }

  private float dot(Passes passes, MemorySegment x, MemorySegment y, int row) {
    MemorySegment sums = kernel.scratch;
    passes.computePartialDots(x, y, (long) row * stride, stride, sums);
    float sum = 0;
    // Sums beyond the row's width are of padding.
    for (long lane = 0; lane < Math.min(width, Passes.MAX_LANES); lane += 2) {
      sum +=
          sums.get(JAVA_FLOAT_UNALIGNED, 4 * lane) + sums.get(JAVA_FLOAT_UNALIGNED, 4 * lane + 4);
    }
    return sum;
  }

  private void pad(MemorySegment dense, MemorySegment padded) {
    copyRows(dense, width, padded, stride);
  }

  private void unpad(MemorySegment padded, MemorySegment dense) {
    copyRows(padded, stride, dense, width);
  }

  private void copyRows(MemorySegment from, int fromStride, MemorySegment to, int toStride) {
    if (width == stride) {
      MemorySegment.copy(from, 0, to, 0, 4 * valueCount());
      return;
    }
    for (long row = 0; row < rows; row++) {
      MemorySegment.copy(from, 4 * row * fromStride, to, 4 * row * toStride, 4L * width);
    }
  }
}
