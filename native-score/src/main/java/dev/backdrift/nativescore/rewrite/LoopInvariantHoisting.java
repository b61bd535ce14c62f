package dev.backdrift.nativescore.rewrite;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Concat;
import dev.backdrift.nativescore.network.Convolution;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.Operation;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Stack;
import dev.backdrift.nativescore.network.Unary;
import dev.backdrift.nativescore.network.Value;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/**
 * Does work on joined values part by part where the parts change at different rates, so that the
 * work on the invariant ones leaves the loop.
 */
final class LoopInvariantHoisting extends RewritePass {
  private static final int MAX_PARTS = 8;

  @Override
  Value rewrite(Value value) {
    Operation operation = value.operation();
    for (Value input : operation.inputs()) {
      Operation concatenation = input.operation();
      if (!(concatenation instanceof Concat || concatenation instanceof Stack)
          || !hasInvariantPart(input)) {
        continue;
      }
      if (operation instanceof Rearrange view) {
        return transposeParts(value, view, concatenation);
      }
      if (concatenation instanceof Stack stack
          && operation.isPositionwise()
          && !value.dependence().state()) {
        return splitByPositions(value, stack, input);
      }
      if (concatenation instanceof Concat && operation instanceof Unary) {
        return Value.concat(
            concatenation.inputs().stream()
                .map(part -> Value.of(operation.withInputs(List.of(part))))
                .toList());
      }
      if (concatenation instanceof Concat
          && operation instanceof Convolution layer
          && layer.groups() == 1) {
        return splitByChannels(layer, concatenation.inputs());
      }
    }
    return value;
  }

  private static boolean hasInvariantPart(Value concatenation) {
    List<Value> parts = concatenation.operation().inputs();
    boolean hasState = concatenation.dependence().state();
    return CostModel.isInLoop(concatenation)
        && parts.size() <= MAX_PARTS
        && parts.stream()
            .anyMatch(part -> hasState ? !part.dependence().state() : !CostModel.isInLoop(part));
  }

  /** Tokens of the time and tokens of the conditions pass through a layer separately. */
  private static Value splitByPositions(Value value, Stack stack, Value concatenation) {
    List<Value> results = new ArrayList<>();
    int first = 0;
    for (Value part : stack.parts()) {
      List<Value> inputs = new ArrayList<>();
      for (Value input : value.operation().inputs()) {
        int channels = input.channels();
        AxisOffsets positions =
            AxisOffsets.strided(part.positions(), channels).startingAt(first * channels);
        inputs.add(
            input.equals(concatenation)
                ? part
                : input.positions() == 1
                    ? input
                    : Rearrange.of(input, positions, AxisOffsets.contiguous(channels)));
      }
      results.add(Value.of(value.operation().withInputs(inputs)));
      first += part.positions();
    }
    return Value.of(new Stack(results));
  }

  /** Images that were joined with their channels first are joined with their channels last. */
  private static Value transposeParts(Value value, Rearrange view, Operation concatenation) {
    int plane = view.positions().size();
    if (!view.positions().isContiguous()
        || !view.channels().equals(AxisOffsets.strided(view.input().width() / plane, plane))
        || (concatenation instanceof Concat && view.input().positions() > 1)) {
      return value;
    }
    List<Value> parts = new ArrayList<>();
    for (Value part : concatenation.inputs()) {
      if (part.width() % plane != 0) {
        return value;
      }
      AxisOffsets[] partAxes =
          part.operation() instanceof Rearrange inner
              ? inner.positions().then(inner.channels()).split(plane)
              : null;
      parts.add(
          partAxes == null
              ? Rearrange.of(
                  part,
                  AxisOffsets.contiguous(plane),
                  AxisOffsets.strided(part.width() / plane, plane))
              : Rearrange.of(part.operation().inputs().getFirst(), partAxes[1], partAxes[0]));
    }
    return Value.concat(parts);
  }

  private static Value splitByChannels(Convolution layer, List<Value> parts) {
    AxisOffsets taps = AxisOffsets.strided(layer.window().taps(), layer.depth());
    Value total = null;
    int first = 0;
    for (Value part : parts) {
      Matrix weights =
          WeightAlgebra.selectRows(
              layer.weights(),
              taps.then(AxisOffsets.contiguous(part.channels())).startingAt(first));
      Matrix bias = total == null ? layer.bias() : Matrix.rowOf(new float[weights.columns()]);
      Value partialSum = Value.of(layer.with(part, weights, bias));
      total = total == null ? partialSum : total.add(partialSum);
      first += part.channels();
    }
    return Objects.requireNonNull(total);
  }
}
