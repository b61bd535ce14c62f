package dev.backdrift.nativescore.network;

/** The softmax within each group of {@code groupWidth} channels. */
public record Softmax(Value input, int groupWidth) implements Operation {

  @Override
  public Extent extent() {
    Extent.countGroups(input, groupWidth);
    return input.extent();
  }
}
