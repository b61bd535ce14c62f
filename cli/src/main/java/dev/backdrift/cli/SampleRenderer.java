package dev.backdrift.cli;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.pipeline.job.Job;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A way to show samples, and how they came about, in a PNG file. */
interface SampleRenderer extends Job.Renderer {
  int MOST_PATH_VALUES = 1 << 26;

  /** What a sample is taken to be. */
  enum Kind {
    IMAGES,
    SERIES,
    COLUMNS;

    /** No image is narrower than this, and a series is seldom square. */
    private static final int MIN_IMAGE_SIDE = 5;

    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT);
    }

    static Kind inferFromShape(List<Integer> shape) {
      List<Integer> axes = getNonUnitAxes(shape);
      if (shape.size() < 2 || axes.isEmpty()) {
        return COLUMNS;
      }
      if (axes.size() != 2) {
        return axes.size() == 1 ? SERIES : IMAGES;
      }
      boolean hasChannel = shape.size() > 2 && Math.min(axes.get(0), axes.get(1)) >= MIN_IMAGE_SIDE;
      return hasChannel || axes.get(0).equals(axes.get(1)) ? IMAGES : SERIES;
    }
  }

  /** Which axis of a series is time. Of over two axes, those of size 1 do not count. */
  enum TimeAxis {
    FIRST,
    LAST;

    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  /**
   * Returns the picture of this kind, or else of the kind that a time axis or the shape implies.
   */
  static SampleRenderer of(
      @Nullable Kind kind, @Nullable TimeAxis timeAxis, String title, Layout layout) {
    if (timeAxis != null && kind != null && kind != Kind.SERIES) {
      throw new IllegalArgumentException("--time-axis needs --picture series, got " + kind);
    }
    return switch (timeAxis != null
        ? Kind.SERIES
        : kind != null ? kind : Kind.inferFromShape(layout.shape())) {
      case IMAGES -> new ImageGrid(layout.shape());
      case SERIES -> new SeriesPlot(title, layout.shape(), timeAxis);
      case COLUMNS -> new ColumnPlot(title, layout);
    };
  }

  /** Returns the most rows that {@link #drawPath} takes. */
  int pathRows();

  /** Draws each step's clean estimate, given row by row and then step by step. */
  void drawPath(float[] estimates, int rows, int steps, OutputStream out) throws IOException;

  /** Returns the renderer of a job that writes paths. */
  default Job.Renderer ofPaths() {
    return new Job.Renderer() {
      @Override
      public long maxRows() {
        return pathRows();
      }

      @Override
      public void render(RowReader rows, OutputStream out) throws IOException {
        drawPath(rows.readAll(), (int) rows.rows(), rows.shape().getFirst(), out);
      }
    };
  }

  static List<Integer> getNonUnitAxes(List<Integer> shape) {
    return shape.stream().filter(size -> size > 1).toList();
  }

  /** Returns up to this many evenly spaced steps, from the first to the last. */
  static int[] selectSteps(int steps, int maxCount) {
    int count = Math.min(steps, maxCount);
    return IntStream.range(0, count)
        .map(i -> (int) Math.round((double) i * (steps - 1) / Math.max(1, count - 1)))
        .toArray();
  }

  /** Returns a figure's note: how many samples, and how much of each it leaves out. */
  static String formatCaption(long rows, int shown, int all, String parts) {
    return rows
        + (rows == 1 ? " sample" : " samples")
        + (shown < all ? "; the first " + shown + " of " + all + " " + parts : "");
  }
}
