package dev.backdrift.nativescore.network;

import dev.backdrift.sampler.text.Checks;
import org.jspecify.annotations.Nullable;

/**
 * Combines a window's positions, channel by channel. Padding is left out.
 *
 * @param filter for {@link Mode#FILTER}: a row for each tap, and a column for each channel
 */
public record Resample(Value input, Window window, Mode mode, @Nullable Matrix filter)
    implements Operation {

  /** In the order of {@code bd_resampling}. */
  public enum Mode {
    /** The sum, with the window's weights if it has any. */
    SUM,
    /** The largest, or NaN if any is. */
    LARGEST,
    /** A depthwise convolution. */
    FILTER
  }

  @Override
  public Extent extent() {
    window.checkBounds(input);
    Checks.require(
        filter == null
            ? mode != Mode.FILTER
            : filter.rows() == window.taps() && filter.columns() == input.channels(),
        "filter must be %d x %d, got %s",
        window.taps(),
        input.channels(),
        String.valueOf(filter));
    return Extent.of(window.outputs(), input.channels());
  }
}
