package dev.backdrift.bench.peers;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatDuration;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatNumber;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatRatio;

import dev.backdrift.analysis.timing.Latency;
import dev.backdrift.analysis.timing.Workloads;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Single calls with new conditions, against ONNX Runtime from Java. */
final class LatencySection {
  private static final int[] ROWS = {1, 8, 50};

  private final Map<String, Double> speedups = new LinkedHashMap<>();
  private final List<Double> tails = new ArrayList<>();
  private double maxBytes;

  private LatencySection() {}

  static void run(BenchmarkContext context, SectionResults results) {
    List<Path> directories = context.findModels(BenchmarkContext.NATIVE_MODELS, results);
    results.addTable(
        "Model",
        "Rows",
        "Median",
        "p99",
        "Bytes a call",
        "ONNX Runtime: median",
        "p99",
        "Bytes a call",
        "Lead");
    LatencySection section = new LatencySection();
    for (Path directory : directories) {
      try (SamplingTask task = new SamplingTask(directory);
          OnnxRuntimePeer peer = new OnnxRuntimePeer(task)) {
        SamplingComparison.requireAgreement(task, new BackdriftImplementation(task), List.of(peer));
        task.sampler.warmUp();
        for (int rows : ROWS) {
          section.measure(task, peer, rows, context.budget(), results);
        }
      }
    }
    section.checkTargets(results);
  }

  private void measure(
      SamplingTask task,
      OnnxRuntimePeer peer,
      int rows,
      MeasurementBudget budget,
      SectionResults results) {
    Runnable call = Workloads.call(task.sampler, rows);
    Map<String, Runnable> calls = new LinkedHashMap<>();
    calls.put(BackdriftImplementation.NAME, call);
    calls.put(peer.name(), peer.call(rows));
    if (rows == 1) {
      calls.put("baseline", BaselineWorkload.asLongAs(call));
    }
    List<Latency> latencies =
        List.copyOf(Latency.interleave(calls, budget.rounds(), budget.sliceSeconds()).values());
    Latency ours = latencies.get(0);
    Latency theirs = latencies.get(1);
    double speedup = theirs.medianSeconds() / ours.medianSeconds();
    results.addRow(task.name(), rows, formatCells(ours), formatCells(theirs), formatRatio(speedup));
    if (rows == 1) {
      speedups.put(task.name(), speedup);
      tails.add(BaselineWorkload.tail(ours) / BaselineWorkload.tail(latencies.getLast()));
      maxBytes = Math.max(maxBytes, ours.bytesPerCall());
    }
  }

  private static List<String> formatCells(Latency latency) {
    return List.of(
        formatDuration(latency.medianSeconds()),
        formatDuration(latency.p99Seconds()),
        formatNumber(latency.bytesPerCall()));
  }

  private void checkTargets(SectionResults results) {
    results.checkMeanRatio("One row of an MLP against ONNX Runtime from Java", 4, speedups);
    double minSpeedup = Collections.min(speedups.values());
    results.checkRatio("One row of an MLP, the smallest lead", 2, minSpeedup, "");
    BaselineWorkload.checkTails("One row back to back", tails, results);
    results.addTargetResult(
        "One row, bytes allocated a call", "0", formatNumber(maxBytes), maxBytes == 0);
  }
}
