package dev.backdrift.cli;

import static dev.backdrift.cli.ReportWriter.digits;
import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static dev.backdrift.sampler.options.SamplingOption.STEPS;

import dev.backdrift.analysis.compare.GammaEstimate;
import dev.backdrift.kernel.Kernel;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.Schedule;
import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.options.SamplingOptions;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

@Command(
    name = "calibrate",
    description =
        "Estimate Gamma for the analytic rules and optimal spacing, into calibration.json.")
final class CalibrateCommand implements Runnable {

  private static final int SHOWN_LEVELS = 11;

  @Spec private CommandSpec spec;
  @Mixin private ModelOptions modelOptions;
  @Mixin private InputOptions inputOptions;
  @Mixin private RunOptions runOptions;

  @Option(
      names = "--data",
      paramLabel = "FILE",
      order = 1,
      description = "Examples in your units. Default: the model's own samples.")
  private @Nullable Path data;

  @Option(
      names = {"-n", "--rows"},
      paramLabel = "ROWS",
      order = 2,
      description = "How many examples, drawn at random from a longer file. Default: 1000.")
  private int rows = 1000;

  @Option(
      names = "--steps",
      paramLabel = "S",
      order = 20,
      description = "Steps for the model's own samples. Default: the config's.")
  private @Nullable Integer steps;

  @Override
  public void run() {
    Kernel.warmUpInBackground();
    try (Pipeline model = modelOptions.load()) {
      if (rows < 2) {
        throw new IllegalArgumentException("-n must be 2 or more, got " + rows);
      }
      boolean known = model.denoiser().closedForm().isPresent();
      if (!known) {
        model.requireWritableCalibration();
      }
      Calibration calibration = estimate(model);
      String outcome =
          known
              ? "a closed-form model needs no file"
              : "wrote " + model.saveCalibration(calibration);
      print(model.denoiser().config().schedule(), calibration);
      String source = data != null ? "rows of " + data : known ? "exact draws" : "own samples";
      long outlierCount = data != null ? 0 : rows - calibration.rows();
      String outliers = outlierCount == 0 ? "" : " (outliers left out: " + outlierCount + ")";
      PrintWriter err = spec.commandLine().getErr();
      err.printf(
          "Gamma from %s %s%s, seed %s; %s%n",
          calibration.rows(), source, outliers, runOptions.seed, outcome);
    }
  }

  private Calibration estimate(Pipeline model) {
    DataSubsample examples =
        new DataSubsample(model, inputOptions.parse(model, data), data, rows, runOptions.seed)
            .complete();
    // The model's own defaults may be coarse, or need the very calibration that is being made.
    String rule = model.denoiser().config().hasRule() ? null : Rule.ddpm().toString();
    Sampler sampler =
        model
            .denoiser()
            .centered()
            .sampler()
            .defaults(SamplingOptions.NONE.with(RULE, rule).with(STEPS, steps))
            .build();
    var estimate = new GammaEstimate(sampler, examples.inputs, runOptions.seed, runOptions.threads);
    long total = examples.data != null ? examples.rows : 2L * rows;
    try (ProgressReporter progress =
        new ProgressReporter(spec.commandLine().getErr(), "passes", total)) {
      progress.update(0);
      return examples.data != null
          ? estimate.fromData(examples.data, progress::update)
          : estimate.fromOwnSamples(rows, progress::update);
    }
  }

  private void print(Schedule schedule, Calibration calibration) {
    double[] gamma = calibration.gamma();
    double[] error = calibration.standardError();
    List<List<String>> table = new ArrayList<>();
    table.add(List.of("level", "abar", "Gamma", "standard error", "(1 - abar) Gamma"));
    IntStream.range(0, SHOWN_LEVELS)
        .map(i -> i * (gamma.length - 1) / (SHOWN_LEVELS - 1))
        .distinct()
        .forEach(level -> {
          double abar = schedule.level(level).alphaBar();
          table.add(
              List.of(
                  schedule.level(level).formatTime(),
                  digits(5, abar),
                  digits(6, gamma[level]),
                  digits(2, error[level]),
                  digits(5, (1 - abar) * gamma[level])));
        });
    PrintWriter out = spec.commandLine().getOut();
    ReportWriter.printTable(out, table);
    out.printf(
        "The data's variance, %s a coordinate, bounds the analytic variances.%n",
        digits(4, calibration.dataVariance()));
  }
}
