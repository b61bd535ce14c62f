package dev.backdrift.pipeline.job;

import static java.util.Objects.requireNonNull;

import dev.backdrift.sampler.EstimateObserver;
import dev.backdrift.sampler.Tile;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Records each row's clean estimates, step by step. Thread-safe. */
final class PathRecorder implements EstimateObserver {
  /** A tile of paths holds about this many values, or one row. */
  static final int TILE_VALUES = 1 << 22;

  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record TilePaths(long firstRow, float[] values) {}

  private final int steps;
  private final int width;

  /** A thread samples a tile, with the rows that it draws again, and then encodes it. */
  private final Map<Thread, TilePaths> tilesByThread = new ConcurrentHashMap<>();

  PathRecorder(int steps, int width) {
    this.steps = steps;
    this.width = width;
  }

  @Override
  public void estimated(int step, long firstRow, int rows, float[] estimates) {
    TilePaths tile =
        tilesByThread.computeIfAbsent(
            Thread.currentThread(),
            _ -> new TilePaths(firstRow, new float[Math.multiplyExact(rows, steps * width)]));
    for (int row = 0; row < rows; row++) {
      int offset = ((int) (firstRow - tile.firstRow + row) * steps + step - 1) * width;
      System.arraycopy(estimates, row * width, tile.values, offset, width);
    }
  }

  /** Returns the tile that this thread has sampled, with its paths in place of its samples. */
  Tile takePaths(Tile tile) {
    float[] paths = requireNonNull(tilesByThread.remove(Thread.currentThread())).values;
    return new Tile(tile.firstRow(), tile.rows(), paths, null, tile.redrawn(), tile.farRows());
  }
}
