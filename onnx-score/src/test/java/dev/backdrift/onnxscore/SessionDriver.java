package dev.backdrift.onnxscore;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** Drives one session as a workspace does. */
final class SessionDriver implements AutoCloseable {
  private final Arena arena = Arena.ofConfined();
  private final Signature signature;
  private final ScoreModel.Buffers buffers;
  final ScoreModel.Session session;

  SessionDriver(ScoreModel model, int rowCount, double time) {
    signature = model.signature();
    buffers =
        new ScoreModel.Buffers(
            rowCount,
            allocateFloats(rowCount * signature.width()),
            signature.conditions().stream()
                .map(condition -> allocateFloats(rowCount * condition.width()))
                .toList(),
            allocateFloats(rowCount * signature.outputWidth()));
    session = model.prepare(List.of(new ScoreModel.Time(time, 0.5))).open(buffers, arena);
  }

  float[] evaluate(float[] state, float[]... conditions) {
    int rowCount = state.length / signature.width();
    bindInputs(state, conditions);
    session.evaluate(0, rowCount);
    return readOutput(rowCount);
  }

  void bindInputs(float[] state, float[]... conditions) {
    buffers.state().copyFrom(MemorySegment.ofArray(state));
    for (int i = 0; i < conditions.length; i++) {
      buffers.conditions().get(i).copyFrom(MemorySegment.ofArray(conditions[i]));
    }
    session.bind(state.length / signature.width());
  }

  float[] readOutput(int rowCount) {
    return buffers.output().asSlice(0, 4L * rowCount * signature.outputWidth()).toArray(JAVA_FLOAT);
  }

  private MemorySegment allocateFloats(int count) {
    return arena.allocate(4L * count, 64);
  }

  @Override
  public void close() {
    session.close();
    arena.close();
  }
}
