package dev.backdrift.analysis.experiment;

import dev.backdrift.analysis.chart.Axis;
import dev.backdrift.analysis.chart.Panel;
import java.util.List;
import java.util.stream.Stream;

/** The three distances that the theory tells apart. */
enum Distance {
  CANONICAL("tv_canonical", "As sampled: TV(X₁, Y₁)"),
  AUXILIARY("tv_auxiliary", "Noise aside: TV(Xhat₁, Y₁)"),
  MATCHED("tv_matched", "Noise matched: TV(X₁, Yhat₁)");

  /** An estimate of a small distance can be negative. */
  private static final double LOWEST_BAR = -0.12;

  final String column;
  private final String title;

  Distance(String column, String title) {
    this.column = column;
    this.title = title;
  }

  /** Returns a panel for each distance, with every rule against column {@code x}. */
  static List<Panel> panels(List<Row> rows, String x, Axis across, Axis up) {
    return Stream.of(values())
        .map(one -> Row.drawRules(new Panel(one.title, across, up), rows, x, one.column))
        .map(panel -> panel.spanning(up.logarithmic() ? up.minimum() : LOWEST_BAR, 1))
        .toList();
  }
}
