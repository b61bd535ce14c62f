package dev.backdrift.sampler.run.imputation;

import static dev.backdrift.sampler.text.Checks.invalid;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.sampler.plan.Conditioning;
import dev.backdrift.sampler.run.RowIndexRanges;
import dev.backdrift.sampler.run.SamplingLoop;
import dev.backdrift.sampler.run.TileInputs;
import dev.backdrift.sampler.run.TileSampler;
import java.lang.foreign.MemorySegment;

/**
 * Splits a tile into batches of rows that need the same number of particles, and samples a row
 * again with more while its own weights are degenerate. A row without unknown cells is never
 * sampled. Allocates nothing after construction.
 */
final class ParticleBatches implements TileSampler {
  /** The factor by which a row's particle count grows. */
  private static final int GROWTH = 4;

  /** Keeps the noise of each particle count apart from that of the redraws of invalid rows. */
  private static final int ATTEMPT_STRIDE = 1 << 10;

  private static final int FINISHED = 0;

  private final SamplingLoop loop;
  private final ParticleFilter particles;
  private final int initialCount;
  private final int width;
  private final TileInputs inputs;
  private final RowIndexRanges batchRanges;

  /** For each row of the tile, the particle count of its next run, or {@link #FINISHED}. */
  private final int[] requiredCounts;

  /** For each row of the batch, its index in the tile and its row index. */
  private final int[] tileIndices;

  private final long[] rowIndices;

  private final float[] states;
  private final int[] failedSteps;

  ParticleBatches(
      SamplingLoop loop, ParticleFilter particles, int initialCount, TileInputs inputs) {
    this.loop = loop;
    this.particles = particles;
    this.initialCount = initialCount;
    this.inputs = inputs;
    width = loop.tile.width;
    int capacity = loop.tile.capacity;
    batchRanges = new RowIndexRanges(capacity);
    requiredCounts = new int[capacity];
    tileIndices = new int[capacity];
    rowIndices = new long[capacity];
    states = new float[capacity * width];
    failedSteps = new int[capacity];
  }

  @Override
  public boolean sample(long seed, RowIndexRanges tile, int attempt) {
    // A listener must receive the whole tile first, and then single rows.
    boolean observed = loop.getListener() != null;
    int rowCount = tile.rowCount();
    MemorySegment.copy(inputs.known.buffer(), JAVA_FLOAT, 0, states, 0, rowCount * width);
    for (int row = 0; row < rowCount; row++) {
      int unknownCount = 0;
      for (int i = row * width; i < (row + 1) * width; i++) {
        unknownCount += Float.isNaN(states[i]) ? 1 : 0;
      }
      requiredCounts[row] = unknownCount == 0 ? FINISHED : unknownCount == width ? 1 : initialCount;
      failedSteps[row] = 0;
      tileIndices[row] = row;
    }
    boolean complete = !observed || runBatch(seed, tile, rowCount, initialCount, attempt);
    for (int first = 0; first < rowCount; first++) {
      while (requiredCounts[first] != FINISHED) {
        int count = requiredCounts[first];
        int maxSize = observed ? 1 : particles.getMaxRows(count);
        int size = 0;
        for (int row = first; row < rowCount && size < maxSize; row++) {
          if (requiredCounts[row] == count) {
            tileIndices[size++] = row;
          }
        }
        complete &= runBatch(seed, tile, size, count, attempt);
      }
    }
    loop.bind(seed, tile);
    loop.tile.copyIn(states, failedSteps);
    return complete;
  }

  private boolean runBatch(long seed, RowIndexRanges tile, int size, int count, int attempt) {
    for (int i = 0; i < size; i++) {
      rowIndices[i] = tile.getRowIndex(tileIndices[i]);
      inputs.swapRows(i, tileIndices[i]);
    }
    boolean complete;
    try {
      batchRanges.setIndices(rowIndices, size);
      particles.setCount(count);

      // All particles share the first state, which may be what made the earlier run degenerate.
      int growthIndex = Math.max(0, count / initialCount - 1);
      complete = loop.sample(seed, batchRanges, attempt + growthIndex * ATTEMPT_STRIDE);
    } finally {
      for (int i = size - 1; i >= 0; i--) {
        inputs.swapRows(i, tileIndices[i]);
      }
    }

    for (int i = 0; i < size; i++) {
      int row = tileIndices[i];
      if (requiredCounts[row] == count) {
        loop.tile.copyOut(i, 1, states, failedSteps, row);
        boolean repeats = complete && failedSteps[row] == 0 && particles.isDegenerate(i);
        requiredCounts[row] = repeats ? increaseCount(count, rowIndices[i]) : FINISHED;
      }
    }
    return complete;
  }

  private int increaseCount(int count, long rowIndex) {
    if (count >= initialCount * Conditioning.MAX_PARTICLE_GROWTH) {
      throw invalid(
          "the known values of row %d are too improbable under the model: their weights are still"
              + " degenerate at the limit of %d particles. Correct or clear the cells that"
              + " contradict each other, or raise particles above %d",
          rowIndex, count, initialCount);
    }
    return count * GROWTH;
  }
}
