package dev.backdrift.analysis.experiment;

import dev.backdrift.analysis.Estimate;
import dev.backdrift.analysis.chart.Panel;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** One line of an experiment's table. Plots are drawn from these, so the two cannot differ. */
final class Row {

  private static final String ESTIMATE = "_estimate";
  private static final String ERROR = "_error";

  private final Map<String, Object> cells = new LinkedHashMap<>();

  Row(String rule) {
    cells.put("rule", rule);
  }

  Row put(String column, Number value) {
    cells.put(column, value);
    return this;
  }

  Row put(String column, Estimate estimate) {
    return put(column + ESTIMATE, estimate.value()).put(column + ERROR, estimate.error());
  }

  Set<String> columns() {
    return cells.keySet();
  }

  String text(String column) {
    return cells.getOrDefault(column, "").toString();
  }

  /** Returns NaN for an empty cell, which plots leave out. */
  double number(String column) {
    return cells.get(column) instanceof Number number ? number.doubleValue() : Double.NaN;
  }

  Estimate estimate(String column) {
    return new Estimate(number(column + ESTIMATE), number(column + ERROR));
  }

  /**
   * Draws a column's exact values as a line and its estimates as marks, joined if it has no exact
   * values.
   */
  static void draw(Panel panel, String name, List<Row> rows, String x, String y) {
    panel.line(
        name,
        rows,
        row -> row.number(x),
        row -> row.cells.containsKey(y) ? row.number(y) : row.estimate(y).value());
    // A logarithmic axis would show an unresolved value only when chance made it positive.
    boolean all = !panel.vertical().logarithmic();
    List<Row> resolved =
        rows.stream().filter(row -> all || row.number(y) > 2 * row.estimate(y).error()).toList();
    panel.marks(
        name,
        resolved,
        row -> row.number(x),
        row -> row.estimate(y).value(),
        row -> row.estimate(y).error());
  }

  /** Draws the same for each rule. */
  static Panel drawRules(Panel panel, List<Row> rows, String x, String y) {
    for (String rule : ExperimentContext.RULES) {
      draw(panel, rule, rows.stream().filter(row -> row.text("rule").equals(rule)).toList(), x, y);
    }
    return panel;
  }
}
