package dev.backdrift.nativescore.data;

import java.util.Arrays;
import java.util.List;

/** Stored numbers seen as rows and columns, and read a block at a time. A gap reads zero. */
public record MatrixView(TypedBuffer buffer, AxisOffsets rows, AxisOffsets columns) {
  /** The floats that a block should stay under, so that reading needs little heap. */
  public static final int BLOCK_SIZE = 1 << 16;

  public static MatrixView rowMajor(TypedBuffer numbers, int rows, int columns) {
    return new MatrixView(
        numbers, AxisOffsets.strided(rows, columns), AxisOffsets.contiguous(columns));
  }

  /** Returns a key that is equal only for views of equal values. It reads no large buffer. */
  public Object toKey() {
    return List.of(buffer.toKey(), rows, columns);
  }

  public float get(int row, int column) {
    int a = rows.at(row);
    int b = columns.at(column);
    return a == AxisOffsets.GAP || b == AxisOffsets.GAP ? 0 : (float) buffer.get(a + b);
  }

  /** Returns a new block, row by row. */
  public float[] read(int row, int height, int column, int width) {
    float[] block = new float[height * width];
    read(row, height, column, width, block);
    return block;
  }

  /** Fills the start of an array with a block, row by row. */
  public void read(int row, int height, int column, int width, float[] block) {
    int[] rowOffsets = rows.offsets(row, height);
    int[] columnOffsets = columns.offsets(column, width);
    if (columns.isContiguous() && width > 1) {
      for (int r = 0; r < height; r++) {
        if (rowOffsets[r] == AxisOffsets.GAP) {
          Arrays.fill(block, r * width, (r + 1) * width, 0);
        } else {
          buffer.read(rowOffsets[r] + columnOffsets[0], block, r * width, width);
        }
      }
    } else if (computeSpan(rowOffsets) < computeSpan(columnOffsets) ? height > 1 : width == 1) {
      readLines(columnOffsets, rowOffsets, block, 1, width);
    } else {
      readLines(rowOffsets, columnOffsets, block, width, 1);
    }
  }

  /** Copies the span of each line in bulk where that is compact, and gathers from the copy. */
  private void readLines(int[] lines, int[] elementOffsets, float[] block, int lineStep, int step) {
    int lowest = findExtremeOffset(elementOffsets, false);
    long span = computeSpan(elementOffsets);
    boolean compact = span <= 64L * elementOffsets.length && span <= 16L * BLOCK_SIZE;
    float[] lineBuffer = new float[compact ? (int) span : 0];
    for (int line = 0; line < lines.length; line++) {
      boolean present = lines[line] != AxisOffsets.GAP && span > 0;
      if (compact && present) {
        buffer.read(lines[line] + lowest, lineBuffer, 0, lineBuffer.length);
        gatherLine(lineBuffer, elementOffsets, lowest, block, line * lineStep, step);
        continue;
      }
      for (int i = 0; i < elementOffsets.length; i++) {
        block[line * lineStep + i * step] =
            present && elementOffsets[i] != AxisOffsets.GAP
                ? (float) buffer.get(lines[line] + elementOffsets[i])
                : 0;
      }
    }
  }

  private static void gatherLine(
      float[] lineBuffer, int[] elementOffsets, int lowest, float[] block, int at, int step) {
    for (int i = 0; i < elementOffsets.length; i++) {
      block[at + i * step] =
          elementOffsets[i] == AxisOffsets.GAP ? 0 : lineBuffer[elementOffsets[i] - lowest];
    }
  }

  private static long computeSpan(int[] offsets) {
    return Math.max(0, 1L + findExtremeOffset(offsets, true) - findExtremeOffset(offsets, false));
  }

  private static int findExtremeOffset(int[] offsets, boolean highest) {
    int found = highest ? Integer.MIN_VALUE : Integer.MAX_VALUE;
    for (int offset : offsets) {
      if (offset != AxisOffsets.GAP) {
        found = highest ? Math.max(found, offset) : Math.min(found, offset);
      }
    }
    return found;
  }
}
