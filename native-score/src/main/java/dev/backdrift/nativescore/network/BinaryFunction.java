package dev.backdrift.nativescore.network;

/** Functions of two values {@code a} and {@code b}. A comparison gives 1 or 0, and 0 for NaN. */
public enum BinaryFunction {
  /** {@code a + b}. */
  ADD,
  /** {@code a - b}. */
  SUB,
  /** {@code a b}. */
  MUL,
  /** {@code a / b}. */
  DIV,
  /** The smaller, or NaN if either is. */
  MIN,
  /** The larger, or NaN if either is. */
  MAX,
  /** {@code a} to the power {@code b}; a negative {@code a} needs an integer {@code b}. */
  POW,
  /** {@code a < 0 ? a b : a}. */
  PRELU,
  /** {@code a < b}. */
  LESS,
  /** {@code a <= b}. */
  LESS_OR_EQUAL,
  /** {@code a == b}. */
  EQUAL
}
