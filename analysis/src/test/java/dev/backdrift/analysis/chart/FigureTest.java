package dev.backdrift.analysis.chart;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;
import static org.assertj.core.api.Assertions.within;

import java.awt.image.BufferedImage;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import javax.imageio.ImageIO;
import org.junit.jupiter.api.Test;

class FigureTest {

  @Test
  void aLogarithmicAxisLeavesOutWhatItCannotShow() throws IOException {
    List<Double> heights = List.of(-1.0, 0.0, 0.01, 1.0, Double.NaN, Double.POSITIVE_INFINITY);
    Panel panel =
        new Panel("t", Axis.linear("x"), Axis.log("y"))
            .marks("a", heights, heights::indexOf, y -> y, _ -> 0.5);
    Panel empty = new Panel("t", Axis.log("x"), Axis.log("y")).level("floor", 1);

    assertThat(panel.points()).extracting(Panel.Point::y).containsExactly(0.01, 1.0);
    assertThat(bluePixels(new Figure("title", "note", 2, List.of(panel, empty)))).isPositive();
  }

  @Test
  void aScatterPlotDrawsEvenASinglePoint() throws IOException {
    assertThat(bluePixels(scatter(1.0)))
        .isPositive()
        .isLessThan(bluePixels(scatter(1.0, 2.0, 3.0)));
  }

  @Test
  void aFanSpansItsQuantilesAndDrawsTheFirstLines() {
    Panel fan = Fan.of("t", "x", 1, 1001, 2, (line, point) -> line * (point + 1));
    Panel.Point outer = fan.series.getFirst().points().getLast();
    assertThat(List.of(outer.x(), outer.y())).containsExactly(2.0, 1000.0);
    assertThat(outer.reach()).isCloseTo(900, within(2.0));
    assertThat(fan.series.getLast().points()).extracting(Panel.Point::y).containsExactly(7.0, 14.0);
    assertThat(Fan.of("t", "x", 1, 3, 2, (_, _) -> 0).series).hasSize(3);
  }

  @Test
  void aHistogramGivesEachWholeNumberItsBarAndIgnoresGapsAndAnOutlier() {
    float[] values = new float[1001];
    for (int i = 0; i < 1000; i++) {
      values[i] = i % 4 == 0 ? 7 : 5;
    }
    values[1] = 1e30f;
    values[1000] = Float.NaN;
    Panel panel = Histogram.ofNumbers("t", new TreeMap<>(Map.of("a", values)));
    assertThat(panel.points())
        .extracting(Panel.Point::x, point -> Math.round(point.y()))
        .containsExactly(tuple(5.0, 75L), tuple(6.0, 0L), tuple(7.0, 25L));
  }

  @Test
  void classesComeCommonestFirstAndTheRarestTogether() throws IOException {
    List<String> names = IntStream.range(0, 30).mapToObj(k -> k == 29 ? "" : "c" + k).toList();
    Panel panel =
        Histogram.ofClasses("t", names, new TreeMap<>(Map.of("a", new float[] {29, 3, 29})));
    assertThat(panel.horizontal.names()).startsWith("(missing)", "c3").endsWith("(15 others)");
    assertThat(bluePixels(Figure.grid("t", "", List.of(panel)))).isGreaterThan(10_000);
  }

  private static Figure scatter(Double... positions) {
    Panel panel = new Panel("", Axis.linear("x"), Axis.linear("y"));
    return Figure.grid("t", "", List.of(panel.cloud("a", List.of(positions), x -> x, x -> x * x)));
  }

  private static long bluePixels(Figure figure) throws IOException {
    var png = new ByteArrayOutputStream();
    figure.writePng(png);
    BufferedImage image = ImageIO.read(new ByteArrayInputStream(png.toByteArray()));
    int[] pixels =
        image.getRGB(0, 0, image.getWidth(), image.getHeight(), null, 0, image.getWidth());
    return Arrays.stream(pixels).filter(rgb -> (rgb & 0xFF) > (rgb >> 16 & 0xFF) + 40).count();
  }
}
