package dev.backdrift.nativescore.network;

import dev.backdrift.sampler.text.Checks;

/** The channels from {@code from} (inclusive) to {@code to} (exclusive). */
public record Slice(Value input, int from, int to) implements Operation {

  @Override
  public Extent extent() {
    Checks.require(
        from >= 0 && to <= input.channels(),
        "from and to must be from 0 to %d, got %d and %d",
        input.channels(),
        from,
        to);
    return Extent.of(input.positions(), (long) to - from);
  }
}
