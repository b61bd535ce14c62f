package dev.backdrift.analysis.chart;

import java.util.ArrayList;
import java.util.List;
import java.util.function.ToDoubleFunction;

/**
 * One pair of axes and what is drawn on it. Series of one name share a colour and a legend entry
 * throughout a {@link Figure}. For one thread at a time.
 */
public final class Panel {

  enum Style {
    LINE,
    GUIDE,
    MARKS,
    CLOUD,
    RING,
    TRACE,
    BAND,
    BARS
  }

  record Point(double x, double y, double error) {
    /** Half the length of the error bar. */
    double reach() {
      return Double.isFinite(error) ? 2 * error : 0;
    }
  }

  record Series(String name, Style style, List<Point> points) {
    /** The room that each bar has along the axis; none in another style. */
    double pitch() {
      if (style != Style.BARS) {
        return 0;
      }
      return points.size() > 1 ? points.get(1).x - points.getFirst().x : 1;
    }
  }

  final String title;
  final Axis horizontal;
  final Axis vertical;
  final List<Series> series = new ArrayList<>();
  final List<Double> spanned = new ArrayList<>();

  /** Starts an empty panel. */
  public Panel(String title, Axis horizontal, Axis vertical) {
    this.title = title;
    this.horizontal = horizontal;
    this.vertical = vertical;
  }

  /** Adds a line through the items. */
  public <T> Panel line(String name, List<T> items, ToDoubleFunction<T> x, ToDoubleFunction<T> y) {
    return add(name, Style.LINE, items, x, y, _ -> 0);
  }

  /** Adds a mark for each item, with a bar of two standard errors either way. */
  public <T> Panel marks(
      String name,
      List<T> items,
      ToDoubleFunction<T> x,
      ToDoubleFunction<T> y,
      ToDoubleFunction<T> standardError) {
    return add(name, Style.MARKS, items, x, y, standardError);
  }

  /** Adds a small translucent dot for each item. */
  public <T> Panel cloud(String name, List<T> items, ToDoubleFunction<T> x, ToDoubleFunction<T> y) {
    return add(name, Style.CLOUD, items, x, y, _ -> 0);
  }

  /** Adds a thin line, as one of many that share a name. */
  <T> Panel trace(String name, List<T> items, ToDoubleFunction<T> x, ToDoubleFunction<T> y) {
    return add(name, Style.TRACE, items, x, y, _ -> 0);
  }

  /** Shades between two heights; each later band of a figure is darker. */
  <T> Panel band(
      String name,
      List<T> items,
      ToDoubleFunction<T> x,
      ToDoubleFunction<T> low,
      ToDoubleFunction<T> high) {
    ToDoubleFunction<T> halfWidth =
        item -> (high.applyAsDouble(item) - low.applyAsDouble(item)) / 2;
    return add(
        name,
        Style.BAND,
        items,
        x,
        item -> low.applyAsDouble(item) + halfWidth.applyAsDouble(item),
        item -> halfWidth.applyAsDouble(item) / 2);
  }

  /** Adds translucent bars, for items that are evenly spaced. */
  <T> Panel bars(String name, List<T> items, ToDoubleFunction<T> x, ToDoubleFunction<T> y) {
    return add(name, Style.BARS, items, x, y, _ -> 0);
  }

  /** Adds a broken black line at one height, across what has been added so far. */
  public Panel level(String name, double y) {
    var span = points().stream().mapToDouble(Point::x).summaryStatistics();
    List<Double> ends = List.of(span.getMin(), span.getMax());
    return add(name, Style.GUIDE, ends, x -> x, _ -> y, _ -> 0);
  }

  /** Draws a black ring around one point. */
  public Panel ring(String name, double x, double y) {
    return add(name, Style.RING, List.of(x), at -> at, _ -> y, _ -> 0);
  }

  /** Makes the vertical axis cover at least this range, so that panels can be read side by side. */
  public Panel spanning(double low, double high) {
    spanned.addAll(List.of(low, high));
    return this;
  }

  /** Makes each of these panels cover the heights of all. */
  public static void shareHeights(List<Panel> panels) {
    List<Point> all = panels.stream().flatMap(panel -> panel.points().stream()).toList();
    double low = all.stream().mapToDouble(point -> point.y - point.reach()).min().orElse(0);
    double high = all.stream().mapToDouble(point -> point.y + point.reach()).max().orElse(0);
    panels.forEach(panel -> panel.spanning(low, high));
  }

  /** Returns the vertical axis. */
  public Axis vertical() {
    return vertical;
  }

  List<Point> points() {
    return series.stream().flatMap(one -> one.points.stream()).toList();
  }

  private <T> Panel add(
      String name,
      Style style,
      List<T> items,
      ToDoubleFunction<T> x,
      ToDoubleFunction<T> y,
      ToDoubleFunction<T> standardError) {
    List<Point> points = new ArrayList<>();
    for (T item : items) {
      Point point =
          new Point(
              x.applyAsDouble(item), y.applyAsDouble(item), standardError.applyAsDouble(item));
      if (horizontal.shows(point.x) && vertical.shows(point.y)) {
        points.add(point);
      }
    }
    if (!points.isEmpty()) {
      series.add(new Series(name, style, points));
    }
    return this;
  }
}
