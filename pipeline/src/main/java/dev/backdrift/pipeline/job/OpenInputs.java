package dev.backdrift.pipeline.job;

import static dev.backdrift.pipeline.internal.FileErrors.createFileError;
import static dev.backdrift.sampler.data.Categorical.Kind.ONE_HOT;
import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowFormat;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.pipeline.format.RowWriter;
import dev.backdrift.sampler.Input;
import dev.backdrift.sampler.InputBindings;
import dev.backdrift.sampler.InputBindings.Target;
import dev.backdrift.sampler.InputBindings.Values;
import dev.backdrift.sampler.Request;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.Workspace;
import dev.backdrift.sampler.data.RowSource;
import dev.backdrift.sampler.data.Sha256;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.concurrent.CancellationException;
import java.util.stream.Stream;

/** A job's inputs, with their files open and aligned with its rows. For one run at a time. */
final class OpenInputs implements AutoCloseable {
  private static final int MAX_VALUES_SHOWN = 32;

  private record InputFile(Path path, FileStamp stamp, RowReader reader) {}

  private final Pipeline model;
  private final InputBindings<InputFile> bindings;
  private final Collection<InputFile> files;
  private final List<RowReader> openReaders = new ArrayList<>();
  private final Map<String, String> hashes = new LinkedHashMap<>();
  private final Map<String, String> descriptions = new LinkedHashMap<>();
  private final long repeat;
  private final long firstRow;
  private final long rowCount;

  /** Opens the files. Without {@code requestedRowCount}, the longest file decides the row count. */
  OpenInputs(
      InputBindings<Path> paths, Pipeline model, long firstRow, OptionalLong requestedRowCount) {
    this.firstRow = firstRow;
    this.model = model;
    repeat = paths.repeat();
    try {
      bindings =
          paths.mapSources((target, path) ->
              new InputFile(path, FileStamp.of(path), openReader(path, getLayout(target))));
      files = bindings.sources().values();
      rowCount = requestedRowCount.orElseGet(this::inferRowCount);
      if (rowCount < 1 || firstRow < 0 || rowCount > Workspace.MAX_ROWS - firstRow) {
        throw new IllegalArgumentException(
            "rows must be at least 1, with row indices from 0 to 2^40 - 1, got %d rows from row %d"
                .formatted(rowCount, firstRow));
      }
      files.forEach(this::findSampleOffset);
    } catch (RuntimeException e) {
      close();
      throw e;
    }
  }

  private RowReader openReader(Path path, Layout layout) {
    openReaders.add(RowReader.open(path, layout));
    return openReaders.getLast();
  }

  private Layout getLayout(Target target) {
    // A state holds the whole code of a one-hot column.
    boolean isOneHot =
        model.denoiser().categorical().filter(code -> code.kind() == ONE_HOT).isPresent();
    return switch (target.role()) {
      case CONDITION -> model.inputLayout(target.name());
      case START ->
          isOneHot
              ? Layout.of("sample", model.denoiser().signature().shape())
              : model.layout().withDoubleColumns(List.of());
      case FROM -> model.layout();
      case KNOWN -> model.layout().withGaps();
    };
  }

  private long inferRowCount() {
    require(
        !files.isEmpty() && firstRow <= 0,
        "rows is not set: give the number of rows to sample, which is required %s",
        firstRow > 0 ? "when the first row is " + firstRow : "without an input file");
    return files.stream().mapToLong(this::countSamples).max().orElseThrow();
  }

  private long countSamples(InputFile file) {
    long fileRows = file.reader().rows();
    return fileRows > Long.MAX_VALUE / repeat ? Long.MAX_VALUE : fileRows * repeat;
  }

  /** Returns the index of the run's first row among all the samples that the file serves. */
  private long findSampleOffset(InputFile file) {
    long fileRows = file.reader().rows();
    if (fileRows == 1 || countSamples(file) == rowCount) {
      return 0;
    }
    if (countSamples(file) >= firstRow + rowCount) {
      return firstRow;
    }
    String available = fileRows + " rows" + (repeat == 1 ? "" : ", each used " + repeat + " times");
    String required = rowCount + " samples" + (firstRow == 0 ? "" : " from row " + firstRow);
    String advice =
        repeat == 1 && firstRow == 0 && rowCount % fileRows == 0
            ? "to use each for several, set repeat to " + rowCount / fileRows
            : "give one row for each, or one for all";
    throw createFileError(
        file.path(), "has %s, too few for %s; %s".formatted(available, required, advice));
  }

  private long getSamplesPerRow(InputFile file) {
    return file.reader().rows() == 1 ? Workspace.MAX_ROWS : repeat;
  }

  long rowCount() {
    return rowCount;
  }

  /** Returns a request for the rows after the first {@code rowsDone}, with every input bound. */
  Request createRequest(Sampler sampler, long rowsDone) {
    return sampler
        .request()
        .first(firstRow + rowsDone)
        .inputs(bindings.mapSources((_, file) -> seekSample(file, rowsDone)).withRepeat(1));
  }

