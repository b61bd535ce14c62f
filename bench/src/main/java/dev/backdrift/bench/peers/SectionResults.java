package dev.backdrift.bench.peers;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatPercent;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatRatio;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * What one section found: Markdown for its part of the report, and rows for the table of targets.
 */
final class SectionResults {
  private final StringBuilder text = new StringBuilder();
  private final List<String> targetRows = new ArrayList<>();

  /** Starts a table. */
  SectionResults addTable(Object... headings) {
    text.append('\n');
    return addRow(headings).addRow(flatten(headings).map(_ -> "---").toList());
  }

  /** Adds a row, in which a list stands for its elements. */
  SectionResults addRow(Object... cells) {
    text.append(formatRow(cells)).append('\n');
    return this;
  }

  SectionResults addParagraph(String sentence) {
    text.append('\n').append(sentence).append('\n');
    return this;
  }

  void addTargetResult(String label, String target, String measured, boolean met) {
    targetRows.add(formatRow(label, target, measured, met ? "met" : "**missed**"));
  }

  /** Checks a ratio that should reach a target. */
  void checkRatio(String label, double target, double measured, String remark) {
    String goal = BigDecimal.valueOf(target).stripTrailingZeros().toPlainString() + "x";
    addTargetResult(
        label, goal, (formatRatio(measured) + " " + remark).strip(), measured >= target);
  }

  /** Checks a fraction that should reach a target. */
  void checkMinFraction(String label, double target, double measured) {
    addTargetResult(
        label, Math.round(100 * target) + "%", formatPercent(measured), measured >= target);
  }

  /** Checks a fraction that should stay below a limit. */
  void checkFractionBelow(String label, double limit, double measured) {
    addTargetResult(
        label, "under " + Math.round(100 * limit) + "%", formatPercent(measured), measured < limit);
  }

  /** Checks the geometric mean of the models' ratios. */
  void checkMeanRatio(String label, double target, Map<String, Double> ratios) {
    double mean = geometricMean(ratios.values());
    checkRatio(label + ", geometric mean", target, mean, "on " + ratios.size() + " models");
  }

  /** Checks the minimum of the models' ratios. */
  void checkMinRatio(String label, double target, Map<String, Double> ratios) {
    var worst = Collections.min(ratios.entrySet(), Map.Entry.comparingByValue());
    checkRatio(label + ", worst model", target, worst.getValue(), "(`" + worst.getKey() + "`)");
  }

  String text() {
    return text.toString();
  }

  List<String> targetRows() {
    return targetRows;
  }

  static String formatRow(Object... cells) {
    return flatten(cells).map(String::valueOf).collect(Collectors.joining(" | ", "| ", " |"));
  }

  private static Stream<?> flatten(Object... cells) {
    return Stream.of(cells)
        .flatMap(cell -> cell instanceof List<?> list ? list.stream() : Stream.of(cell));
  }

  static String formatWithMean(double worst, Collection<Double> ratios) {
    return formatRatio(worst) + " (geometric mean " + formatRatio(geometricMean(ratios)) + ")";
  }

  private static double geometricMean(Collection<Double> ratios) {
    return Math.exp(ratios.stream().mapToDouble(Math::log).average().orElseThrow());
  }
}
