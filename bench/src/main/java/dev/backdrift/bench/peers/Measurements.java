package dev.backdrift.bench.peers;

import java.util.Map;
import java.util.Objects;

/** One measured value for each key. */
record Measurements<K>(Map<K, Double> values) {
  /** Returns a value that must have been measured. */
  double get(K key) {
    return Objects.requireNonNull(values.get(key), () -> key + " was not measured");
  }

  double getRatio(K numerator, K denominator) {
    return get(numerator) / get(denominator);
  }
}
