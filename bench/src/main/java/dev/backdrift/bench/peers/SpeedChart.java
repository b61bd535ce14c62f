package dev.backdrift.bench.peers;

import java.awt.Color;
import java.awt.Font;
import java.io.IOException;
import java.nio.file.Path;
import java.text.DecimalFormat;
import java.text.DecimalFormatSymbols;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jfree.chart.ChartFactory;
import org.jfree.chart.ChartUtils;
import org.jfree.chart.JFreeChart;
import org.jfree.chart.labels.StandardCategoryItemLabelGenerator;
import org.jfree.chart.plot.CategoryPlot;
import org.jfree.chart.renderer.category.BarRenderer;
import org.jfree.chart.renderer.category.StandardBarPainter;
import org.jfree.data.category.DefaultCategoryDataset;

/** Bars of each implementation's speed on each model. */
final class SpeedChart {
  private static final int[] COLOURS = {0x0072B2, 0x555555, 0x999999, 0xE69F00};
  private static final Font TEXT = new Font(Font.SANS_SERIF, Font.PLAIN, 15);

  private SpeedChart() {}

  static void write(
      Map<String, SamplingComparison> comparisons, List<String> implementations, Path file)
      throws IOException {
    DefaultCategoryDataset speeds = new DefaultCategoryDataset();
    for (String implementation : implementations) {
      comparisons.forEach((model, comparison) -> {
        Double seconds = comparison.seconds().values().get(implementation);
        if (seconds != null) {
          double peerSeconds = comparison.getSpeedup() * comparison.getBackdriftSeconds();
          speeds.addValue(peerSeconds / seconds, implementation, model);
        }
      });
    }
    JFreeChart chart =
        ChartFactory.createBarChart(
            "Samples per second on one core", "", "Relative to the fastest peer", speeds);
    chart.getLegend().setItemFont(TEXT);
    CategoryPlot plot = chart.getCategoryPlot();
    plot.setBackgroundPaint(Color.WHITE);
    plot.setOutlineVisible(false);
    plot.setRangeGridlinePaint(Color.LIGHT_GRAY);
    plot.getDomainAxis().setTickLabelFont(TEXT);
    plot.getRangeAxis().setLabelFont(TEXT);
    plot.getRangeAxis().setUpperMargin(0.1);
    BarRenderer bars = (BarRenderer) plot.getRenderer();
    bars.setBarPainter(new StandardBarPainter());
    bars.setItemMargin(0.05);
    DecimalFormat format = new DecimalFormat("0.0", DecimalFormatSymbols.getInstance(Locale.ROOT));
    bars.setDefaultItemLabelGenerator(new StandardCategoryItemLabelGenerator("{2}", format));
    bars.setDefaultItemLabelFont(TEXT);
    bars.setDefaultItemLabelsVisible(true);
    for (int i = 0; i < implementations.size(); i++) {
      bars.setSeriesPaint(i, new Color(COLOURS[i]));
    }
    ChartUtils.saveChartAsPNG(file.toFile(), chart, 1200, 520);
  }
}
