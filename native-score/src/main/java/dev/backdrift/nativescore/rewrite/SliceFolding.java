package dev.backdrift.nativescore.rewrite;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Concat;
import dev.backdrift.nativescore.network.Operation;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Slice;
import dev.backdrift.nativescore.network.Value;
import java.util.ArrayList;
import java.util.List;

/** Collapses chains of slices, views and concatenations, which reshaping leaves behind. */
final class SliceFolding extends RewritePass {

  @Override
  Value rewrite(Value value) {
    Operation operation = value.operation();
    if (operation instanceof Concat concat) {
      return foldConcat(concat.parts());
    }
    if (operation instanceof Slice slice) {
      return foldSlice(slice.input(), slice.from(), slice.to());
    }
    if (operation instanceof Rearrange view
        && view.input().operation() instanceof Rearrange inner
        && inner.isContiguous()) {
      AxisOffsets channels =
          view.channels().startingAt(view.channels().start() + inner.channels().start());
      return Rearrange.of(inner.input(), view.positions(), channels);
    }
    return value;
  }

  private Value foldSlice(Value input, int from, int to) {
    Operation operation = input.operation();
    if (to - from == input.channels()) {
      return input;
    }
    if (operation instanceof Slice inner) {
      return inner.input().slice(inner.from() + from, inner.from() + to);
    }
    if (operation instanceof Concat concat && tryCharge(8L * concat.parts().size())) {
      List<Value> parts = new ArrayList<>();
      int start = 0;
      for (Value part : concat.parts()) {
        int end = start + part.channels();
        if (start < to && end > from) {
          Slice range = toSlice(part);
          int first = range.from() + Math.max(from, start) - start;
          parts.add(range.input().slice(first, range.from() + Math.min(to, end) - start));
        }
        start = end;
      }
      return Value.concat(parts);
    }
    return input.slice(from, to);
  }

  /** Concatenates, and merges adjacent slices of one value. */
  private Value foldConcat(List<Value> parts) {
    List<Slice> runs = new ArrayList<>();
    for (Value part : parts) {
      boolean nested =
          part.operation() instanceof Concat inner
              && hasSingleUse(part)
              && tryCharge(8L * inner.parts().size());
      for (Value piece : nested ? part.operation().inputs() : List.of(part)) {
        Slice run = toSlice(piece);
        Slice last = runs.isEmpty() ? null : runs.getLast();
        if (last != null && last.input().equals(run.input()) && last.to() == run.from()) {
          runs.set(runs.size() - 1, new Slice(run.input(), last.from(), run.to()));
        } else {
          runs.add(run);
        }
      }
    }
    return Value.concat(runs.stream().map(run -> run.input().slice(run.from(), run.to())).toList());
  }

  private static Slice toSlice(Value value) {
    return value.operation() instanceof Slice slice
        ? new Slice(slice.input(), slice.from(), slice.to())
        : new Slice(value, 0, value.channels());
  }
}
