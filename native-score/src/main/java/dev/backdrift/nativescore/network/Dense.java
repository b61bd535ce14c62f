package dev.backdrift.nativescore.network;

/**
 * {@code input weights + bias} at each position.
 *
 * @param sparse whether most inputs are usually zero
 */
public record Dense(Value input, Matrix weights, Matrix bias, boolean sparse)
    implements LinearLayer {
  public Dense(Value input, Matrix weights, Matrix bias) {
    this(input, weights, bias, false);
  }

  @Override
  public LinearLayer with(Value input, Matrix weights, Matrix bias) {
    return new Dense(input, weights, bias, sparse);
  }

  @Override
  public Extent extent() {
    Extent.checkEqual("the row count of weights", weights.rows(), input.channels());
    return Extent.of(input.positions(), countOutputs(this));
  }

  static int countOutputs(LinearLayer layer) {
    Extent.checkEqual("the row count of bias", layer.bias().rows(), 1);
    Extent.checkEqual("the length of bias", layer.bias().columns(), layer.weights().columns());
    return layer.weights().columns();
  }
}
