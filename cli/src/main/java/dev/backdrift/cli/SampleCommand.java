package dev.backdrift.cli;

import static dev.backdrift.sampler.options.SamplingOption.IMPUTE;
import static dev.backdrift.sampler.options.SamplingOption.PARTICLES;
import static dev.backdrift.sampler.options.SamplingOption.PASSES;
import static dev.backdrift.sampler.options.SamplingOption.PROBES;
import static dev.backdrift.sampler.options.SamplingOption.REDRAW_INVALID;

import dev.backdrift.kernel.Kernel;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.format.RowFormats;
import dev.backdrift.pipeline.io.AtomicFiles;
import dev.backdrift.pipeline.job.Inputs;
import dev.backdrift.pipeline.job.Job;
import dev.backdrift.pipeline.job.JobRecord;
import dev.backdrift.pipeline.job.UnfinishedJobException;
import dev.backdrift.sampler.Sampler;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

@Command(name = "sample", description = "Draw samples into a .npy, .csv or .png file.")
final class SampleCommand implements Runnable {
  private static final String STANDARD_OUTPUT = "-";
  private static final String ONNX_RUNTIME_THREADS = "backdrift.onnxruntime.threads";

  @Spec private CommandSpec spec;
  @Mixin private ModelOptions modelOptions;
  @Mixin private InputOptions inputOptions;
  @Mixin private PlanOptions planOptions;

  @Option(
      names = {"-n", "--rows"},
      paramLabel = "ROWS",
      order = 1,
      description = "How many samples. Default: one for each row of the input files.")
  private @Nullable Long rows;

  @Option(
      names = {"-o", "--output"},
      required = true,
      paramLabel = "OUT",
      order = 2,
      description = "A .npy, .csv or .png file, or - for CSV on standard output.")
  private String output = STANDARD_OUTPUT;

  @Option(
      names = "--picture",
      paramLabel = "images|series|columns",
      order = 4,
      description = "What a .png shows the samples as. Default: by their shape.")
  private SampleRenderer.@Nullable Kind picture;

  @Option(
      names = "--time-axis",
      paramLabel = "first|last",
      order = 4,
      description = "The axis that a .png of a series shows as time. Default: the longer one.")
  private SampleRenderer.@Nullable TimeAxis timeAxis;

  @Option(
      names = "--path",
      paramLabel = "FILE",
      order = 5,
      description = "Also write each step's clean estimate, as .npy or .png.")
  private @Nullable Path path;

  @Option(
      names = "--seed",
      paramLabel = "K",
      order = 3,
      description = "Default: drawn and printed.")
  private @Nullable Long seed;

  @Option(
      names = "--start",
      paramLabel = "FILE",
      order = 12,
      description = "The initial states, in the model's units.")
  private @Nullable Path start;

  @Option(
      names = "--from",
      paramLabel = "FILE",
      order = 12,
      description = "Clean samples in your units, which are noised to --start-level.")
  private @Nullable Path from;

  @Option(
      names = "--known",
      paramLabel = "FILE",
      order = 13,
      description = "Values to keep, with NaN or an empty cell for those to fill in.")
  private @Nullable Path known;

  @Option(
      names = "--probes",
      paramLabel = "K",
      order = 14,
      description =
          "With --known: the most model calls that correct each estimate. Default: 8, or 0 with --resample.")
  private @Nullable Integer probes;

  @Option(
      names = "--resample",
      paramLabel = "PASSES",
      order = 14,
      description = "With --known: passes over each step. Default: 1, or 10 with --probes 0.")
  private @Nullable Integer passes;

  @Option(
      names = "--particles",
      paramLabel = "K",
      order = 14,
      description =
          "With --known and multinomial columns: initial candidates for each row. Default: 20.")
  private @Nullable Integer particles;

  @Option(
      names = "--first",
      paramLabel = "ROW",
      order = 40,
      description = "The number of the first row, for a shard of a larger job.")
  private long first;

  @Option(names = "--threads", paramLabel = "N", order = 41, description = "Default: all cores.")
  private int threads = Runtime.getRuntime().availableProcessors();

  @Option(
      names = "--batch",
      paramLabel = "ROWS",
      order = 42,
      description = "Rows in a tile. Default: the model's best.")
  private @Nullable Integer batch;

  @Option(names = "--resume", order = 43, description = "Continue an unfinished job.")
  private boolean resume;

  @Option(
      names = "--redraw-invalid",
      order = 44,
      description =
          "Draw a row that is not finite again, instead of stopping. Default: on if the model has a"
              + " limit.")
  private boolean redraw;

