package dev.backdrift.nativescore.lower;

import static dev.backdrift.nativescore.network.BinaryFunction.EQUAL;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.Lookup;
import dev.backdrift.nativescore.network.Operation;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Select;
import dev.backdrift.nativescore.network.Slice;
import dev.backdrift.nativescore.network.Source;
import dev.backdrift.nativescore.network.Unary;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.rewrite.Graphs;
import dev.backdrift.nativescore.tensor.ConstantFunctions;
import dev.backdrift.nativescore.tensor.IntegerRange;
import dev.backdrift.sampler.model.NetworkSignature;
import dev.backdrift.sampler.model.Signature;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Infers the range of each integer condition, by evaluating it on the tables that it indexes. */
final class LabelRanges {
  private static final int MAX_INDICES = 4096;
  private static final int MAX_STEPS = 64;
  private static final long MAX_LABEL = 1 << 24;

  /** Labels from {@code low} to {@code high}. */
  private record Span(long low, long high) {
    Span intersect(Span other) {
      return new Span(Math.max(low, other.low), Math.min(high, other.high));
    }
  }

  private final Lookup lookup;
  private final int element;

  /** The condition and the column of each label that the index was seen to read. */
  private final Set<List<Integer>> readColumns = new HashSet<>();

  private int steps;

  private LabelRanges(Lookup lookup, int element) {
    this.lookup = lookup;
    this.element = element;
  }

  /** Returns the signature with a range for each condition whose every column has a table. */
  static NetworkSignature infer(
      NetworkSignature signature,
      Function<Signature.Condition, TensorType> types,
      Interpreter graph) {
    Map<List<Integer>, Span> spans = new HashMap<>();
    int indexCount = 0;
    for (Lookup lookup : graph.lookups()) {
      for (int i = 0;
          !lookup.wraps() && i < lookup.index().width() && indexCount++ < MAX_INDICES;
          i++) {
        LabelRanges index = new LabelRanges(lookup, i);
        Span span = index.findRange();
        if (span != null && index.readColumns.size() == 1) {
          spans.merge(index.readColumns.iterator().next(), span, Span::intersect);
        }
      }
    }
    List<Signature.Condition> conditions = new ArrayList<>();
    for (Signature.Condition declared : signature.perBind()) {
      TensorType type = types.apply(declared);
      Span span =
          declared.whole() ? mergeColumnRanges(spans, conditions.size(), declared.width()) : null;
      if (declared.whole() && declared.width() == 1 && (span == null || span.low < 0)) {
        span = applyOneHotBound(span, graph.values(), conditions.size());
      }
      if (type.isIntegral() && type.bytes() < Integer.BYTES) {
        Span all =
            new Span((long) IntegerRange.of(type).low(), (long) IntegerRange.of(type).high());
        span = span == null ? all : span.intersect(all);
      }
      conditions.add(
          span == null || span.high < span.low
              ? declared
              : new Signature.Condition(
                  declared.name(),
                  declared.shape(),
                  true,
                  (int) (span.high - span.low + 1),
                  (int) span.low));
    }
    return signature.withPerBind(conditions);
  }

  private static @Nullable Span mergeColumnRanges(
      Map<List<Integer>, Span> spans, int condition, int width) {
    Span widest = null;
    for (int column = 0; column < width; column++) {
      Span span = spans.get(List.of(condition, column));
      if (span == null) {
        return null;
      }
      Span other = widest == null ? span : widest;
      // One column's -1 is no "none" unless it is every column's.
      long floor = Math.min(0, Math.max(other.low, span.low));
      widest =
          new Span(Math.max(floor, Math.min(other.low, span.low)), Math.max(other.high, span.high));
    }
    return widest;
  }

