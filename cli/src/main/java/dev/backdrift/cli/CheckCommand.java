package dev.backdrift.cli;

import static dev.backdrift.cli.ReportWriter.digits;

import dev.backdrift.analysis.timing.MeasurementFormatter;
import dev.backdrift.cli.bench.OperationTime;
import dev.backdrift.nativescore.report.Int16Report;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.job.PlanFormatter;
import dev.backdrift.pipeline.report.ForwardPassCheck;
import dev.backdrift.pipeline.report.PhaseTimes;
import dev.backdrift.pipeline.report.SamplingRunCheck;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.Plan;
import dev.backdrift.sampler.SchedulerConfig;
import dev.backdrift.sampler.data.Categorical;
import dev.backdrift.sampler.model.Signature;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

@Command(
    name = "check",
    description =
        "Show a model's engine and inputs, and test it against its probe and its saved run.")
final class CheckCommand implements Runnable {
  @Spec private CommandSpec spec;
  @Mixin private ModelOptions modelOptions;

  /** The failed tests' messages, the most specific first. */
  private final List<String> failures = new ArrayList<>();

  @Override
  public void run() {
    try (Pipeline model = modelOptions.loadUnverified()) {
      Denoiser denoiser = model.denoiser();
      Signature signature = denoiser.signature();
      SchedulerConfig config = denoiser.config();
      printField("model", model.name());
      printField("sha256", model.modelHash());
      printField("engine", model.engine() + ", because " + model.engineReason());
      model.int16().ifPresent(this::report);
      printField(
          "sample",
          model.layout().shape()
              + denoiser.categorical().map(CheckCommand::describe).orElse("")
              + (signature.varianceHead() ? ", with a learned variance" : "")
              + (denoiser.sampleScaling().isPresent() ? ", scaled to your units" : ""));
      for (Signature.Condition condition : signature.conditions()) {
        printField("input", condition.name() + ": " + InputOptions.describe(model, condition));
      }
      String prediction = config.prediction().name().toLowerCase(Locale.ROOT) + " prediction";
      printField(
          "schedule", config.schedule() + ", " + prediction + (config.clips() ? ", clipped" : ""));
      denoiser
          .sampleLimit()
          .ifPresent(
              limit -> printField("limit", digits(3, limit) + "; a row beyond it is drawn again"));
      describeDefaultPlan(model);

      String noProbe = "none, so agreement with the training framework is untested";
      model.checkForwardPass().ifPresentOrElse(this::report, () -> printField("probe", noProbe));
      // The other tests mean nothing on other weights.
      throwFirstFailure();
      denoiser
          .findPredictionTypeWarning()
          .ifPresent(problem -> reportPredictionType(model, problem));
      String noRun = "none, so the schedule, the time input and the prediction type are untested";
      model.checkSamplingRun().ifPresentOrElse(this::report, () -> printField("run", noRun));
      throwFirstFailure();
      if (ConsoleLog.isVerbose()) {
        if (!signature.conditions().isEmpty()) {
          model.measurePhaseTimes().ifPresent(times -> reportConditionTime(times, model.engine()));
        }
        OperationTime.print(OperationTime.of(model, 1), 1, spec.commandLine().getOut());
      }
    }
  }

  private static String describe(Categorical code) {
    String kind = code.kind() == Categorical.Kind.ONE_HOT ? "one-hot" : "multinomial";
    return ", " + code.columns().size() + " of them " + kind;
  }

  private void report(Int16Report int16) {
    printField(
        "precision",
        String.format(
            Locale.ROOT,
            "int16 in %d %s%s; a trial's samples moved from float32's by %s%% of their spread",
            int16.layers(),
            int16.layers() == 1 ? "layer" : "layers",
            int16.heldBack() == 0 ? "" : ", and " + int16.heldBack() + " more need float32",
            digits(2, 100 * int16.error())));
  }

  private void throwFirstFailure() {
    if (!failures.isEmpty()) {
      throw new IllegalStateException(failures.getFirst());
    }
  }

  private void reportPredictionType(Pipeline model, String problem) {
    String finding =
        "at the top level, the output does not follow the state as the prediction type requires: "
            + problem;
    Optional<String> error = model.denoiser().findPredictionTypeError();
    error.ifPresent(failures::add);
    if (error.isPresent()) {
      printField("type", "DISAGREES: " + finding);
    } else {
      printField(
          "WARNING",
          finding
              + ". No other type passes either, so the network may be untrained, be given the wrong"
              + " time input, or have categorical columns that backdrift.json does not declare");
    }
  }

  private void report(SamplingRunCheck run) {
    printField(
        "run",
        String.format(
            Locale.ROOT,
            "%s on %d rows under %s: largest difference %.2g of a column's size (allowed: %.2g)",
            run.agrees() ? "agrees" : "DISAGREES",
            run.rows(),
            PlanFormatter.format(run.plan())
                + (run.keptEpsilon() ? ", --no-recompute-epsilon" : ""),
            run.difference(),
            run.tolerance()));
    if (!run.agrees()) {
      failures.add(
          "sampling does not give the result in run.safetensors. Hold your own sampler against the"
              + " schedule, prediction_type and clip_sample in scheduler_config.json, and against"
              + " process, defaults, timestep and scaling in backdrift.json");
    }
  }

  private void describeDefaultPlan(Pipeline model) {
    try {
      Plan plan = model.sampler().plan();
      printField("default", PlanFormatter.format(plan));
      plan.notes().forEach(note -> printField("note", note));
    } catch (IllegalArgumentException e) {
      // The model itself may be sound, and usable under another rule.
      printField("default", "none: " + e.getMessage());
    }
  }

  private void report(ForwardPassCheck probe) {
    if (probe.rows() == 0) {
      printField(
          "probe",
          "untested, since a library takes one timestep for all tokens, and no row has that");
      return;
    }
    printField(
        "probe",
        String.format(
            Locale.ROOT,
            "%s on %d rows: largest difference %.2g for outputs up to %.3g (allowed: %.2g)",
            probe.agrees() ? "agrees" : "DISAGREES",
            probe.rows(),
            probe.difference(),
            probe.scale(),
            probe.tolerance() * probe.scale()));
    probe.failure().ifPresent(failures::add);
  }

  private void reportConditionTime(PhaseTimes times, String engine) {
    String step = MeasurementFormatter.formatDuration(times.stepSeconds());
    printField(
        "time",
        engine.equals("onnxruntime")
            ? step + " a row at each step, which includes the conditions' phase on this engine"
            : MeasurementFormatter.formatDuration(times.conditionSeconds())
                + " a row in the conditions' phase, then "
                + step
                + " at each step");
  }

  private void printField(String label, String text) {
    spec.commandLine().getOut().printf("%-9s %s%n", label, text);
  }
}
