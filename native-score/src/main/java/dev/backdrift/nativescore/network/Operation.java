package dev.backdrift.nativescore.network;

import dev.backdrift.nativescore.data.AxisOffsets;
import java.util.List;

/** How a {@link Value} is computed. Immutable. */
public sealed interface Operation
    permits Source,
        LinearLayer,
        Unary,
        Slice,
        Rearrange,
        Reduce,
        Softmax,
        Normalize,
        GroupMoments,
        Resample,
        Lookup,
        Binary,
        Select,
        Concat,
        Stack,
        BatchMatMul,
        Attention {

  /** Returns the values that this operation reads. */
  default List<Value> inputs() {
    return switch (this) {
      case Source _ -> List.of();
      case LinearLayer op -> List.of(op.input());
      case Unary op -> List.of(op.input());
      case Slice op -> List.of(op.input());
      case Rearrange op -> List.of(op.input());
      case Reduce op -> List.of(op.input());
      case Softmax op -> List.of(op.input());
      case Normalize op -> List.of(op.input());
      case GroupMoments op -> List.of(op.input());
      case Resample op -> List.of(op.input());
      case Lookup op -> List.of(op.index());
      case Binary op -> List.of(op.left(), op.right());
      case Select op -> List.of(op.test(), op.ifTrue(), op.ifFalse());
      case Concat op -> op.parts();
      case Stack op -> op.parts();
      case BatchMatMul op -> List.of(op.left().value(), op.right().value());
      case Attention op -> op.listOperands().stream().map(MatrixBatch::value).toList();
    };
  }

  /** Returns the same operation on other values, given in the order of {@link #inputs}. */
  default Operation withInputs(List<Value> in) {
    return switch (this) {
      case Source _ -> this;
      case LinearLayer op -> op.with(in.get(0), op.weights(), op.bias());
      case Unary op -> new Unary(op.function(), in.get(0), op.alpha(), op.beta());
      case Slice op -> new Slice(in.get(0), op.from(), op.to());
      case Rearrange op -> new Rearrange(in.get(0), op.positions(), op.channels());
      case Reduce op -> new Reduce(in.get(0), op.groupWidth(), op.largest());
      case Softmax op -> new Softmax(in.get(0), op.groupWidth());
      case Normalize op -> new Normalize(in.get(0), op.groupWidth(), op.epsilon(), op.centered());
      case GroupMoments op -> new GroupMoments(in.get(0), op.groupWidth(), op.epsilon());
      case Resample op -> new Resample(in.get(0), op.window(), op.mode(), op.filter());
      case Lookup op -> new Lookup(in.get(0), op.table(), op.wraps());
      case Binary op -> new Binary(op.function(), in.get(0), in.get(1));
      case Select _ -> new Select(in.get(0), in.get(1), in.get(2));
      case Concat _ -> new Concat(in);
      case Stack _ -> new Stack(in);
      case BatchMatMul op ->
          new BatchMatMul(
              op.left().withValue(in.get(0)), op.right().withValue(in.get(1)), op.target());
      case Attention op -> op.withOperandValues(in);
    };
  }

  /**
   * Returns the result's extent.
   *
   * @throws IllegalArgumentException if the operands do not fit
   */
  Extent extent();

  /** Returns the axes through which the operation reads an input's whole row, if it does. */
  default List<AxisOffsets> viewOf(int input) {
    return switch (this) {
      case Rearrange op -> List.of(op.positions(), op.channels());
      case BatchMatMul op -> (input == 0 ? op.left() : op.right()).axes();
      case Attention op -> op.listOperands().get(input).axes();
      default -> List.of();
    };
  }

  /** Returns whether each position is computed from the same position of the inputs alone. */
  default boolean isPositionwise() {
    return switch (this) {
      case Convolution _, Resample _, GroupMoments _, Stack _, BatchMatMul _, Attention _ -> false;
      default -> true;
    };
  }
}
