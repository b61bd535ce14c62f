package dev.backdrift.analysis.compare;

import dev.backdrift.analysis.Estimate;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * Measures samples against one reference, a group of rows at a time. Errors come from the
 * jackknife. Immutable.
 *
 * <p>The largest of thousands of noisy gaps would be noise, so each is reduced by a multiple of its
 * standard error. Pooled means of similar features have small errors, and are hardly reduced.
 */
final class SampleQualityEvaluator {
  /** The fewest rows in a group. */
  static final int MIN_ROWS = PowerSums.FOLDS;

  /** A gap of this many standard errors is detected. */
  static final int DETECTABLE_Z_SCORE = 4;

  private static final int ALL_FOLDS = PowerSums.FOLDS;

  /** One row in this many fits the frame. */
  private static final int FITTED_ROW_DIVISOR = 4;

  private static final double POOL_Z_SCORE = 3.5;
  private static final double MAX_NOISE_RATIO = 3;

  /** One excess outlier in 200 rows is a gap of 0.05. */
  private static final double OUTLIER_WEIGHT = 10;

  private final List<Group> groups;
  private final int stateWidth;
  private final double targetDistance;
  private final int measuredRows;
  private final Map<Aspect, Double> zScores = new EnumMap<>(Aspect.class);

  /** The share of the reference's own rows that are outliers. */
  final double outlierShare;

  /** One condition's part of the reference. */
  private static final class Group {
    final OutlierFilter outlierFilter;
    final ColumnSketch sketch;
    final PrincipalAxes frame;
    final ColumnAxes columnAxes;
    final List<Feature> features;
    final double tailShare;
    final PowerSums[] reference;
    final int rowCount;
    final int outlierCount;

    Group(Matrix rowGroups, boolean trusted) {
      outlierFilter = OutlierFilter.ofReference(rowGroups, trusted);
      Matrix inliers =
          rowGroups.select(outlierFilter.findInliers(rowGroups)).shuffled(new SplittableRandom(0));
      outlierCount = rowGroups.count() - inliers.count();
      Matrix fitted = inliers.range(0, inliers.count() / FITTED_ROW_DIVISOR);
      sketch = new ColumnSketch(fitted);
      frame = new PrincipalAxes(sketch.project(fitted));
      columnAxes = new ColumnAxes(fitted);
      rowCount = inliers.count() - fitted.count();
      tailShare = PowerSums.chooseTailShare(rowCount);
      features = Feature.listFeatures(frame, columnAxes, computeSums(fitted)[ALL_FOLDS]);
      reference = computeSums(inliers.range(fitted.count(), inliers.count()));
    }

    PowerSums[] computeSums(Matrix inliers) {
      return PowerSums.of(sketch, frame, columnAxes, inliers, tailShare);
    }
  }

  /** The weighted sums of a pool's features in their units, by fold. */
  private static final class Pool {
    final double[] sampleSums = new double[ALL_FOLDS + 1];
    final double[] referenceSums = new double[ALL_FOLDS + 1];
    double weight;
  }

  /**
   * Fits itself to a reference.
   *
   * @param stateWidth the ratio of deviations is that of this many first columns
   * @param trusted whether the reference is data or exact, and cannot have diverged
   * @param redrawn how many of its rows were drawn again
   */
  SampleQualityEvaluator(
      List<Matrix> rowGroups,
      int stateWidth,
      boolean trusted,
      double targetDistance,
      long redrawn) {
    this.targetDistance = targetDistance;
    groups = rowGroups.stream().map(rows -> new Group(rows, trusted)).toList();
    this.stateWidth = stateWidth;
    measuredRows = groups.stream().mapToInt(group -> group.rowCount).sum();
    outlierShare =
        (double) (redrawn + groups.stream().mapToInt(group -> group.outlierCount).sum())
            / Matrix.count(rowGroups);
    for (Aspect aspect : Aspect.values()) {
      long count =
          groups.stream()
              .flatMap(group -> group.features.stream())
              .filter(f -> f.aspect() == aspect)
              .count();
      zScores.put(aspect, Math.sqrt(2 * Math.log(1.0 + (double) count)) + 1.2);
    }
  }

  /** Returns the least error of spread that this many samples show in a Gaussian direction. */
  double computeResolution(int rows) {
    return DETECTABLE_Z_SCORE * Math.sqrt(0.5 / measuredRows + 0.5 / rows);
  }

