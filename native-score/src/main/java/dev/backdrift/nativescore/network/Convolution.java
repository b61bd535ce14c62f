package dev.backdrift.nativescore.network;

import dev.backdrift.sampler.text.Checks;

/**
 * A convolution of any geometry.
 *
 * @param weights their rows go tap by tap, and then through one group's input channels
 */
public record Convolution(Value input, Window window, int groups, Matrix weights, Matrix bias)
    implements LinearLayer {
  @Override
  public LinearLayer with(Value input, Matrix weights, Matrix bias) {
    return new Convolution(input, window, groups, weights, bias);
  }

  /** Returns the input channels in one group. */
  public int depth() {
    return input.channels() / groups;
  }

  @Override
  public Extent extent() {
    Extent.countGroups(input, groups);
    window.checkBounds(input);
    Extent.checkEqual("the row count of weights", weights.rows(), (long) window.taps() * depth());
    Checks.require(
        weights.columns() % groups == 0,
        "groups must divide the output channel count %d, got %d",
        weights.columns(),
        groups);
    return Extent.of(window.outputs(), Dense.countOutputs(this));
  }
}
