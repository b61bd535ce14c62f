package dev.backdrift.analysis.chart;

import java.util.List;
import java.util.stream.IntStream;
import org.apache.commons.statistics.descriptive.Quantile;

/** Panels that show many lines as a fan of quantiles, with the first few drawn over it. */
public final class Fan {
  private static final int LINES = 8;

  /** The quantiles of fewer lines would say less than the lines themselves. */
  private static final int MIN_LINES_FOR_QUANTILES = 20;

  /** The height of each line at each of its points. */
  @FunctionalInterface
  public interface Heights {
    /** Both arguments count from 0. */
    double at(int line, int point);
  }

  private Fan() {}

  /** Returns the panel of these lines, whose points are numbered from {@code first}. */
  public static Panel of(
      String title, String xLabel, int first, int lines, int points, Heights heights) {
    Panel panel = new Panel(title, Axis.linear(xLabel), Axis.linear(""));
    List<Integer> all = IntStream.range(0, points).boxed().toList();
    boolean fanned = lines >= MIN_LINES_FOR_QUANTILES;
    if (fanned) {
      double[][] q = all.stream().map(i -> quantiles(lines, i, heights)).toArray(double[][]::new);
      panel.band("5% to 95%", all, i -> first + i, i -> q[i][0], i -> q[i][4]);
      panel.band("25% to 75%", all, i -> first + i, i -> q[i][1], i -> q[i][3]);
      panel.line("median", all, i -> first + i, i -> q[i][2]);
    }
    for (int line = 0; line < (fanned ? LINES : lines); line++) {
      int drawn = line;
      panel.trace("one sample", all, i -> first + i, i -> heights.at(drawn, i));
    }
    return panel;
  }

  private static double[] quantiles(int lines, int point, Heights heights) {
    double[] values = IntStream.range(0, lines).mapToDouble(i -> heights.at(i, point)).toArray();
    return Quantile.withDefaults().evaluate(values, 0.05, 0.25, 0.5, 0.75, 0.95);
  }
}
