package dev.backdrift.bench.peers;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatNumber;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatPercent;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatRatio;

import dev.backdrift.bench.peers.ModelCallComparison.Backend;
import dev.backdrift.pipeline.Precision;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.ToDoubleFunction;

/** Throughput where the network is all of the cost, in float32 and in reduced precision. */
final class NetworksSection {
  private static final List<String> PEAK_TARGET_MODELS = List.of("chunk-transformer", "dit-s");
  private static final List<String> WIDE_MLPS = List.of("table", "digits", "tabddpm-wilt");
  private static final Map<String, String> PLAIN_AVX2 =
      Map.of("backdrift.native.tier", "avx2", "backdrift.native.vnni", "false");

  private final List<ModelCallComparison> comparisons = new ArrayList<>();

  private NetworksSection(
      List<Path> directories, BenchmarkContext context, SectionResults results) {
    for (Path directory : directories) {
      try (PrecisionPair ours = PrecisionPair.load(directory)) {
        comparisons.add(ModelCallComparison.run(ours, context));
        System.err.println(comparisons.getLast());
      }
    }
    addFloat32Table(results);
    addReducedPrecisionTable(results);
  }

  static void runShaped(BenchmarkContext context, SectionResults results) {
    List<Path> directories = context.findModels(BenchmarkContext.SHAPED_MODELS, results);
    var section = new NetworksSection(directories, context, results);

    String what = "Shaped networks against the fastest float32 peer";
    results.checkMeanRatio(what, 2, section.getSpeedups(Backend.FLOAT32));
    results.checkMinRatio(what, 1.1, section.getSpeedups(Backend.FLOAT32));
    var fractions =
        new Measurements<>(section.mapComparisons(ModelCallComparison::getFractionOfPeak));
    for (String name : PEAK_TARGET_MODELS) {
      ThroughputSection.checkFractionOfPeak(name, fractions.get(name), results);
    }
    what = "Shaped networks in int16 against the fastest float32 peer";
    results.checkMeanRatio(what, 3.2, section.getSpeedups(Backend.INT16));
    results.checkMinRatio(what, 2, section.getSpeedups(Backend.INT16));
    section.checkAgainstBfloat16("Shaped networks", results);
  }

  static void runDense(BenchmarkContext context, SectionResults results) throws IOException {
    List<Path> directories = new ArrayList<>(context.findModels(WIDE_MLPS, results));
    Path large = ShapeTimings.writeNetwork(context, ShapeTimings.LARGE);
    directories.add(Files.move(large, large.resolveSibling("1024-wide")));
    var section = new NetworksSection(directories, context, results);

    String what = "Wide MLPs in int16 against the fastest float32 peer";
    results.checkMinRatio(what, 2, section.getSpeedups(Backend.INT16));
    section.checkAgainstBfloat16("Wide MLPs", results);
    measureOnPlainAvx2(directories, context.budget(), results);
  }

  private static void measureOnPlainAvx2(
      List<Path> directories, MeasurementBudget budget, SectionResults results) {
    results.addTable("Held to AVX2, without VNNI", "float32", "int16", "Gain");
    Map<String, Double> gains = new LinkedHashMap<>();
    PLAIN_AVX2.forEach(System::setProperty);
    try {
      for (Path directory : directories) {
        try (PrecisionPair ours = PrecisionPair.load(directory)) {
          Measurements<Precision> seconds =
              budget.interleave(
                  Map.of(
                      Precision.FLOAT32, ours.createBatchTrial(Precision.FLOAT32),
                      Precision.INT16, ours.createBatchTrial(Precision.INT16)));
          double wide = seconds.get(Precision.FLOAT32);
          double narrow = seconds.get(Precision.INT16);
          gains.put(ours.name(), wide / narrow);
          results.addRow(
              "`" + ours.name() + "`",
              formatNumber(wide * 1e6),
              formatNumber(narrow * 1e6),
              formatRatio(wide / narrow));
        }
      }
    } finally {
      PLAIN_AVX2.keySet().forEach(System::clearProperty);
    }
    results.checkMeanRatio("Wide MLPs on AVX2, int16 against our float32", 1.6, gains);
  }

  private void addFloat32Table(SectionResults results) {
    results.addTable(
        "float32",
        BackdriftImplementation.NAME,
        OnnxRuntimePeer.NAME,
        PythonPeer.ONNX_RUNTIME,
        "PyTorch",
        "PyTorch, compiled",
        "Lead over the fastest",
        "Share of the float32 limit");
    for (ModelCallComparison comparison : comparisons) {
      results.addRow(
          name(comparison),
          formatMicroseconds(comparison, Backend.FLOAT32),
          Backend.FLOAT32_PEERS.stream().map(peer -> formatMicroseconds(comparison, peer)).toList(),
          formatRatio(comparison.getSpeedup(Backend.FLOAT32)),
          formatPercent(comparison.getFractionOfPeak()));
    }
  }

  private void addReducedPrecisionTable(SectionResults results) {
    results.addTable(
        "Reduced precision",
        "Backdrift, int16",
        "Error",
        "PyTorch, bfloat16",
        "Error",
        "ONNX Runtime, dynamic int8",
        "Error",
        "int16's lead over the fastest float32 peer");
    for (ModelCallComparison comparison : comparisons) {
      List<Object> cells = new ArrayList<>(List.of(name(comparison)));
      for (Backend backend : List.of(Backend.INT16, Backend.BFLOAT16, Backend.INT8)) {
        Double error = comparison.errors().get(backend);
        cells.add(formatMicroseconds(comparison, backend));
        cells.add(error == null ? "" : String.format(Locale.ROOT, "%.1e", error));
      }
      cells.add(formatRatio(comparison.getSpeedup(Backend.INT16)));
      results.addRow(cells.toArray());
    }
  }

  private void checkAgainstBfloat16(String what, SectionResults results) {
    Map<String, Double> speeds = new LinkedHashMap<>();
    Map<String, Double> errors = new LinkedHashMap<>();
    for (ModelCallComparison comparison : comparisons) {
      if (comparison.isMeasured(Backend.BFLOAT16)) {
        var error = new Measurements<>(comparison.errors());
        speeds.put(
            comparison.name(), comparison.seconds().getRatio(Backend.BFLOAT16, Backend.INT16));
        errors.put(comparison.name(), error.getRatio(Backend.BFLOAT16, Backend.INT16));
      }
    }
    results.checkMinRatio(what + " in int16 against PyTorch in bfloat16", 1, speeds);
    results.checkMinRatio(what + ", bfloat16's error over int16's", 10, errors);
  }

  private Map<String, Double> getSpeedups(Backend backend) {
    return mapComparisons(comparison -> comparison.getSpeedup(backend));
  }

  private Map<String, Double> mapComparisons(ToDoubleFunction<ModelCallComparison> figure) {
    Map<String, Double> figures = new LinkedHashMap<>();
    comparisons.forEach(
        comparison -> figures.put(comparison.name(), figure.applyAsDouble(comparison)));
    return figures;
  }

  private static String name(ModelCallComparison comparison) {
    return "`" + comparison.name() + "`";
  }

  private static String formatMicroseconds(ModelCallComparison comparison, Backend backend) {
    return comparison.isMeasured(backend)
        ? formatNumber(comparison.seconds().get(backend) * 1e6)
        : "";
  }
}
