package dev.backdrift.analysis.compare;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.function.DoubleUnaryOperator;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One number that samples must share with their reference.
 *
 * @param pool features that a sampler gets wrong alike share a name, and their mean is far less
 *     noisy than any one of them; null for none
 * @param unit from the reference's value, the difference that makes a gap of 1
 * @param side 1 if only too much is a fault, -1 if only too little, and otherwise 0
 */
record Feature(
    Aspect aspect,
    @Nullable String pool,
    ToDoubleFunction<PowerSums> value,
    DoubleUnaryOperator unit,
    int side) {
  /** Pairs of columns are pooled in bands of correlation this wide. */
  private static final double BAND = 0.2;

  /** The emptiest bins of an axis, which hold this share of its rows, count as empty. */
  private static final double EMPTY_SHARE = 0.01;

  /** Lists the features of a frame, from the sums of the rows that it was fitted to. */
  static List<Feature> listFeatures(PrincipalAxes frame, ColumnAxes columnAxes, PowerSums fitted) {
    List<Feature> all = new ArrayList<>();
    for (int axis = 0; axis < frame.getAxisCount(); axis++) {
      addSketchAxis(all, frame, axis);
    }
    for (int axis = 0; axis < columnAxes.getAxisCount(); axis++) {
      boolean isColumn = axis < columnAxes.means.length;
      double deviation = fitted.columnMoments.getDeviation(axis);
      // These are not pooled: a pool of a few nearly constant columns would understate its error.
      addMoments(
          all,
          sums -> sums.columnMoments,
          axis,
          deviation,
          isColumn ? columnAxes.means[axis] : null,
          null);
    }
    for (int column = 0; column < frame.width; column++) {
      for (int earlier = 0; earlier < column; earlier++) {
        int i = column;
        int j = earlier;
        all.add(dependence("values", fitted, sums -> sums.correlation(i, j)));
        all.add(dependence("magnitudes", fitted, sums -> sums.magnitudeCorrelation(i, j)));
      }
    }
    for (int axis = 0; axis < PowerSums.binnedAxes(frame); axis++) {
      addBins(all, fitted, axis);
    }
    IntStream.range(0, frame.getCellCount())
        .forEach(cell -> all.add(region(sums -> sums.cellShare(cell))));
    return all;
  }

  /** Takes the fitted mean if the axis is a column, and otherwise null. */
  private static void addMoments(
      List<Feature> all,
      Function<PowerSums, Moments> moments,
      int axis,
      double deviation,
      @Nullable Double columnMean,
      @Nullable String pool) {
    // A start level that is too low moves every column's mean towards zero.
    double sign = columnMean != null && columnMean < 0 ? -1 : 1;
    all.add(
        new Feature(
            Aspect.CENTRE,
            columnMean != null ? "outwards" : null,
            sums -> sign * moments.apply(sums).getMean(axis),
            _ -> deviation,
            0));
    all.add(
        new Feature(
            Aspect.SPREAD,
            pool,
            sums -> moments.apply(sums).getDeviation(axis),
            reference -> reference,
            0));
    all.add(
        new Feature(
            Aspect.SPREAD,
            pool == null ? null : "robust " + pool,
            sums -> moments.apply(sums).getRobustDeviation(axis),
            reference -> reference,
            0));
  }

  private static void addSketchAxis(List<Feature> all, PrincipalAxes frame, int axis) {
    boolean isColumn = axis < frame.width;
    double deviation = Math.sqrt(frame.variances[axis]);
    String band = (isColumn ? "columns " : "directions ") + Math.getExponent(frame.variances[axis]);
    addMoments(
        all,
        sums -> sums.sketchMoments,
        axis,
        deviation,
        isColumn ? frame.centre[axis] : null,
        band);
    for (int side : new int[] {0, 1}) {
      all.add(
          new Feature(
              Aspect.TAILS,
              band,
              sums -> sums.tail(axis, side),
              reference -> 2 * Math.max(reference, deviation),
              0));
    }
  }

  private static Feature dependence(
      String of, PowerSums fitted, ToDoubleFunction<PowerSums> correlation) {
    return new Feature(
        Aspect.DEPENDENCE,
        of + Math.round(correlation.applyAsDouble(fitted) / BAND),
        correlation,
        _ -> 1,
        0);
  }

  private static void addBins(List<Feature> all, PowerSums fitted, int axis) {
    int[] rising =
        IntStream.range(0, PowerSums.BINS)
            .boxed()
            .sorted(Comparator.comparingDouble(bin -> fitted.binShare(axis, bin)))
            .mapToInt(bin -> bin)
            .toArray();
    double below = 0;
    int emptyBins = 0;
    for (int bin : rising) {
      below += fitted.binShare(axis, bin);
      emptyBins += below <= EMPTY_SHARE ? 1 : 0;
      if (below > 0) {
        all.add(region(sums -> sums.binShare(axis, bin)));
      }
    }
    int[] empty = Arrays.copyOf(rising, emptyBins);
    all.add(
        new Feature(
            Aspect.MODES,
            null,
            sums -> Arrays.stream(empty).mapToDouble(bin -> sums.binShare(axis, bin)).sum(),
            _ -> 0.4,
            1));
  }

  private static Feature region(ToDoubleFunction<PowerSums> share) {
    return new Feature(
        Aspect.MODES, null, share, reference -> 10 * Math.max(reference, Double.MIN_NORMAL), -1);
  }

  /** Returns the value from each of the sums. */
  double[] evaluate(PowerSums[] sums) {
    double[] values = new double[sums.length];
    for (int i = 0; i < values.length; i++) {
      values[i] = value.applyAsDouble(sums[i]);
    }
    return values;
  }
}
