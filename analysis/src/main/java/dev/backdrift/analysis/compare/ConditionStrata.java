package dev.backdrift.analysis.compare;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;

import dev.backdrift.sampler.Request;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Gives every run the same conditions, and keeps samples of different conditions apart: pooled, a
 * sampler that ignored its condition would look perfect.
 */
final class ConditionStrata {

  private static final int DEFAULT_ROWS = 4000;
  private static final int DEFAULT_ROWS_PER_GROUP = 400;
  private static final int MAX_GROUPS = 16;
  private static final int DRAWN_GROUPS = 8;
  private static final int HELD_OUT_DIVISOR = 4;

  /** A part of a group fits the frame, and the rest is measured. */
  static final int MIN_ROWS = 2 * SampleQualityEvaluator.MIN_ROWS;

  private final Map<String, Matrix> inputs;

  /** The inputs that have a row each, side by side. */
  private final Matrix varying;

  /** For each group, the rows of the inputs and the data that belong to it. */
  private final List<int[]> members;

  /** For each group, the row of the inputs that each of its samples gets. */
  private final List<int[]> sampled;

  /** The conditions on which a plan may be fitted, so that some measured ones are held out. */
  private final List<int[]> trainingGroups;

  private final boolean joint;
  private final Optional<String> note;

  /** Takes inputs with one row or {@code count} rows; {@code rows} is null for the default. */
  ConditionStrata(
      Map<String, Matrix> inputs,
      int count,
      boolean hasData,
      @Nullable Integer rows,
      int maxRows,
      RandomGenerator random) {
    this.inputs = inputs;
    varying =
        Matrix.concatColumns(inputs.values().stream().filter(i -> i.count() > 1).toList(), count);
    int[] used =
        Arrays.copyOf(Matrix.permutation(count, random), Math.min(count, Comparison.MAX_DATA_ROWS));
    List<int[]> groups = groupByCondition(used);
    int distinct = groups.size();
    joint =
        hasData && (distinct > MAX_GROUPS || groups.stream().anyMatch(g -> g.length < MIN_ROWS));
    if (joint) {
      members = List.of(used);
      note =
          Optional.of(
              "Some conditions have too few rows of data to be measured separately, so distances are between"
                  + " pairs of sample and condition, which is less sensitive.");
    } else if (distinct > MAX_GROUPS) {
      members = groupByCondition(Arrays.copyOf(used, DRAWN_GROUPS));
      note =
          Optional.of(
              "Distances cover "
                  + members.size()
                  + " conditions drawn from the inputs, each measured alone.");
    } else {
      members = groups;
      note =
          Optional.of("Distances cover " + distinct + " conditions, each measured alone.")
              .filter(_ -> distinct > 1);
    }
    trainingGroups =
        distinct > MAX_GROUPS
            ? groups.subList(members.size(), Math.min(distinct, members.size() + DRAWN_GROUPS))
            : members.subList(0, members.size() - members.size() / HELD_OUT_DIVISOR);
    int requestedRows =
        rows != null
            ? rows
            : Math.min(
                maxRows / SampleRunner.RUN_COUNT,
                Math.max(DEFAULT_ROWS, DEFAULT_ROWS_PER_GROUP * members.size()));
    double share = (double) requestedRows / members.stream().mapToInt(group -> group.length).sum();
    sampled =
        members.stream()
            .map(group -> repeatToLength(group, share * group.length, MIN_ROWS))
            .toList();
  }

  private ConditionStrata(ConditionStrata base, List<int[]> members, List<int[]> sampled) {
    inputs = base.inputs;
    varying = base.varying;
    trainingGroups = base.trainingGroups;
    joint = base.joint;
    note = base.note;
    this.members = members;
    this.sampled = sampled;
  }

