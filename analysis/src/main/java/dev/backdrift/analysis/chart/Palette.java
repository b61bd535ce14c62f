package dev.backdrift.analysis.chart;

import dev.backdrift.analysis.chart.Panel.Series;
import dev.backdrift.analysis.chart.Panel.Style;
import java.awt.BasicStroke;
import java.awt.Color;
import java.awt.Shape;
import java.awt.geom.Ellipse2D;
import java.awt.geom.Path2D;
import java.awt.geom.Rectangle2D;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import org.jfree.chart.util.ShapeUtils;

/** Gives each name in a figure a colour, a dash pattern and a marker. */
final class Palette {

  record Look(Color colour, BasicStroke stroke, Shape marker) {}

  // Okabe and Ito's colours for colour-blind readers, less yellow, then Paul Tol's and two more.
  private static final int[] COLOURS = {
    0x0072B2, 0xD55E00, 0x009E73, 0xE69F00, 0xCC79A7, 0x56B4E9, 0x555555, 0x882255, 0x999933,
    0x332288, 0x44AA99, 0xAA4499, 0x117733, 0xCC6677, 0x8C510A, 0xAAAAAA
  };

  private static final int[] BANDS = {0xD6E8F3, 0xA3CCE3};
  private static final BasicStroke SWATCH = stroke(12, new float[] {1, 0});

  // Rules often coincide, and a broken line lets the one beneath it show.
  private static final float[][] DASHES = {{1, 0}, {4, 3}, {14, 4}, {8, 4}};
  private static final float[][] GUIDE_DASHES = {{2, 3}, {10, 4, 2, 4}, {6, 6}};
  private static final Shape NO_MARKER = new Path2D.Float();
  private static final Shape RING =
      new BasicStroke(2).createStrokedShape(new Ellipse2D.Float(-9, -9, 18, 18));
  private static final List<Shape> MARKERS =
      List.of(
          new Ellipse2D.Float(-3.5f, -3.5f, 7, 7),
          new Rectangle2D.Float(-3, -3, 6, 6),
          ShapeUtils.createDiamond(4.5f),
          ShapeUtils.createUpTriangle(4),
          ShapeUtils.createDownTriangle(4));

  private Palette() {}

  /** Returns the looks by name, in order of appearance. */
  static SequencedMap<String, Look> of(List<Panel> panels) {
    SequencedMap<String, Look> looks = new LinkedHashMap<>();
    Map<String, Look> guides = new LinkedHashMap<>();
    Map<String, Look> bands = new LinkedHashMap<>();
    List<Series> all = panels.stream().flatMap(panel -> panel.series.stream()).toList();
    for (Series series : all) {
      String name = series.name();
      switch (series.style()) {
        case GUIDE -> {
          BasicStroke stroke = stroke(1.4f, GUIDE_DASHES[guides.size() % GUIDE_DASHES.length]);
          guides.putIfAbsent(name, new Look(Color.BLACK, stroke, NO_MARKER));
        }
        case RING -> {
          looks.putIfAbsent(
              name, new Look(Color.BLACK, stroke(0.01f, new float[] {0.01f, 99}), RING));
        }
        case BAND -> {
          Color shade = new Color(BANDS[Math.min(bands.size(), BANDS.length - 1)]);
          bands.putIfAbsent(name, new Look(shade, SWATCH, NO_MARKER));
        }
        case BARS -> {
          Color colour = new Color(COLOURS[looks.size() % COLOURS.length]);
          looks.putIfAbsent(name, new Look(translucent(colour, 140), SWATCH, NO_MARKER));
        }
        case TRACE -> {
          Color colour = translucent(new Color(COLOURS[1]), 170);
          looks.putIfAbsent(name, new Look(colour, new BasicStroke(0.9f), NO_MARKER));
        }
        default -> {
          int index = looks.size();
          boolean marked =
              all.stream().anyMatch(s -> s.name().equals(name) && s.style() != Style.LINE);
          looks.putIfAbsent(
              name,
              new Look(
                  new Color(COLOURS[index % COLOURS.length]),
                  stroke(2f, DASHES[index == 0 ? 0 : 1 + index % (DASHES.length - 1)]),
                  marked ? MARKERS.get(index % MARKERS.size()) : NO_MARKER));
        }
      }
    }
    looks.putAll(bands);
    looks.putAll(guides);
    return looks;
  }

  static Color translucent(Color colour, int opacity) {
    return new Color(colour.getRed(), colour.getGreen(), colour.getBlue(), opacity);
  }

  private static BasicStroke stroke(float width, float[] dashes) {
    return new BasicStroke(width, BasicStroke.CAP_BUTT, BasicStroke.JOIN_ROUND, 1, dashes, 0);
  }
}
