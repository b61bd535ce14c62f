package dev.backdrift.analysis.compare;

import dev.backdrift.analysis.Estimate;
import java.util.Collections;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;

/**
 * How far samples are from a reference.
 *
 * @param distance the largest of the gaps
 * @param gaps the largest difference in each aspect, less what chance explains
 * @param deviationRatio the samples' deviation over the reference's: below 1 they have shrunk
 * @param outlierShare the share of samples that lie far outside the reference, or were drawn again
 */
public record Quality(
    Estimate distance, Map<Aspect, Double> gaps, Estimate deviationRatio, double outlierShare) {

  /** Copies the gaps. */
  public Quality {
    gaps = Collections.unmodifiableMap(new EnumMap<>(gaps));
  }

  /** Measures rows of this width, in any number, against others. */
  public static Quality of(float[] samples, float[] reference, int width) {
    if (width < 1) {
      throw new IllegalArgumentException("width must be 1 or more, got " + width);
    }
    Matrix referenceRows =
        Matrix.checked("the reference", reference, width, ConditionStrata.MIN_ROWS);
    Matrix sampleRows =
        Matrix.checked("the set of samples", samples, width, SampleQualityEvaluator.MIN_ROWS);
    SampleQualityEvaluator evaluator =
        new SampleQualityEvaluator(
            List.of(referenceRows), width, true, Comparison.DEFAULT_QUALITY, 0);
    return evaluator.measureQuality(List.of(sampleRows), 0);
  }

  /** Returns the aspect that sets the distance. */
  public Aspect worst() {
    return Collections.max(gaps.entrySet(), Map.Entry.comparingByValue()).getKey();
  }
}
