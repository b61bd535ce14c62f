package dev.backdrift.nativescore.weights;

/** How packed weights are encoded. */
public enum WeightFormat {
  FLOAT32,
  /** Pairs of 16-bit integers, with a float32 scale for each column. */
  INT16
}
