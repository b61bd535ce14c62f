package dev.backdrift.analysis.table;

import dev.backdrift.analysis.chart.Figure;
import dev.backdrift.analysis.chart.Histogram;
import dev.backdrift.analysis.chart.Panel;
import dev.backdrift.sampler.data.Classes;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Random;
import java.util.SequencedMap;
import java.util.stream.IntStream;

/**
 * How a table of samples differs from its training table, beside what held-out rows of that table
 * show. It measures likeness and copying, and says nothing of privacy. Immutable.
 */
public final class TableReport {
  /** A row within this distance of a training row nearly copies it. */
  public static final double NEAR = 0.01;

  private static final int CLASSES_IN_A_PAIR = 20;
  private static final int MAX_PANELS = 64;

  /**
   * A class is lost if it has under this share of its expected rows, which chance would rarely do.
   */
  private static final double LOST_BELOW = 0.25;

  /** The expected row count of a class, below which its absence is not significant. */
  private static final double MIN_EXPECTED_ROWS = 5;

  /**
   * An error of the samples in a column or a pair: a total variation from the data, or a share of
   * rows that violate a constraint.
   *
   * @param heldOut the same for held-out rows of the data, which is all chance
   */
  public record Gap(List<String> columns, double samples, double heldOut) {}

  /** A class that the samples lack, or nearly so, with its shares of the rows. */
  public record LostClass(String column, String name, double data, double samples) {}

  /**
   * How near some rows come to the training rows. A distance is the mean, over the columns, of 1
   * for another class, or the share of the data that lies between two numbers.
   *
   * @param copies the share of the rows that equal a training row
   * @param nearCopies the share within {@link #NEAR}, copies included
   */
  public record NeighborStatistics(
      int rows, double copies, double nearCopies, double medianDistance) {}

  /** A column's bins in the half that is measured against, the other half, and the samples. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Binned(List<String> names, int count, int[] kept, int[] heldOut, int[] samples) {}

  private final List<TableColumn> table;
  private final List<Gap> columns;
  private final List<Gap> pairs = new ArrayList<>();
  private final List<Gap> unseenClassPairs;
  private final List<Gap> brokenOrderings;
  private final List<LostClass> lost = new ArrayList<>();
  private final NeighborStatistics samples;
  private final NeighborStatistics heldOut;

  /** Measures columns of equal lengths; the seed chooses the held-out rows. */
  public TableReport(List<TableColumn> table, long seed) {
    this.table = List.copyOf(table);
    if (table.isEmpty() || dataRows() < 2 || sampleRows() < 1) {
      throw new IllegalArgumentException("a table report needs samples, and two rows of data");
    }
    List<Integer> shuffled = new ArrayList<>(IntStream.range(0, dataRows()).boxed().toList());
    Collections.shuffle(shuffled, new Random(seed));
    int[] order = shuffled.stream().mapToInt(row -> row).toArray();
    columns = table.stream().map(column -> gap(binned(column, order, Integer.MAX_VALUE))).toList();
    List<Binned> coarse = table.stream().map(c -> binned(c, order, CLASSES_IN_A_PAIR)).toList();
    for (int first = 0; first < coarse.size(); first++) {
      for (int second = first + 1; second < coarse.size(); second++) {
        pairs.add(gap(joined(coarse.get(first), coarse.get(second))));
      }
    }
    Comparator<Gap> worstFirst = Comparator.comparingDouble(gap -> gap.heldOut - gap.samples);
    pairs.sort(worstFirst);
    unseenClassPairs =
        ConstraintViolations.findUnseenClassPairs(table).stream().sorted(worstFirst).toList();
    brokenOrderings =
        ConstraintViolations.findBrokenOrderings(table).stream().sorted(worstFirst).toList();
    table.forEach(this::findLost);
    lost.sort(Comparator.comparingDouble(one -> -one.data));
    NearestNeighborSearch search = new NearestNeighborSearch(table);
    samples = search.measureSamples();
    heldOut = search.measureHeldOut(order);
  }

  private Binned binned(TableColumn column, int[] order, int maxClasses) {
    int size = Math.min(order.length / 2, sampleRows());
    int[] data = column.assignBins(column.data, maxClasses);
    int keptEnd = (int) Math.min(order.length, 5L * size);
    return new Binned(
        List.of(column.name),
        column.binCount(maxClasses),
        Arrays.stream(order, size, keptEnd).map(row -> data[row]).toArray(),
        Arrays.stream(order, 0, size).map(row -> data[row]).toArray(),
        column.assignBins(Arrays.copyOf(column.samples, size), maxClasses));
  }

