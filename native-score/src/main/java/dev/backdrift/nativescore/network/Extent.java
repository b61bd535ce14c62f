package dev.backdrift.nativescore.network;

import static dev.backdrift.nativescore.data.Unsupported.requireAtMost;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.sampler.text.Checks;
import java.util.List;

/** The size of one row of a value: positions by channels, with the channels adjacent. */
public record Extent(int positions, int channels) {
  /** The most values in one row. Attention's scores come near it, but are never stored. */
  public static final int MAX_WIDTH = 1 << 30;

  static Extent of(long positions, long channels) {
    Checks.require(
        positions >= 1 && channels >= 1,
        "positions and channels must be at least 1, got %d and %d",
        positions,
        channels);
    requireAtMost("the element count of a row", (double) positions * channels, MAX_WIDTH);
    return new Extent((int) positions, (int) channels);
  }

  /** Returns the extent of element-wise operands; a single position or channel is broadcast. */
  static Extent broadcast(List<Value> operands) {
    int positions = 1;
    int channels = 1;
    for (Value operand : operands) {
      positions = broadcastSize(positions, operand.positions());
      channels = broadcastSize(channels, operand.channels());
    }
    return of(positions, channels);
  }

  static int countGroups(Value input, int groupWidth) {
    Checks.require(
        groupWidth >= 1 && input.channels() % groupWidth == 0,
        "groupWidth must be a positive divisor of the channel count %d, got %d",
        input.channels(),
        groupWidth);
    return input.channels() / groupWidth;
  }

  static void checkBounds(AxisOffsets offsets, int size) {
    Checks.require(
        offsets.minOffset() >= 0 && offsets.maxOffset() < size,
        "offsets must be from 0 to %d, got %d to %d",
        size - 1,
        offsets.minOffset(),
        offsets.maxOffset());
  }

  static void checkEqual(String name, long actual, long expected) {
    Checks.require(actual == expected, "%s must be %d, got %d", name, expected, actual);
  }

  private static int broadcastSize(int a, int b) {
    Checks.require(
        a == 1 || b == 1 || a == b, "operand sizes must be equal or 1, got %d and %d", a, b);
    return Math.max(a, b);
  }
}
