package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.require;
import static dev.backdrift.nativescore.data.Unsupported.requireEqual;
import static dev.backdrift.nativescore.data.Unsupported.requireInRange;
import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.MUL;

import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.data.TypedBuffer;
import dev.backdrift.nativescore.tensor.IntegerRange;
import dev.backdrift.nativescore.tensor.LoadBudget;
import dev.backdrift.nativescore.tensor.Shape;
import dev.backdrift.nativescore.tensor.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A vocoder's operators: Fourier transforms, as products with a constant basis, and overlap-add.
 */
final class SignalOperators {
  private SignalOperators() {}

  static Tensor lowerDft(NodeCall call) {
    Tensor input = call.floatInput();
    int rank = input.shape().rank();
    long requestedAxis =
        call.has(2)
            ? (long) call.input(2).toDouble()
            : call.node().integer("axis", call.opset() < 20 ? 1 : -2);
    int axis = input.shape().resolveNonBatchAxis(requestedAxis);
    requireInRange("axis", axis, 0, rank - 2);
    boolean inverse = call.node().integer("inverse", 0) != 0;
    boolean onesided = call.node().integer("onesided", 0) != 0;
    int size = input.shape().dim(axis);
    int length =
        call.has(1)
            ? readSize("dft_length", call.input(1).toDouble())
            : readSize("dft_length", inverse && onesided ? 2.0 * (size - 1) : size);
    int[] order = IntStream.range(0, rank).toArray();
    order[axis] = rank - 2;
    order[rank - 2] = axis;
    return applyDft(call, input.permuted(order), length, inverse, onesided).permuted(order);
  }

  static Tensor lowerStft(NodeCall call) {
    Tensor signal = call.floatInput();
    requireInRange("the rank of signal", signal.shape().rank(), 2, 3);
    // PyTorch omits the last axis of a real signal.
    Shape shape = signal.shape().rank() == 2 ? signal.shape().splice(2, 2, 1) : signal.shape();
    int step = readSize("frame_step", call.input(1).toDouble());
    int length =
        readSize(
            "frame_length", call.has(3) ? call.input(3).toDouble() : call.input(2).shape().size());
    requireInRange("frame_length", length, 1, shape.dim(1));
    int frameCount = (shape.dim(1) - length) / step + 1;
    int[] indices =
        call.budget()
            .createIndices((long) frameCount * length, i -> i / length * step + i % length);
    Tensor frames = signal.reshape(shape).gather(1, indices).reshapeAxes(1, 2, frameCount, length);
    if (call.has(2)) {
      require(!call.input(2).shape().hasBatch(), "input window must have no batch axis");
      frames = frames.apply(MUL, call.input(2).reshape(Shape.of(length, 1)));
    }
    return applyDft(call, frames, length, false, call.node().integer("onesided", 1) != 0);
  }

  /** Transforms {@code [..., elements, 1 or 2]}, which is cropped or padded to {@code length}. */
  private static Tensor applyDft(
      NodeCall call, Tensor input, int length, boolean inverse, boolean onesided) {
    require(input.type() == TensorType.FLOAT, "input 0 must be FLOAT, got %s", input.type());
    int axis = input.shape().rank() - 2;
    boolean realOutput = inverse && onesided;
    int inputParts = input.shape().dim(axis + 1);
    requireInRange(
        "the last dimension of input 0",
        inputParts,
        realOutput ? 2 : 1,
        onesided && !inverse ? 1 : 2);
    int outputParts = realOutput ? 1 : 2;
    int inputCount = Math.min(input.shape().dim(axis), realOutput ? length / 2 + 1 : length);
    int outputCount = onesided && !inverse ? length / 2 + 1 : length;
    Shape basisShape = Shape.of(inputCount * inputParts, outputCount * outputParts);
    call.budget().charge(basisShape.size() + 4L * length);

    double[] cosines = new double[length];
    double[] sines = new double[length];
    for (int i = 0; i < length; i++) {
      double angle = (inverse ? 2 : -2) * Math.PI * i / length;
      cosines[i] = StrictMath.cos(angle);
      sines[i] = 2 * i == length ? 0 : StrictMath.sin(angle);
    }
    float[] basis = new float[basisShape.size()];
    for (int row = 0, next = 0; row < basisShape.dim(0); row++) {
      int element = row / inputParts;
      // Each inner bin of a one-sided spectrum also stands for its conjugate.
      double multiplicity = realOutput && element > 0 && 2 * element < length ? 2 : 1;
      double scale = inverse ? multiplicity / length : 1;
      for (int column = 0; column < basisShape.dim(1); column++) {
        int phase = (int) ((long) element * (column / outputParts) % length);
        int partDifference = column % outputParts - row % inputParts;
        basis[next++] =
            (float)
                (scale * (partDifference == 0 ? cosines[phase] : partDifference * sines[phase]));
      }
    }
    Tensor vectors =
        input.slice(axis, 0, inputCount, 1).reshapeAxes(axis, axis + 2, basisShape.dim(0));
    Tensor weights = Tensor.of(call.budget(), basisShape, input.type(), TypedBuffer.of(basis));
    return MatMulOperators.matMul(call.withArguments(List.of(vectors, weights)))
        .reshape(input.shape().splice(axis, axis + 2, outputCount, outputParts));
  }

