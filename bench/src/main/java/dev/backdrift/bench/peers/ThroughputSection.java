package dev.backdrift.bench.peers;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatNumber;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatPercent;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatRatio;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Whole sampling loops on one core, against every peer and against the hardware's limit. */
final class ThroughputSection {
  private static final int TYPICAL_BATCH = 256;
  private static final String CHART = "img/throughput.png";
  private static final List<String> PEAK_TARGET_MODELS = List.of("table", "digits", "tabddpm-wilt");

  private ThroughputSection() {}

  static void run(BenchmarkContext context, SectionResults results) throws IOException {
    List<Path> directories = context.findModels(BenchmarkContext.NATIVE_MODELS, results);
    List<String> names =
        List.of(
            BackdriftImplementation.NAME,
            OnnxRuntimePeer.NAME,
            PythonPeer.ONNX_RUNTIME,
            PythonPeer.DIFFUSERS);
    results.addTable("Model", names, "Lead over the fastest", "Share of the float32 limit");
    Map<String, SamplingComparison> comparisons = new LinkedHashMap<>();
    Map<String, Double> shares = new LinkedHashMap<>();
    for (Path directory : directories) {
      try (SamplingTask task = new SamplingTask(directory);
          OnnxRuntimePeer java = new OnnxRuntimePeer(task)) {
        List<SamplerImplementation> peers = new ArrayList<>(List.of(java));
        peers.addAll(PythonPeer.all(task, context.python()));
        SamplingComparison comparison =
            SamplingComparison.run(task, peers, TYPICAL_BATCH, context.budget());
        double share = comparison.getFractionOfPeak(task);
        List<String> cells = names.stream().map(name -> formatCell(comparison, name)).toList();
        results.addRow(
            task.name(), cells, formatRatio(comparison.getSpeedup()), formatPercent(share));
        comparisons.put(directory.getFileName().toString(), comparison);
        shares.put(directory.getFileName().toString(), share);
      }
    }
    double gap =
        comparisons.values().stream()
            .mapToDouble(SamplingComparison::maxRelativeError)
            .max()
            .orElseThrow();
    results.addParagraph(
        String.format(
            Locale.ROOT,
            "From the same start and noise, every peer's samples were within %.1e of ours, as a"
                + " share of the largest value.",
            gap));
    SpeedChart.write(comparisons, names, context.reportFile().resolveSibling(CHART));
    results.addParagraph("![Speed of each sampler, relative to the fastest peer](" + CHART + ")");
    checkTargets(comparisons, shares, results);
  }

  private static String formatCell(SamplingComparison comparison, String name) {
    Double seconds = comparison.seconds().values().get(name);
    return seconds == null
        ? ""
        : formatNumber(seconds * 1e6) + " (" + comparison.batches().get(name) + ")";
  }

  private static void checkTargets(
      Map<String, SamplingComparison> comparisons,
      Map<String, Double> shares,
      SectionResults results) {
    Map<String, Double> leads = new LinkedHashMap<>();
    comparisons.forEach((name, comparison) -> leads.put(name, comparison.getSpeedup()));
    results.checkMeanRatio("MLPs against the fastest peer", 2.5, leads);
    shares.forEach((name, share) -> {
      if (PEAK_TARGET_MODELS.contains(name)) {
        checkFractionOfPeak(name, share, results);
      }
    });
  }

  static void checkFractionOfPeak(String model, double share, SectionResults results) {
    results.checkMinFraction("Share of the float32 limit, `" + model + "`", 0.8, share);
  }
}
