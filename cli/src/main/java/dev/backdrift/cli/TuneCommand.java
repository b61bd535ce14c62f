package dev.backdrift.cli;

import static dev.backdrift.sampler.options.SamplingOption.GUIDANCE;
import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static dev.backdrift.sampler.options.SamplingOption.STEPS;
import static java.util.Objects.requireNonNull;

import dev.backdrift.analysis.compare.Comparison;
import dev.backdrift.analysis.tune.Tuner;
import dev.backdrift.analysis.tune.TuningResult;
import dev.backdrift.analysis.tune.Validation;
import dev.backdrift.kernel.Kernel;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.Precision;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.options.SamplingOptions;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

@Command(
    name = "tune",
    description = "Fit a plan to the model, for fewer model calls, and save it.")
final class TuneCommand implements Runnable {
  @Spec private CommandSpec spec;
  @Mixin private ModelOptions modelOptions;
  @Mixin private InputOptions inputOptions;
  @Mixin private RunOptions runOptions;

  @Option(
      names = "--quality",
      paramLabel = "DISTANCE",
      order = 1,
      description = "Find the fewest calls that reach this distance. Default: 0.05.")
  private @Nullable Double quality;

  @Option(
      names = "--calls",
      paramLabel = "N",
      order = 2,
      description = "Or find the best plan of N model calls. A guided step is two.")
  private @Nullable Integer calls;

  @Option(
      names = {"-n", "--rows"},
      paramLabel = "ROWS",
      order = 3,
      description =
          "Samples in each run. Default: 4000, or 400 for each condition if that is more.")
  private @Nullable Long rows;

  @Option(
      names = "--time-limit",
      paramLabel = "SECONDS",
      order = 4,
      description = "Stop after this long, with the best plan that was validated.")
  private @Nullable Long timeLimit;

  @Option(
      names = "--data",
      paramLabel = "FILE",
      order = 12,
      description = "Take the inputs from the columns of these rows.")
  private @Nullable Path data;

  @Option(
      names = "--reference-steps",
      paramLabel = "S",
      order = 14,
      description =
          "The steps of the many-step run that plans must match. Default: as for compare.")
  private @Nullable Integer referenceSteps;

  @Option(
      names = "--guidance",
      paramLabel = "W",
      order = 23,
      description = "Tune for this guidance. The plan is refused with any other.")
  private double guidance = 1;

  @Option(names = "--json", order = 30, description = "Print JSON instead of the table.")
  private boolean json;

  private @Nullable ProgressReporter progress;
  private String progressPhase = "";

  @Override
  public void run() {
    if (quality != null && calls != null) {
      throw new IllegalArgumentException("give --quality or --calls, not both");
    }
    Kernel.warmUpInBackground();
    try (Pipeline loaded = modelOptions.load();
        Pipeline other = CompareCommand.inOtherPrecision(loaded)) {
      boolean isInt16 = loaded.precision() == Precision.INT16;
      Pipeline model = isInt16 ? requireNonNull(other) : loaded;
      Pipeline int16 = isInt16 ? loaded : other;
      boolean saves = model.denoiser().closedForm().isEmpty();
      if (saves) {
        model.requireWritableTunedPlans();
        CompareCommand.requireModelDirectory(model);
      }
      TuningResult result;
      try {
        result = createTuner(model, int16).listener(this::showProgress).run();
      } finally {
        if (progress != null) {
          progress.close();
        }
      }
      var report = new TuningReport(model, runOptions.seed, result);
      if (json) {
        ReportWriter.printJson(spec.commandLine().getOut(), report.toDocument());
      } else {
        report.print(spec.commandLine().getOut());
      }
      Validation plan =
          result
              .selected()
              .orElseThrow(
                  () -> new IllegalStateException("no plan was validated, so nothing was saved"));
      if (saves) {
        save(model, result, plan, report, isInt16);
      }
    }
  }

  private Tuner createTuner(Pipeline model, @Nullable Pipeline int16) {
    Comparison comparison =
        Comparison.of(model.denoiser().centered())
            .guidance(guidance)
            .seed(runOptions.seed)
            .threads(runOptions.threads);
    if (quality != null) {
      comparison.quality(quality);
    }
    if (rows != null) {
      comparison.rows(rows);
    }
    if (referenceSteps != null) {
      comparison.referenceSteps(referenceSteps);
    }
    if (int16 != null) {
      comparison.rival(int16.denoiser().centered());
    }
    new DataSubsample(
            model, inputOptions.parse(model, data), data, Comparison.MAX_DATA_ROWS, runOptions.seed)
        .inputs.forEach(comparison::input);
    Tuner tuner = Tuner.of(comparison);
    if (calls != null) {
      tuner.calls(calls);
    }
    return timeLimit == null ? tuner : tuner.timeLimit(Duration.ofSeconds(timeLimit));
  }

  private void save(
      Pipeline model, TuningResult result, Validation plan, TuningReport report, boolean isInt16) {
    PrintWriter err = spec.commandLine().getErr();
    if (Rule.parse(plan.options().get(RULE, "")).needsCalibration()) {
      result.calibration().ifPresent(used -> err.println("wrote " + model.saveCalibration(used)));
    }
    err.println(
        "wrote "
            + model.saveTunedPlan(
                plan.options(), plan.isAccepted(), report.toValidationRecord(plan)));
    if (!plan.isAccepted() || guidance != 1) {
      err.println(
          "the defaults are unchanged; sample with --rule tuned --steps "
              + plan.options().countSteps()
              + (guidance == 1 ? "" : " --guidance " + guidance));
      return;
    }
    SamplingOptions defaults =
        plan.isFitted()
            ? SamplingOptions.NONE
                .with(RULE, plan.options().get(RULE))
                .with(STEPS, plan.options().countSteps())
            : plan.options().with(GUIDANCE, null);
    Precision precision =
        isInt16 && result.rival().filter(Validation::isAccepted).isEmpty()
            ? Precision.FLOAT32
            : modelOptions.precision().orElse(null);
    err.println(
        "saved the plan"
            + (precision == null ? "" : ", in " + precision + ",")
            + " as the defaults in "
            + model.saveDefaults(defaults, precision));
  }

  private void showProgress(String phase, long done, long total) {
    if (progress == null || done == 0 || !phase.equals(progressPhase)) {
      if (progress != null) {
        progress.close();
      }
      progress =
          new ProgressReporter(spec.commandLine().getErr(), "row calls (" + phase + ")", total);
      progressPhase = phase;
    }
    progress.update(done);
  }
}
