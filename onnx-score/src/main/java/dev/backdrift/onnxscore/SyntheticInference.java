package dev.backdrift.onnxscore;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.NetworkSignature;
import dev.backdrift.sampler.model.Signature.Condition;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.BiFunction;

/** Runs a graph on synthetic inputs at load time, to infer what its file does not declare. */
record SyntheticInference(OrtExecutable model, int rowCount) {

  /** Returns outputs with the shapes that a run gives them. */
  List<TensorSpec> observeOutputs(List<String> names) {
    return withSession(0, 1, (session, _) -> session.observeOutputs(names));
  }

  /**
   * Returns the concatenated outputs of a fixed test row, at {@code batchIndex} in the batch.
   *
   * @param otherMagnitude the magnitude of the values in the other rows
   */
  float[] evaluateRow(int batchIndex, int otherMagnitude) {
    return withSession(
        batchIndex,
        otherMagnitude,
        (session, outputs) -> {
          session.bind(rowCount);
          session.evaluate(0, rowCount);
          FloatBuffer result = FloatBuffer.allocate(model.signature().outputWidth());
          for (MemorySegment output : outputs) {
            long rowBytes = output.byteSize() / rowCount;
            result.put(output.asSlice(batchIndex * rowBytes, rowBytes).toArray(JAVA_FLOAT));
          }
          return result.array();
        });
  }

  /** Applies {@code action} to a session with filled inputs, and to its output buffers. */
  private <T> T withSession(
      int batchIndex, int otherMagnitude, BiFunction<OnnxSession, List<MemorySegment>, T> action) {
    NetworkSignature signature = model.signature();
    try (Arena arena = Arena.ofConfined()) {
      Network.Buffers buffers =
          new Network.Buffers(
              rowCount,
              allocateRows(signature.perBind(), arena),
              allocateRows(signature.perEvaluation(), arena),
              allocateRows(signature.outputs(), arena));
      for (int row = 0; row < rowCount; row++) {
        writeRow(buffers, row, row == batchIndex ? 1 : otherMagnitude);
      }
      double[][] steps = {signature.perStep().stream().mapToDouble(_ -> 1).toArray()};
      try (OnnxSession session = new OnnxSession(model, steps, buffers, arena)) {
        return action.apply(session, buffers.outputs());
      }
    }
  }

  private void writeRow(Network.Buffers buffers, int row, int scale) {
    SplittableRandom random = new SplittableRandom(scale);
    for (int index = 0; index < buffers.perEvaluation().size(); index++) {
      Condition input = model.signature().perEvaluation().get(index);
      fillRow(input, buffers.perEvaluation().get(index), row, scale, -1, random);
    }
    for (int index = 0; index < buffers.perBind().size(); index++) {
      // Rows share a run only if their inputs without a batch axis are equal.
      boolean batched = model.perBind().get(index).batched();
      SplittableRandom source = batched ? random : new SplittableRandom(index);
      Condition input = model.signature().perBind().get(index);
      // Avoids zeros, which a graph may divide by.
      fillRow(input, buffers.perBind().get(index), row, batched ? scale : 1, 0.5f, source);
    }
  }

  private static void fillRow(
      Condition input,
      MemorySegment buffer,
      int row,
      int scale,
      float min,
      SplittableRandom random) {
    for (int i = 0; i < input.width(); i++) {
      float value = input.whole() ? selectLabel(input, scale) : scale * random.nextFloat(min, 1);
      buffer.setAtIndex(JAVA_FLOAT, (long) row * input.width() + i, value);
    }
  }

  private static int selectLabel(Condition input, int scale) {
    return input.categories() == 0
        ? 1
        : Math.clamp(scale, input.lowest(), input.lowest() + input.categories() - 1);
  }

  private List<MemorySegment> allocateRows(List<Condition> tensors, Arena arena) {
    return tensors.stream()
        .map(tensor -> arena.allocate((long) rowCount * tensor.width() * Float.BYTES, 64))
        .toList();
  }
}
