package dev.backdrift.sampler;

import dev.backdrift.sampler.run.InputBuffer;
import java.lang.foreign.MemorySegment;

/**
 * One of a workspace's inputs. Values are copied, checked and scaled when they are set, and hold
 * until they are set again; values that are refused leave the input unset. Setting allocates
 * nothing, and counts as a use of the workspace.
 */
public final class Input {
  final InputBuffer values;

  Input(InputBuffer values) {
    this.values = values;
  }

  /** Returns the number of values in one row. */
  public int width() {
    return values.width();
  }

  /** Gives every row this value, for an input of width 1. */
  public void set(float value) {
    values.set(value);
  }

  /** Gives every row the label of this name; an unknown one is refused with the nearest. */
  public void set(String label) {
    values.set(label);
  }

  /** Gives every row these values. */
  public void set(float[] row) {
    values.setRow(row);
  }

  /**
   * Gives every row these values, with all digits of the {@linkplain Denoiser#doubleColumns(String)
   * double columns}.
   */
  public void set(double[] row) {
    values.setRow(row);
  }

  /** Gives every row these unsigned bytes, such as pixels, as the numbers 0 to 255. */
  public void set(byte[] row) {
    values.setRow(row);
  }

  /** Gives the first rows their own values, from the start of an array. */
  public void setRows(float[] all, int rows) {
    values.setRows(all, rows, 0, null);
  }

  /** Gives the first rows their own values, as doubles. */
  public void setRows(double[] all, int rows) {
    values.setRows(all, rows, 0, null);
  }

  /** Does the same for rows with these numbers, by which an error then names its row. */
  public void setRows(double[] all, long[] rowNumbers, int rows) {
    values.setRows(all, rows, 0, rowNumbers);
  }

  /** Gives the first rows their own values, as unsigned bytes. */
  public void setRows(byte[] all, int rows) {
    values.setRows(all, rows, 0, null);
  }

  /** Gives the first rows their own values, from float32s at the start of a segment. */
  public void setRows(MemorySegment all, int rows) {
    values.setRows(all, rows, 0, null);
  }

  /** Makes the input unset again. Without a start, sampling draws one. */
  public void clear() {
    values.clear();
  }
}
