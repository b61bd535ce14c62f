package dev.backdrift.spark;

import dev.backdrift.sampler.Input;
import dev.backdrift.sampler.InputBindings;
import dev.backdrift.sampler.InputBindings.Target;
import dev.backdrift.sampler.Workspace;
import dev.backdrift.sampler.data.Classes;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.stream.Gatherers;
import java.util.stream.StreamSupport;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.jspecify.annotations.Nullable;
import scala.collection.Seq;

/**
 * Samples one partition, a tile at a time, on the task's thread. An incoming row holds the cells to
 * pass on, then the row number, then an array of cells for each source of {@code bindings}, in
 * their order.
 *
 * @param inputCellCount the number of cells that are copied to the result
 */
record PartitionSampler(
    SparkTaskSpec spec,
    long seed,
    int inputCellCount,
    InputBindings<InputColumn> bindings,
    SampleColumns columns)
    implements MapPartitionsFunction<Row, Row> {

  /**
   * A column of the dataset that supplies an input.
   *
   * @param classes the names that its cells may hold, by their indices in its array
   */
  record InputColumn(String name, Map<Integer, Classes> classes) implements Serializable {}

  @Override
  public Iterator<Row> call(Iterator<Row> rows) {
    if (!rows.hasNext()) {
      return rows;
    }
    TaskContext task = TaskContext.get();
    Workspace workspace = ExecutorModels.getWorkspace(spec, task);
    bindings.applyConstants(workspace);
    return StreamSupport.stream(
            Spliterators.spliteratorUnknownSize(rows, Spliterator.ORDERED), false)
        .gather(Gatherers.windowFixed(workspace.rows()))
        .flatMap(tile -> {
          task.killTaskIfInterrupted();
          return sampleTile(tile, workspace).stream();
        })
        .iterator();
  }

  /** Copies every result out of the workspace, which another partition of the task may use next. */
  private List<Row> sampleTile(List<Row> tile, Workspace workspace) {
    if (tile.stream().anyMatch(row -> row.isNullAt(inputCellCount))) {
      throw new IllegalArgumentException(
          "rowColumn must hold integers from 0 to 2^40 - 1, got null");
    }
    long[] rowIndices = tile.stream().mapToLong(row -> row.getLong(inputCellCount)).toArray();
    bindings
        .sources()
        .forEach((target, column) -> setInput(target, column, tile, rowIndices, workspace));
    double[] samples = new double[tile.size() * columns.width()];
    workspace.sample(seed, rowIndices, tile.size(), samples);
    int knownIndex = bindings.isBound(Target.KNOWN) ? getCellIndex(Target.KNOWN) : -1;
    List<Row> result = new ArrayList<>();
    for (int index = 0; index < tile.size(); index++) {
      Row row = tile.get(index);
      Object[] cells = new Object[inputCellCount + columns.count() + (spec.redraws() ? 1 : 0)];
      Arrays.setAll(cells, i -> i < inputCellCount ? row.get(i) : null);
      columns.fill(
          cells, inputCellCount, samples, index, knownIndex < 0 ? null : row.getSeq(knownIndex));
      if (spec.redraws()) {
        cells[cells.length - 1] = workspace.wasRedrawn(index);
      }
      result.add(RowFactory.create(cells));
    }
    return result;
  }

  private int getCellIndex(Target target) {
    return inputCellCount + 1 + List.copyOf(bindings.sources().keySet()).indexOf(target);
  }

  private void setInput(
      Target target, InputColumn column, List<Row> tile, long[] rowIndices, Workspace workspace) {
    int cellIndex = getCellIndex(target);
    Input input = target.getInput(workspace);
    double[] values = new double[tile.size() * input.width()];
    for (int row = 0; row < tile.size(); row++) {
      Seq<?> cells = tile.get(row).getSeq(cellIndex);
      if (cells == null || cells.length() != input.width()) {
        Object actual = cells == null ? "null" : cells.length();
        throw new IllegalArgumentException(
            "column '%s' must hold %d values, but row %d has %s"
                .formatted(column.name(), input.width(), rowIndices[row], actual));
      }
      for (int i = 0; i < input.width(); i++) {
        values[row * input.width() + i] =
            parseCell(target, column, i, cells.apply(i), rowIndices[row]);
      }
    }
    input.setRows(values, rowIndices, tile.size());
  }

  private double parseCell(
      Target target, InputColumn column, int index, @Nullable Object cell, long row) {
    Classes classes = column.classes().get(index);
    if (cell instanceof Number number) {
      return number.doubleValue();
    }
    String text = cell == null ? "" : cell.toString();
    if (text.isBlank() && (classes == null || target.equals(Target.KNOWN))) {
      return Double.NaN;
    }
    try {
      return classes == null ? Double.parseDouble(text) : classes.indexOf(text);
    } catch (IllegalArgumentException e) {
      String name = column.name().isEmpty() ? columns.names().get(index) : column.name();
      throw new IllegalArgumentException(
          "column '%s', row %d: %s".formatted(name, row, e.getMessage()), e);
    }
  }
}
