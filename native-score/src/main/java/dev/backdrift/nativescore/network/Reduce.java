package dev.backdrift.nativescore.network;

/**
 * One value for each group of {@code groupWidth} channels.
 *
 * @param largest whether that is the largest, or NaN if any is; else it is the sum
 */
public record Reduce(Value input, int groupWidth, boolean largest) implements Operation {

  @Override
  public Extent extent() {
    return Extent.of(input.positions(), Extent.countGroups(input, groupWidth));
  }
}
