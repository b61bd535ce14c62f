package dev.backdrift.nativescore.network;

/** A function of each value. */
public record Unary(UnaryFunction function, Value input, float alpha, float beta)
    implements Operation {

  @Override
  public Extent extent() {
    return input.extent();
  }
}
