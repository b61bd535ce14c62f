package dev.backdrift.sampler;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Consecutive samples in the user's units. It is valid only during {@link TileSink#encode}.
 *
 * @param values row by row; the array may be longer than the rows, and is reused
 * @param doubleValues the same rows as doubles if the model has {@linkplain
 *     Denoiser#doubleColumns() double columns}, and otherwise null
 * @param redrawn the numbers of the rows that had to be drawn again, rising
 * @param farRows how many rows lie beyond {@link Workspace#FAR}, if the model has no limit
 */
@SuppressWarnings("ArrayRecordComponent") // A view of a worker's buffer, never compared.
public record Tile(
    long firstRow,
    int rows,
    float[] values,
    double @Nullable [] doubleValues,
    List<Long> redrawn,
    int farRows) {
  /** Returns the value with this index, in the best precision that the tile has. */
  public double getValue(int index) {
    return doubleValues == null ? values[index] : doubleValues[index];
  }
}
