package dev.backdrift.bench.peers;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatCount;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatDuration;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatNumber;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatPercent;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatRatio;

import dev.backdrift.analysis.timing.Trial;
import dev.backdrift.analysis.timing.Workloads;
import dev.backdrift.sampler.Sampler;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** Networks and row counts that nothing was tuned for. */
final class ShapeTimings {
  /** The state's width, then the hidden layers'. */
  static final List<Integer> NARROW = List.of(3, 17, 17);

  static final List<Integer> ODD = List.of(37, 101, 333, 101);
  static final List<Integer> LARGE = List.of(64, 1024, 1024, 1024, 1024, 1024);
  private static final List<Integer> WIDE_STATE = List.of(4099, 65);

  private static final int STEPS_FOR_MANY_ROWS = 5;

  private ShapeTimings() {}

  /** Writes the model directory of an untrained network. */
  static Path writeNetwork(BenchmarkContext context, List<Integer> widths) {
    Path directory = context.tempDirectory().resolve("network-" + widths.getFirst());
    context
        .python()
        .call(
            Object.class, "write_random", Map.of("folder", directory.toString(), "widths", widths));
    return directory;
  }

  static void run(BenchmarkContext context, SectionResults results) {
    results.addTable(
        "Untrained SiLU network: state, hidden widths",
        "A row and step",
        "Share of the float32 limit",
        "Lead over ONNX Runtime",
        "One row: a step",
        "Lead");
    for (List<Integer> widths : List.of(NARROW, ODD, WIDE_STATE, LARGE)) {
      try (SamplingTask task = new SamplingTask(writeNetwork(context, widths));
          OnnxRuntimePeer peer = new OnnxRuntimePeer(task)) {
        SamplingComparison comparison =
            SamplingComparison.run(
                task, List.of(peer), task.multiplyAdds() > 500_000 ? 32 : 256, context.budget());
        Map<String, Trial> trials =
            Map.of(
                "ours",
                new BackdriftImplementation(task).createTrial(1),
                "peer",
                peer.createTrial(1));
        var oneRow =
            new Measurements<>(Trial.interleave(trials, 2, context.budget().sliceSeconds()));
        results.addRow(
            widths.toString(),
            formatDuration(comparison.getBackdriftSeconds()),
            formatPercent(comparison.getFractionOfPeak(task)),
            formatRatio(comparison.getSpeedup()),
            formatDuration(oneRow.get("ours") / SamplingTask.STEPS),
            formatRatio(oneRow.getRatio("peer", "ours")));
      }
    }
    measureRowCounts(context, results);
  }

  private static void measureRowCounts(BenchmarkContext context, SectionResults results) {
    results.addTable(
        "Rows in one request: " + NARROW + ", " + STEPS_FOR_MANY_ROWS + " steps",
        "Time",
        "Rows a second");
    try (SamplingTask task = new SamplingTask(writeNetwork(context, NARROW))) {
      Sampler sampler = task.createBuilder().steps(STEPS_FOR_MANY_ROWS).build();
      long maxRows = context.budget().quick() ? 100_000 : 10_000_000;
      for (long rows = 1; rows <= maxRows; rows *= 10) {
        double seconds = context.budget().measureSeconds(Workloads.stream(sampler.request(), rows));
        results.addRow(
            formatCount(rows), formatDuration(seconds * (double) rows), formatNumber(1 / seconds));
      }
    }
  }
}
