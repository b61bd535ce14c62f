package dev.backdrift.analysis.chart;

import dev.backdrift.analysis.chart.Palette.Look;
import java.awt.Color;
import java.awt.Font;
import java.awt.Graphics2D;
import java.awt.Rectangle;
import java.awt.RenderingHints;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.Map;
import javax.imageio.ImageIO;
import javax.imageio.stream.MemoryCacheImageOutputStream;
import org.jfree.chart.util.ShapeUtils;

/**
 * Panels in a grid, under one title and beside one legend. Drawing needs no display.
 *
 * @param note a line under the title that says how to read the panels
 */
public record Figure(String title, String note, int columns, List<Panel> panels) {

  private static final int HEADER = 56;
  private static final int MARGIN = 14;
  private static final int LEGEND_LINE = 22;
  private static final int LEGEND_KEY = 44;
  private static final double PIXELS_PER_POINT = 1.5;

  /** Keeps its own list of the panels. */
  public Figure {
    panels = List.copyOf(panels);
  }

  /** Returns the panels in a grid that is about as wide as it is high. */
  public static Figure grid(String title, String note, List<Panel> panels) {
    return new Figure(title, note, (int) Math.ceil(Math.sqrt(panels.size())), panels);
  }

  /** Writes the figure as PNG, and leaves the stream open. */
  public void writePng(OutputStream out) throws IOException {
    writePng(List.of(this), out);
  }

  /** Writes figures, one under another, as one PNG, and leaves the stream open. */
  public static void writePng(List<Figure> figures, OutputStream out) throws IOException {
    List<BufferedImage> images = figures.stream().map(Figure::image).toList();
    BufferedImage all =
        new BufferedImage(
            images.stream().mapToInt(BufferedImage::getWidth).max().orElseThrow(),
            images.stream().mapToInt(BufferedImage::getHeight).sum(),
            BufferedImage.TYPE_INT_RGB);
    Graphics2D canvas = all.createGraphics();
    canvas.fillRect(0, 0, all.getWidth(), all.getHeight());
    int top = 0;
    for (BufferedImage image : images) {
      canvas.drawImage(image, 0, top, null);
      top += image.getHeight();
    }
    canvas.dispose();
    try (var stream = new MemoryCacheImageOutputStream(out)) {
      ImageIO.write(all, "png", stream);
    }
  }

  /** Draws the figure. */
  public BufferedImage image() {
    Map<String, Look> looks = Palette.of(panels);
    int panelWidth = columns == 1 ? 640 : columns == 2 ? 470 : 390;
    int rows = Math.ceilDiv(panels.size(), columns);
    int legendHeight = (looks.size() + 2) * LEGEND_LINE;
    int panelHeight = Math.max(panels.size() == 1 ? 500 : 350, legendHeight / rows);
    int longestName = looks.keySet().stream().mapToInt(String::length).max().orElse(0);
    int legendWidth = looks.size() > 1 ? LEGEND_KEY + 8 * longestName + MARGIN : 0;
    int width = columns * panelWidth + legendWidth + MARGIN;
    int height = HEADER + rows * panelHeight;

    BufferedImage image =
        new BufferedImage(
            (int) (width * PIXELS_PER_POINT),
            (int) (height * PIXELS_PER_POINT),
            BufferedImage.TYPE_INT_RGB);
    Graphics2D canvas = image.createGraphics();
    canvas.scale(PIXELS_PER_POINT, PIXELS_PER_POINT);
    canvas.setColor(Color.WHITE);
    canvas.fillRect(0, 0, width, height);
    canvas.setRenderingHint(RenderingHints.KEY_ANTIALIASING, RenderingHints.VALUE_ANTIALIAS_ON);
    canvas.setColor(Color.BLACK);
    canvas.setFont(PanelChart.TEXT.deriveFont(Font.BOLD, 17f));
    canvas.drawString(title, MARGIN, 26);
    canvas.setFont(PanelChart.TEXT);
    canvas.drawString(note, MARGIN, 47);
    for (int i = 0; i < panels.size(); i++) {
      int left = i % columns * panelWidth;
      int top = HEADER + i / columns * panelHeight;
      Panel panel = panels.get(i);
      if (panel.series.isEmpty()) {
        canvas.drawString(panel.title + ": nothing to draw", left + MARGIN, top + panelHeight / 2);
      } else {
        Graphics2D cell = (Graphics2D) canvas.create();
        PanelChart.of(panel, looks).draw(cell, new Rectangle(left, top, panelWidth, panelHeight));
        cell.dispose();
      }
    }
    if (legendWidth > 0) {
      drawLegend(canvas, looks, columns * panelWidth + MARGIN / 2);
    }
    canvas.dispose();
    return image;
  }

  // JFreeChart draws a legend for each chart, and none for several.
  private static void drawLegend(Graphics2D canvas, Map<String, Look> looks, int left) {
    int y = HEADER + 2 * LEGEND_LINE;
    for (var entry : looks.entrySet()) {
      Look look = entry.getValue();
      canvas.setColor(look.colour());
      canvas.setStroke(look.stroke());
      canvas.drawLine(left, y, left + LEGEND_KEY - 8, y);
      canvas.fill(
          ShapeUtils.createTranslatedShape(look.marker(), left + (LEGEND_KEY - 8) / 2.0, y));
      canvas.setColor(Color.BLACK);
      canvas.drawString(entry.getKey(), left + LEGEND_KEY, y + 5);
      y += LEGEND_LINE;
    }
  }
}