  /** Takes a group of samples for each of the reference's, and how many were drawn again. */
  Quality measureQuality(List<Matrix> rowGroups, long redrawn) {
    Map<Aspect, Estimate> gaps = new EnumMap<>(Aspect.class);
    Arrays.stream(Aspect.values()).forEach(aspect -> gaps.put(aspect, new Estimate(0, 0)));
    Map<Map.Entry<Aspect, String>, Pool> pools = new LinkedHashMap<>();
    double[][] variances = new double[2][ALL_FOLDS + 1];
    int inlierCount = 0;
    for (int i = 0; i < groups.size(); i++) {
      Group group = groups.get(i);
      Matrix inliers = rowGroups.get(i).select(group.outlierFilter.findInliers(rowGroups.get(i)));
      inlierCount += inliers.count();
      if (inliers.count() > 1) {
        PowerSums[] samples = group.computeSums(inliers);
        compareFeatures(group, samples, inliers.count(), gaps, pools);
        addVariances(group, samples, variances[0]);
      }
      addVariances(group, group.reference, variances[1]);
    }
    int rows = Matrix.count(rowGroups);
    pools.forEach((key, pool) -> {
      // Extreme samples inflate the standard error, which must not mask a gap.
      double maxError =
          MAX_NOISE_RATIO
              * estimateError(pool.referenceSums)
              * Math.sqrt(1 + (double) measuredRows / rows);
      double error =
          Math.min(
              maxError, estimateGapError(pool.sampleSums, rows, pool.referenceSums, measuredRows));
      Estimate gap =
          new Estimate(
              Math.abs(pool.sampleSums[ALL_FOLDS] - pool.referenceSums[ALL_FOLDS]) / pool.weight,
              error / pool.weight);
      // The allowance for noise is only what an exact sampler needs to meet targetDistance.
      double allowanceSquared =
          Math.pow(POOL_Z_SCORE * gap.error(), 2) - Math.pow(Target.MARGIN * targetDistance, 2);
      updateLargestGap(gaps, key.getKey(), gap, Math.sqrt(Math.max(0, allowanceSquared)));
    });
    double outliers = Math.min(1, (double) (rows - inlierCount + redrawn) / rows);
    double outlierError = OUTLIER_WEIGHT * Math.sqrt(outliers / rows);
    updateLargestGap(
        gaps,
        Aspect.TAILS,
        new Estimate(OUTLIER_WEIGHT * (outliers - outlierShare), outlierError),
        POOL_Z_SCORE * outlierError);
    double[] ratio =
        IntStream.rangeClosed(0, ALL_FOLDS)
            .mapToDouble(fold -> Math.sqrt(variances[0][fold] / variances[1][fold]))
            .toArray();
    Map<Aspect, Double> sizes = new EnumMap<>(Aspect.class);
    gaps.forEach((aspect, gap) -> sizes.put(aspect, gap.value()));
    return new Quality(
        Collections.max(gaps.values(), Comparator.comparingDouble(Estimate::value)),
        sizes,
        new Estimate(ratio[ALL_FOLDS], estimateError(ratio)),
        outliers);
  }

  private void compareFeatures(
      Group group,
      PowerSums[] samples,
      int rows,
      Map<Aspect, Estimate> gaps,
      Map<Map.Entry<Aspect, String>, Pool> pools) {
    for (Feature feature : group.features) {
      double[] sampleValues = feature.evaluate(samples);
      double[] referenceValues = feature.evaluate(group.reference);
      double unit = feature.unit().applyAsDouble(referenceValues[ALL_FOLDS]);
      double gap = (sampleValues[ALL_FOLDS] - referenceValues[ALL_FOLDS]) / unit;
      double signedGap = feature.side() == 0 ? Math.abs(gap) : feature.side() * gap;
      double error = estimateGapError(sampleValues, rows, referenceValues, group.rowCount) / unit;
      updateLargestGap(
          gaps,
          feature.aspect(),
          new Estimate(signedGap, error),
          zScores.getOrDefault(feature.aspect(), POOL_Z_SCORE) * error);
      if (feature.pool() != null) {
        Pool pool =
            pools.computeIfAbsent(Map.entry(feature.aspect(), feature.pool()), _ -> new Pool());
        pool.weight += group.rowCount;
        for (int fold = 0; fold <= ALL_FOLDS; fold++) {
          pool.sampleSums[fold] += group.rowCount * sampleValues[fold] / unit;
          pool.referenceSums[fold] += group.rowCount * referenceValues[fold] / unit;
        }
      }
    }
  }

  /**
   * Keeps a gap if it is its aspect's largest, once what chance explains is taken off in
   * quadrature.
   */
  private static void updateLargestGap(
      Map<Aspect, Estimate> gaps, Aspect aspect, Estimate gap, double noiseAllowance) {
    if (gap.value() > noiseAllowance) {
      Estimate adjusted =
          new Estimate(
              Math.sqrt(gap.value() * gap.value() - noiseAllowance * noiseAllowance), gap.error());
      gaps.merge(aspect, adjusted, (a, b) -> a.value() >= b.value() ? a : b);
    }
  }

  private void addVariances(Group group, PowerSums[] sums, double[] total) {
    for (int fold = 0; fold <= ALL_FOLDS; fold++) {
      Moments moments =
          group.columnAxes.getAxisCount() > 0 ? sums[fold].columnMoments : sums[fold].sketchMoments;
      for (int column = 0; column < stateWidth; column++) {
        total[fold] += group.rowCount * moments.getVariance(column);
      }
    }
  }

  /**
   * A small set that happens to lack its extremes also understates its noise, so the other's counts
   * too.
   */
  private static double estimateGapError(
      double[] sampleValues, double sampleRows, double[] referenceValues, double referenceRows) {
    double sampleError = estimateError(sampleValues);
    double referenceError = estimateError(referenceValues);
    double pooledError =
        Math.hypot(sampleRows * sampleError, referenceRows * referenceError)
            / Math.sqrt(sampleRows * referenceRows);
    return Math.max(pooledError, Math.hypot(sampleError, referenceError));
  }

  /** Takes a value without each fold, and last the value with all of them. */
  private static double estimateError(double[] values) {
    return Estimate.ofJackknife(values[ALL_FOLDS], Arrays.copyOf(values, ALL_FOLDS)).error();
  }
}
