package dev.backdrift.nativescore.compile;

/** A region of memory that instructions address by offsets. */
public enum MemorySpace {
  /** An executable's own constants; weights in the store lie at any signed offset from them. */
  WEIGHTS,
  /** What one stage leaves for another. */
  SCRATCH,
  /** What never leaves a task. Each worker has its own. */
  LOCAL,
  STATE,
  OUTPUT,
  TIME_INPUTS,
  TIME_RESULTS,
  CONDITION_INPUTS,
  CONDITION_RESULTS,
  JOINT_RESULTS;

  /** Which of a space's rows serves a row of a pass. */
  public enum Access {
    /** One row serves all. */
    SHARED,
    /** Rows count from the start of the block. */
    BY_BLOCK,
    BY_ROW,
    /** The row of its context. */
    BY_MAP,
    /** Rows and positions count from the start of the task. */
    BY_TASK
  }

  /** Returns how a phase finds its rows in this space. */
  public Access accessIn(Phase phase) {
    return switch (this) {
      case WEIGHTS -> Access.SHARED;
      case SCRATCH -> Access.BY_BLOCK;
      case LOCAL -> Access.BY_TASK;
      case STATE, OUTPUT -> Access.BY_ROW;
      case TIME_INPUTS, TIME_RESULTS -> phase == Phase.TIME ? Access.BY_ROW : Access.SHARED;
      case CONDITION_INPUTS, CONDITION_RESULTS, JOINT_RESULTS ->
          phase == Phase.STATE ? Access.BY_MAP : Access.BY_ROW;
    };
  }
}
