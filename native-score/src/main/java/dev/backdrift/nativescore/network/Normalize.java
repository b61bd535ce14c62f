package dev.backdrift.nativescore.network;

/**
 * {@code x / sqrt(mean(x^2) + epsilon)} within each group of {@code groupWidth} channels.
 *
 * @param centered whether the group's mean is subtracted from {@code x} first, as in a layer norm
 */
public record Normalize(Value input, int groupWidth, float epsilon, boolean centered)
    implements Operation {

  @Override
  public Extent extent() {
    Extent.countGroups(input, groupWidth);
    return input.extent();
  }
}
