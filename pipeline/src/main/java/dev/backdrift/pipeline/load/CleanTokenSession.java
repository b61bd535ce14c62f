package dev.backdrift.pipeline.load;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.WorkerPool;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/**
 * Runs a network that takes its time as a condition: the clean time for each known token, and the
 * step's time for the others.
 */
final class CleanTokenSession implements ScoreModel.Session {
  private static final int ALIGNMENT = 64;

  /**
   * Value i of a row belongs to token {@code i / stride % count}.
   *
   * @param conditionIndex of the time among the network's conditions
   */
  record Tokens(int conditionIndex, int count, int stride, int rowWidth) {}

  private final ScoreModel.Session session;
  private final Tokens tokens;
  private final List<ScoreModel.Time> times;
  private final float cleanInput;
  private final MemorySegment known;
  private final MemorySegment timeValues;

  /** By row and then token. */
  private final boolean[] isKnown;

  CleanTokenSession(
      ScoreModel.Prepared prepared,
      Tokens tokens,
      List<ScoreModel.Time> times,
      float cleanInput,
      ScoreModel.Buffers buffers,
      Arena arena) {
    this.tokens = tokens;
    this.times = times;
    this.cleanInput = cleanInput;
    isKnown = new boolean[buffers.rows() * tokens.count];
    timeValues = arena.allocate((long) isKnown.length * Float.BYTES, ALIGNMENT);
    List<MemorySegment> conditions = new ArrayList<>(buffers.conditions());
    known = conditions.removeLast();
    conditions.add(tokens.conditionIndex, timeValues);
    session =
        prepared.open(
            new ScoreModel.Buffers(buffers.rows(), buffers.state(), conditions, buffers.output()),
            arena);
  }

  @Override
  public void shareWith(WorkerPool pool, Arena arena) {
    session.shareWith(pool, arena);
  }

  @Override
  public void setCancellationCheck(Runnable check) {
    session.setCancellationCheck(check);
  }

  @Override
  public void bind(int rows) {
    for (int row = 0; row < rows; row++) {
      for (int i = 0; i < tokens.rowWidth; i++) {
        int token = i / tokens.stride % tokens.count;
        boolean cellKnown =
            !Float.isNaN(known.getAtIndex(JAVA_FLOAT, (long) row * tokens.rowWidth + i));
        if (i == token * tokens.stride) {
          isKnown[row * tokens.count + token] = cellKnown;
        } else if (isKnown[row * tokens.count + token] != cellKnown) {
          throw new IllegalArgumentException(
              ("token %d of a row is partly known, but this model has one time for each token; give"
                      + " all %d of its values or none, or set \"known\": \"noisy\" in backdrift.json")
                  .formatted(token, tokens.rowWidth / tokens.count));
        }
      }
    }
  }

  @Override
  public void evaluate(int time, int rows) {
    float input = (float) times.get(time).input();
    for (int i = 0; i < rows * tokens.count; i++) {
      timeValues.setAtIndex(JAVA_FLOAT, i, isKnown[i] ? cleanInput : input);
    }
    session.bind(rows);
    session.evaluate(0, rows);
  }

  @Override
  public void close() {
    session.close();
  }
}
