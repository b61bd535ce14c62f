package dev.backdrift.nativescore.weights;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.data.MatrixView;
import dev.backdrift.nativescore.data.TypedBuffer;
import dev.backdrift.nativescore.network.Matrix;
import java.util.Arrays;
import java.util.List;

/**
 * A layer's weights in float32, as {@code tiles.h} describes them.
 *
 * @param tile the side of a Winograd tile's outputs, if the weights are to be transformed; else 0
 */
public record Float32Panels(Matrix weights, int ownGroups, int tile) implements PackedWeights {
  @Override
  public Key toKey() {
    return new Key(
        weights.grid().toKey(), List.of("panels", ownGroups, tile), WeightFormat.FLOAT32);
  }

  /** Returns the groups that the engine sees. */
  public int groups() {
    return tile == 0 ? ownGroups : (tile + 2) * (tile + 2);
  }

  /** Returns the inputs of one group, over all taps. */
  public int depth() {
    return tile == 0 ? weights.rows() : weights.rows() / WinogradTransform.TAPS;
  }

  /** Returns the outputs of one group. */
  public int width() {
    return weights.columns() / ownGroups;
  }

  @Override
  public long countWords(Tier tier) {
    return groups() * (long) depth() * NativeMemory.roundUp(width(), tier.lanes());
  }

  @Override
  public void write(TypedBuffer memory, Tier tier) {
    int padded = (int) NativeMemory.roundUp(width(), tier.lanes());
    long perGroup = (long) depth() * padded;
    int height =
        Math.min(
            depth(),
            tile == 0 ? MatrixView.BLOCK_SIZE / tier.panel() : WinogradTransform.BLOCK_ROWS);
    float[] block = new float[height * tier.panel()];
    WinogradTransform transform = tile == 0 ? null : new WinogradTransform(tile, block.length);
    for (int group = 0; group < ownGroups; group++) {
      for (int column = 0; column < padded; column += tier.panel()) {
        int pitch = Math.min(tier.panel(), padded - column);
        for (int row = 0; row < depth(); row += height) {
          int rows = Math.min(height, depth() - row);
          long at = group * perGroup + (long) column * depth() + (long) row * pitch;
          if (transform == null) {
            read(row, rows, group, column, pitch, block);
            memory.write(at, block, rows * pitch);
            continue;
          }
          for (int tap = 0; tap < WinogradTransform.TAPS; tap++) {
            read(tap * depth() + row, rows, 0, column, pitch, transform.tap(tap));
          }
          for (int value = 0; value < groups(); value++) {
            memory.write(at + value * perGroup, transform.value(value), rows * pitch);
          }
        }
      }
    }
  }

  /** Returns whether what was written is all finite. */
  static boolean isFinite(TypedBuffer memory) {
    float[] block = new float[(int) Math.min(memory.count(), MatrixView.BLOCK_SIZE / 16)];
    int exponents = 0;
    for (long at = 0; at < memory.count(); at += block.length) {
      memory.read(at, block, 0, (int) Math.min(block.length, memory.count() - at));
      exponents |= overflows(block);
    }
    return exponents >= 0;
  }

  /** The sum's sign bit is set where all of an exponent's bits are. */
  private static int overflows(float[] values) {
    int found = 0;
    for (float value : values) {
      found |= (Float.floatToRawIntBits(value) & 0x7f800000) + 0x800000;
    }
    return found;
  }

  private void read(int row, int rows, int group, int column, int pitch, float[] block) {
    int columns = Math.min(pitch, width() - column);
    weights.grid().read(row, rows, group * width() + column, columns, block);
    for (int r = rows - 1; columns < pitch && r >= 0; r--) {
      System.arraycopy(block, r * columns, block, r * pitch, columns);
      Arrays.fill(block, r * pitch + columns, (r + 1) * pitch, 0);
    }
  }
}
