package dev.backdrift.analysis.tune;

import dev.backdrift.analysis.compare.ComparisonSession;
import dev.backdrift.analysis.compare.SampleSet;
import dev.backdrift.sampler.options.SamplingOptions;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** The differences of feature means from a reference's, for each condition separately. */
final class DistributionObjective implements Objective {
  static final int REFERENCE_RUNS = 2;
  private static final int MIN_SMALL_ROWS = 320;
  private static final int SMALL_ROWS_PER_CONDITION = 64;

  private final ComparisonSession session;
  private final List<FeatureMap> featureMaps;

  DistributionObjective(ComparisonSession session, SplittableRandom random) {
    this.session = session;
    SampleSet reference =
        session.sampleReference(random.nextLong(), REFERENCE_RUNS * session.getRowCount());
    featureMaps =
        reference.groups().stream()
            .map(rows -> new FeatureMap(rows, reference.width(), random))
            .toList();
  }

  @Override
  public double[] computeResiduals(SamplingOptions plan, long seed, Batch batch) {
    List<float[]> groups = session.sample(plan, seed, getRowCount(batch)).groups();
    return IntStream.range(0, groups.size())
        .mapToObj(i -> featureMaps.get(i).computeResiduals(groups.get(i)))
        .flatMapToDouble(Arrays::stream)
        .toArray();
  }

  @Override
  public double getNoiseFloor(Batch batch) {
    int rowCount = getRowCount(batch) / featureMaps.size();
    return featureMaps.stream().mapToDouble(map -> map.getNoiseFloor(rowCount)).sum();
  }

  @Override
  public int getRowCount(Batch batch) {
    int smallCount = Math.max(MIN_SMALL_ROWS, SMALL_ROWS_PER_CONDITION * featureMaps.size());
    int rowCount =
        switch (batch) {
          case SMALL -> smallCount;
          case MEDIUM -> Math.max(smallCount, session.getRowCount() / 4);
          case LARGE -> session.getRowCount();
        };
    return Math.min(session.getRowCount(), rowCount);
  }
}
