package dev.backdrift.nativescore.runtime;

import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.WorkerPool;
import java.lang.foreign.Arena;

/** Helpers that share every instruction, however small. */
public final class EagerHelpers {
  private EagerHelpers() {}

  /** Returns the team, which the caller closes. */
  public static WorkerPool add(ScoreModel.Session session, int count, Arena arena) {
    WorkerPool team = new WorkerPool(count, Thread.ofPlatform().daemon().factory());
    if (count > 0) {
      ((NativeSession) session).shareWith(team, 0, arena);
    }
    return team;
  }
}
