package dev.backdrift.nativescore.network;

/** {@code test != 0 ? ifTrue : ifFalse}. A single position or channel is broadcast. */
public record Select(Value test, Value ifTrue, Value ifFalse) implements Operation {

  @Override
  public Extent extent() {
    return Extent.broadcast(inputs());
  }
}
