package dev.backdrift.analysis.chart;

import java.awt.Graphics2D;
import java.awt.geom.Rectangle2D;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import org.jfree.chart.axis.AxisState;
import org.jfree.chart.axis.LogAxis;
import org.jfree.chart.axis.NumberTick;
import org.jfree.chart.ui.RectangleEdge;
import org.jfree.chart.ui.TextAnchor;

/** A logarithmic axis with ticks at round numbers, where the library's has fractional powers. */
final class RoundLogAxis extends LogAxis {

  private static final int MAX_LABELLED_DECADES = 7;

  RoundLogAxis(String label) {
    super(label);
  }

  @Override
  public List<NumberTick> refreshTicks(
      Graphics2D canvas, AxisState state, Rectangle2D area, RectangleEdge edge) {
    double low = Math.log10(getLowerBound());
    double high = Math.log10(getUpperBound());
    // Leading digits in tenths: the shorter the axis, the more of them.
    int[] digits =
        high - low > 2.8
            ? new int[] {10}
            : high - low > 1 ? new int[] {10, 20, 50} : new int[] {10, 15, 20, 30, 40, 50, 70};
    int stride = 1 + (int) ((high - low) / MAX_LABELLED_DECADES);
    TextAnchor anchor =
        RectangleEdge.isTopOrBottom(edge) ? TextAnchor.TOP_CENTER : TextAnchor.CENTER_RIGHT;
    List<NumberTick> ticks = new ArrayList<>();
    for (int power = Math.floorDiv((int) Math.floor(low), stride) * stride;
        power <= high;
        power += stride) {
      for (int digit : digits) {
        BigDecimal tick = BigDecimal.valueOf(digit, 1 - power).stripTrailingZeros();
        if (getRange().contains(tick.doubleValue())) {
          String label =
              Math.abs(power) <= 4
                  ? tick.toPlainString()
                  : tick.unscaledValue() + "e" + -tick.scale();
          ticks.add(new NumberTick(tick.doubleValue(), label, anchor, TextAnchor.CENTER, 0));
        }
      }
    }
    return ticks;
  }
}
