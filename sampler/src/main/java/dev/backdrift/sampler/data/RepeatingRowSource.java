package dev.backdrift.sampler.data;

import java.io.IOException;

/** Gives each row of another source several times. A run reads it in one precision throughout. */
final class RepeatingRowSource implements RowSource {
  private final RowSource source;
  private final int width;
  private final long times;
  private float[] floatRow = {};
  private double[] doubleRow = {};

  /** How often the current row has been given. */
  private long useCount;

  RepeatingRowSource(RowSource source, int width, long times, long used) {
    this.source = source;
    this.width = width;
    this.times = times;
    useCount = used;
  }

  @Override
  public void read(float[] into, int rows) throws IOException {
    for (int row = 0; row < rows; row++) {
      if (advance() || floatRow.length == 0) {
        floatRow = floatRow.length == 0 ? new float[width] : floatRow;
        source.read(floatRow, 1);
      }
      System.arraycopy(floatRow, 0, into, row * width, width);
    }
  }

  @Override
  public void read(double[] into, int rows) throws IOException {
    for (int row = 0; row < rows; row++) {
      if (advance() || doubleRow.length == 0) {
        doubleRow = doubleRow.length == 0 ? new double[width] : doubleRow;
        source.read(doubleRow, 1);
      }
      System.arraycopy(doubleRow, 0, into, row * width, width);
    }
  }

  /** Counts one use, and returns whether it is the first of a row. */
  private boolean advance() {
    return useCount++ % times == 0;
  }
}
