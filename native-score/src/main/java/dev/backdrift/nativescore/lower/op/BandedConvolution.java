package dev.backdrift.nativescore.lower.op;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.compile.LayerAlgorithms;
import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.tensor.Concatenation;
import dev.backdrift.nativescore.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;

/**
 * A convolution with few channels leaves most lanes empty and spends its time finding taps. So
 * neighbouring outputs become the channels of one, under a wider kernel with banded weights.
 *
 * @param weights as [1, output, tap, input]
 */
record BandedConvolution(WindowGeometry vertical, WindowGeometry horizontal, Tensor weights) {
  private static final int MAX_CHANNELS = 64;

  /** In multiply-adds of vectors: finding one tap's input, and moving one output afterwards. */
  private static final int TAP_COST = 5;

  /** Returns how many outputs to take together; 1 if the plain convolution is the faster. */
  int chooseBlockSize() {
    int outputs = weights.shape().dim(1);
    int inputs = weights.shape().dim(3);
    double minCost = 0.8 * estimateCost(1);
    if (vertical.supportsWinograd() && horizontal.supportsWinograd()) {
      minCost = Math.min(minCost, LayerAlgorithms.costOfLargeTiles(inputs, outputs));
    }
    int best = 1;
    for (int count = 2; horizontal.dilation() == 1 && count * outputs <= MAX_CHANNELS; count++) {
      if (estimateCost(count) < minCost) {
        minCost = estimateCost(count);
        best = count;
      }
    }
    return best;
  }

  WindowGeometry widenGeometry(int count) {
    return new WindowGeometry(
        horizontal.size(),
        kernelWidth(count),
        count * horizontal.stride(),
        1,
        horizontal.padBefore(),
        horizontal.padAfter(),
        Math.ceilDiv(horizontal.outputs(), count));
  }

  /** Returns the weights as [1, output of any of the neighbours, tap, input]. */
  Tensor createBandedWeights(int count) {
    Tensor unflattened = weights.reshapeAxes(2, 3, vertical.kernel(), horizontal.kernel());
    List<Tensor> bands = new ArrayList<>();
    for (int neighbour = 0; neighbour < count; neighbour++) {
      int[] taps = weights.budget().allocateIndices(kernelWidth(count));
      for (int tap = 0; tap < taps.length; tap++) {
        int sourceTap = tap - neighbour * horizontal.stride();
        taps[tap] = sourceTap >= 0 && sourceTap < horizontal.kernel() ? sourceTap : AxisOffsets.GAP;
      }
      bands.add(unflattened.gather(3, taps));
    }
    return Concatenation.concat(bands, 0)
        .reshapeAxes(
            0, 4, 1, count * weights.shape().dim(1), vertical.kernel() * kernelWidth(count));
  }

  private int kernelWidth(int count) {
    return (count - 1) * horizontal.stride() + horizontal.kernel();
  }

  /** For one output. */
  private double estimateCost(int count) {
    int vectors = Math.ceilDiv(count * weights.shape().dim(1), NativeMemory.LINE);
    double taps =
        (double) vertical.kernel()
            * kernelWidth(count)
            * Math.ceilDiv(horizontal.outputs(), count)
            / horizontal.outputs();
    return taps * (weights.shape().dim(3) * vectors + TAP_COST)
        + (horizontal.outputs() % count == 0 ? 0 : TAP_COST);
  }
}
