package dev.backdrift.cli;

import static java.util.Objects.requireNonNull;

import dev.backdrift.analysis.chart.Figure;
import dev.backdrift.analysis.compare.Candidate;
import dev.backdrift.analysis.compare.Comparison;
import dev.backdrift.analysis.compare.Findings;
import dev.backdrift.kernel.Kernel;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.Precision;
import dev.backdrift.pipeline.job.Inputs;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.options.SamplingOption;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

@Command(name = "compare", description = "Find the rule that needs the fewest steps for a quality.")
final class CompareCommand implements Runnable {
  /** A comma before a letter; the others belong to a rule's numbers. */
  private static final String BETWEEN_RULES = ",(?=\\s*[A-Za-z])";

  @Spec private CommandSpec spec;
  @Mixin private ModelOptions modelOptions;
  @Mixin private InputOptions inputOptions;
  @Mixin private RunOptions runOptions;

  @Option(
      names = "--quality",
      paramLabel = "DISTANCE",
      order = 1,
      description =
          "The largest gap allowed, in spread, dependence, tails, centre or modes. Default: 0.05.")
  private @Nullable Double quality;

  @Option(
      names = "--like-ddpm",
      paramLabel = "S",
      order = 2,
      description = "Or reach the distance of ddpm at S steps.")
  private @Nullable Integer ddpmSteps;

  @Option(
      names = {"-n", "--rows"},
      paramLabel = "ROWS",
      order = 3,
      description =
          "Samples in each run. Default: 4000, or 400 for each condition if that is more.")
  private @Nullable Long rows;

  @Option(
      names = "--data",
      paramLabel = "FILE",
      order = 12,
      description = "Measure against these rows. Default: against a many-step run.")
  private @Nullable Path data;

  @Option(
      names = "--reference-rule",
      paramLabel = "NAME",
      order = 13,
      description =
          "That run's rule. Default: the config's kind of ddpm, or heun for a flow or EDM.")
  private @Nullable String referenceRule;

  @Option(
      names = "--reference-steps",
      paramLabel = "S",
      order = 14,
      description =
          "That run's steps. Default: every level, up to 1000; for a flow or EDM, until converged.")
  private @Nullable Integer referenceSteps;

  @Option(
      names = {"--rules", "--rule"},
      paramLabel = "NAME",
      split = BETWEEN_RULES,
      splitSynopsisLabel = ",",
      order = 20,
      description = "The rules to try. Default: every family.")
  private List<String> rules = new ArrayList<>();

  @Option(
      names = "--steps",
      paramLabel = "S",
      split = ",",
      order = 21,
      description = "The step counts to try. Default: rising, until a rule reaches the target.")
  private List<Integer> steps = new ArrayList<>();

  @Option(
      names = "--spacing",
      paramLabel = "NAME",
      split = ",",
      order = 22,
      description =
          "The spacings to try. Default: auto, and without --steps also highest, karras and log-snr.")
  private List<String> spacings = new ArrayList<>();

  @Option(
      names = "--guidance",
      paramLabel = "W",
      order = 23,
      description = "Guide every run, the reference included.")
  private double guidance = 1;

  @Option(names = "--json", order = 30, description = "Print JSON instead of the tables.")
  private boolean json;

  @Option(names = "--plot", paramLabel = "FILE", order = 31, description = "Also draw a .png file.")
  private @Nullable Path plot;

  @Option(
      names = "--no-times",
      order = 32,
      description = "Leave out the times, so that a seed fixes the whole output.")
  private boolean noTimes;

  @Option(names = "--save", order = 33, description = "Make the pick the folder's defaults.")
  private boolean save;

  private @Nullable ProgressReporter progress;

  @Override
  public void run() {
    ReportWriter.requirePlot(plot);
    if (quality != null && ddpmSteps != null) {
      throw new IllegalArgumentException("give --quality or --like-ddpm, not both");
    }
    Kernel.warmUpInBackground();
    try (Pipeline loaded = modelOptions.load();
        Pipeline other = inOtherPrecision(loaded)) {
      boolean askedForInt16 = loaded.precision() == Precision.INT16;
      Pipeline model = askedForInt16 ? requireNonNull(other) : loaded;
      Pipeline int16 = askedForInt16 ? loaded : other;
      if (save) {
        requireModelDirectory(model);
      }
      Inputs inputs = inputOptions.parse(model, data);
      Comparison comparison = createComparison(model, inputs);
      if (int16 != null) {
        comparison.rival(int16.denoiser().centered());
      }
      // Cold code would make the first settings look slow.
      Kernel.warmUp();
      Findings findings;
      try {
        findings = comparison.listener(this::reportProgress).run();
      } finally {
        if (progress != null) {
          progress.close();
        }
      }
      FindingsReport report =
          new FindingsReport(model, runOptions.seed, findings, int16 != null, !noTimes);
      TableSection table = table(loaded, inputs);
      print(report, table);
      if (plot != null) {
        Figure search = findings.figure(model.name(), !noTimes);
        ReportWriter.writePlot(
            plot, table == null ? new Figure[] {search} : new Figure[] {table.figure(), search});
      }
      if (save) {
        save(model, findings, askedForInt16);
      }
    }
  }

