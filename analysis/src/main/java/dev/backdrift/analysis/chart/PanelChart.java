package dev.backdrift.analysis.chart;

import dev.backdrift.analysis.chart.Palette.Look;
import dev.backdrift.analysis.chart.Panel.Point;
import dev.backdrift.analysis.chart.Panel.Series;
import dev.backdrift.analysis.chart.Panel.Style;
import java.awt.BasicStroke;
import java.awt.Color;
import java.awt.Font;
import java.awt.geom.Ellipse2D;
import java.text.DecimalFormat;
import java.text.DecimalFormatSymbols;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.stream.DoubleStream;
import org.jfree.chart.JFreeChart;
import org.jfree.chart.axis.NumberAxis;
import org.jfree.chart.axis.SymbolAxis;
import org.jfree.chart.axis.ValueAxis;
import org.jfree.chart.plot.DatasetRenderingOrder;
import org.jfree.chart.plot.XYPlot;
import org.jfree.chart.renderer.xy.DeviationRenderer;
import org.jfree.chart.renderer.xy.StandardXYBarPainter;
import org.jfree.chart.renderer.xy.XYBarRenderer;
import org.jfree.chart.renderer.xy.XYErrorRenderer;
import org.jfree.chart.renderer.xy.XYItemRenderer;
import org.jfree.chart.renderer.xy.XYLineAndShapeRenderer;
import org.jfree.chart.ui.RectangleInsets;
import org.jfree.data.Range;
import org.jfree.data.xy.XYBarDataset;
import org.jfree.data.xy.XYDataset;
import org.jfree.data.xy.YIntervalSeries;
import org.jfree.data.xy.YIntervalSeriesCollection;

/** Turns a panel into a JFreeChart chart. */
final class PanelChart {

  static final Font TEXT = new Font(Font.SANS_SERIF, Font.PLAIN, 13);

  private static final Color GRID = new Color(0xE8E8E8);
  private static final int CLOUD_OPACITY = 110;
  private static final int LETTERS_ACROSS = 28;

  private PanelChart() {}

  static JFreeChart of(Panel panel, Map<String, Look> looks) {
    List<Point> points = panel.points();
    DoubleStream heights =
        DoubleStream.concat(
            points.stream().flatMapToDouble(point -> extent(point, panel.vertical)),
            panel.spanned.stream().mapToDouble(height -> height));
    ValueAxis vertical = axis(panel.vertical, heights);
    double overhang = panel.series.stream().mapToDouble(Series::pitch).max().orElse(0) / 2;
    DoubleStream positions =
        points.stream().flatMapToDouble(p -> DoubleStream.of(p.x() - overhang, p.x() + overhang));
    XYPlot plot = new XYPlot(null, axis(panel.horizontal, positions), vertical, null);
    plot.setDatasetRenderingOrder(DatasetRenderingOrder.FORWARD);
    plot.setDomainGridlinePaint(GRID);
    plot.setRangeGridlinePaint(GRID);
    plot.setDomainGridlineStroke(new BasicStroke(1));
    plot.setRangeGridlineStroke(new BasicStroke(1));
    for (int i = 0; i < panel.series.size(); i++) {
      Series series = panel.series.get(i);
      plot.setDataset(i, dataset(series, vertical.getLowerBound()));
      plot.setRenderer(i, renderer(series, Objects.requireNonNull(looks.get(series.name()))));
    }
    JFreeChart chart = new JFreeChart(panel.title, TEXT.deriveFont(Font.BOLD), plot, false);
    chart.setBackgroundPaint(Color.WHITE);
    chart.setPadding(new RectangleInsets(8, 0, 4, 6));
    return chart;
  }

  private static XYDataset dataset(Series series, double foot) {
    YIntervalSeries values = new YIntervalSeries(series.name(), false, true);
    for (Point point : series.points()) {
      double reach = point.reach();
      values.add(point.x(), point.y(), Math.max(foot, point.y() - reach), point.y() + reach);
    }
    YIntervalSeriesCollection dataset = new YIntervalSeriesCollection();
    dataset.addSeries(values);
    return series.style() == Style.BARS
        ? new XYBarDataset(dataset, 0.92 * series.pitch())
        : dataset;
  }

