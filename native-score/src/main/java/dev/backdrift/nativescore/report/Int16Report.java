package dev.backdrift.nativescore.report;

import java.util.Arrays;
import java.util.List;

/**
 * What the trial at load found for a model in 16-bit integers. Immutable.
 *
 * @param layers how many run in 16 bits
 * @param heldBackIndices those that stay in float32 for accuracy, among the layers that would be
 *     faster in 16 bits, in graph order
 * @param error the {@link #drift} of the trial's samples from float32's
 */
public record Int16Report(int layers, List<Integer> heldBackIndices, double error) {

  /** Copies the list. */
  public Int16Report {
    heldBackIndices = List.copyOf(heldBackIndices);
  }

  /** Returns how many layers stay in float32 for accuracy. */
  public int heldBack() {
    return heldBackIndices.size();
  }

  /**
   * Returns how far the median row has moved, as a share of the rows' spread: both as a root mean
   * square. The spread of fewer than eight rows is that of all their values.
   */
  public static double drift(float[] before, float[] after, int width) {
    int rows = before.length / width;
    int columns = rows < 8 ? 1 : width;
    double[] moved = new double[rows];
    double[] means = new double[columns];
    for (int i = 0; i < before.length; i++) {
      means[i % columns] +=
          Float.isFinite(before[i]) ? (double) before[i] * columns / before.length : 0;
    }
    double[] spreads = new double[rows];
    for (int i = 0; i < before.length; i++) {
      double gap = Float.compare(before[i], after[i]) == 0 ? 0 : after[i] - (double) before[i];
      double offset = Float.isFinite(before[i]) ? before[i] - means[i % columns] : 0;
      moved[i / width] += Double.isNaN(gap) ? Double.POSITIVE_INFINITY : gap * gap;
      spreads[i / width] += offset * offset;
    }
    // Medians, since a model may send a row in a thousand far off.
    Arrays.sort(moved);
    Arrays.sort(spreads);
    return moved[rows / 2] == 0 ? 0 : Math.sqrt(moved[rows / 2] / spreads[rows / 2]);
  }
}
