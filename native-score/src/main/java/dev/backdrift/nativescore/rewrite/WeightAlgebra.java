package dev.backdrift.nativescore.rewrite;

import static dev.backdrift.nativescore.data.Unsupported.requireAtMost;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.data.ConstantPool;
import dev.backdrift.nativescore.data.MatrixView;
import dev.backdrift.nativescore.data.TypedBuffer;
import dev.backdrift.nativescore.network.Extent;
import dev.backdrift.nativescore.network.Matrix;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;

/**
 * Arithmetic on weights at load, a few rows at a time. Results lie in a pool, and sums are taken in
 * double, in one order.
 */
public record WeightAlgebra(ConstantPool pool) {

  /** Changes one row of a matrix in place. */
  private interface RowOperator {
    void apply(int row, float[] values, int from);
  }

  static long size(Matrix matrix) {
    return (long) matrix.rows() * matrix.columns();
  }

  static boolean contentEquals(Matrix a, Matrix b) {
    if (a.rows() != b.rows() || a.columns() != b.columns()) {
      return false;
    }
    for (int row = 0; !a.grid().equals(b.grid()) && row < a.rows(); row += rowsPerBlock(a)) {
      if (!Arrays.equals(readBlock(a, row), readBlock(b, row))) {
        return false;
      }
    }
    return true;
  }

  /** Returns the product of two matrices. */
  public Matrix product(Matrix left, Matrix right) {
    return fold(
        List.of("product"),
        List.of(left, right),
        left.rows(),
        right.columns(),
        result -> multiply(left, right, result));
  }

  private static void multiply(Matrix left, Matrix right, TypedBuffer result) {
    int depth = left.columns();
    int columns = right.columns();

    int height = Math.min(rowsPerBlock(left), rowsPerBlock(right));
    for (int first = 0; first < left.rows(); first += height) {
      double[][] sums = new double[Math.min(height, left.rows() - first)][columns];
      float[] factors = left.grid().read(first, sums.length, 0, depth);
      double[] wide = new double[columns];
      for (int from = 0; from < depth; from += rowsPerBlock(right)) {
        float[] rows = readBlock(right, from);
        for (int k = 0; k < rows.length / columns; k++) {
          widen(rows, k * columns, wide);
          for (int row = 0; row < sums.length; row++) {
            addScaled(sums[row], factors[row * depth + from + k], wide);
          }
        }
      }
      for (int row = 0; row < sums.length; row++) {
        result.write((long) (first + row) * columns, sums[row], columns);
      }
    }
  }

  /** Scales rows or columns. A single factor is broadcast. */
  Matrix scaled(Matrix matrix, float[] factors, boolean byRow) {
    int columns = matrix.columns();
    return mapRows(
        List.of("scale", FloatBuffer.wrap(factors.clone()), byRow),
        List.of(matrix),
        (row, values, from) -> {
          for (int column = 0; column < columns; column++) {
            values[from + column] *= factors[factors.length == 1 ? 0 : byRow ? row : column];
          }
        });
  }

  /** Adds to a row. A single addend is broadcast. */
  static Matrix shifted(Matrix row, float[] addends) {
    float[] values = row.toArray();
    for (int column = 0; column < values.length; column++) {
      values[column] += addends[addends.length == 1 ? 0 : column];
    }
    return Matrix.rowOf(values);
  }

  /** Takes each row's mean from it. */
  Matrix centered(Matrix matrix) {
    int columns = matrix.columns();
    return mapRows(
        List.of("center"),
        List.of(matrix),
        (_, values, from) -> {
          double sum = 0;
          for (int i = from; i < from + columns; i++) {
            sum += values[i];
          }
          double mean = sum / columns;
          for (int i = from; i < from + columns; i++) {
            values[i] = (float) (values[i] - mean);
          }
        });
  }

  /** Returns a view of some columns. */
  static Matrix selectColumns(Matrix matrix, AxisOffsets kept) {
    return selectRows(matrix.transposed(), kept).transposed();
  }

  /** Returns a view of some rows. */
  static Matrix selectRows(Matrix matrix, AxisOffsets kept) {
    MatrixView grid = matrix.grid();
    AxisOffsets rows = grid.rows().gather(kept.offsets(0, kept.size()));
    return Matrix.of(
        rows == null
            ? new MatrixView(
                TypedBuffer.of(new float[1]), kept.times(0).startingAt(0), grid.columns().times(0))
            : new MatrixView(grid.buffer(), rows, grid.columns()));
  }

  /** Adds each row into the row of the result that its target names. */
  Matrix scatterAddRows(Matrix matrix, AxisOffsets targets, int rows) {
    return fold(
        List.of("scatter", targets, rows),
        List.of(matrix),
        rows,
        matrix.columns(),
        result -> scatterRows(matrix, targets, result));
  }

  private static void scatterRows(Matrix matrix, AxisOffsets targets, TypedBuffer result) {
    int columns = matrix.columns();
    float[] sums = new float[columns];
    for (int first = 0; first < matrix.rows(); first += rowsPerBlock(matrix)) {
      float[] values = readBlock(matrix, first);
      for (int row = 0; row < values.length / columns; row++) {
        long start = (long) targets.at(first + row) * columns;
        result.read(start, sums, 0, columns);
        for (int column = 0; column < columns; column++) {
          sums[column] += values[row * columns + column];
        }
        result.write(start, sums, columns);
      }
    }
  }

  Matrix stacked(List<Matrix> parts) {
    return parts.size() == 1 ? parts.getFirst() : mapRows(List.of("stack"), parts, (_, _, _) -> {});
  }

  private Matrix mapRows(List<?> operation, List<Matrix> parts, RowOperator change) {
    int rows = parts.stream().mapToInt(Matrix::rows).sum();
    return fold(
        operation,
        parts,
        rows,
        parts.getFirst().columns(),
        result -> copyRows(parts, change, result));
  }

  private static void copyRows(List<Matrix> parts, RowOperator change, TypedBuffer result) {
    int columns = parts.getFirst().columns();
    long next = 0;
    for (Matrix part : parts) {
      for (int first = 0; first < part.rows(); first += rowsPerBlock(part)) {
        float[] values = readBlock(part, first);
        for (int row = 0; row < values.length / columns; row++) {
          change.apply(first + row, values, row * columns);
        }
        result.write(next, values, values.length);
        next += values.length;
      }
    }
  }

  private Matrix fold(
      List<?> operation,
      List<Matrix> operands,
      int rows,
      int columns,
      Consumer<TypedBuffer> writer) {
    requireAtMost("the element count of folded weights", (double) rows * columns, Extent.MAX_WIDTH);
    List<MatrixView> views = operands.stream().map(Matrix::grid).toList();
    TypedBuffer folded = pool.fold(operation, views, true, rows * columns, writer);
    return Matrix.of(MatrixView.rowMajor(folded, rows, columns));
  }

  private static int rowsPerBlock(Matrix matrix) {
    return Math.max(1, MatrixView.BLOCK_SIZE / matrix.columns());
  }

  private static float[] readBlock(Matrix matrix, int row) {
    return matrix
        .grid()
        .read(row, Math.min(rowsPerBlock(matrix), matrix.rows() - row), 0, matrix.columns());
  }

  private static void widen(float[] source, int from, double[] target) {
    for (int i = 0; i < target.length; i++) {
      target[i] = source[from + i];
    }
  }

  private static void addScaled(double[] sums, double factor, double[] row) {
    for (int i = 0; i < sums.length; i++) {
      sums[i] += factor * row[i];
    }
  }
}
