package dev.backdrift.analysis.compare;

import dev.backdrift.sampler.ClosedFormModel;
import dev.backdrift.sampler.Denoiser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.List;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;

/** A dense matrix, row by row. Nothing writes to its array once it is wrapped. */
final class Matrix {

  final float[] values;
  final int width;

  Matrix(float[] values, int width) {
    this.values = values;
    this.width = width;
  }

  /** Copies a caller's rows. */
  static Matrix checked(String what, float[] values, int width, int minRows) {
    if (values.length % width != 0 || values.length / width < minRows) {
      throw new IllegalArgumentException(
          "%s has %d values, but needs %d or more whole rows of %d"
              .formatted(what, values.length, minRows, width));
    }
    for (int i = 0; i < values.length; i++) {
      if (!Float.isFinite(values[i])) {
        throw new IllegalArgumentException(what + " is not finite in row " + i / width);
      }
    }
    return new Matrix(values.clone(), width);
  }

  static int count(List<Matrix> groups) {
    return groups.stream().mapToInt(Matrix::count).sum();
  }

  static Matrix drawExact(ClosedFormModel model, long seed, int count) {
    int width = model.signature().width();
    float[] values = new float[count * width];
    try {
      model.data(seed).read(values, count);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return new Matrix(values, width);
  }

  /** Returns the matrices side by side. */
  static Matrix concatColumns(List<Matrix> parts, int count) {
    int width = parts.stream().mapToInt(part -> part.width).sum();
    float[] values = new float[count * width];
    int left = 0;
    for (Matrix part : parts) {
      for (int row = 0; row < count; row++) {
        System.arraycopy(part.values, row * part.width, values, row * width + left, part.width);
      }
      left += part.width;
    }
    return new Matrix(values, width);
  }

  int count() {
    return values.length / width;
  }

  double getMaxMagnitude(int row) {
    return IntStream.range(row * width, (row + 1) * width)
        .mapToDouble(i -> Math.abs(values[i]))
        .max()
        .orElseThrow();
  }

  /** In the user's units, the column with the largest numbers would decide any distance. */
  Matrix toModelUnits(Denoiser denoiser) {
    return new Matrix(denoiser.inModelUnits(values), denoiser.signature().width());
  }

  Matrix range(int from, int to) {
    return new Matrix(Arrays.copyOfRange(values, from * width, to * width), width);
  }

  /** Returns these rows, in this order. */
  Matrix select(int[] rows) {
    float[] chosen = new float[rows.length * width];
    for (int i = 0; i < rows.length; i++) {
      System.arraycopy(values, rows[i] * width, chosen, i * width, width);
    }
    return new Matrix(chosen, width);
  }

  Matrix concatRows(Matrix below) {
    float[] both = Arrays.copyOf(values, values.length + below.values.length);
    System.arraycopy(below.values, 0, both, values.length, below.values.length);
    return new Matrix(both, width);
  }

  Matrix shuffled(RandomGenerator random) {
    return select(permutation(count(), random));
  }

  double[] computeMeans() {
    return IntStream.range(0, width)
        .mapToDouble(column ->
            IntStream.range(0, count()).mapToDouble(row -> values[row * width + column]).sum()
                / count())
        .toArray();
  }

  double[] computeVariances() {
    double[] means = new double[width];
    double[] squares = new double[width];
    for (int row = 0; row < count(); row++) {
      double share = 1.0 / (row + 1);
      for (int column = 0; column < width; column++) {
        double gap = values[row * width + column] - means[column];
        means[column] += gap * share;
        squares[column] += gap * gap * (1 - share);
      }
    }
    return Arrays.stream(squares).map(sum -> sum / (count() - 1)).toArray();
  }

  static int[] permutation(int count, RandomGenerator random) {
    int[] order = IntStream.range(0, count).toArray();
    for (int i = 1; i < count; i++) {
      int other = random.nextInt(i + 1);
      order[i] = order[other];
      order[other] = i;
    }
    return order;
  }
}