  private @Nullable TableSection table(Pipeline model, Inputs inputs) {
    if (data == null || !TableSection.isApplicable(model.layout())) {
      return null;
    }
    // A copy of any training row counts, so this takes as many as fit.
    DataSubsample all = new DataSubsample(model, inputs, data, Integer.MAX_VALUE, runOptions.seed);
    Sampler.Builder builder = model.denoiser().centered().sampler().guidance(guidance);
    if (guidance != 1
        && Rule.tuned().toString().equals(model.denoiser().defaults().get(SamplingOption.RULE))) {
      // A tuned default is valid without guidance only.
      builder.defaults(SamplingOptions.NONE);
    }
    return new TableSection(model, builder.build(), all, runOptions);
  }

  private void print(FindingsReport report, @Nullable TableSection table) {
    PrintWriter out = spec.commandLine().getOut();
    if (json) {
      var document = report.toJson();
      document.put("table", table == null ? null : table.toJson());
      ReportWriter.printJson(out, document);
    } else {
      report.print(out, ConsoleLog.isVerbose());
      if (table != null) {
        table.print(out);
      }
    }
  }

  /** The search is in float32, and its pick is then judged in int16, if the model runs so. */
  static @Nullable Pipeline inOtherPrecision(Pipeline model) {
    if (model.precision() == Precision.INT16) {
      return model.reload(Precision.FLOAT32);
    }
    try {
      return model.reload(Precision.INT16);
    } catch (IllegalArgumentException _) {
      return null;
    }
  }

  /** Refuses now what would otherwise cost the whole comparison. */
  static void requireModelDirectory(Pipeline model) {
    if (model.denoiser().closedForm().isPresent()) {
      throw new IllegalArgumentException(
          "--save needs a model folder, which " + model.name() + " is not");
    }
    model.requireWritableDefaults();
    try {
      var _ = model.calibration();
    } catch (IllegalArgumentException _) {
      // The pick may need the calibration that the search estimates.
      model.requireWritableCalibration();
    }
  }

  private void save(Pipeline model, Findings findings, boolean askedForInt16) {
    Candidate pick =
        findings
            .pick()
            .orElseThrow(() -> new IllegalStateException("there is no pick, so nothing was saved"))
            .setting();
    PrintWriter err = spec.commandLine().getErr();
    if (pick.needsCalibration()) {
      findings.calibration().ifPresent(used -> err.println("wrote " + model.saveCalibration(used)));
    }
    Precision precision =
        askedForInt16 && !FindingsReport.int16Suffices(findings)
            ? Precision.FLOAT32
            : modelOptions.precision().orElse(null);
    err.println(
        "saved the pick"
            + (precision == null ? "" : ", in " + precision + ",")
            + " as the defaults in "
            + model.saveDefaults(pick.asDefaults(), precision));
  }

  private Comparison createComparison(Pipeline model, Inputs inputs) {
    Comparison comparison =
        Comparison.of(model.denoiser().centered())
            .rules(rules.stream().map(Rule::parse).toList())
            .spacings(spacings.stream().map(Spacing::parse).toList())
            .steps(steps)
            .guidance(guidance)
            .seed(runOptions.seed)
            .threads(runOptions.threads);
    if (quality != null) {
      comparison.quality(quality);
    }
    if (ddpmSteps != null) {
      comparison.qualityOfDdpm(ddpmSteps);
    }
    if (rows != null) {
      comparison.rows(rows);
    }
    if (referenceRule != null) {
      comparison.referenceRule(Rule.parse(referenceRule));
    }
    if (referenceSteps != null) {
      comparison.referenceSteps(referenceSteps);
    }
    // The search holds each class as a column of its own.
    int fitting = Comparison.MAX_VALUES / model.denoiser().signature().width();
    DataSubsample all =
        new DataSubsample(
            model, inputs, data, Math.min(fitting, Comparison.MAX_DATA_ROWS), runOptions.seed);
    DataSubsample complete = all.complete();
    // If most rows have gaps, the others are unlike the table.
    boolean usable = 2 * complete.rows >= all.rows;
    if (complete.rows < all.rows) {
      spec.commandLine()
          .getErr()
          .printf(
              Locale.ROOT,
              "%,d of %,d rows have gaps, so the search %s%n",
              all.rows - complete.rows,
              all.rows,
              usable ? "leaves them out" : "is against a many-step run");
    }
    (usable ? complete : all).inputs.forEach(comparison::input);
    return complete.data != null && usable ? comparison.data(complete.data) : comparison;
  }

  private void reportProgress(long done, long total) {
    if (progress == null) {
      progress = new ProgressReporter(spec.commandLine().getErr(), "row steps", total);
    }
    progress.update(done);
  }
}
