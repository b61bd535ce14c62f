package dev.backdrift.nativescore.tensor;

import dev.backdrift.nativescore.data.AxisOffsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.TreeSet;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A subset of the factors of a flat index, in memory order. The index is factorized so that each of
 * several views of that index is a sum of one term for each factor. Immutable.
 */
public final class AxisOrder {
  /** Of all factors, from the index's outermost. */
  private final int[] sizes;

  private final List<Integer> selected;

  private AxisOrder(int[] sizes, List<Integer> selected) {
    this.sizes = sizes;
    this.selected = selected;
  }

  /**
   * Factorizes an index wherever a view has a factor and all views allow it.
   *
   * @param channels of the value that the first view reads
   */
  public static AxisOrder factorize(List<AxisOffsets> views, int channels) {
    TreeSet<Integer> cuts = new TreeSet<>(views.getFirst().findSplitSizes(channels));
    for (AxisOffsets view : views.subList(1, views.size())) {
      cuts.addAll(view.findSplitSizes(1));
    }
    List<Integer> sizes = new ArrayList<>();
    List<Integer> all = new ArrayList<>();
    int inner = 1;
    for (int cut : cuts) {
      if (cut % inner == 0 && views.stream().allMatch(view -> view.split(cut) != null)) {
        all.add(sizes.size());
        sizes.addFirst(cut / inner);
        inner = cut;
      }
    }
    return new AxisOrder(sizes.stream().mapToInt(Integer::intValue).toArray(), all);
  }

  /** Orders the factors as a view has them in memory; those that it broadcasts come first. */
  public AxisOrder sortLike(AxisOffsets view) {
    AxisOffsets[] terms = splitView(view);
    List<Integer> sorted = new ArrayList<>(selected);
    sorted.sort((a, b) -> Integer.compare(sortKey(terms[b]), sortKey(terms[a])));
    return new AxisOrder(sizes, sorted);
  }

  private static int sortKey(AxisOffsets term) {
    return term.isBroadcast() ? Integer.MAX_VALUE : term.strideGcd();
  }

  /** Keeps the factors that step through a view by less than a distance, or not at all. */
  public AxisOrder filterStrideBelow(AxisOffsets view, int distance) {
    AxisOffsets[] terms = splitView(view);
    return filter(factor -> terms[factor].strideGcd() < distance);
  }

  /** Keeps the factors along which all of these views broadcast. */
  public AxisOrder filterBroadcast(List<AxisOffsets> views) {
    AxisOrder kept = this;
    for (AxisOffsets view : views) {
      AxisOffsets[] terms = splitView(view);
      kept = kept.filter(factor -> terms[factor].isBroadcast());
    }
    return kept;
  }

  /** Keeps the innermost factors, as far as they are among others. */
  public AxisOrder suffixWithin(AxisOrder others) {
    int from = selected.size();
    while (from > 0 && others.selected.contains(selected.get(from - 1))) {
      from--;
    }
    return new AxisOrder(sizes, selected.subList(from, selected.size()));
  }

  /** Keeps the fewest innermost factors that reach a size. */
  public AxisOrder suffixOfSize(int size) {
    int from = selected.size();
    for (int reached = 1; from > 0 && reached < size; ) {
      reached *= sizes[selected.get(--from)];
    }
    return new AxisOrder(sizes, selected.subList(from, selected.size()));
  }

  public AxisOrder without(AxisOrder others) {
    return filter(factor -> !others.selected.contains(factor));
  }

  private AxisOrder filter(Predicate<Integer> condition) {
    return new AxisOrder(sizes, selected.stream().filter(condition).toList());
  }

  public AxisOrder then(AxisOrder inner) {
    List<Integer> all = new ArrayList<>(selected);
    all.addAll(inner.selected);
    return new AxisOrder(sizes, all);
  }

  public int size() {
    int size = 1;
    for (int factor : selected) {
      size *= sizes[factor];
    }
    return size;
  }

  /** Returns how to step through one of the views in this order, from offset 0. */
  public AxisOffsets reorder(AxisOffsets view) {
    AxisOffsets[] terms = splitView(view);
    return AxisOffsets.product(selected.stream().map(factor -> terms[factor]).toList());
  }

  /** Returns a tensor's elements in this order, as a vector. */
  Tensor flatten(Tensor tensor) {
    return tensor.toVector(reorder(tensor.offsets()).startingAt(tensor.offsets().start()));
  }

  /**
   * Returns the view of memory that is in this order. It broadcasts the factors that are left out.
   */
  public AxisOffsets view() {
    AxisOffsets[] terms = new AxisOffsets[sizes.length];
    Arrays.setAll(terms, factor -> AxisOffsets.strided(sizes[factor], 0));
    int stride = 1;
    for (int factor : selected.reversed()) {
      terms[factor] = AxisOffsets.strided(sizes[factor], stride);
      stride *= sizes[factor];
    }
    return AxisOffsets.product(List.of(terms));
  }

  private AxisOffsets[] splitView(AxisOffsets view) {
    return Objects.requireNonNull(splitView(view.startingAt(0), sizes));
  }

  /** Splits a view into axes of these sizes, of which the first keeps the start; or fails. */
  static AxisOffsets @Nullable [] splitView(AxisOffsets view, int[] sizes) {
    AxisOffsets[] terms = new AxisOffsets[sizes.length];
    AxisOffsets rest = view;
    for (int i = sizes.length - 1; i > 0; i--) {
      AxisOffsets[] parts = rest.split(sizes[i]);
      if (parts == null) {
        return null;
      }
      rest = parts[0];
      terms[i] = parts[1];
    }
    if (sizes.length > 0) {
      terms[0] = rest;
    }
    return terms;
  }
}