  /**
   * Looks for a comparison with 0 to n - 1, which is how the dynamo exporter writes a one-hot code,
   * without PyTorch's check of the range. It rules out -1, and bounds a label with no other use.
   */
  private static @Nullable Span applyOneHotBound(
      @Nullable Span span, List<Value> values, int condition) {
    Set<Operation> uses = new HashSet<>();
    for (Value value : Graphs.sortTopologically(values)) {
      for (Value input : value.operation().inputs()) {
        if (input.operation() instanceof Source.Condition read && read.index() == condition) {
          uses.add(value.operation());
        }
      }
    }
    for (Operation use : uses) {
      if (use instanceof Binary test && test.function() == EQUAL && isIndexSequence(test.right())) {
        return span != null
            ? new Span(0, span.high)
            : uses.size() == 1 ? new Span(0, test.right().channels() - 1) : null;
      }
    }
    return span;
  }

  private static boolean isIndexSequence(Value value) {
    if (value.channels() == 1 || !(value.operation() instanceof Source.Constant constant)) {
      return false;
    }
    float[] compared = constant.values().row(0);
    return IntStream.range(0, compared.length).allMatch(i -> compared[i] == (float) i);
  }

  /** Returns the labels that reach the table, or null if they have no upper end. */
  private @Nullable Span findRange() {
    double slope = computeIndex(1) - computeIndex(0);
    long seed =
        isInTable(0)
            ? 0
            : isInTable(1)
                ? 1
                : (long) Math.clamp(Math.ceil(-computeIndex(0) / slope), -MAX_LABEL, MAX_LABEL);
    if (!isInTable(seed) || findBoundary(seed, 1) >= MAX_LABEL) {
      return null;
    }
    // Only -1 is in use below zero, for "none"; lower labels would reach another column's rows.
    long low = findBoundary(seed, -1);
    return new Span(
        low >= 0 || computeIndex(-1) == computeIndex(0) ? Math.max(low, 0) : -1,
        findBoundary(seed, 1));
  }

  /** Returns the last label that fits, going from one that does. */
  private long findBoundary(long seed, int direction) {
    long found = seed;
    long stride = 1;
    for (; isInTable(found + direction * stride) && Math.abs(found) < MAX_LABEL; stride *= 2) {
      found += direction * stride;
    }
    for (stride /= 2; stride > 0; stride /= 2) {
      found += isInTable(found + direction * stride) ? direction * stride : 0;
    }
    return found;
  }

  private boolean isInTable(long label) {
    double index = computeIndex(label);
    return index >= 0 && index < lookup.table().rows();
  }

  private double computeIndex(long label) {
    steps = 0;
    return evaluate(lookup.index(), element, label);
  }

  /** Computes one element when every label has one value; NaN if that takes too much. */
  private double evaluate(Value value, int index, long label) {
    int position = index / value.channels();
    int channel = index % value.channels();
    if (++steps > MAX_STEPS) {
      return Double.NaN;
    }
    return switch (value.operation()) {
      case Source.Condition condition -> {
        readColumns.add(List.of(condition.index(), index));
        yield (double) label;
      }
      case Source.Constant constant -> constant.values().get(position, channel);
      case Slice slice -> evaluateOperand(slice.input(), position, slice.from() + channel, label);
      case Rearrange view -> {
        int offset = view.positions().then(view.channels()).at(index);
        yield offset == AxisOffsets.GAP ? 0 : evaluate(view.input(), offset, label);
      }
      case Unary unary when ConstantFunctions.isFoldable(unary.function()) ->
          ConstantFunctions.apply(unary.function(), evaluate(unary.input(), index, label));
      case Binary binary -> {
        double left = evaluateOperand(binary.left(), position, channel, label);
        double right = evaluateOperand(binary.right(), position, channel, label);
        yield Double.isNaN(left + right)
            ? Double.NaN
            : ConstantFunctions.apply(binary.function(), left, right);
      }
      case Select select -> {
        double test = evaluateOperand(select.test(), position, channel, label);
        double ifTrue = evaluateOperand(select.ifTrue(), position, channel, label);
        double ifFalse = evaluateOperand(select.ifFalse(), position, channel, label);
        yield Double.isNaN(test) ? test : test != 0 ? ifTrue : ifFalse;
      }
      default -> Double.NaN;
    };
  }

  private double evaluateOperand(Value value, int position, int channel, long label) {
    return evaluate(
        value, position % value.positions() * value.channels() + channel % value.channels(), label);
  }
}
