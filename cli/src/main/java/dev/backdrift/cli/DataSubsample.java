package dev.backdrift.cli;

import static java.util.Objects.requireNonNull;

import dev.backdrift.analysis.compare.Comparison;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.pipeline.job.Inputs;
import dev.backdrift.sampler.InputBindings;
import dev.backdrift.sampler.InputBindings.Target;
import dev.backdrift.sampler.InputBindings.Values;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * The same random rows of a data file and the input files: their first rows may be sorted. Values
 * are in the units of {@code Denoiser.centered()}, in which floats resolve them.
 */
final class DataSubsample {

  /** For each input, one row for all, or {@link #rows} rows. */
  final Map<String, float[]> inputs = new LinkedHashMap<>();

  final float @Nullable [] data;
  final int rows;

  /** How many rows the files have. */
  final long available;

  private final Pipeline model;

  /** Reads at most so many rows, and fewer if they are too wide to hold. */
  DataSubsample(Pipeline model, Inputs given, @Nullable Path dataFile, int maxRows, long seed) {
    InputBindings<Path> bindings = given.bindings();
    if (bindings.repeat() != 1) {
      throw new IllegalArgumentException("--repeat is for sample; here rows are reused as needed");
    }
    this.model = model;
    bindings
        .constants()
        .forEach((target, constant) ->
            inputs.put(
                target.name(),
                center(((Values) constant).row(), model.denoiser().offsets(target.name()))));
    List<RowReader> open = new ArrayList<>();
    try {
      Map<String, RowReader> readers = new LinkedHashMap<>();
      bindings
          .sources()
          .forEach((target, file) ->
              readers.put(
                  target.name(),
                  opened(open, RowReader.open(file, model.inputLayout(target.name())))));
      RowReader examples =
          dataFile == null ? null : opened(open, RowReader.openData(dataFile, model.layout()));
      long all =
          examples != null
              ? examples.rows()
              : open.stream().mapToLong(RowReader::rows).max().orElse(1);
      int widest = open.stream().mapToInt(reader -> reader.layout().width()).max().orElse(1);
      long[] chosen = choose(all, Math.min(maxRows, Comparison.MAX_VALUES / widest), seed);
      rows = chosen.length;
      available = all;
      readers.forEach((name, reader) -> {
        if (reader.rows() != 1 && reader.rows() != all) {
          throw new IllegalArgumentException(
              "%s has %d rows, but %s has %d; give one row for all, or a row for each"
                  .formatted(
                      bindings.sources().get(Target.ofCondition(name)),
                      reader.rows(),
                      dataFile != null ? dataFile : "another input",
                      all));
        }
        inputs.put(
            name,
            read(
                reader, reader.rows() == 1 ? new long[1] : chosen, model.denoiser().offsets(name)));
      });
      data = examples == null ? null : read(examples, chosen, model.denoiser().offsets());
    } finally {
      open.forEach(RowReader::close);
    }
  }

  private DataSubsample(DataSubsample all, int[] chosen) {
    model = all.model;
    available = all.available;
    rows = chosen.length;
    data = all.data == null ? null : select(all.data, model.layout().width(), chosen);
    all.inputs.forEach((name, values) -> {
      int width = model.inputLayout(name).width();
      inputs.put(name, values.length == width ? values : select(values, width, chosen));
    });
  }

  DataSubsample select(int[] chosen) {
    return new DataSubsample(this, chosen);
  }

  /** Returns the rows of the data that have no gap. */
  DataSubsample complete() {
    float[] values = data;
    if (values == null) {
      return this;
    }
    int width = model.layout().width();
    return select(
        IntStream.range(0, rows)
            .filter(row ->
                IntStream.range(row * width, (row + 1) * width)
                    .noneMatch(i -> Float.isNaN(values[i])))
            .toArray());
  }

  float[] values() {
    return requireNonNull(data);
  }

  float[] input(String name) {
    return requireNonNull(inputs.get(name));
  }

  private static float[] select(float[] values, int width, int[] chosen) {
    float[] selected = new float[chosen.length * width];
    for (int i = 0; i < chosen.length; i++) {
      System.arraycopy(values, chosen[i] * width, selected, i * width, width);
    }
    return selected;
  }

  private static RowReader opened(List<RowReader> open, RowReader reader) {
    open.add(reader);
    return reader;
  }

  private static long[] choose(long all, int maxRows, long seed) {
    return all <= maxRows
        ? LongStream.range(0, all).toArray()
        : new SplittableRandom(seed).longs(0, all).distinct().limit(maxRows).sorted().toArray();
  }

  private static float[] read(RowReader reader, long[] chosen, double[] offsets) {
    double[] row = new double[reader.layout().width()];
    float[] values = new float[chosen.length * row.length];
    for (int i = 0; i < chosen.length; i++) {
      reader.seek(chosen[i]);
      reader.read(row, 1);
      System.arraycopy(center(row, offsets), 0, values, i * row.length, row.length);
    }
    return values;
  }

  /** A row of the wrong length is refused later, by the input that it is given to. */
  private static float[] center(double[] row, double[] offsets) {
    float[] centered = new float[row.length];
    for (int i = 0; i < row.length; i++) {
      centered[i] = (float) (row[i] - offsets[i % offsets.length]);
    }
    return centered;
  }
}