  @Override
  public void run() {
    validateOptions();
    Kernel.warmUpInBackground();
    if (rows != null && rows > 0 && threads / rows > 1) {
      // With fewer rows than cores, ONNX Runtime must be told of the spare ones before it loads.
      System.getProperties()
          .putIfAbsent(ONNX_RUNTIME_THREADS, Long.toString(Math.min(threads / rows, 999)));
    }
    PrintWriter err = spec.commandLine().getErr();
    try (Pipeline model = modelOptions.load()) {
      Inputs inputs = createInputs(model);
      Sampler sampler = createSampler(model);
      Job pathJob = path == null ? null : createPathJob(model, sampler, path).inputs(inputs);
      JobReporter reporter = new JobReporter(err, sampler, isStream() ? null : output);
      JobRecord record;
      try (reporter) {
        record = writeOutput(createJob(model, sampler).inputs(inputs).listener(reporter), model);
      } catch (UnfinishedJobException e) {
        throw new IllegalStateException(reporter.formatFailure(e), e);
      }
      err.println(reporter.formatSummary(record));
      if (pathJob != null && path != null) {
        err.println(writePath(pathJob.seed(record.seed()), model, path));
      }
    }
  }

  private void validateOptions() {
    String extension = RowFormats.getExtension(Path.of(output));
    if (!isStream() && !extension.equals("png") && RowFormats.findForOutput(extension).isEmpty()) {
      throw new IllegalArgumentException(
          "-o %s: the name must end in %s or .png, or be - for standard output"
              .formatted(output, RowFormats.describeExtensions()));
    }
    if (path != null) {
      if (!List.of("npy", "png").contains(RowFormats.getExtension(path))) {
        throw new IllegalArgumentException(
            "--path " + path + ": the name must end in .npy or .png");
      }
      if (AtomicFiles.resolveTarget(path)
          .equals(isStream() ? null : AtomicFiles.resolveTarget(Path.of(output)))) {
        throw new IllegalArgumentException(
            "--path and -o name one file, " + path + "; give each its own");
      }
    }
    if (rows != null && rows < 1) {
      throw new IllegalArgumentException("-n must be 1 or more, got " + rows);
    }
  }

  private boolean isStream() {
    return output.equals(STANDARD_OUTPUT);
  }

  private Inputs createInputs(Pipeline model) {
    Inputs inputs = inputOptions.parse(model, known);
    if (start != null) {
      inputs.start(start);
    }
    if (from != null) {
      inputs.from(from);
    }
    if (known != null) {
      inputs.known(known);
    }
    return inputs;
  }

  private Sampler createSampler(Pipeline model) {
    return model
        .sampler()
        .options(planOptions.toOptions())
        .set(REDRAW_INVALID, redraw ? true : null)
        .set(IMPUTE, known == null ? null : true)
        .set(PROBES, probes)
        .set(PARTICLES, particles)
        .set(PASSES, passes)
        .build();
  }

  private Job createJob(Pipeline model, Sampler sampler) {
    Job job = new Job(model, sampler).first(first).threads(threads).resume(resume);
    if (rows != null) {
      job.rows(rows);
    }
    if (seed != null) {
      job.seed(seed);
    }
    if (batch != null) {
      job.batch(batch);
    }
    return job;
  }

  private JobRecord writeOutput(Job job, Pipeline model) {
    if (isStream()) {
      // System.out would hide a closed pipe or a full disk.
      return job.writeTo(
          new FileOutputStream(FileDescriptor.out), RowFormats.findForOutput("csv").orElseThrow());
    }
    Path file = Path.of(output);
    return isPng(file) ? job.writeTo(file, createRenderer(model)) : job.writeTo(file);
  }

  /**
   * The same rows are sampled again, so that the output and its resuming need not know of paths.
   */
  private Job createPathJob(Pipeline model, Sampler sampler, Path file) {
    long maxRows = Long.MAX_VALUE;
    if (isPng(file)) {
      long rowsInMemory =
          SampleRenderer.MOST_PATH_VALUES
              / model.layout().width()
              / Math.max(1, sampler.plan().steps());
      maxRows = Math.clamp(rowsInMemory, 1, createRenderer(model).pathRows());
    }
    return createJob(model, sampler).paths(maxRows);
  }

  private SampleRenderer createRenderer(Pipeline model) {
    return SampleRenderer.of(picture, timeAxis, model.name(), model.layout());
  }

  private static boolean isPng(Path file) {
    return RowFormats.getExtension(file).equals("png");
  }

  private String writePath(Job job, Pipeline model, Path file) {
    JobRecord record =
        isPng(file) ? job.writeTo(file, createRenderer(model).ofPaths()) : job.writeTo(file);
    return String.format(Locale.ROOT, "the paths of %,d of them to %s", record.rows(), file);
  }
}
