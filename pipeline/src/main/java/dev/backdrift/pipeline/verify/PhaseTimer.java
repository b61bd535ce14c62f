package dev.backdrift.pipeline.verify;

import dev.backdrift.pipeline.report.PhaseTimes;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** Times a network's phases on any engine. */
public final class PhaseTimer {
  private static final long MEASUREMENT_NANOS = 100_000_000;
  private static final int MIN_ROUND_COUNT = 2;

  private PhaseTimer() {}

  /** Returns the shortest times for one row, over at least 0.1 s. */
  public static PhaseTimes measure(ScoreModel model) {
    Signature signature = model.signature();
    try (Arena arena = Arena.ofConfined()) {
      ScoreModel.Buffers buffers = ForwardPassVerifier.allocateOneRow(signature, arena);
      for (int i = 0; i < signature.conditions().size(); i++) {
        float[] row = signature.conditions().get(i).createDefaultRow();
        buffers.conditions().get(i).copyFrom(MemorySegment.ofArray(row));
      }
      try (ScoreModel.Session session =
          model.prepare(List.of(new ScoreModel.Time(1, 0.5))).open(buffers, arena)) {
        long conditionNanos = Long.MAX_VALUE;
        long stepNanos = Long.MAX_VALUE;
        long deadline = System.nanoTime() + MEASUREMENT_NANOS;
        for (int round = 0; round < MIN_ROUND_COUNT || System.nanoTime() - deadline < 0; round++) {
          long start = System.nanoTime();
          session.bind(1);
          long bound = System.nanoTime();
          session.evaluate(0, 1);
          stepNanos = Math.min(stepNanos, System.nanoTime() - bound);
          conditionNanos = Math.min(conditionNanos, bound - start);
        }
        return new PhaseTimes(conditionNanos * 1e-9, stepNanos * 1e-9);
      }
    }
  }
}