  static Tensor lowerCol2Im(NodeCall call) {
    Tensor input = call.floatInput();
    requireEqual("the rank of input 0", input.shape().rank(), 3);
    double[] imageShape = call.input(1).toDoubles();
    double[] blockShape = call.input(2).toDoubles();
    int rank = imageShape.length;
    requireInRange("the length of image_shape", rank, 1, 3);
    requireEqual("the length of block_shape", blockShape.length, rank);
    int[] strides = call.readIntegers("strides", rank, 1, 1);
    int[] dilations = call.readIntegers("dilations", rank, 1, 1);
    int[] pads = call.readIntegers("pads", 2 * rank, 0, 0);

    List<WindowGeometry> geometries = new ArrayList<>();
    int[] dims = new int[2 * rank];
    int[] order = IntStream.range(0, 2 + 2 * rank).toArray();
    for (int i = 0; i < rank; i++) {
      int size = readSize("image_shape", imageShape[i]);
      int kernel = readSize("block_shape", blockShape[i]);
      long slack = size + pads[i] + pads[rank + i] - (kernel - 1L) * dilations[i] - 1;
      int blockCount = readSize("the block count", (double) Math.floorDiv(slack, strides[i]) + 1);
      geometries.add(
          new WindowGeometry(
              size, kernel, strides[i], dilations[i], pads[i], pads[rank + i], blockCount));
      dims[i] = kernel;
      dims[rank + i] = blockCount;
      order[2 + 2 * i] = 2 + rank + i;
      order[3 + 2 * i] = 2 + i;
    }
    Shape blocks = Shape.of(dims);
    requireEqual(
        "the last dimension of input 0", input.shape().dim(2), blocks.size(rank, 2 * rank));
    Shape channels = input.shape().splice(1, 3, input.shape().dim(1) / blocks.size(0, rank));
    // As [images, channels], and then [block, tap] for each spatial axis.
    Tensor result = input.reshape(channels.splice(2, 2, blocks)).permuted(order);
    for (int i = 0; i < rank; i++) {
      result = overlapAdd(result, 2 + i, geometries.get(i));
    }
    return result;
  }

  /** Replaces the axes {@code [block, tap]} at {@code axis} with the sums at each position. */
  private static Tensor overlapAdd(Tensor input, int axis, WindowGeometry geometry) {
    LoadBudget budget = input.budget();
    int[] targets = geometry.computeIndices(budget, false);
    Tensor flat = input.reshapeAxes(axis, axis + 2, targets.length);
    int[] termCounts = budget.allocateIndices(geometry.size());
    List<int[]> terms = new ArrayList<>();
    for (int source = 0; source < targets.length; source++) {
      int target = targets[source];
      if (terms.isEmpty() || (target != AxisOffsets.GAP && termCounts[target] == terms.size())) {
        terms.add(budget.allocateIndices(geometry.size()));
        Arrays.fill(terms.getLast(), AxisOffsets.GAP);
      }
      if (target != AxisOffsets.GAP) {
        terms.get(termCounts[target]++)[target] = source;
      }
    }
    return ArithmeticOperators.fold(
        ADD, terms.stream().map(indices -> flat.gather(axis, indices)).toList());
  }

  private static int readSize(String name, double value) {
    requireInRange(name, value, 1, (long) IntegerRange.MAX_EXACT);
    return (int) value;
  }
}
