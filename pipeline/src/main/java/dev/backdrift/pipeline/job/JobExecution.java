package dev.backdrift.pipeline.job;

import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.format.RowWriter;
import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.pipeline.job.migration.Version1Job;
import dev.backdrift.pipeline.job.migration.Version1Models;
import dev.backdrift.sampler.Request;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.Tile;
import dev.backdrift.sampler.TileSink;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.System.Logger.Level;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import jdk.jfr.FlightRecorder;
import org.jspecify.annotations.Nullable;

/** One run of a job: samples the remaining rows, encodes them, and takes checkpoints. */
final class JobExecution implements TileSink<JobExecution.EncodedTile> {
  private static final System.Logger LOG = System.getLogger(Job.class.getName());
  private static final long MIN_INTERVAL_NANOS = 1_000_000_000L;
  private static final long MAX_INTERVAL_NANOS = 30_000_000_000L;

  /** On a slow disk checkpoints are spaced out, to take about one part in this many of the time. */
  private static final int WORK_PER_CHECKPOINT = 200;

  record EncodedTile(int rows, Supplier<ByteBuffer> bytes, List<Long> redrawn, int farRows) {}

  /** Completes the output after its last row. */
  interface Finisher {
    JobRecord finish() throws IOException;
  }

  private final JobDefinition job;
  private final JobRecord start;
  private final RowWriter writer;

  /** Null if the job writes samples. */
  private final @Nullable PathRecorder paths;

  private final OutputSink sink;
  private final Job.Listener listener;
  private final List<Long> redrawnRows;
  private final long startNanos = System.nanoTime();
  private long nextCheckpointNanos = startNanos + MIN_INTERVAL_NANOS;
  private JobRecord lastCheckpoint;
  private long rows;
  private long redrawn;
  private long farRows;
  private int batch;

  JobExecution(JobDefinition.Prepared prepared, OutputSink sink, Job.Listener listener) {
    job = prepared.definition();
    start = prepared.record();
    writer = prepared.writer();
    int steps = job.sampler().plan().steps();
    paths = job.maxPathRows() > 0 ? new PathRecorder(steps, job.model().layout().width()) : null;
    this.sink = sink;
    this.listener = listener;
    lastCheckpoint = start;
    rows = start.done().rows();
    batch = start.done().batch();
    redrawn = start.done().redrawn();
    farRows = start.done().farRows();
    redrawnRows = new ArrayList<>(start.done().redrawnRows());
  }

  /** Runs the job to its end. {@code outputName} is for messages. */
  JobRecord run(String outputName, Finisher finisher) {
    String failure = null;
    LOG.log(
        Level.DEBUG,
        () -> "writing %s from row %d, seed %d".formatted(outputName, rows, start.seed()));
    try {
      listener.started(start);
      if (rows < start.rows()) {
        try (Pipeline reloaded = reloadIfPinned()) {
          sampleRemainingRows(
              reloaded == null ? job.sampler() : job.sampler().on(reloaded.denoiser()));
        }
      }
      job.inputs().requireUnchanged();
      return finisher.finish();
    } catch (IOException | RuntimeException e) {
      Throwable root = e instanceof UncheckedIOException ? e.getCause() : e;
      RuntimeException cause =
          root instanceof IOException io
              ? FileErrors.createWriteError(outputName, io)
              : (RuntimeException) e;
      failure = cause.getMessage();
      throw cause instanceof IllegalArgumentException
          ? cause
          : new UnfinishedJobException(cause, lastCheckpoint);
    } finally {
      if (FlightRecorder.isInitialized()) {
        JobEvent.emit(outputName, start, createRecord(false), failure);
      }
    }
  }

  /** Loads the model again if the job began on another engine or with other int16 layers. */
  private @Nullable Pipeline reloadIfPinned() {
    Pipeline model = job.model();
    Map<String, String> pinned = job.pinnedSettings();
    if (Version1Job.LEGACY_INT16_TRIAL.equals(pinned.get(JobDefinition.INT16_LAYERS))) {
      return Version1Models.reloadWithLegacyInt16Trial(model);
    }
    String engine = pinned.getOrDefault(JobDefinition.ENGINE, model.engine());
    return engine.equals(model.engine()) ? null : model.reload(engine);
  }

  private void sampleRemainingRows(Sampler sampler) {
    Request request =
        job.inputs()
            .createRequest(sampler, rows)
            .seed(start.seed())
            .threads(job.runSettings().threads());
    // Outside the native engine bits may depend on the tile, so a resumed job keeps its size.
    int tileRows = job.runSettings().batch().orElse(batch);
    if (paths != null) {
      request.observe(paths);
      int maxTileRows = tileRows == 0 ? job.model().denoiser().preferredRows() : tileRows;
      tileRows = Math.clamp(PathRecorder.TILE_VALUES / job.layout().width(), 1, maxTileRows);
    }
    try {
      (tileRows == 0 ? request : request.batch(tileRows)).stream(start.rows() - rows, this);
    } catch (RuntimeException e) {
      try {
        checkpoint();
      } catch (IOException checkpointFailure) {
        e.addSuppressed(checkpointFailure);
      }
      throw e;
    }
  }

  @Override
  public EncodedTile encode(Tile tile) {
    Supplier<ByteBuffer> bytes = writer.encodeRows(paths == null ? tile : paths.takePaths(tile));
    return new EncodedTile(tile.rows(), bytes, tile.redrawn(), tile.farRows());
  }

  @Override
  public void write(EncodedTile tile) throws IOException {
    // The header waits for the first rows, so that a stream stays empty if the input is bad.
    if (sink.bytes == 0) {
      sink.append(writer.encodeHeader(start.rows()));
    }
    sink.append(tile.bytes().get());
    batch = rows == 0 ? tile.rows() : batch;
    rows += tile.rows();
    farRows += tile.farRows();
    redrawn += tile.redrawn().size();
    int listedCount =
        Math.clamp(JobRecord.MAX_LISTED - redrawnRows.size(), 0, tile.redrawn().size());
    redrawnRows.addAll(tile.redrawn().subList(0, listedCount));
    listener.progressed(rows);
    if (System.nanoTime() >= nextCheckpointNanos) {
      checkpoint();
    }
  }

  void checkpoint() throws IOException {
    job.inputs().requireUnchanged();
    long before = System.nanoTime();
    JobRecord record = createRecord(false);
    sink.checkpoint(record);
    lastCheckpoint = record;
    long now = System.nanoTime();
    nextCheckpointNanos =
        now
            + Math.clamp(
                WORK_PER_CHECKPOINT * (now - before), MIN_INTERVAL_NANOS, MAX_INTERVAL_NANOS);
  }

  JobRecord lastCheckpoint() {
    return lastCheckpoint;
  }

  JobRecord createRecord(boolean finished) {
    double seconds = start.done().seconds() + (double) (System.nanoTime() - startNanos) / 1e9;
    return start.withDone(
        new JobRecord.Done(
            finished,
            rows,
            batch,
            sink.bytes,
            sink.checksum.getValue(),
            seconds,
            redrawn,
            redrawnRows,
            farRows));
  }
}
