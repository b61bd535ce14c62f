package dev.backdrift.nativescore.network;

import dev.backdrift.nativescore.data.MatrixView;
import dev.backdrift.nativescore.data.TypedBuffer;
import java.util.Objects;

/** Constant float32 values in rows and columns. Immutable, and equal only to itself. */
public final class Matrix {
  private final MatrixView grid;

  private Matrix(MatrixView grid) {
    this.grid = grid;
  }

  /** Returns a matrix with a copy of these values, given row by row. */
  public static Matrix of(int rows, int columns, float[] values) {
    if (rows < 1 || columns < 1 || (long) rows * columns != values.length) {
      throw new IllegalArgumentException(
          "rows and columns must be positive with a product of values.length %d, got %d and %d"
              .formatted(values.length, rows, columns));
    }
    return of(MatrixView.rowMajor(TypedBuffer.of(values.clone()), rows, columns));
  }

  /** For the engine's own use: returns a view of stored numbers. */
  public static Matrix of(MatrixView grid) {
    return new Matrix(grid);
  }

  /** Returns a matrix of one row. */
  public static Matrix rowOf(float... values) {
    return of(1, values.length, values);
  }

  /** For the engine's own use: returns the view of the values. */
  public MatrixView grid() {
    return grid;
  }

  /** Returns the number of rows. */
  public int rows() {
    return grid.rows().size();
  }

  /** Returns the number of columns. */
  public int columns() {
    return grid.columns().size();
  }

  /** Returns one value. */
  public float get(int row, int column) {
    return grid.get(Objects.checkIndex(row, rows()), Objects.checkIndex(column, columns()));
  }

  /** Returns a copy of one row. */
  public float[] row(int row) {
    return grid.read(Objects.checkIndex(row, rows()), 1, 0, columns());
  }

  /** Returns a copy of all values, row by row. */
  public float[] toArray() {
    return grid.read(0, rows(), 0, columns());
  }

  /** Returns the matrix with rows and columns exchanged. */
  public Matrix transposed() {
    return of(new MatrixView(grid.buffer(), grid.columns(), grid.rows()));
  }

  @Override
  public String toString() {
    return "Matrix[" + rows() + " x " + columns() + "]";
  }
}
