package dev.backdrift.cli;

import dev.backdrift.pipeline.format.RowReader;
import java.awt.image.BufferedImage;
import java.awt.image.DataBufferByte;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import javax.imageio.ImageIO;
import javax.imageio.stream.MemoryCacheImageOutputStream;

/**
 * Draws rows that have two or more axes as a grid of images. Three channels, first or last, are
 * colours; any other number is drawn in grey, one channel under another.
 */
final class ImageGrid implements SampleRenderer {
  private static final long MAX_PIXELS = 1 << 25;
  private static final int MIN_SIDE = 48;
  private static final int MAX_ZOOMED_SIDE = 4096;
  private static final int GAP = 2;
  private static final byte GAP_SHADE = 96;
  private static final int PATH_ROWS = 12;
  private static final int PATH_STEPS = 16;

  private final int channels;
  private final boolean channelsLast;
  private final int height;
  private final int width;

  ImageGrid(List<Integer> shape) {
    List<Integer> axes = SampleRenderer.getNonUnitAxes(shape);
    if (axes.size() < 2) {
      throw new IllegalArgumentException(
          "samples of shape " + shape + " cannot be drawn as images, which need two axes");
    }
    int values = axes.stream().reduce(1, Math::multiplyExact);
    boolean channelsFirst = axes.size() == 3 && axes.getFirst() == 3;
    channelsLast = axes.size() == 3 && axes.getLast() == 3 && !channelsFirst;
    channels = channelsFirst || channelsLast ? 3 : 1;
    width = axes.get(axes.size() - (channelsLast ? 2 : 1));
    height = values / channels / width;
  }

  @Override
  public long maxRows() {
    return MAX_PIXELS / ((long) (width + GAP) * (height + GAP));
  }

  @Override
  public void render(RowReader rows, OutputStream out) throws IOException {
    int count = (int) rows.rows();
    float[] row = new float[channels * height * width];
    IntFunction<float[]> images =
        i -> {
          rows.seek(i);
          rows.read(row, 1);
          return row;
        };
    Range all = Range.EMPTY;
    for (int i = 0; i < count; i++) {
      all = all.including(images.apply(i));
    }
    write(images, count, (int) Math.ceil(Math.sqrt(count)), all, out);
  }

  @Override
  public int pathRows() {
    return Math.clamp(maxRows() / PATH_STEPS, 1, PATH_ROWS);
  }

  /** A sample runs from left to right. Early estimates may be wild, so the last sets the shades. */
  @Override
  public void drawPath(float[] estimates, int rows, int steps, OutputStream out)
      throws IOException {
    int[] shown = SampleRenderer.selectSteps(steps, PATH_STEPS);
    Range last = Range.EMPTY;
    for (int row = 1; row <= rows; row++) {
      last = last.including(image(estimates, row * steps - 1));
    }
    int across = shown.length;
    write(
        i -> image(estimates, i / across * steps + shown[i % across]),
        rows * across,
        across,
        last,
        out);
  }

  private float[] image(float[] values, int index) {
    int size = channels * height * width;
    return Arrays.copyOfRange(values, index * size, (index + 1) * size);
  }

  private void write(
      IntFunction<float[]> images, int count, int across, Range all, OutputStream out)
      throws IOException {
    int side = Math.max(width, height);
    int room = Math.max(1, MAX_ZOOMED_SIDE / (across * side));
    int zoom = Math.min(Math.ceilDiv(MIN_SIDE, side), room);
    int cellWidth = width * zoom + GAP;
    int cellHeight = height * zoom + GAP;
    BufferedImage image =
        new BufferedImage(
            across * cellWidth + GAP,
            Math.ceilDiv(count, across) * cellHeight + GAP,
            channels == 1 ? BufferedImage.TYPE_BYTE_GRAY : BufferedImage.TYPE_3BYTE_BGR);
    byte[] pixels = ((DataBufferByte) image.getRaster().getDataBuffer()).getData();
    Arrays.fill(pixels, GAP_SHADE);

    for (int i = 0; i < count; i++) {
      float[] row = images.apply(i);
      int corner =
          (i / across * cellHeight + GAP) * image.getWidth() + i % across * cellWidth + GAP;
      draw(row, all.blackToWhite(row), zoom, pixels, corner, image.getWidth());
    }
    try (var stream = new MemoryCacheImageOutputStream(out)) {
      ImageIO.write(image, "png", stream);
    }
  }

  private void draw(float[] row, Range range, int zoom, byte[] pixels, int corner, int stride) {
    for (int i = 0; i < row.length; i++) {
      int channel = channelsLast ? i % channels : i / (height * width);
      int pixel = channelsLast ? i / channels : i % (height * width);
      byte shade = range.shade(row[i]);
      int start = corner + (pixel / width * stride + pixel % width) * zoom;
      for (int y = 0; y < zoom; y++) {
        for (int x = 0; x < zoom; x++) {
          pixels[(start + y * stride + x) * channels + (channels - 1 - channel)] = shade;
        }
      }
    }
  }

  private record Range(double low, double high) {
    static final Range EMPTY = new Range(Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY);

    Range including(float[] values) {
      double min = low;
      double max = high;
      for (float value : values) {
        min = Math.min(min, value);
        max = Math.max(max, value);
      }
      return new Range(min, max);
    }

    /** Takes the usual range that all samples roughly keep to, or else this image's own. */
    Range blackToWhite(float[] image) {
      if (low >= -1.5 && high <= 1.5) {
        return new Range(low >= -0.25 ? 0 : -1, 1);
      }
      return EMPTY.including(image);
    }

    byte shade(float value) {
      return (byte) Math.clamp(Math.round(255 * (value - low) / (high - low)), 0, 255);
    }
  }
}
