package dev.backdrift.pipeline.format.binary;

import static dev.backdrift.pipeline.internal.FileErrors.createFileError;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.pipeline.internal.FileErrors;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Where and how a binary file holds an array.
 *
 * @param dims every axis; the first counts the rows
 * @param fortran whether the first axis varies fastest
 */
public record StoredArray(
    long offset, ElementType type, ByteOrder order, List<Long> dims, boolean fortran) {

  public static final int MAX_AXES = 64;

  /** Returns the array's size, or the largest long if it overflows. */
  public long bytes() {
    long bytes = type.bytes;
    for (long size : dims) {
      bytes = size != 0 && bytes > Long.MAX_VALUE / size ? Long.MAX_VALUE : bytes * size;
    }
    return bytes;
  }

  /** Opens the file; the caller closes the reader. Without a layout, any shape of row is taken. */
  public RowReader openReader(Path file, String label, @Nullable Layout expected) {
    if (bytes() == 0) {
      throw createFileError(file, label + " has shape " + dims + ", so it holds no rows");
    }
    if (!dims.isEmpty() && (expected == null || fits(dims.subList(1, dims.size()), expected))) {
      return new BinaryRowReader(
          file, this, expected == null ? inferLayout(file, "sample") : expected);
    }
    if (expected == null || fits(dims, expected)) {
      List<Long> oneRow = new ArrayList<>(dims);
      oneRow.addFirst(1L);
      return new StoredArray(offset, type, order, oneRow, fortran)
          .openReader(file, label, expected);
    }
    StringBuilder shape = new StringBuilder("[rows");
    expected.shape().forEach(size -> shape.append(", ").append(size));
    throw createFileError(
        file,
        label + " has shape " + dims + ", but '" + expected.name() + "' needs " + shape + "]");
  }

  Layout inferLayout(Path file, String name) {
    List<Integer> shape =
        dims.stream().skip(1).map(size -> Math.clamp(size, 0, Integer.MAX_VALUE)).toList();
    return FileErrors.withFileContext(file, () -> Layout.of(name, shape));
  }

  /**
   * A row fits if it has the expected shape or is that shape flattened; axes of size 1 are free.
   */
  private static boolean fits(List<Long> row, Layout expected) {
    List<Long> axes = row.stream().filter(size -> size != 1).toList();
    return axes.equals(List.of((long) expected.width()))
        || axes.equals(
            expected.shape().stream().filter(size -> size != 1).map(Integer::longValue).toList());
  }
}
