package dev.backdrift.cli;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatDuration;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatNumber;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatPercent;

import dev.backdrift.analysis.timing.MachineInfo;
import dev.backdrift.cli.bench.BenchmarkModel;
import dev.backdrift.cli.bench.BenchmarkReport;
import dev.backdrift.cli.bench.OperationTime;
import dev.backdrift.cli.bench.SyntheticNetwork;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.options.SamplingOption;
import dev.backdrift.sampler.options.SamplingOptions;
import java.io.PrintWriter;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;
import tools.jackson.jr.ob.JSON;

/** The {@code bench} command. */
@Command(
    name = "bench",
    description = "Measure this CPU's kernel rate, throughput and latency, at 20 steps by default.")
final class BenchCommand implements Runnable {
  private static final int STEPS = 20;

  @Spec private CommandSpec spec;

  @Parameters(
      arity = "0..1",
      paramLabel = "MODEL",
      description = "A model directory or a closed-form model. Default: an untrained network.")
  private @Nullable String model;

  @Option(names = "--json", order = 1, description = "Print JSON, with times in seconds.")
  private boolean json;

  @Option(names = "--quick", order = 2, description = "Measure for a tenth of the time.")
  private boolean quick;

  @Mixin private PlanOptions planOptions;
  @Mixin private EngineOptions engineOptions;

  @Override
  public void run() {
    BenchmarkReport report =
        BenchmarkReport.measure(this::loadModel, this::createSampler, quick ? 0.02 : 0.2);
    PrintWriter out = spec.commandLine().getOut();
    if (json) {
      out.println(JSON.std.with(JSON.Feature.PRETTY_PRINT_OUTPUT).asString(report));
    } else {
      printConfiguration(report, out);
      printTables(report, out);
      OperationTime.print(report.operations(), report.operationRows(), out);
    }
  }

  private BenchmarkModel loadModel() {
    if (model != null) {
      return BenchmarkModel.of(engineOptions.load(model));
    }
    if (Stream.of("--engine", "--precision", "--library", "--schedule")
        .anyMatch(spec.commandLine().getParseResult()::hasMatchedOption)) {
      throw new IllegalArgumentException(
          "--engine, --precision, --library and --schedule need a MODEL");
    }
    return SyntheticNetwork.create();
  }

  private Sampler createSampler(BenchmarkModel benchmarkModel) {
    int trained = benchmarkModel.model().denoiser().config().schedule().size();
    SamplingOptions requested = planOptions.toOptions();
    String rule =
        benchmarkModel.model().denoiser().defaults().with(requested).get(SamplingOption.RULE);
    // A tuned plan has its own step count.
    Integer stepCount = Rule.tuned().toString().equals(rule) ? null : Math.min(STEPS, trained);
    SamplingOptions options =
        SamplingOptions.NONE.with(SamplingOption.STEPS, stepCount).with(requested);
    return benchmarkModel.model().sampler().options(options).build();
  }

  private static void printConfiguration(BenchmarkReport report, PrintWriter out) {
    MachineInfo machine = report.machine();
    out.printf("cpu         %s, %s cores%n", machine.cpu(), machine.cores());
    out.printf("jvm         %s%n", machine.jvm());
    out.printf(
        "FMA peak    %s GFLOP/s on one core, with %s%n",
        formatNumber(machine.peakGigaflops()), machine.instructionSet());
    out.printf(
        "kernel      %s a value for the stochastic step (%s)%n",
        formatDuration(report.kernelSecondsPerValue()), machine.kernel());
    out.printf(
        "model       %s, on engine %s in %s%n",
        report.model(), report.engine(), report.precision());
    out.printf("plan        %s steps of %s%n", report.steps(), report.rule());
    out.printf(
        "cold start  %s to load, %s for the first row%n",
        formatDuration(report.loadSeconds()), formatDuration(report.firstCallSeconds()));
  }

  private static void printTables(BenchmarkReport report, PrintWriter out) {
    String rates = "%7s %9s %14s %14s%n";
    out.println();
    out.printf(rates, "batch", "threads", "rows a second", "of FMA peak");
    for (BenchmarkReport.Throughput rate : report.throughput()) {
      Double share = rate.shareOfPeak();
      out.printf(
          rates,
          rate.batch(),
          rate.threads(),
          formatNumber(rate.rowsPerSecond()),
          share == null ? "-" : formatPercent(share));
    }
    String latencies = "%7s %9s %9s %9s %9s %13s%n";
    out.println();
    out.printf(latencies, "rows", "calls", "median", "p90", "p99", "bytes a call");
    report
        .latency()
        .forEach((rows, latency) ->
            out.printf(
                latencies,
                rows,
                latency.calls(),
                formatDuration(latency.medianSeconds()),
                formatDuration(latency.p90Seconds()),
                formatDuration(latency.p99Seconds()),
                formatNumber(latency.bytesPerCall())));
  }
}
