package dev.backdrift.nativescore.network;

/** A product with weights, plus a bias. The weights have a column for each output channel. */
public sealed interface LinearLayer extends Operation permits Dense, Convolution {

  Value input();

  Matrix weights();

  Matrix bias();

  /** Returns the same kind of layer with other operands. */
  LinearLayer with(Value input, Matrix weights, Matrix bias);

  /** Returns the number of channel groups, as in a grouped convolution. */
  default int groups() {
    return 1;
  }
}
