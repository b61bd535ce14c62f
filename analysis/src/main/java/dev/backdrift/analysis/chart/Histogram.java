package dev.backdrift.analysis.chart;

import dev.backdrift.sampler.data.Classes;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.SequencedMap;
import java.util.function.DoubleToIntFunction;
import java.util.function.IntToDoubleFunction;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Panels that show one column of one or more named sets of rows. NaN is a gap, and is left out. */
public final class Histogram {
  private static final int BINS = 40;
  private static final int MAX_CLASSES = 16;
  private static final int LONGEST_NAME = 16;

  /** The share of a set that may lie off each end, so that a few outliers do not flatten it. */
  private static final double TAIL = 0.002;

  private static final Axis SHARE = Axis.linear("% of rows");

  private Histogram() {}

  /** Returns the panel of a column of numbers, or of these classes, commonest first. */
  public static Panel of(
      String title, @Nullable Classes classes, SequencedMap<String, float[]> sets) {
    return classes == null ? ofNumbers(title, sets) : ofClasses(title, classes.names(), sets);
  }

  static Panel ofNumbers(String title, SequencedMap<String, float[]> sets) {
    double low = Double.POSITIVE_INFINITY;
    double high = Double.NEGATIVE_INFINITY;
    boolean whole = true;
    for (float[] set : sets.values()) {
      double[] sorted = present(set).sorted().toArray();
      if (sorted.length > 0) {
        int tail = (int) (TAIL * sorted.length);
        low = Math.min(low, sorted[tail]);
        high = Math.max(high, sorted[sorted.length - 1 - tail]);
        whole &= Arrays.stream(sorted).allMatch(value -> value == Math.rint(value));
      }
    }
    // Bins that held unequal numbers of whole values would look like a comb.
    double width =
        whole || low == high ? Math.max(1, Math.ceil((high - low) / BINS)) : (high - low) / BINS;
    double start = low - (whole ? 0.5 : width / 2);
    int bins = low <= high ? (int) ((high - start) / width) + 1 : 0;
    return withBars(
        new Panel(title, Axis.linear(""), SHARE),
        sets,
        bins,
        value -> (int) Math.floor((value - start) / width),
        bin -> start + (bin + 0.5) * width);
  }

  static Panel ofClasses(String title, List<String> names, SequencedMap<String, float[]> sets) {
    double[] counts = new double[names.size()];
    sets.values().forEach(set -> present(set).forEach(value -> counts[(int) value]++));
    List<Integer> shown =
        IntStream.range(0, names.size())
            .boxed()
            .sorted(Comparator.comparingDouble(k -> -counts[k]))
            .limit(names.size() > MAX_CLASSES ? MAX_CLASSES - 1 : MAX_CLASSES)
            .toList();
    List<String> labels = new ArrayList<>(shown.stream().map(k -> label(names.get(k))).toList());
    if (shown.size() < names.size()) {
      labels.add("(" + (names.size() - shown.size()) + " others)");
    }
    int[] bins = new int[names.size()];
    Arrays.setAll(bins, k -> shown.contains(k) ? shown.indexOf(k) : shown.size());
    Panel panel = new Panel(title, Axis.named(labels), SHARE);
    return withBars(panel, sets, labels.size(), value -> bins[(int) value], bin -> bin);
  }

  private static String label(String name) {
    if (name.isEmpty()) {
      return "(missing)";
    }
    return name.length() > LONGEST_NAME ? name.substring(0, LONGEST_NAME - 2) + "..." : name;
  }

  private static Panel withBars(
      Panel panel,
      SequencedMap<String, float[]> sets,
      int bins,
      DoubleToIntFunction binOf,
      IntToDoubleFunction centre) {
    List<Integer> all = IntStream.range(0, bins).boxed().toList();
    sets.forEach((name, set) -> {
      double share = 100.0 / (double) present(set).count();
      double[] heights = new double[bins];
      present(set)
          .mapToInt(binOf)
          .filter(bin -> bin >= 0 && bin < bins)
          .forEach(bin -> heights[bin] += share);
      panel.bars(name, all, centre::applyAsDouble, bin -> heights[bin]);
    });
    return panel.spanning(0, 0);
  }

  private static DoubleStream present(float[] set) {
    return IntStream.range(0, set.length).mapToDouble(i -> set[i]).filter(Double::isFinite);
  }
}
