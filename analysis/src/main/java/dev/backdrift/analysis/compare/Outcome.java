package dev.backdrift.analysis.compare;

/**
 * What one setting gave.
 *
 * @param evaluations model calls for each sample
 * @param secondsPerSample wall time over rows, with all threads working
 * @param rows the samples behind the quality: four runs, unless the first, or a part of it, missed
 *     the target
 */
public record Outcome(
    Candidate setting,
    long evaluations,
    double secondsPerSample,
    int rows,
    Quality quality,
    Verdict verdict) {

  /** How a setting stands to the target. */
  public enum Verdict {
    /** It is farther than the target. */
    MISSED,
    /** It reached the target, but with more outliers than the reference has. */
    WILD,
    /** It reached the target, so narrowly that another seed might not. */
    NARROW,
    /** It reached the target with a margin, or is the target. */
    CLEAR
  }

  /** Returns the quality's distance. */
  public double distance() {
    return quality.distance().value();
  }

  Outcome judgeAgainst(Target target) {
    return new Outcome(
        setting, evaluations, secondsPerSample, rows, quality, target.judge(quality, rows));
  }

  boolean isClear() {
    return verdict == Verdict.CLEAR;
  }
}
