package dev.backdrift.pipeline.job;

/**
 * A job stopped before its last row; the cause says why. Any earlier output is as it was, and a job
 * that writes to a file can be resumed.
 */
public final class UnfinishedJobException extends RuntimeException {
  private final transient JobRecord record;

  UnfinishedJobException(RuntimeException cause, JobRecord record) {
    super(cause.getMessage(), cause);
    this.record = record;
  }

  /** Returns the job's seed and how many of its rows were kept. */
  public JobRecord record() {
    return record;
  }
}