  private static Binned joined(Binned a, Binned b) {
    return new Binned(
        List.of(a.names.getFirst(), b.names.getFirst()),
        a.count * b.count,
        joined(a.kept, b.kept, b.count),
        joined(a.heldOut, b.heldOut, b.count),
        joined(a.samples, b.samples, b.count));
  }

  private static int[] joined(int[] first, int[] second, int secondCount) {
    int[] both = new int[first.length];
    for (int i = 0; i < both.length; i++) {
      both[i] =
          Math.min(first[i], second[i]) == TableColumn.GAP
              ? TableColumn.GAP
              : first[i] * secondCount + second[i];
    }
    return both;
  }

  private static Gap gap(Binned binned) {
    double[] kept = shares(binned.kept, binned.count);
    return new Gap(
        binned.names,
        variation(kept, shares(binned.samples, binned.count)),
        variation(kept, shares(binned.heldOut, binned.count)));
  }

  private static double[] shares(int[] bins, int count) {
    double[] shares = new double[count];
    int present = 0;
    for (int bin : bins) {
      if (bin != TableColumn.GAP) {
        shares[bin]++;
        present++;
      }
    }
    for (int bin = 0; bin < count; bin++) {
      shares[bin] /= Math.max(1, present);
    }
    return shares;
  }

  private static double variation(double[] a, double[] b) {
    return IntStream.range(0, a.length).mapToDouble(i -> Math.abs(a[i] - b[i])).sum() / 2;
  }

  private void findLost(TableColumn column) {
    Classes classes = column.classes;
    int[] inData = column.countClasses(column.data);
    int[] inSamples = column.countClasses(column.samples);
    double present = Arrays.stream(inData).sum();
    for (int k = 0; classes != null && k < classes.size(); k++) {
      double share = inData[k] / present;
      double expectedRows = share * sampleRows();
      if (expectedRows >= MIN_EXPECTED_ROWS
          && inSamples[k] <= LOST_BELOW * (expectedRows - MIN_EXPECTED_ROWS)) {
        String name = classes.names().get(k);
        lost.add(new LostClass(column.name, name, share, (double) inSamples[k] / sampleRows()));
      }
    }
  }

  /** Returns how many rows the data has. */
  public int dataRows() {
    return table.getFirst().data.length;
  }

  /** Returns how many samples there are. */
  public int sampleRows() {
    return table.getFirst().samples.length;
  }

  /** Returns each column's gap, over its classes or over the tenths of its data. */
  public List<Gap> columns() {
    return columns;
  }

  /** Returns every pair's gap, the furthest beyond chance first. */
  public List<Gap> pairs() {
    return Collections.unmodifiableList(pairs);
  }

  /**
   * Returns the share of samples with a combination of classes that the data never has, for each
   * pair of columns where it is above zero, the furthest beyond chance first.
   */
  public List<Gap> unseenClassPairs() {
    return unseenClassPairs;
  }

  /**
   * Returns the share of samples that break an ordering of the data, such as ordered before
   * shipped, for each pair of columns where it is above zero. The lower column is named first.
   */
  public List<Gap> brokenOrderings() {
    return brokenOrderings;
  }

  /** Returns whether any column is categorical. */
  public boolean hasClasses() {
    return table.stream().anyMatch(column -> column.classes != null);
  }

  /** Returns the lost classes, the commonest in the data first. */
  public List<LostClass> lost() {
    return Collections.unmodifiableList(lost);
  }

  /** Returns how near the samples come to the training rows. */
  public NeighborStatistics samples() {
    return samples;
  }

  /** Returns how near a training row comes to the others. */
  public NeighborStatistics heldOut() {
    return heldOut;
  }

  /** Returns each column's histogram over the data's. */
  public Figure figure(String title) {
    List<Panel> panels = table.stream().limit(MAX_PANELS).map(TableReport::panel).toList();
    String note =
        sampleRows()
            + " samples over "
            + dataRows()
            + " rows of data"
            + (panels.size() < table.size() ? "; the first " + MAX_PANELS + " columns" : "");
    return Figure.grid(title, note, panels);
  }

  private static Panel panel(TableColumn column) {
    SequencedMap<String, float[]> sets = new LinkedHashMap<>();
    sets.put("data", column.data);
    sets.put("samples", column.samples);
    return Histogram.of(column.name, column.classes, sets);
  }
}
