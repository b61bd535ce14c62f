package dev.backdrift.nativescore.network;

/**
 * What a norm across positions needs, as one position: for each channel minus its group's mean, and
 * then for each channel {@code 1 / sqrt(variance + epsilon)}.
 */
public record GroupMoments(Value input, int groupWidth, float epsilon) implements Operation {

  @Override
  public Extent extent() {
    Extent.countGroups(input, groupWidth);
    return Extent.of(1, 2L * input.channels());
  }
}
