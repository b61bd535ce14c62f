package dev.backdrift.analysis.table;

import dev.backdrift.sampler.data.Classes;
import java.util.Arrays;
import java.util.Comparator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One column of the data, beside the same column of the samples. It only reads the arrays. */
public final class TableColumn {
  /** The bin of a gap among numbers. */
  static final int GAP = -1;

  /** A gap is unlike every number, whose ranks lie in [0, 1]. */
  private static final float RANK_OF_GAP = 3;

  private static final int NUMERIC_BINS = 10;

  final String name;
  final @Nullable Classes classes;
  final float[] data;
  final float[] samples;
  private final float[] sorted;

  /** In the data, NaN is a gap: the missing class, if there is one. */
  public TableColumn(String name, @Nullable Classes classes, float[] data, float[] samples) {
    this.name = name;
    this.classes = classes;
    this.data = data.clone();
    this.samples = samples;
    if (classes != null && classes.missingIndex() != Classes.NONE) {
      for (int row = 0; row < data.length; row++) {
        this.data[row] = Float.isNaN(data[row]) ? (float) classes.missingIndex() : data[row];
      }
    }
    float[] all = this.data.clone();
    Arrays.sort(all);
    int present = all.length;
    while (present > 0 && Float.isNaN(all[present - 1])) {
      present--;
    }
    sorted = Arrays.copyOf(all, present);
  }

  /** Returns coordinates whose differences, up to 1, are distances: a class, or a number's rank. */
  float[] toCoordinates(float[] values) {
    float[] coordinates = new float[values.length];
    for (int i = 0; i < coordinates.length; i++) {
      float value = values[i];
      if (classes != null) {
        coordinates[i] = Float.isNaN(value) ? -1 : value;
      } else {
        coordinates[i] = Float.isNaN(value) ? RANK_OF_GAP : (float) rank(value);
      }
    }
    return coordinates;
  }

  /** Tied values share the middle of their ranks. */
  private double rank(float value) {
    return (countBelow(value) + countBelow(Math.nextUp(value)))
        / (2.0 * Math.max(1, sorted.length));
  }

  private int countBelow(float bound) {
    int low = 0;
    int high = sorted.length;
    while (low < high) {
      int middle = (low + high) >>> 1;
      if (sorted[middle] < bound) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  /** Returns whether the ranges of the two columns' data intersect. */
  boolean overlaps(TableColumn other) {
    return sorted.length > 0
        && other.sorted.length > 0
        && sorted[sorted.length - 1] >= other.sorted[0]
        && other.sorted[other.sorted.length - 1] >= sorted[0];
  }

  /** Returns how many bins {@link #assignBins} uses. */
  int binCount(int maxClasses) {
    return classes == null ? NUMERIC_BINS : Math.min(classes.size(), maxClasses);
  }

  /** Returns each value's tenth of the data, or its class, with the rarest classes together. */
  int[] assignBins(float[] values, int maxClasses) {
    int last = binCount(maxClasses) - 1;
    int[] byFrequency = new int[classes == null ? 0 : classes.size()];
    int[] counts = countClasses(data);
    int[] commonestFirst =
        IntStream.range(0, byFrequency.length)
            .boxed()
            .sorted(Comparator.comparingInt(k -> -counts[k]))
            .mapToInt(k -> k)
            .toArray();
    for (int rank = 0; rank < commonestFirst.length; rank++) {
      byFrequency[commonestFirst[rank]] = rank;
    }
    int[] bins = new int[values.length];
    for (int i = 0; i < bins.length; i++) {
      float value = values[i];
      bins[i] =
          Float.isNaN(value)
              ? GAP
              : Math.min(
                  last,
                  classes == null ? (int) (NUMERIC_BINS * rank(value)) : byFrequency[(int) value]);
    }
    return bins;
  }

  /** Returns how often each class occurs; nothing for numbers. */
  int[] countClasses(float[] values) {
    int[] counts = new int[classes == null ? 0 : classes.size()];
    for (int i = 0; classes != null && i < values.length; i++) {
      if (!Float.isNaN(values[i])) {
        counts[(int) values[i]]++;
      }
    }
    return counts;
  }
}
