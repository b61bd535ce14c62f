package dev.backdrift.pipeline.job;

import static dev.backdrift.pipeline.internal.FileErrors.createFileError;
import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.format.RowFormat;
import dev.backdrift.pipeline.format.RowFormats;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.pipeline.format.npy.NpyFormat;
import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.pipeline.job.JobDefinition.Prepared;
import dev.backdrift.sampler.RunSettings;
import dev.backdrift.sampler.Sampler;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Samples any number of rows into a file, in memory that does not grow with their number.
 *
 * <p>The output and its {@linkplain JobRecord record} replace earlier ones only when every row is
 * on disk. Until then the work is kept in {@code OUTPUT.partial}, from which {@link #resume}
 * continues after any failure, to the same bytes.
 *
 * <p>One thread describes and runs a job; interrupt that thread to stop it. Bad input is an {@link
 * IllegalArgumentException}, an output that another run is writing, or whose work was deleted, an
 * {@link IllegalStateException}, and a failure on the way an {@link UnfinishedJobException}.
 */
public final class Job {

  /** An unfinished job that took longer than this is not discarded by starting again. */
  private static final double MAX_DISCARDED_SECONDS = 60;

  /** Makes an output, such as a picture, from all of a job's rows. */
  public interface Renderer {
    /** Returns the most rows that it takes; a larger job is refused before it starts. */
    long maxRows();

    /** Writes the output; the job closes both arguments. */
    void render(RowReader rows, OutputStream out) throws IOException;
  }

  /** Observes a run. Calls come from the job's threads, one at a time. */
  @FunctionalInterface
  public interface Listener {
    /** Called before any sampling, with the seed and the rows that earlier runs did. */
    default void started(JobRecord record) {}

    /** Called after each tile, with the rows that the job has by then. */
    void progressed(long rowsDone);
  }

  private final Pipeline model;
  private final Sampler sampler;
  private Inputs inputs = new Inputs();
  private OptionalLong rows = OptionalLong.empty();
  private RunSettings runSettings = RunSettings.DEFAULT;
  private boolean resume;

  /** How many rows to write the paths of, or 0 to write samples. */
  private long maxPathRows;

  private Listener listener = _ -> {};

  /** Starts describing a job for one of this model's samplers. It owns neither. */
  public Job(Pipeline model, Sampler sampler) {
    require(
        sampler.denoiser() == model.denoiser(),
        "sampler must belong to the model %s, got a sampler of another",
        model.name());
    this.model = model;
    this.sampler = sampler;
  }

  /** Sets the conditions, starts and known values. */
  public Job inputs(Inputs inputs) {
    this.inputs = inputs;
    return this;
  }

  /** Sets the number of samples; by default there is one for each row of the input files. */
  public Job rows(long count) {
    rows = OptionalLong.of(count);
    return this;
  }

  /** Numbers the samples from this row, so that shards of one seed never overlap. */
  public Job first(long row) {
    return updateRunSettings(runSettings.withFirst(row));
  }

  /** Sets the seed. Without one, a resumed job takes the recorded seed and a new job draws one. */
  public Job seed(long value) {
    return updateRunSettings(runSettings.withSeed(value));
  }

  /** Uses the caller's thread and {@code count - 1} more. */
  public Job threads(int count) {
    return updateRunSettings(runSettings.withThreads(count));
  }

  /** Sets the rows in a tile; by default the model chooses. */
  public Job batch(int tileRows) {
    return updateRunSettings(runSettings.withBatch(tileRows));
  }

  private Job updateRunSettings(RunSettings changed) {
    var _ = sampler.request().settings(changed);
    runSettings = changed;
    return this;
  }

  /**
   * Continues an unfinished job at the same output, under its stored options. The model, the inputs
   * and every option that the sampler sets must agree with it. If that job did finish nothing is
   * done, and if there is none this one starts.
   */
  public Job resume(boolean resume) {
    this.resume = resume;
    return this;
  }

  /**
   * Writes, for at most this many first rows, each step's clean estimate in place of the sample. A
   * row then has the shape [steps, sample...].
   */
  public Job paths(long maxRows) {
    int steps = sampler.plan().steps();
    if (maxRows < 1 || steps < 1) {
      throw new IllegalArgumentException(
          "paths require maxRows and steps of at least 1, got %d and %d".formatted(maxRows, steps));
    }
    // Validates the size of a row now, before any job that shares this one's inputs runs.
    var _ = JobDefinition.createPathLayout(model, sampler);
    maxPathRows = maxRows;
    return this;
  }

  /** Sets the listener of the run's progress. */
  public Job listener(Listener listener) {
    this.listener = listener;
    return this;
  }

  /** Runs the job into a file of any {@linkplain RowFormats format}, and returns its record. */
  public JobRecord writeTo(Path output) {
    RowFormat format =
        RowFormats.findForOutput(RowFormats.getExtension(output))
            .orElseThrow(() ->
                createFileError(
                    output, "the output's name must end in " + RowFormats.describeExtensions()));
    return writeFile(output, format, format.transcoder().orElse(null), Long.MAX_VALUE);
  }

  /** Runs the job, renders its rows into a file, and returns the record. */
  public JobRecord writeTo(Path output, Renderer renderer) {
    RowFormat.Transcoder transcoder =
        (rowsFile, layout, out) -> {
          try (RowReader reader = RowReader.open(rowsFile, layout)) {
            renderer.render(reader, out);
          }
        };
    return writeFile(output, new NpyFormat(), transcoder, renderer.maxRows());
  }

  /** Runs the job into a stream, which it leaves open. Nothing is stored, or can be resumed. */
  public JobRecord writeTo(OutputStream out, RowFormat format) {
    String extension = format.extensions().getFirst();
    require(format.transcoder().isEmpty(), "format %s can only be written to a file", extension);
    require(
        !resume,
        "resume must be false for a stream; only a job that writes to a file can be resumed");
    try (OpenInputs openInputs = openInputs()) {
      JobDefinition job = define(openInputs, format);
      openInputs.validateAndHash(sampler);
      var execution = new JobExecution(prepareNew(job), OutputSink.of(out), listener);
      return execution.run("the stream", () -> execution.createRecord(true));
    }
  }

  private JobRecord writeFile(
      Path output, RowFormat format, RowFormat.@Nullable Transcoder transcoder, long maxRows) {
    try (PartialOutput partial = PartialOutput.open(output, transcoder != null);
        OpenInputs openInputs = openInputs()) {
      JobDefinition job = define(openInputs, format);
      if (job.rowCount() > maxRows) {
        throw createFileError(
            output,
            "can show at most %d of these rows, got %d; write .npy or .csv"
                .formatted(maxRows, job.rowCount()));
      }
      requireNotInput(output);
      openInputs.validateAndHash(sampler);
      JobRecord unfinished = partial.readCheckpoint();
      if (resume && unfinished != null) {
        Prepared restored = new JobRestorer(job, unfinished).requireResumable(partial.directory());
        partial.resume(unfinished.done());
        return execute(restored, output, partial, transcoder);
      }
      if (unfinished != null && unfinished.done().seconds() > MAX_DISCARDED_SECONDS) {
        throw createFileError(
            partial.directory(),
            "holds %d of the %d rows of an unfinished job; resume it, or delete it to start again"
                .formatted(unfinished.done().rows(), unfinished.rows()));
      }
      JobRecord published = resume ? partial.readPublishedRecord() : null;
      if (published != null && new JobRestorer(job, published).matchesFinished(partial.output())) {
        listener.started(published);
        return published;
      }
      Prepared prepared = prepareNew(job);
      partial.restart();
      partial.checkpoint(prepared.record());
      return execute(prepared, output, partial, transcoder);
    } catch (IOException e) {
      throw FileErrors.createWriteError(output, e);
    }
  }

  private OpenInputs openInputs() {
    inputs.bindings().validate(sampler);
    return new OpenInputs(inputs.bindings(), model, runSettings.first(), rows);
  }

  private JobDefinition define(OpenInputs openInputs, RowFormat format) {
    require(
        maxPathRows == 0 || format.isFloatTensor(),
        "the format of paths must be a tensor, such as npy, got %s",
        format.extensions().getFirst());
    return new JobDefinition(
        model, sampler, openInputs, runSettings, format, maxPathRows, Map.of());
  }

  private Prepared prepareNew(JobDefinition job) {
    return job.prepare(sampler.requestedOptions(), JobRecord.Done.NOTHING);
  }

  private void requireNotInput(Path output) throws IOException {
    for (Path input :
        Stream.concat(inputs.bindings().sources().values().stream(), model.files().stream())
            .toList()) {
      if (Files.exists(output) && Files.exists(input) && Files.isSameFile(input, output)) {
        throw createFileError(output, "is also an input, and would be lost; choose another output");
      }
    }
  }

  private JobRecord execute(
      Prepared job, Path output, PartialOutput partial, RowFormat.@Nullable Transcoder transcoder)
      throws IOException {
    var execution = new JobExecution(job, partial, listener);
    try {
      return execution.run(
          output.toString(),
          () -> {
            if (transcoder != null) {
              execution.checkpoint();
              partial.transcode(transcoder, job.definition().layout());
            }
            JobRecord finished = execution.createRecord(true);
            partial.publish(finished);
            return finished;
          });
    } catch (IllegalArgumentException | UnfinishedJobException e) {
      if (!partial.hasOwnFiles()) {
        // There is nothing to resume.
        throw new IllegalStateException(e.getMessage(), e);
      }
      // With no rows, only a drawn seed is worth keeping, and only if the job could work.
      if (execution.lastCheckpoint().done().rows() == 0
          && (runSettings.seed().isPresent() || e instanceof IllegalArgumentException)) {
        partial.discard();
      }
      throw e;
    }
  }
}
