package dev.backdrift.bench.peers;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatDuration;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatPercent;

import dev.backdrift.analysis.timing.Trial;
import dev.backdrift.analysis.timing.Workloads;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.job.Inputs;
import dev.backdrift.pipeline.job.Job;
import dev.backdrift.sampler.Request;
import dev.backdrift.sampler.Sampler;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * The cost of writing samples. It is below the variance of a long run, so it is measured in runs of
 * one step, with and without a file, and then set against a run of 100 steps.
 */
final class WritingSection {
  private static final int LABEL = 1;
  private static final String WITHOUT_FILE = "one step";
  private static final String LONG_RUN = "100 steps";
  private static final int LONG_RUN_ROWS = 1024;

  private WritingSection() {}

  static void run(BenchmarkContext context, SectionResults results) {
    int rows = context.budget().quick() ? 50_000 : 200_000;
    Measurements<String> seconds;
    try (Pipeline table = Pipeline.load(BenchmarkContext.EXAMPLES.resolve("table"))) {
      Map<String, Trial> trials = new LinkedHashMap<>();
      trials.put(WITHOUT_FILE, Workloads.stream(createRequest(table, 1), rows));
      trials.put(LONG_RUN, Workloads.stream(createRequest(table, 100), LONG_RUN_ROWS));
      trials.put("npy", createJobTrial(context, table, LABEL, "npy", rows));
      trials.put("csv", createJobTrial(context, table, LABEL, "csv", rows));
      seconds = context.budget().interleave(trials);
    }
    results.addTable("Format", "Writing a row of `table`", "Share of a 100-step run");
    checkTarget(seconds, "npy", 0.02, results);
    checkTarget(seconds, "csv", 0.10, results);
  }

  private static Request createRequest(Pipeline table, int steps) {
    return table.sampler().steps(steps).build().request().input("label", LABEL);
  }

  /** Returns the trial of a one-step job on one thread, in seconds for each row. */
  static Trial createJobTrial(
      BenchmarkContext context, Pipeline model, int label, String format, int rows) {
    Sampler sampler = model.sampler().steps(1).build();
    Inputs inputs = new Inputs().value("label", (float) label);
    Path output = context.tempDirectory().resolve("rows." + format);
    return Trial.of(
            () -> new Job(model, sampler).inputs(inputs).rows(rows).threads(1).writeTo(output))
        .per(rows);
  }

  private static void checkTarget(
      Measurements<String> seconds, String format, double maxShare, SectionResults results) {
    double cost = seconds.get(format) - seconds.get(WITHOUT_FILE);
    double share = cost / seconds.get(LONG_RUN);
    results.addRow("`." + format + "`", formatDuration(cost), formatPercent(share));
    results.checkFractionBelow(
        "Writing `." + format + "`, share of a 100-step `table` run", maxShare, share);
  }
}
