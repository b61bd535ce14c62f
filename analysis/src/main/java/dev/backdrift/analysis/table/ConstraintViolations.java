package dev.backdrift.analysis.table;

import dev.backdrift.analysis.table.TableReport.Gap;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** Finds constraints that the data obeys between two columns, and the samples that violate them. */
final class ConstraintViolations {
  /** The data may violate an ordering in this share of its rows, as entry errors do. */
  private static final double MAX_DATA_VIOLATIONS = 0.005;

  /** In fewer complete rows than this, an ordering can hold by chance. */
  private static final int MIN_ORDERED_ROWS = 30;

  private ConstraintViolations() {}

  /**
   * Returns the pairs of categorical columns in which some samples have a combination of classes
   * that the data never has. A held-out row has one if no other row has its combination.
   */
  static List<Gap> findUnseenClassPairs(List<TableColumn> table) {
    List<TableColumn> categories = table.stream().filter(column -> column.classes != null).toList();
    List<Gap> found = new ArrayList<>();
    for (int i = 0; i < categories.size(); i++) {
      TableColumn first = categories.get(i);
      int[][] dataGroups = groupRowsByClass(first, first.data);
      int[][] sampleGroups = groupRowsByClass(first, first.samples);
      for (TableColumn second : categories.subList(i + 1, categories.size())) {
        int[] counts = new int[second.binCount(Integer.MAX_VALUE)];
        long completeRows = 0;
        long uniqueRows = 0;
        long unseenSamples = 0;
        for (int group = 0; group < dataGroups.length; group++) {
          int[] classes = selectClasses(second.data, dataGroups[group]);
          Arrays.stream(classes).forEach(k -> counts[k]++);
          completeRows += classes.length;
          uniqueRows += Arrays.stream(classes).filter(k -> counts[k] == 1).count();
          unseenSamples +=
              Arrays.stream(selectClasses(second.samples, sampleGroups[group]))
                  .filter(k -> counts[k] == 0)
                  .count();
          Arrays.stream(classes).forEach(k -> counts[k] = 0);
        }
        if (unseenSamples > 0 && completeRows > 0) {
          found.add(
              new Gap(
                  List.of(first.name, second.name),
                  (double) unseenSamples / first.samples.length,
                  (double) uniqueRows / completeRows));
        }
      }
    }
    return found;
  }

  private static int[][] groupRowsByClass(TableColumn column, float[] values) {
    int[] counts = column.countClasses(values);
    int[][] groups = Arrays.stream(counts).mapToObj(int[]::new).toArray(int[][]::new);
    for (int row = 0; row < values.length; row++) {
      if (!Float.isNaN(values[row])) {
        int k = (int) values[row];
        groups[k][--counts[k]] = row;
      }
    }
    return groups;
  }

  /** Returns the classes in these rows, without the missing values. */
  private static int[] selectClasses(float[] values, int[] rows) {
    return Arrays.stream(rows)
        .filter(row -> !Float.isNaN(values[row]))
        .map(row -> (int) values[row])
        .toArray();
  }

  /** Returns the orderings of two numeric columns that some samples violate, lower column first. */
  static List<Gap> findBrokenOrderings(List<TableColumn> table) {
    List<TableColumn> numbers = table.stream().filter(column -> column.classes == null).toList();
    List<Gap> found = new ArrayList<>();
    for (TableColumn lower : numbers) {
      for (TableColumn upper : numbers) {
        // Columns whose ranges are disjoint are ordered by their units alone.
        if (!lower.equals(upper) && lower.overlaps(upper)) {
          measureOrdering(lower, upper).ifPresent(found::add);
        }
      }
    }
    return found;
  }

  private static Optional<Gap> measureOrdering(TableColumn lower, TableColumn upper) {
    int completeRows = 0;
    int violations = 0;
    int ties = 0;
    for (int row = 0; row < lower.data.length; row++) {
      float difference = upper.data[row] - lower.data[row];
      completeRows += Float.isNaN(difference) ? 0 : 1;
      violations += difference < 0 ? 1 : 0;
      ties += difference == 0 ? 1 : 0;
      if (violations > MAX_DATA_VIOLATIONS * lower.data.length) {
        return Optional.empty();
      }
    }
    if (completeRows < MIN_ORDERED_ROWS || violations > MAX_DATA_VIOLATIONS * completeRows) {
      return Optional.empty();
    }
    boolean strict = ties == 0;
    long broken =
        IntStream.range(0, lower.samples.length)
            .filter(row ->
                strict
                    ? lower.samples[row] >= upper.samples[row]
                    : lower.samples[row] > upper.samples[row])
            .count();
    return Optional.of(
            new Gap(
                List.of(lower.name, upper.name),
                (double) broken / lower.samples.length,
                (double) violations / completeRows))
        .filter(_ -> broken > 0);
  }
}
