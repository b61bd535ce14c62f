package dev.backdrift.nativescore.network;

/** A function of each pair of values. A single position or channel is broadcast. */
public record Binary(BinaryFunction function, Value left, Value right) implements Operation {

  @Override
  public Extent extent() {
    return Extent.broadcast(inputs());
  }
}
