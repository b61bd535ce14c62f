package dev.backdrift.cli;

import dev.backdrift.analysis.chart.Axis;
import dev.backdrift.analysis.chart.Fan;
import dev.backdrift.analysis.chart.Figure;
import dev.backdrift.analysis.chart.Histogram;
import dev.backdrift.analysis.chart.Panel;
import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowReader;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Draws a histogram for each column of a table, and its first two numbers against each other. */
final class ColumnPlot implements SampleRenderer {
  private static final int MAX_ROWS = 200_000;
  private static final int MAX_COLUMNS = 63;
  private static final int MAX_POINTS = 20_000;
  private static final int PATH_COLUMNS = 36;
  private static final int PATH_ROWS = 200;
  private static final String SAMPLES = "samples";

  private final String title;
  private final Layout layout;

  ColumnPlot(String title, Layout layout) {
    this.title = title;
    this.layout = layout;
  }

  @Override
  public long maxRows() {
    return MAX_ROWS;
  }

  @Override
  public void render(RowReader rows, OutputStream out) throws IOException {
    float[][] columns = read(rows);
    List<Panel> panels = new ArrayList<>();
    for (int column = 0; column < columns.length; column++) {
      var sets = new LinkedHashMap<>(Map.of(SAMPLES, columns[column]));
      panels.add(Histogram.of(layout.column(column), layout.classes().get(column), sets));
    }
    int[] numeric =
        IntStream.range(0, columns.length).filter(i -> !layout.classes().containsKey(i)).toArray();
    if (numeric.length > 1) {
      panels.add(plotScatter(columns, numeric[0], numeric[1]));
    }
    String note =
        SampleRenderer.formatCaption(rows.rows(), columns.length, layout.width(), "columns");
    Figure.grid(title, note, panels).writePng(out);
  }

  private float[][] read(RowReader rows) {
    float[] row = new float[layout.width()];
    float[][] columns = new float[Math.min(row.length, MAX_COLUMNS)][(int) rows.rows()];
    for (int i = 0; i < columns[0].length; i++) {
      rows.read(row, 1);
      for (int column = 0; column < columns.length; column++) {
        columns[column][i] = row[column];
      }
    }
    return columns;
  }

  private Panel plotScatter(float[][] columns, int x, int y) {
    List<Integer> rows =
        IntStream.range(0, Math.min(columns[x].length, MAX_POINTS)).boxed().toList();
    return new Panel("", Axis.linear(layout.column(x)), Axis.linear(layout.column(y)))
        .cloud(SAMPLES, rows, row -> columns[x][row], row -> columns[y][row]);
  }

  @Override
  public int pathRows() {
    return PATH_ROWS;
  }

  @Override
  public void drawPath(float[] estimates, int rows, int steps, OutputStream out)
      throws IOException {
    int width = layout.width();
    List<Panel> panels = new ArrayList<>();
    for (int column = 0; column < Math.min(width, PATH_COLUMNS); column++) {
      int at = column;
      Fan.Heights heights = (row, step) -> estimates[(row * steps + step) * width + at];
      panels.add(
          !layout.classes().containsKey(column)
              ? Fan.of(layout.column(column), "step", 1, rows, steps, heights)
              : plotClassConvergence(layout.column(column), rows, steps, heights));
    }
    String note =
        "The clean estimates of "
            + SampleRenderer.formatCaption(rows, panels.size(), width, "columns");
    Figure.grid(title, note, panels).writePng(out);
  }

  /** Classes have no order, so this shows how soon the likeliest one is the last. */
  private static Panel plotClassConvergence(String name, int rows, int steps, Fan.Heights classes) {
    return new Panel(name, Axis.linear("step"), Axis.linear("% in their last class"))
        .spanning(0, 100)
        .line(
            "settled",
            IntStream.range(0, steps).boxed().toList(),
            step -> step + 1,
            step ->
                100.0
                    / rows
                    * (double)
                        IntStream.range(0, rows)
                            .filter(row -> classes.at(row, step) == classes.at(row, steps - 1))
                            .count());
  }
}
