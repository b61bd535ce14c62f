package dev.backdrift.bench.peers;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatNumber;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatRatio;

import dev.backdrift.analysis.timing.Trial;
import dev.backdrift.analysis.timing.Workloads;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** Two threads against one, beside two independent ONNX Runtime loops. */
final class ThreadsSection {
  private static final int PEER_BATCH = 256;

  private enum Variant {
    ONE,
    TWO,
    PEER_ONE,
    PEER_TWO
  }

  private ThreadsSection() {}

  static void run(BenchmarkContext context, SectionResults results) {
    List<Path> directories = context.findModels(BenchmarkContext.NATIVE_MODELS, results);
    results.addTable(
        "Model", "One thread", "Two threads", "Gain", "ONNX Runtime: two threads", "Its gain");
    List<Double> speedups = new ArrayList<>();
    for (Path directory : directories) {
      try (SamplingTask task = new SamplingTask(directory);
          OnnxRuntimePeer peer = new OnnxRuntimePeer(task)) {
        Measurements<Variant> seconds =
            context.budget().interleave(createTrials(task, peer, context.budget()));
        double one = seconds.get(Variant.ONE);
        double two = seconds.get(Variant.TWO);
        double peerTwo = seconds.get(Variant.PEER_TWO);
        speedups.add(one / two);
        results.addRow(
            task.name(),
            formatNumber(1 / one),
            formatNumber(1 / two),
            formatRatio(one / two),
            formatNumber(1 / peerTwo),
            formatRatio(seconds.get(Variant.PEER_ONE) / peerTwo));
      }
    }
    double minSpeedup = Collections.min(speedups);
    results.addTargetResult(
        "Two threads against one, worst model",
        "1.9x",
        SectionResults.formatWithMean(minSpeedup, speedups),
        minSpeedup >= 1.9);
  }

  private static Map<Variant, Trial> createTrials(
      SamplingTask task, OnnxRuntimePeer peer, MeasurementBudget budget) {
    int tile = task.sampler.denoiser().preferredRows();
    double rowSeconds =
        budget.measureSeconds(new BackdriftImplementation(task).createTrial(tile).per(tile));
    int rows = (int) Math.max(2 * tile, budget.sliceSeconds() / rowSeconds);
    Runnable first = peer.call(PEER_BATCH);
    Runnable second = peer.call(PEER_BATCH);
    Runnable both =
        () -> {
          CompletableFuture<Void> other = CompletableFuture.runAsync(second);
          first.run();
          other.join();
        };
    Map<Variant, Trial> trials = new LinkedHashMap<>();
    trials.put(Variant.ONE, Workloads.stream(Workloads.request(task.sampler, rows), rows));
    trials.put(
        Variant.TWO,
        Workloads.stream(Workloads.request(task.sampler, 2 * rows).threads(2), 2L * rows));
    trials.put(Variant.PEER_ONE, Trial.of(first).per(PEER_BATCH));
    trials.put(Variant.PEER_TWO, Trial.of(both).per(2 * PEER_BATCH));
    return trials;
  }
}
