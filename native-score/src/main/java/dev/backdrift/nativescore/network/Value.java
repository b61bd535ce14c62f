package dev.backdrift.nativescore.network;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.sampler.model.ScoreModel;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;

/**
 * A node of a network. Each sample's row is float32 positions by channels; the methods here build
 * networks of one position, whose channels they call columns. Immutable, and equal only to itself.
 * Every method throws {@link IllegalArgumentException} for shapes that do not fit.
 */
public final class Value {
  private final Operation operation;
  private final Extent extent;
  private final Dependence dependence;

  private Value(Operation operation) {
    this.operation = operation;
    this.extent = operation.extent();
    Dependence combined =
        switch (operation) {
          case Source.State _ -> Dependence.STATE;
          case Source.Condition _ -> Dependence.CONDITIONS;
          case Source.OfTime _ -> Dependence.TIME;
          default -> Dependence.NONE;
        };
    for (Value input : operation.inputs()) {
      combined = combined.and(input.dependence);
    }
    this.dependence = combined;
  }

  /** For the engine's own use: returns the result of an operation. */
  public static Value of(Operation operation) {
    return new Value(operation);
  }

  /** Returns the state. */
  public static Value state(int width) {
    return of(new Source.State(width));
  }

  /** Returns the condition with this index in the signature. */
  public static Value condition(int index, int width) {
    return of(new Source.Condition(index, width));
  }

  /** Returns the network's time input, of width 1. */
  public static Value time() {
    return of(new Source.OfTime(1, new Source.StepInput(0)));
  }

  /** Returns a row for each time, from a pure function that any thread may call. */
  public static Value ofTime(int width, Function<ScoreModel.Time, float[]> function) {
    return of(
        new Source.OfTime(
            width, step -> function.apply(new ScoreModel.Time(step.get(0), step.get(1)))));
  }

  /** Returns the same values in every row. */
  public static Value constant(float... values) {
    return of(new Source.Constant(Matrix.rowOf(values)));
  }

  /** Returns values side by side. */
  public static Value concat(List<Value> parts) {
    return parts.size() == 1 ? parts.getFirst() : of(new Concat(parts));
  }

  /** For the engine's own use: returns how this value is computed. */
  public Operation operation() {
    return operation;
  }

  /** For the engine's own use: returns the positions and the channels. */
  public Extent extent() {
    return extent;
  }

  /** Returns the number of positions. */
  public int positions() {
    return extent.positions();
  }

  /** Returns the number of values at each position. */
  public int channels() {
    return extent.channels();
  }

  /** Returns the number of values in a row. */
  public int width() {
    return positions() * channels();
  }

  /** Returns which of the model's inputs this value changes with. */
  public Dependence dependence() {
    return dependence;
  }

  /** Returns {@code this weights + bias}; the weights have a row for each of this one's columns. */
  public Value dense(Matrix weights, float[] bias) {
    return of(new Dense(this, weights, Matrix.rowOf(bias)));
  }

  /** Returns {@code this weights}. */
  public Value dense(Matrix weights) {
    return dense(weights, new float[weights.columns()]);
  }

  /** Returns the table's row at this index. An index that it lacks fails the model's call. */
  public Value lookup(Matrix table) {
    return of(new Lookup(this, table, false));
  }

  /** Applies a function that has no parameters. */
  public Value apply(UnaryFunction function) {
    return apply(function, 0, 0);
  }

  /** Applies a function with its parameters. */
  public Value apply(UnaryFunction function, float alpha, float beta) {
    return of(new Unary(function, this, alpha, beta));
  }

  /** Applies a function to this value and another; one of width 1 is broadcast. */
  public Value apply(BinaryFunction function, Value right) {
    return of(new Binary(function, this, right));
  }

  /** Returns the sum. */
  public Value add(Value right) {
    return apply(BinaryFunction.ADD, right);
  }

  /** Returns the difference. */
  public Value sub(Value right) {
    return apply(BinaryFunction.SUB, right);
  }

  /** Returns the product, column by column. */
  public Value mul(Value right) {
    return apply(BinaryFunction.MUL, right);
  }

  /** Returns the quotient. */
  public Value div(Value right) {
    return apply(BinaryFunction.DIV, right);
  }

  /** Returns {@code this != 0 ? ifTrue : ifFalse}. */
  public Value select(Value ifTrue, Value ifFalse) {
    return of(new Select(this, ifTrue, ifFalse));
  }

  /** Returns the columns from {@code from} (inclusive) to {@code to} (exclusive). */
  public Value slice(int from, int to) {
    return from == 0 && to == channels() ? this : of(new Slice(this, from, to));
  }

  /** Returns any columns, in any order and with repeats. */
  public Value gather(List<Integer> columns) {
    int[] indices = columns.stream().mapToInt(Integer::intValue).toArray();
    if (indices.length == 0 || Arrays.stream(indices).anyMatch(c -> c < 0 || c >= channels())) {
      throw new IllegalArgumentException(
          "columns must be one or more indices from 0 to %d, got %s"
              .formatted(channels() - 1, columns));
    }
    return Rearrange.of(
        this, AxisOffsets.strided(positions(), channels()), AxisOffsets.of(indices));
  }

  /** Returns the sum of each group of {@code groupWidth} columns. */
  public Value sum(int groupWidth) {
    return of(new Reduce(this, groupWidth, false));
  }

  /** Returns the largest of each group of {@code groupWidth} columns. */
  public Value max(int groupWidth) {
    return of(new Reduce(this, groupWidth, true));
  }

  /** Returns the softmax within each group of {@code groupWidth} columns. */
  public Value softmax(int groupWidth) {
    return of(new Softmax(this, groupWidth));
  }

  /** Gives each group of {@code groupWidth} columns mean 0 and variance 1; no scale or shift. */
  public Value layerNorm(int groupWidth, float epsilon) {
    return of(new Normalize(this, groupWidth, epsilon, true));
  }

  /** Gives each group of {@code groupWidth} columns a mean square of 1; no scale. */
  public Value rmsNorm(int groupWidth, float epsilon) {
    return of(new Normalize(this, groupWidth, epsilon, false));
  }

  @Override
  public String toString() {
    return operation.getClass().getSimpleName() + "[" + positions() + " x " + channels() + "]";
  }
}
