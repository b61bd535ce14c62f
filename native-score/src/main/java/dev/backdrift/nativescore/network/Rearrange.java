package dev.backdrift.nativescore.network;

import dev.backdrift.nativescore.data.AxisOffsets;

/**
 * Any strided or padded view of a value. Each element lies at the sum of its position's offset and
 * its channel's, counted through the input's whole row. Only the channels have a start.
 */
public record Rearrange(Value input, AxisOffsets positions, AxisOffsets channels)
    implements Operation {

  /** Returns the view as the simplest value that gives it. */
  public static Value of(Value input, AxisOffsets positions, AxisOffsets channels) {
    Rearrange view =
        new Rearrange(
            input,
            positions.startingAt(0),
            channels.startingAt(positions.start() + channels.start()));
    int from = view.channels.start();
    return view.isPositionwise() && channels.isContiguous()
        ? input.slice(from, from + channels.size())
        : Value.of(view);
  }

  /** Returns the same numbers in the same order, with so many channels in each position. */
  public static Value regrouped(Value input, int channels) {
    return of(
        input,
        AxisOffsets.strided(input.width() / channels, channels),
        AxisOffsets.contiguous(channels));
  }

  /** Returns whether the result is a contiguous range of the input's row. */
  public boolean isContiguous() {
    return positions.then(channels).isContiguous();
  }

  /** Returns whether every position selects the same channels from an input of one position. */
  public boolean broadcastsPositions() {
    return input.positions() == 1 && positions.isBroadcast();
  }

  @Override
  public Extent extent() {
    Extent extent = Extent.of(positions.size(), channels.size());
    Extent.checkBounds(positions.then(channels), input.width());
    return extent;
  }

  @Override
  public boolean isPositionwise() {
    return positions.equals(AxisOffsets.strided(input.positions(), input.channels()))
        && channels.maxOffset() < input.channels();
  }
}
