package dev.backdrift.nativescore.rewrite;

import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.MUL;

import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.BinaryFunction;
import dev.backdrift.nativescore.network.Value;
import org.jspecify.annotations.Nullable;

/**
 * Merges scales and shifts that all positions share, such as a norm's own and then FiLM's, so that
 * one pass over the positions applies them all.
 */
final class AffineFolding extends RewritePass {
  @Override
  Value rewrite(Value value) {
    Binary product = matchBroadcastOperand(value, MUL);
    if (product == null || !hasSingleUse(product.left())) {
      return value;
    }
    Value factor = product.right();
    Binary inner = matchBroadcastOperand(product.left(), MUL);
    if (inner != null) {
      return inner.left().mul(inner.right().mul(factor));
    }
    Binary sum = matchBroadcastOperand(product.left(), ADD);
    inner = sum != null && hasSingleUse(sum.left()) ? matchBroadcastOperand(sum.left(), MUL) : null;
    return sum == null
            || inner == null
            || Graphs.maxMagnitude(sum.right()) > DenseInputFolding.MAX_SHIFT
        ? value
        : inner.left().mul(inner.right().mul(factor)).add(sum.right().mul(factor));
  }

  /** Returns the operation, with the shared operand on the right, if that has one position. */
  private static @Nullable Binary matchBroadcastOperand(Value value, BinaryFunction function) {
    Binary binary = Graphs.matchBinary(value, function);
    if (binary == null || value.positions() == 1) {
      return null;
    }
    if (binary.left().positions() == 1) {
      return new Binary(function, /* left= */ binary.right(), /* right= */ binary.left());
    }
    return binary.right().positions() == 1 ? binary : null;
  }
}