  /** Returns the same conditions in the same proportions, with about this many rows in a run. */
  ConditionStrata withRowCount(int rowCount) {
    double scale = (double) rowCount / getRowCount();
    int minRows = Math.clamp(rowCount / sampled.size(), 1, MIN_ROWS);
    return new ConditionStrata(
        this,
        members,
        sampled.stream()
            .map(group -> repeatToLength(group, scale * group.length, minRows))
            .toList());
  }

  /** Returns the conditions on which a plan may be fitted, each with an equal share of the rows. */
  ConditionStrata selectTrainingConditions() {
    double length = (double) getRowCount() / trainingGroups.size();
    return new ConditionStrata(
        this,
        trainingGroups,
        trainingGroups.stream().map(group -> repeatToLength(group, length, MIN_ROWS)).toList());
  }

  Optional<String> getNote() {
    return note;
  }

  int getRowCount() {
    return sampled.stream().mapToInt(group -> group.length).sum();
  }

  /** Gives a request the conditions of a run, group after group. */
  Request applyConditions(Request request) {
    inputs.forEach((name, input) -> {
      if (input.count() == 1) {
        request.input(name, input.values);
      } else {
        request.inputRows(name, input.select(getRowOrder()).values);
      }
    });
    return request;
  }

  /** Returns a run's conditions in random order, so that any first rows are typical. */
  Map<String, float[]> shuffledInputs(RandomGenerator random) {
    int[] order = getRowOrder();
    int[] shuffled =
        Arrays.stream(Matrix.permutation(order.length, random)).map(i -> order[i]).toArray();
    Map<String, float[]> rows = new LinkedHashMap<>();
    inputs.forEach((name, input) ->
        rows.put(name, (input.count() == 1 ? input : input.select(shuffled)).values));
    return rows;
  }

  /**
   * Splits a run's samples into groups; {@code spread} is what {@link #computeTotalVariance} gave.
   */
  List<Matrix> groupSamples(Matrix samples, double totalVariance) {
    List<Matrix> groups = splitSamples(samples);
    return IntStream.range(0, groups.size())
        .mapToObj(i -> withConditions(groups.get(i), sampled.get(i), totalVariance))
        .toList();
  }

  List<Matrix> splitSamples(Matrix samples) {
    List<Matrix> groups = new ArrayList<>();
    int from = 0;
    for (int[] group : sampled) {
      groups.add(samples.range(from, from + group.length));
      from += group.length;
    }
    return groups;
  }

  List<Matrix> groupData(Matrix data, double totalVariance) {
    return members.stream().map(g -> withConditions(data.select(g), g, totalVariance)).toList();
  }

  /** The data's total variance, which paired conditions are scaled to match. */
  static double computeTotalVariance(Matrix data) {
    return Arrays.stream(data.computeVariances()).sum();
  }

  private Matrix withConditions(Matrix states, int[] rows, double totalVariance) {
    if (!joint) {
      return states;
    }
    double[] variances = varying.computeVariances();
    Matrix conditions = varying.select(rows);
    for (int i = 0; i < conditions.values.length; i++) {
      int column = i % varying.width;
      double scale =
          variances[column] == 0 ? 0 : Math.sqrt(totalVariance / varying.width / variances[column]);
      conditions.values[i] = (float) ((conditions.values[i] - varying.values[column]) * scale);
    }
    return Matrix.concatColumns(List.of(states, conditions), rows.length);
  }

  private int[] getRowOrder() {
    return sampled.stream().flatMapToInt(Arrays::stream).toArray();
  }

  private List<int[]> groupByCondition(int[] rows) {
    return Arrays.stream(rows)
        .boxed()
        .collect(
            groupingBy(
                row -> FloatBuffer.wrap(varying.values, row * varying.width, varying.width),
                LinkedHashMap::new,
                toList()))
        .values()
        .stream()
        .map(group -> group.stream().mapToInt(row -> row).toArray())
        .toList();
  }

  private static int[] repeatToLength(int[] group, double length, int minRows) {
    return IntStream.range(0, Math.max(minRows, (int) Math.round(length)))
        .map(i -> group[i % group.length])
        .toArray();
  }
}
