package dev.backdrift.nativescore.tensor;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.data.TypedBuffer;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The layout of a large constant whose elements depend only on {@code row - column}, as causal and
 * sliding-window masks do. One number is stored for each diagonal, so constant folding and the
 * attention kernel need memory linear in the token count.
 *
 * @param repeatCount the product of the leading sizes, along which the matrix is broadcast
 */
public record Toeplitz(int repeatCount, int rows, int columns) {
  /** The fewest elements of a matrix for which the layout is used. */
  static final int MIN_SIZE = 1 << 18;

  private static final int MIN_SIDE = 16;

  /** Returns a stored constant in this layout if it has the structure, and else unchanged. */
  public static Tensor compressStored(Tensor stored) {
    Toeplitz layout = forShape(stored.shape());
    if (layout == null || layout.repeatCount > 1) {
      return stored;
    }
    TypedBuffer numbers = stored.constantData().buffer();
    MemorySegment bytes = numbers.bytes();
    long element = numbers.type().bytes();
    long stride = element * layout.columns;
    for (long at = stride; at < stride * layout.rows; at += stride) {
      if (MemorySegment.mismatch(bytes, at - stride, at - element, bytes, at + element, at + stride)
          >= 0) {
        return stored;
      }
    }
    ConstantTensor diagonals =
        ConstantTensor.map(layout.selectDiagonals(stored), null, stored.type());
    return stored.withContent(diagonals, stored.shape(), layout.createView());
  }

  /** Returns the layout of any element-wise function of these constants of one shape, or null. */
  static @Nullable Toeplitz forOperands(List<Tensor> operands) {
    Toeplitz layout = forShape(operands.getFirst().shape());
    if (layout == null) {
      return null;
    }
    boolean allScalars = true;
    for (Tensor operand : operands) {
      AxisOffsets[] axes = layout.splitView(operand);
      if (axes == null || axes[0].stride() != -axes[1].stride()) {
        return null;
      }
      allScalars &= operand.offsets().isBroadcast();
    }
    return allScalars ? null : layout;
  }

  /**
   * Returns the layout of any function of {@code left - right}, if one holds row indices and the
   * other column indices, with any integer offsets and a common step; else null.
   */
  static @Nullable Toeplitz forIndexDifference(Tensor left, Tensor right) {
    Toeplitz layout = forShape(left.shape());
    if (layout == null) {
      return null;
    }
    boolean matches =
        layout.findStep(left, 0) == layout.findStep(right, 1)
            || layout.findStep(left, 1) == layout.findStep(right, 0);
    return matches && !(left.offsets().isBroadcast() && right.offsets().isBroadcast())
        ? layout
        : null;
  }

  /** Returns the first element of each diagonal, from the top right one. */
  Tensor selectDiagonals(Tensor operand) {
    int top = columns - 1;
    int[] indices =
        operand.budget().createIndices(rows + top, i -> i < top ? top - i : (i - top) * columns);
    return operand.toVector(Objects.requireNonNull(operand.offsets().gather(indices)));
  }

  /** Returns the view of numbers in the order of {@link #selectDiagonals} as the whole tensor. */
  AxisOffsets createView() {
    return AxisOffsets.strided(repeatCount, 0)
        .then(AxisOffsets.contiguous(rows))
        .then(AxisOffsets.strided(columns, -1))
        .startingAt(columns - 1);
  }

  private static @Nullable Toeplitz forShape(Shape shape) {
    int rank = shape.rank();
    if (rank < 2 || shape.size() < MIN_SIZE || shape.size(rank - 2, rank) < MIN_SIZE) {
      return null;
    }
    Toeplitz layout =
        new Toeplitz(shape.size(0, rank - 2), shape.dim(rank - 2), shape.dim(rank - 1));
    return Math.min(layout.rows, layout.columns) < MIN_SIDE ? null : layout;
  }

  /** Returns a view's row and column terms, if both are strided and it has no other; else null. */
  private AxisOffsets @Nullable [] splitView(Tensor operand) {
    AxisOffsets[] terms =
        AxisOrder.splitView(operand.offsets(), new int[] {repeatCount, rows, columns});
    return terms != null && terms[0].isBroadcast() && terms[1].isStrided() && terms[2].isStrided()
        ? new AxisOffsets[] {terms[1], terms[2]}
        : null;
  }

  /**
   * Returns the step of an operand that is an arithmetic progression of small integers along one
   * axis (0 for rows, 1 for columns) and is broadcast along the other; else NaN.
   */
  private double findStep(Tensor operand, int axis) {
    AxisOffsets[] axes = splitView(operand);
    if (axes == null || !axes[1 - axis].isBroadcast()) {
      return Double.NaN;
    }
    int count = axes[axis].size();
    operand.budget().charge(count);
    double[] values =
        operand.constantData().read(axes[axis].startingAt(operand.offsets().start()), 0, count);
    double step = values[1] - values[0];
    for (int i = 0; i < count; i++) {
      if (values[i] != Math.rint(values[0] + i * step)
          || Math.abs(values[i]) > IntegerRange.MAX_EXACT / 2) {
        return Double.NaN;
      }
    }
    return step;
  }
}
