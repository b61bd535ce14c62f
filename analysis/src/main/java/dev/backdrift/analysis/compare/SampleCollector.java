package dev.backdrift.analysis.compare;

import dev.backdrift.sampler.Request;
import dev.backdrift.sampler.Tile;
import dev.backdrift.sampler.TileSink;
import dev.backdrift.sampler.Workspace;
import java.util.function.IntConsumer;

/** The rows of a request, and how many of them went wrong. */
final class SampleCollector implements TileSink<Tile> {
  /** The outlier filter is fitted to the inner 95% of rows, so it cannot exclude a larger share. */
  private static final double MAX_DIVERGED_SHARE = 0.05;

  /** Too many rows have diverged for the samples to represent the model. */
  static final class DivergedException extends IllegalArgumentException {
    private static final long serialVersionUID = 1;

    DivergedException(String message) {
      super(message);
    }
  }

  private final IntConsumer onRows;
  private int far;

  final Matrix rows;
  int redrawn;

  private SampleCollector(Matrix rows, IntConsumer onRows) {
    this.rows = rows;
    this.onRows = onRows;
  }

  /** Runs a request, and tells {@code onRows} the size of each finished tile. */
  static SampleCollector collectSamples(Request request, int count, int width, IntConsumer onRows) {
    SampleCollector collector =
        new SampleCollector(new Matrix(new float[count * width], width), onRows);
    request.stream(count, collector);
    return collector;
  }

  @Override
  public Tile encode(Tile tile) {
    System.arraycopy(
        tile.values(),
        0,
        rows.values,
        (int) tile.firstRow() * rows.width,
        tile.rows() * rows.width);
    return tile;
  }

  @Override
  public void write(Tile tile) {
    redrawn += tile.redrawn().size();
    far += tile.farRows();
    onRows.accept(tile.rows());
  }

  /** Refuses samples that are to stand for the model's data, if many have diverged. */
  SampleCollector requireNoDivergence(String role) {
    if (redrawn + far > MAX_DIVERGED_SHARE * rows.count()) {
      throw new DivergedException(
          ("%s has diverged: %d of its %d rows %s. Check the model, or give data. If the data has"
                  + " values so large, raise sample.limit in backdrift.json")
              .formatted(
                  role,
                  redrawn + far,
                  rows.count(),
                  far > 0
                      ? "lie beyond " + Workspace.FAR + " in the model's units"
                      : "passed the limit"));
    }
    return this;
  }
}
