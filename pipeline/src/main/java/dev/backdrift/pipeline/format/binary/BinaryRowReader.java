package dev.backdrift.pipeline.format.binary;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowReader;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Reads a stored array a block of rows at a time. */
final class BinaryRowReader implements RowReader {
  private static final int BLOCK_BYTES = 1 << 18;

  /** In Fortran order a block takes one read for each column, so it pays to make it larger. */
  private static final int FORTRAN_BLOCK_BYTES = 1 << 23;

  private final BinaryFile file;
  private final StoredArray array;
  private final Layout layout;
  private final int width;
  private final ByteBuffer block;

  /** For each column in our order, its position in Fortran's; empty for C order. */
  private final int[] storedColumn;

  private long blockStart;
  private int blockRows;
  private long next;

  BinaryRowReader(Path path, StoredArray array, Layout layout) {
    this.array = array;
    this.layout = layout;
    width = layout.width();
    int rowBytes = width * array.type().bytes;
    int budget = array.fortran() ? FORTRAN_BLOCK_BYTES : BLOCK_BYTES;
    long capacity = Math.clamp(budget / rowBytes, 1, array.dims().getFirst());
    block = ByteBuffer.allocate((int) capacity * rowBytes).order(array.order());
    storedColumn = array.fortran() ? computeFortranIndices(array.dims(), width) : new int[0];
    file = new BinaryFile(path);
  }

  private static int[] computeFortranIndices(List<Long> dims, int width) {
    int[] stored = new int[width];
    for (int column = 0; column < width; column++) {
      int rest = column;
      for (int axis = dims.size() - 1; axis > 0; axis--) {
        int size = dims.get(axis).intValue();
        stored[column] = stored[column] * size + rest % size;
        rest /= size;
      }
    }
    return stored;
  }

  @Override
  public long rows() {
    return array.dims().getFirst();
  }

  @Override
  public Layout layout() {
    return layout;
  }

  @Override
  public void seek(long row) {
    next = Objects.checkIndex(row, rows() + 1);
  }

  @Override
  public void read(float[] into, int rows) {
    Objects.checkFromIndexSize(next, rows, rows());
    for (int done = 0; done < rows; done++, next++) {
      int row = nextInBlock();
      for (int column = 0; column < width; column++) {
        into[done * width + column] = readFloat(row, column);
      }
    }
  }

  @Override
  public void read(double[] into, int rows) {
    Objects.checkFromIndexSize(next, rows, rows());
    for (int done = 0; done < rows; done++, next++) {
      int row = nextInBlock();
      for (int column = 0; column < width; column++) {
        float rounded = readFloat(row, column);
        BigDecimal exact = array.type().exact(block, index(row, column));
        into[done * width + column] = exact == null ? rounded : exact.doubleValue();
      }
    }
  }

  private float readFloat(int row, int column) {
    float value = array.type().get(block, index(row, column));
    if (!Float.isFinite(value) && !(layout.gaps() && Float.isNaN(value))) {
      throw file.error(
          "row %d, column %d (counting from 0) is %s as float32, but must be a finite number"
              .formatted(next, column, value));
    }
    return value;
  }

  @Override
  public @Nullable BigDecimal[] readExact() {
    Objects.checkIndex(next, rows());
    int row = nextInBlock();
    next++;
    @Nullable BigDecimal[] values = new BigDecimal[width];
    for (int column = 0; column < width; column++) {
      values[column] = array.type().exact(block, index(row, column));
    }
    return values;
  }

  private int nextInBlock() {
    if (next < blockStart || next >= blockStart + blockRows) {
      loadBlock();
    }
    return (int) (next - blockStart);
  }

  private int index(int row, int column) {
    return array.fortran() ? storedColumn[column] * blockRows + row : row * width + column;
  }

  private void loadBlock() {
    int size = array.type().bytes;
    blockStart = next;
    blockRows = (int) Math.min(block.capacity() / (width * size), rows() - next);
    if (!array.fortran() || blockRows == rows()) {
      file.read(array.offset() + next * width * size, block.array(), 0, blockRows * width * size);
      return;
    }
    for (int column = 0; column < width; column++) {
      long position = array.offset() + (column * rows() + next) * size;
      file.read(position, block.array(), column * blockRows * size, blockRows * size);
    }
  }

  @Override
  public void close() {
    file.close();
  }
}
