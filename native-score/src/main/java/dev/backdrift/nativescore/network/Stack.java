package dev.backdrift.nativescore.network;

import java.util.List;

/** The positions of each part in turn. */
public record Stack(List<Value> parts) implements Operation {
  /** Copies the parts. */
  public Stack {
    parts = List.copyOf(parts);
  }

  @Override
  public Extent extent() {
    long positions = 0;
    for (Value part : parts) {
      Extent.checkEqual(
          "the channel count of each part", part.channels(), parts.getFirst().channels());
      positions += part.positions();
    }
    return Extent.of(positions, parts.getFirst().channels());
  }
}
