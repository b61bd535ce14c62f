package dev.backdrift.sampler;

/**
 * A row became NaN or infinite, or ended beyond the model's {@linkplain Denoiser#sampleLimit
 * limit}, or too many rows diverged. It is never returned as a sample.
 */
public final class NonFiniteException extends RuntimeException {
  private final long row;
  private final int step;
  private final boolean systematic;

  private NonFiniteException(String problem, long row, int step, boolean systematic) {
    super(problem);
    this.systematic = systematic;
    this.row = row;
    this.step = step;
  }

  static NonFiniteException notFinite(long row, int step, Plan plan, int draws) {
    String problem =
        "row %d is not finite at step %d of %d (level %s)%s"
            .formatted(
                row,
                step,
                plan.steps(),
                plan.levels().get(Math.max(0, step - 1)).formatTime(),
                describeDrawCount(draws));
    return new NonFiniteException(problem, row, step, false);
  }

  static NonFiniteException diverged(long row, float limit, Plan plan, int draws) {
    String problem =
        "row %d diverged beyond the limit of %s%s; %s"
            .formatted(row, limit, describeDrawCount(draws), describeRemedy(plan));
    return new NonFiniteException(problem, row, plan.steps(), false);
  }

  static NonFiniteException tooManyOutliers(long row, long outlierCount, long rowCount, Plan plan) {
    String problem =
        "%d of %d rows diverged, so the rest cannot be trusted either; %s"
            .formatted(outlierCount, rowCount, describeRemedy(plan));
    return new NonFiniteException(problem, row, plan.steps(), true);
  }

  static NonFiniteException tooManyInvalid(
      long row, long invalid, long draws, float limit, Plan plan) {
    String problem =
        "%d of %d draws diverged beyond the limit of %s, so the rest cannot be trusted either; %s"
            .formatted(invalid, draws, limit, describeRemedy(plan));
    return new NonFiniteException(problem, row, plan.steps(), true);
  }

  private static String describeDrawCount(int draws) {
    return draws > 1 ? ", in each of " + draws + " draws" : "";
  }

  private static String describeRemedy(Plan plan) {
    return plan.isSafe()
        ? "take more steps or another rule, or raise sample.limit if the data reaches so far"
        : "these levels are unsafe for this model, so leave the spacing out, or use spacing"
            + " highest";
  }

  /** Returns whether so many rows diverged that drawing them again is no cure. */
  public boolean isSystematic() {
    return systematic;
  }

  /** Returns the row's number. */
  public long row() {
    return row;
  }

  /** Returns the step, counting from 1. */
  public int step() {
    return step;
  }
}
