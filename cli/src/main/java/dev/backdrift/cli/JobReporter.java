package dev.backdrift.cli;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatDuration;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatNumber;

import dev.backdrift.pipeline.job.Job;
import dev.backdrift.pipeline.job.JobRecord;
import dev.backdrift.pipeline.job.UnfinishedJobException;
import dev.backdrift.sampler.NonFiniteException;
import dev.backdrift.sampler.Plan;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.Workspace;
import java.io.PrintWriter;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CancellationException;
import org.jspecify.annotations.Nullable;

/** Reports a job's progress, its summary and its failure. Closing it ends the progress line. */
final class JobReporter implements Job.Listener, AutoCloseable {
  private final PrintWriter err;
  private final Sampler sampler;

  /** Null for standard output. */
  private final @Nullable String outputFile;

  /** Null until the input files are open, which decide the row count. */
  private @Nullable ProgressReporter progress;

  private boolean wasAlreadyFinished;

  JobReporter(PrintWriter err, Sampler sampler, @Nullable String outputFile) {
    this.err = err;
    this.sampler = sampler;
    this.outputFile = outputFile;
  }

  @Override
  public void started(JobRecord record) {
    wasAlreadyFinished = record.done().finished();
    if (!wasAlreadyFinished && record.done().rows() > 0) {
      err.printf(
          Locale.ROOT, "resuming after %,d of %,d rows%n", record.done().rows(), record.rows());
    }
    progress = new ProgressReporter(err, "rows", record.rows());
    progress.update(record.done().rows());
  }

  @Override
  public void progressed(long rowsDone) {
    if (progress != null) {
      progress.update(rowsDone);
    }
  }

  String formatFailure(UnfinishedJobException e) {
    JobRecord record = e.record();
    boolean nonFinite = e.getCause() instanceof NonFiniteException;
    String state =
        String.format(
            Locale.ROOT,
            "%s%n%,d of %,d rows are %s (seed %d). ",
            e.getCause() instanceof CancellationException ? "interrupted" : e.getMessage(),
            record.done().rows(),
            record.rows(),
            outputFile == null ? "written" : "saved",
            record.seed());
    if (e.getCause() instanceof NonFiniteException failure
        && (failure.isSystematic() || sampler.redrawsInvalid())) {
      return state + "Drawing again did not help; change the plan, or check the inputs.";
    }
    if (outputFile == null) {
      return (state + (nonFinite ? "Add --redraw-invalid to draw such rows again." : "")).strip();
    }
    return state
        + "To continue, run the same command with --resume"
        + (nonFinite ? " --redraw-invalid" : "");
  }

  String formatSummary(JobRecord record) {
    JobRecord.Done done = record.done();
    Plan plan = sampler.plan();
    // A resumed job may keep another plan, to which these notes do not apply.
    List<String> notes =
        plan.fingerprint().equals(record.settings().get("plan")) ? plan.notes() : List.of();
    String precision = record.settings().get("precision");
    return String.format(
        Locale.ROOT,
        "%s%,d %s to %s in %s (%s rows/s): %s, %s engine%s, seed %d%s%s%s",
        wasAlreadyFinished ? "already finished: " : "",
        record.rows(),
        record.rows() == 1 ? "row" : "rows",
        outputFile == null ? "standard output" : outputFile,
        formatDuration(done.seconds()),
        formatNumber(done.rowsPerSecond()),
        record.notes().get("plan"),
        record.notes().get("engine"),
        precision == null ? "" : " in " + precision,
        record.seed(),
        done.redrawn() == 0 ? "" : "; " + done.redrawn() + " redrawn",
        done.farRows() == 0 ? "" : formatFarRows(done.farRows()),
        notes.isEmpty() ? "" : "; " + String.join("; ", notes));
  }

  private static String formatFarRows(long count) {
    return String.format(
        Locale.ROOT,
        "; %,d %s beyond %d in the model's units, and may have diverged (sample.limit in"
            + " backdrift.json has such rows drawn again)",
        count,
        count == 1 ? "row lies" : "rows lie",
        Workspace.FAR);
  }

  @Override
  public void close() {
    if (progress != null) {
      progress.close();
    }
  }
}
