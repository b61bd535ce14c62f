package dev.backdrift.nativescore.network;

import java.util.List;

/** The channels of each part in turn. */
public record Concat(List<Value> parts) implements Operation {
  /** Copies the parts. */
  public Concat {
    parts = List.copyOf(parts);
  }

  @Override
  public Extent extent() {
    long channels = 0;
    for (Value part : parts) {
      Extent.checkEqual(
          "the position count of each part", part.positions(), parts.getFirst().positions());
      channels += part.channels();
    }
    return Extent.of(parts.isEmpty() ? 0 : parts.getFirst().positions(), channels);
  }
}
