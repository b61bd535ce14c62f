package dev.backdrift.nativescore.weights;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.data.MatrixView;
import dev.backdrift.nativescore.data.TypedBuffer;
import dev.backdrift.nativescore.network.Matrix;
import java.util.List;

/** Something constant that instructions read. Equal ones are stored once. */
public interface PackedConstant {
  /** Returns its size in 32-bit words. */
  long countWords(Tier tier);

  /** Fills memory that is all zeros so far. */
  void write(TypedBuffer memory, Tier tier);

  /** A matrix, row by row. */
  record Plain(Matrix matrix) implements PackedWeights {
    @Override
    public Key toKey() {
      return new Key(matrix.grid().toKey(), List.of("rows"), WeightFormat.FLOAT32);
    }

    @Override
    public long countWords(Tier tier) {
      return (long) matrix.rows() * matrix.columns();
    }

    @Override
    public void write(TypedBuffer memory, Tier tier) {
      int width = Math.min(matrix.columns(), MatrixView.BLOCK_SIZE);
      int height = MatrixView.BLOCK_SIZE / width;
      for (int row = 0; row < matrix.rows(); row += height) {
        for (int column = 0; column < matrix.columns(); column += width) {
          int rowCount = Math.min(height, matrix.rows() - row);
          int columnCount = Math.min(width, matrix.columns() - column);
          float[] block = matrix.grid().read(row, rowCount, column, columnCount);
          memory.write((long) row * matrix.columns() + column, block, block.length);
        }
      }
    }
  }

  /** A layer's bias, with each group padded to whole vectors. */
  record Bias(Matrix bias, int groups) implements PackedWeights {
    @Override
    public Key toKey() {
      return new Key(bias.grid().toKey(), List.of("bias", groups), WeightFormat.FLOAT32);
    }

    @Override
    public long countWords(Tier tier) {
      return groups * NativeMemory.roundUp(bias.columns() / groups, tier.lanes());
    }

    @Override
    public void write(TypedBuffer memory, Tier tier) {
      int width = bias.columns() / groups;
      for (int group = 0; group < groups; group++) {
        float[] values = bias.grid().read(0, 1, group * width, width);
        for (int i = 0; i < width; i++) {
          // Skipping zero inputs can leave a sum at -0, which a bias of +0 hides and one of -0
          // shows.
          values[i] = Math.abs(values[i]) < Float.MIN_NORMAL ? 0 : values[i];
        }
        memory.write(group * NativeMemory.roundUp(width, tier.lanes()), values, width);
      }
    }
  }

  /** What padding reads. */
  record Zeros(int count) implements PackedConstant {
    @Override
    public long countWords(Tier tier) {
      return count;
    }

    @Override
    public void write(TypedBuffer memory, Tier tier) {}
  }
}