  private static XYItemRenderer renderer(Series series, Look look) {
    if (series.style() == Style.MARKS || series.style() == Style.RING) {
      XYErrorRenderer marks = new XYErrorRenderer();
      marks.setDrawXError(false);
      marks.setDrawYError(series.points().stream().anyMatch(point -> point.reach() > 0));
      marks.setSeriesPaint(0, look.colour());
      marks.setSeriesShape(0, look.marker());
      return marks;
    }
    if (series.style() == Style.CLOUD) {
      XYLineAndShapeRenderer dots = new XYLineAndShapeRenderer(false, true);
      float size = series.points().size() > 1000 ? 3 : 6;
      dots.setDrawOutlines(false);
      dots.setSeriesPaint(0, Palette.translucent(look.colour(), CLOUD_OPACITY));
      dots.setSeriesShape(0, new Ellipse2D.Float(-size / 2, -size / 2, size, size));
      return dots;
    }
    if (series.style() == Style.BARS) {
      XYBarRenderer bars = new XYBarRenderer();
      bars.setBarPainter(new StandardXYBarPainter());
      bars.setShadowVisible(false);
      bars.setSeriesPaint(0, look.colour());
      return bars;
    }
    if (series.style() == Style.BAND) {
      DeviationRenderer band = new DeviationRenderer(false, false);
      band.setAlpha(1);
      band.setSeriesFillPaint(0, look.colour());
      return band;
    }
    boolean lone = series.points().size() == 1;
    XYLineAndShapeRenderer line = new XYLineAndShapeRenderer(true, lone);
    line.setDrawSeriesLineAsPath(true);
    line.setSeriesShape(0, new Ellipse2D.Float(-2, -2, 4, 4));
    line.setSeriesPaint(0, look.colour());
    line.setSeriesStroke(0, look.stroke());
    return line;
  }

  /** On a logarithmic axis a bar may reach zero, so it runs off the foot instead. */
  private static DoubleStream extent(Point point, Axis axis) {
    double low = axis.logarithmic() ? point.y() : point.y() - point.reach();
    return DoubleStream.of(low, point.y() + point.reach());
  }

  private static ValueAxis axis(Axis axis, DoubleStream values) {
    ValueAxis drawn;
    if (!axis.names().isEmpty()) {
      SymbolAxis classes = new SymbolAxis(axis.label(), axis.names().toArray(String[]::new));
      classes.setGridBandsVisible(false);
      classes.setVerticalTickLabels(String.join("  ", axis.names()).length() > LETTERS_ACROSS);
      classes.setRange(-0.6, axis.names().size() - 0.4);
      drawn = classes;
    } else if (axis.logarithmic()) {
      Range powers = padded(values.map(Math::log10).summaryStatistics(), 0.04);
      drawn = new RoundLogAxis(axis.label());
      drawn.setRange(Math.pow(10, powers.getLowerBound()), Math.pow(10, powers.getUpperBound()));
    } else {
      DoubleSummaryStatistics span = values.summaryStatistics();
      double size = Math.max(-span.getMin(), span.getMax());
      boolean plain = size == 0 || (size > 1e-4 && size < 1e9);
      NumberAxis linear = new NumberAxis(axis.label());
      linear.setNumberFormatOverride(
          new DecimalFormat(
              plain ? "#,##0.#########" : "0.###E0",
              DecimalFormatSymbols.getInstance(Locale.ROOT)));
      linear.setRange(padded(span, size == 0 ? 1 : size / 1000));
      drawn = linear;
    }
    drawn.setLabelFont(TEXT);
    drawn.setTickLabelFont(TEXT.deriveFont(12f));
    return drawn;
  }

  // The library's own range is empty for one large value, and it then refuses to draw.
  private static Range padded(DoubleSummaryStatistics span, double minMargin) {
    double margin = Math.max(minMargin, (span.getMax() - span.getMin()) / 25);
    return new Range(span.getMin() - margin, span.getMax() + margin);
  }
}
