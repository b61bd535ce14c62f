package dev.backdrift.sampler.run;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One session of the model, with its output as flat matrices that are shaped like the state. */
public final class ModelEvaluator {
  private static final int ALIGNMENT = 64;

  final ScoreModel.Session session;
  private final MemorySegment state;
  private final @Nullable MultinomialState classes;
  private final long rowBytes;

  /** As the network wrote it. */
  public final MemorySegment output;

  final MemorySegment prediction;
  public final @Nullable MemorySegment head;

  ModelEvaluator(
      ModelContext context,
      ScoreModel.Prepared prepared,
      ModelLifecycle.SessionLease lease,
      Arena arena,
      TileState tile,
      List<MemorySegment> conditions) {
    state = tile.values;
    classes = tile.classes;
    Signature signature = context.signature();
    int rows = tile.capacity;
    rowBytes = (long) tile.width * Float.BYTES;
    output = allocateMatrix(arena, rows, signature.outputWidth());
    prediction = signature.varianceHead() || classes != null ? tile.allocateMatrix() : output;
    head = signature.varianceHead() ? tile.allocateMatrix() : null;
    MemorySegment input = classes == null ? state : classes.input;
    session = prepared.open(new ScoreModel.Buffers(rows, input, conditions, output), arena);
    lease.onClose(session::close);
  }

  public static MemorySegment allocateMatrix(Arena arena, int rows, int width) {
    return arena.allocate(JAVA_FLOAT.byteSize() * rows * width, ALIGNMENT);
  }

  /** A matrix with the same values in every row. */
  public static MemorySegment allocateRepeated(Arena arena, int rows, float[] row) {
    MemorySegment buffer = allocateMatrix(arena, rows, row.length);
    for (long offset = 0; offset < buffer.byteSize(); offset += (long) row.length * Float.BYTES) {
      MemorySegment.copy(row, 0, buffer, JAVA_FLOAT, offset, row.length);
    }
    return buffer;
  }

  static List<MemorySegment> withoutConditions(
      ModelContext context, List<MemorySegment> conditions, Arena arena, int capacity) {
    List<MemorySegment> replaced = new ArrayList<>(conditions);
    for (int i = 0; i < context.signature().conditions().size(); i++) {
      float[] row = context.unconditional().get(context.signature().conditions().get(i).name());
      if (row != null) {
        replaced.set(i, allocateRepeated(arena, capacity, row));
      }
    }
    return List.copyOf(replaced);
  }

  public void evaluate(int timeIndex, int rows) {
    scatterState(rows);
    session.evaluate(timeIndex, rows);
    unpackOutput(rows);
  }

  /** Evaluates this branch of guidance and {@code other}, which has the same state. */
  void evaluatePair(ModelEvaluator other, int timeIndex, int rows) {
    scatterState(rows);
    session.evaluatePair(other.session, timeIndex, rows);
    unpackOutput(rows);
    other.unpackOutput(rows);
  }

  private void scatterState(int rows) {
    if (classes != null) {
      classes.scatter(state, rows);
    }
  }

  private void unpackOutput(int rows) {
    if (classes != null) {
      classes.gather(output, prediction, rows);
    }
    if (head != null) {
      for (long offset = 0; offset < rows * rowBytes; offset += rowBytes) {
        MemorySegment.copy(output, 2 * offset, prediction, offset, rowBytes);
        MemorySegment.copy(output, 2 * offset + rowBytes, head, offset, rowBytes);
      }
    }
  }
}