  private RowSource seekSample(InputFile file, long rowsDone) {
    long samplesPerRow = getSamplesPerRow(file);
    long sampleIndex = findSampleOffset(file) + rowsDone;
    RowReader reader = file.reader();
    reader.seek(sampleIndex / samplesPerRow);
    return reader.repeat(reader.layout().width(), samplesPerRow, sampleIndex % samplesPerRow);
  }

  /** Returns a writer for the run's rows, which may copy cells from the file of known values. */
  RowWriter createWriter(RowFormat format, Layout layout) {
    InputFile known = bindings.sources().get(Target.KNOWN);
    if (known == null) {
      return format.createWriter(layout);
    }
    long offset = findSampleOffset(known) - firstRow;
    return format.createImputedWriter(
        layout,
        () -> openReader(known.path(), known.reader().layout()),
        rowIndex -> (offset + rowIndex) / getSamplesPerRow(known));
  }

  /** Returns whether any input has columns that float32 cannot resolve. */
  boolean hasDoubleColumns() {
    return Stream.concat(
            bindings.constants().keySet().stream().map(this::getLayout),
            files.stream().map(file -> file.reader().layout()))
        .anyMatch(layout -> !layout.doubleColumns().isEmpty());
  }

  /** Fails if the rows read so far may have come from two versions of a file. */
  void requireUnchanged() {
    for (InputFile file : files) {
      if (!file.stamp().isUnchanged()) {
        throw new IllegalStateException(
            file.path()
                + " changed while the job was reading it; restore it before resuming, or start"
                + " again");
      }
    }
  }

  /** Returns each input's hash, after {@link #validateAndHash(Sampler)}. */
  Map<String, String> hashes() {
    return hashes;
  }

  /** Returns each input's value or path, after {@link #validateAndHash(Sampler)}. */
  Map<String, String> descriptions() {
    return descriptions;
  }

  /** Validates every row that the run will read, so that a bad one cannot end it hours later. */
  void validateAndHash(Sampler sampler) {
    bindings
        .constants()
        .forEach((target, constant) -> {
          double[] row = ((Values) constant).row();
          boolean asDouble = !getLayout(target).doubleColumns().isEmpty();
          hashes.put(target.toString(), new Sha256().add(encodeRow(row, asDouble)).hex());
          descriptions.put(target.toString(), describeRow(row, asDouble));
        });
    if (files.isEmpty()) {
      return;
    }
    try (Workspace workspace = sampler.workspace(1)) {
      bindings
          .sources()
          .forEach((target, file) -> {
            hashes.put(target.toString(), validateAndHash(file, target.getInput(workspace)));
            descriptions.put(target.toString(), file.path().toString());
          });
    }
    hashes.put("repeat", Long.toString(repeat));
  }

  private String validateAndHash(InputFile file, Input input) {
    RowReader reader = file.reader();
    long offset = findSampleOffset(file);
    long end = Math.min(reader.rows(), Math.ceilDiv(offset + rowCount, repeat));
    Sha256 hash = new Sha256().add(Long.toString(offset % repeat));
    boolean asDouble = !reader.layout().doubleColumns().isEmpty();
    double[] row = new double[input.width()];
    float[] floats = new float[row.length];
    reader.seek(offset / repeat);
    for (long index = offset / repeat; index < end; index++) {
      if (asDouble) {
        reader.read(row, 1);
      } else {
        reader.read(floats, 1);
        Arrays.setAll(row, i -> floats[i]);
      }
      try {
        input.set(row);
      } catch (IllegalArgumentException e) {
        throw createFileError(
            file.path(), "in row " + index + " (counting from 0), " + e.getMessage());
      }
      hash.add(encodeRow(row, asDouble));
      if (Thread.currentThread().isInterrupted()) {
        throw new CancellationException("interrupted while validating " + file.path());
      }
    }
    return hash.hex();
  }

  private static String describeRow(double[] row, boolean asDouble) {
    return row.length > MAX_VALUES_SHOWN
        ? row.length + " values"
        : Arrays.stream(row)
            .mapToObj(value -> asDouble ? Double.toString(value) : Float.toString((float) value))
            .toList()
            .toString();
  }

  /** Returns the bytes that represent a row in a record's hashes. */
  private static ByteBuffer encodeRow(double[] row, boolean asDouble) {
    ByteBuffer bytes =
        ByteBuffer.allocate(row.length * (asDouble ? Double.BYTES : Float.BYTES))
            .order(ByteOrder.LITTLE_ENDIAN);
    for (double value : row) {
      if (asDouble) {
        bytes.putDouble(value);
      } else {
        bytes.putFloat((float) value);
      }
    }
    return bytes.flip();
  }

  @Override
  public void close() {
    openReaders.forEach(RowReader::close);
  }
}
