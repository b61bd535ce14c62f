package dev.backdrift.nativescore.network;

import dev.backdrift.sampler.text.Checks;

/**
 * The products of two batches of computed matrices. The left one's columns are evenly spaced, and
 * the right one's rows or columns are contiguous.
 */
public record BatchMatMul(MatrixBatch left, MatrixBatch right, MatrixBatch.Target target)
    implements Operation {

  @Override
  public Extent extent() {
    int depth = left.columns().size();
    left.checkShape(left.batch().size(), left.rows().size(), depth);
    right.checkShape(left.batch().size(), depth, right.columns().size());
    Checks.require(
        left.columns().isStrided()
            && (right.rows().isContiguous() || right.columns().isContiguous()),
        "BatchMatMul needs strided left columns and a contiguous right axis, got %s",
        this);
    return target.extent(left, right.columns().size());
  }
}
