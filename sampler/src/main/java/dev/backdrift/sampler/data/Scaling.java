package dev.backdrift.sampler.data;

import static dev.backdrift.sampler.text.Checks.require;
import static dev.backdrift.sampler.text.Checks.requireInRange;

import dev.backdrift.sampler.data.ColumnScaling.Affine;
import dev.backdrift.sampler.data.ColumnScaling.Centered;
import dev.backdrift.sampler.model.Signature;
import java.util.Arrays;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.function.IntFunction;

/**
 * The map between the user's units and the model's, column by column. Immutable. Each factory takes
 * one value for each column, for each index along the last axes, for each channel, or for all. A
 * constant column maps back to its constant.
 */
public final class Scaling {
  private final ColumnScaling[] columns;

  private Scaling(int columnCount, IntFunction<ColumnScaling> createColumn) {
    columns = new ColumnScaling[columnCount];
    Arrays.setAll(columns, createColumn);
  }

  /** Returns the scaling under which the model sees {@code (value - mean) / std}. */
  public static Scaling standard(double[] mean, double[] std) {
    requirePairs(mean, "mean", std, "std");
    double minStd = Arrays.stream(std).min().orElseThrow();
    require(minStd >= 0, "a scaling's std must be at least 0, got %s", minStd);
    return new Scaling(
        mean.length, i -> new Affine(mean[i], std[i], 0, ColumnScaling.NORMAL_MAGNITUDE));
  }

  /** Returns the scaling under which the model sees {@code [min, max]} as {@code [-1, 1]}. */
  public static Scaling minMax(double[] min, double[] max) {
    return minMax(min, max, -1, 1);
  }

  /** Returns the scaling under which the model sees {@code [min, max]} as {@code [low, high]}. */
  public static Scaling minMax(double[] min, double[] max, double low, double high) {
    requirePairs(min, "min", max, "max");
    require(
        low < high && Double.isFinite(high - low),
        "a scaling's range must be finite with low < high, got %s to %s",
        low,
        high);
    return new Scaling(
        min.length,
        i -> {
          require(
              min[i] <= max[i],
              "column %d of a scaling has max %s below min %s",
              i,
              max[i],
              min[i]);
          return new Affine(min[i], (max[i] - min[i]) / (high - low), low, Math.max(-low, high));
        });
  }

  /**
   * Returns scikit-learn's {@code QuantileTransformer} with normal output.
   *
   * @param quantiles for each column, its values at evenly spaced probabilities from 0 to 1
   */
  public static Scaling quantile(double[][] quantiles) {
    require(quantiles.length > 0, "quantiles must have one list for each column, got 0 lists");
    return new Scaling(quantiles.length, i -> new QuantileScaling(quantiles[i], i));
  }

  /** Returns these scalings side by side, each over as many columns as it describes. */
  public static Scaling mixed(List<Scaling> parts) {
    require(!parts.isEmpty(), "parts must have at least 1 scaling, got 0");
    List<ColumnScaling> all = parts.stream().flatMap(part -> Arrays.stream(part.columns)).toList();
    return new Scaling(all.size(), all::get);
  }

  /** Returns the scaling in which each of these columns covers {@code count} consecutive values. */
  public Scaling repeatEach(int count) {
    requireInRange("count", count, 1, Math.max(1, Signature.MAX_WIDTH / columns.length));
    return new Scaling(columns.length * count, i -> columns[i / count]);
  }

  /**
   * Returns this scaling as it applies to rows of a shape: along the last axes if their size is its
   * column count, and otherwise along the channel axis: the one axis of that size, before an
   * image's two.
   *
   * @param name the array's name, for the error if no axis fits or several do
   */
  public Scaling broadcastTo(List<Integer> shape, String name) {
    Scaling perAxis = this;
    int trailingSize = 1;
    for (int size : shape.reversed()) {
      if (trailingSize == columnCount()) {
        return this;
      }
      perAxis = size == columnCount() ? repeatEach(trailingSize) : perAxis;
      trailingSize *= size;
    }
    if (trailingSize == columnCount()) {
      return this;
    }
    require(
        Collections.frequency(shape, columnCount()) == 1
            && shape.indexOf(columnCount()) <= shape.size() - 3,
        "the scaling of '%s' has %d columns, but a row has %d, shaped %s; give one value for each, for"
            + " each index along the last axis, for each channel of an image, or for all%s",
        name,
        columnCount(),
        trailingSize,
        shape,
        shape.contains(columnCount())
            ? "; for another axis, nest the values as for broadcasting: [[a], [b]] for the second from the end"
            : "");
    return perAxis;
  }

  /** Returns the scaling for {@code Denoiser.centered()}. */
  public Scaling centered() {
    // Repeated columns stay shared.
    var centered = new IdentityHashMap<ColumnScaling, ColumnScaling>();
    return new Scaling(columns.length, i -> centered.computeIfAbsent(columns[i], Centered::new));
  }

  /** Returns the number of columns described. They repeat along a wider row. */
  public int columnCount() {
    return columns.length;
  }

  ColumnScaling getColumn(int index) {
    return columns[index % columns.length];
  }

  /** Converts the first rows of an array to the model's units, in place. NaN stays NaN. */
  public void toModel(float[] values, int rows, int width) {
    for (int i = 0, column = 0; i < rows * width; i++) {
      values[i] = (float) columns[column].toModel(values[i]);
      column = column + 1 == columns.length ? 0 : column + 1;
    }
  }

  /** Converts the first rows of an array to the user's units, in place. */
  public void toUser(float[] values, int rows, int width) {
    for (int i = 0, column = 0; i < rows * width; i++) {
      values[i] = (float) columns[column].toUser(values[i]);
      column = column + 1 == columns.length ? 0 : column + 1;
    }
  }

  /** Returns the magnitude that ordinary data reaches, in the model's units. */
  public double typicalMagnitude() {
    return Arrays.stream(columns).mapToDouble(ColumnScaling::typicalMagnitude).max().orElseThrow();
  }

  /**
   * Returns the magnitude, in the model's units, that no data has in the columns that imply one;
   * infinite if none does.
   */
  public double limit() {
    return Arrays.stream(columns).mapToDouble(ColumnScaling::limit).min().orElseThrow();
  }

  static void requireFinite(double[] values, String name) {
    require(values.length > 0, "a scaling's %s must have at least 1 value, got 0", name);
    for (double value : values) {
      require(Double.isFinite(value), "a scaling's %s must be finite, got %s", name, value);
    }
  }

  private static void requirePairs(double[] a, String aName, double[] b, String bName) {
    requireFinite(a, aName);
    requireFinite(b, bName);
    require(
        a.length == b.length,
        "a scaling has %d values for %s but %d for %s",
        a.length,
        aName,
        b.length,
        bName);
  }
}
