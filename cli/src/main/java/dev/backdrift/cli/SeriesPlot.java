package dev.backdrift.cli;

import dev.backdrift.analysis.chart.Fan;
import dev.backdrift.analysis.chart.Figure;
import dev.backdrift.analysis.chart.Panel;
import dev.backdrift.pipeline.format.RowReader;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Draws each channel of a series as lines with a fan. Time is its first or its last axis. */
final class SeriesPlot implements SampleRenderer {
  private static final int MAX_VALUES = 1 << 25;
  private static final int MAX_CHANNELS = 36;
  private static final int PATH_CHANNELS = 6;
  private static final int PATH_STEPS = 5;
  private static final int PATH_ROWS = 200;

  private final String title;
  private final int width;
  private final int length;
  private final int channels;
  private final boolean timeFirst;

  /** Takes the longer of the two axes as time if {@code timeAxis} is null. */
  SeriesPlot(String title, List<Integer> shape, @Nullable TimeAxis timeAxis) {
    this.title = title;
    List<Integer> axes =
        timeAxis != null && shape.size() == 2 ? shape : SampleRenderer.getNonUnitAxes(shape);
    width = axes.stream().reduce(1, Math::multiplyExact);
    if (timeAxis == null) {
      timeFirst = axes.isEmpty() || axes.getFirst() >= axes.getLast();
    } else {
      timeFirst = timeAxis == TimeAxis.FIRST;
    }
    length = axes.isEmpty() ? 1 : timeFirst ? axes.getFirst() : axes.getLast();
    channels = width / length;
  }

  @Override
  public long maxRows() {
    return MAX_VALUES / width;
  }

  @Override
  public void render(RowReader rows, OutputStream out) throws IOException {
    float[] values = rows.readAll();
    int count = (int) rows.rows();
    List<Panel> panels =
        IntStream.range(0, Math.min(channels, MAX_CHANNELS))
            .mapToObj(channel -> plotFan("channel " + channel, values, count, width, 0, channel))
            .toList();
    String note = SampleRenderer.formatCaption(count, panels.size(), channels, "channels");
    Figure.grid(title, note, panels).writePng(out);
  }

  @Override
  public int pathRows() {
    return PATH_ROWS;
  }

  @Override
  public void drawPath(float[] estimates, int rows, int steps, OutputStream out)
      throws IOException {
    int[] shown = SampleRenderer.selectSteps(steps, PATH_STEPS);
    int drawn = Math.min(channels, PATH_CHANNELS);
    List<Panel> panels = new ArrayList<>();
    for (int channel = 0; channel < drawn; channel++) {
      List<Panel> strip = new ArrayList<>();
      for (int step : shown) {
        String name = "channel " + channel + ", step " + (step + 1);
        strip.add(plotFan(name, estimates, rows, steps * width, step * width, channel));
      }
      Panel.shareHeights(strip);
      panels.addAll(strip);
    }
    String note =
        "The clean estimates of " + SampleRenderer.formatCaption(rows, drawn, channels, "channels");
    new Figure(title, note, shown.length, panels).writePng(out);
  }

  private Panel plotFan(
      String name, float[] values, int rows, int stride, int offset, int channel) {
    int start = offset + (timeFirst ? channel : channel * length);
    int timeStride = timeFirst ? channels : 1;
    Fan.Heights heights = (row, time) -> values[row * stride + start + time * timeStride];
    return Fan.of(name, "time", 0, rows, length, heights);
  }
}
