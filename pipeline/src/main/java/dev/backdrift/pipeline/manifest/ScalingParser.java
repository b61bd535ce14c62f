package dev.backdrift.pipeline.manifest;

import dev.backdrift.pipeline.internal.JsonValue;
import dev.backdrift.sampler.data.Scaling;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** Reads one entry of {@code scaling} in {@code backdrift.json}. */
@SuppressWarnings("ArrayRecordComponent") // The records are never compared.
final class ScalingParser {
  private record Standard(double[] mean, double[] std) {}

  private record MinMax(double[] min, double[] max, Optional<double[]> range) {}

  private ScalingParser() {}

  /**
   * Values nested as for broadcasting, such as [3, 1, 1], each cover the trailing axes of size 1.
   */
  static Scaling parse(JsonValue json, List<Integer> rowShape) {
    Scaling scaling = parseColumns(json);
    if (json.value() instanceof List) {
      return scaling;
    }
    List<Integer> sizes = new ArrayList<>();
    JsonValue values = json.get(json.get("mean").value() == null ? "min" : "mean");
    for (; values.value() instanceof List<?> list; values = values.elements().getFirst()) {
      sizes.add(list.size());
    }
    int runLength = 1;
    for (int axis = 1; axis <= Math.min(sizes.size(), rowShape.size()); axis++) {
      int size = sizes.get(sizes.size() - axis);
      if (size > 1) {
        return size == rowShape.get(rowShape.size() - axis)
            ? scaling.repeatEach(runLength)
            : scaling;
      }
      runLength *= rowShape.get(rowShape.size() - axis);
    }
    return scaling;
  }

  private static Scaling parseColumns(JsonValue json) {
    if (json.value() instanceof List) {
      Scaling identity = Scaling.minMax(new double[] {-1}, new double[] {1});
      List<Scaling> parts =
          json.elements().stream()
              .map(part -> part.value() == null ? identity : parseColumns(part))
              .toList();
      return json.convert(() -> Scaling.mixed(parts));
    }
    json.requireKeysIn(List.of("mean", "std", "min", "max", "range", "quantiles"));
    if (isKind(json, List.of("quantiles"))) {
      JsonValue lists = json.get("quantiles");
      boolean isNested = lists.elements().stream().anyMatch(item -> item.value() instanceof List);
      double[][] quantiles =
          (isNested ? lists.elements() : List.of(lists))
              .stream().map(column -> column.bind(double[].class)).toArray(double[][]::new);
      return json.convert(() -> Scaling.quantile(quantiles));
    }
    if (isKind(json, List.of("mean", "std"))) {
      Standard standard = json.bind(Standard.class);
      return json.convert(() -> Scaling.standard(standard.mean(), standard.std()));
    }
    MinMax bounds = json.bind(MinMax.class);
    double[] range = bounds.range().orElse(new double[] {-1, 1});
    if (range.length != 2) {
      throw json.get("range").mismatchError("two numbers, such as [0, 1]");
    }
    return json.convert(() -> Scaling.minMax(bounds.min(), bounds.max(), range[0], range[1]));
  }

  /** Returns whether the scaling has a key of one kind, in which case it may have no other. */
  private static boolean isKind(JsonValue scaling, List<String> kindKeys) {
    Set<String> keys = scaling.toMap().keySet();
    if (Collections.disjoint(keys, kindKeys)) {
      return false;
    }
    if (!kindKeys.containsAll(keys)) {
      throw scaling.error(
          "mixes kinds: its keys must be mean and std, or min and max, or quantiles, got " + keys);
    }
    return true;
  }
}
