package dev.backdrift.nativescore.network;

import static dev.backdrift.nativescore.data.Unsupported.requireAtMost;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.sampler.text.Checks;
import org.jspecify.annotations.Nullable;

/**
 * The input positions that each output position reads. Strides, dilation, padding and transposition
 * are all in here. Outputs go image by image and then row by row; taps go row by row.
 *
 * @param images the first position of each
 */
public record Window(AxisOffsets images, Taps vertical, Taps horizontal) {
  /** The most pairs of an output and a tap. */
  public static final int MAX_ENTRIES = 1 << 24;

  /**
   * One direction of a window.
   *
   * @param sources for each output and then each of its {@code count} taps; a gap is padding
   * @param weights for a weighted sum: a row for each output, and a column for each tap
   */
  public record Taps(AxisOffsets sources, int count, @Nullable Matrix weights) {
    /** The direction that a sequence lacks. */
    public static final Taps NONE = new Taps(AxisOffsets.UNIT, 1, null);

    public int outputs() {
      return sources.size() / count;
    }

    public int source(int output, int tap) {
      return sources.at(output * count + tap);
    }

    /** Returns whether each output's taps are those of the one before, moved along by one. */
    public boolean hasUnitStride() {
      int[] all = sources.offsets(0, sources.size());
      for (int i = count; i < all.length; i++) {
        if (i % count < count - 1 && all[i] != all[i - count + 1]) {
          return false;
        }
      }
      return true;
    }

    /** Returns the pairs of an output and a tap that are no padding. */
    public long countValidTaps() {
      long filled = 0;
      for (int source : sources.offsets(0, sources.size())) {
        filled += source == AxisOffsets.GAP ? 0 : 1;
      }
      return filled;
    }
  }

  /** Refuses a window whose table would be too large. */
  public Window {
    requireAtMost(
        "the window's output count times tap count",
        (double) images.size() * vertical.sources.size() * horizontal.sources.size(),
        MAX_ENTRIES);
  }

  /** Returns the window in which each output reads one position. */
  public static Window of(AxisOffsets positions) {
    return new Window(positions, Taps.NONE, Taps.NONE);
  }

  public int outputs() {
    return images.size() * vertical.outputs() * horizontal.outputs();
  }

  public int taps() {
    return vertical.count * horizontal.count;
  }

  /** Returns the pairs of an output and a tap that are no padding. */
  public long countValidTaps() {
    return images.size() * vertical.countValidTaps() * horizontal.countValidTaps();
  }

  void checkBounds(Value input) {
    Checks.require(!images.hasGaps(), "image offsets must not include padding, got %s", images);
    Extent.checkBounds(images.then(vertical.sources).then(horizontal.sources), input.positions());
  }
}
