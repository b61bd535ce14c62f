package dev.backdrift.analysis.experiment;

import dev.backdrift.analysis.chart.Figure;
import java.util.List;

/**
 * One experiment's table and plot.
 *
 * @param rows a cell for each column: a name, a number, or empty where nothing was measured
 */
public record Result(List<String> columns, List<List<String>> rows, Figure figure) {

  static Result of(List<Row> rows, Figure figure) {
    List<String> columns = rows.stream().flatMap(row -> row.columns().stream()).distinct().toList();
    return new Result(
        columns,
        rows.stream().map(row -> columns.stream().map(row::text).toList()).toList(),
        figure);
  }
}
