package dev.backdrift.bench.peers;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatDuration;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatRatio;

import dev.backdrift.analysis.timing.Trial;
import dev.backdrift.pipeline.Precision;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/** One row of each shaped network, on one thread and on two, against ONNX Runtime from Java. */
final class OneRowSection {
  /** ONNX Runtime's second thread spins on after a call, so none of ours follows it. */
  private enum Variant {
    FLOAT32,
    INT16,
    FLOAT32_TWO,
    INT16_TWO,
    PEER_TWO,
    PEER
  }

  private final Map<String, Measurements<Variant>> models = new LinkedHashMap<>();

  private OneRowSection() {}

  static void run(BenchmarkContext context, SectionResults results) {
    OneRowSection section = new OneRowSection();
    for (Path directory : context.findModels(BenchmarkContext.SHAPED_MODELS, results)) {
      section.measure(directory, context.budget());
    }
    section.addTable("One thread", Variant.FLOAT32, Variant.INT16, Variant.PEER, results);
    section.addTable(
        "Two threads", Variant.FLOAT32_TWO, Variant.INT16_TWO, Variant.PEER_TWO, results);
    section.checkTargets(results);
  }

  private void measure(Path directory, MeasurementBudget budget) {
    try (PrecisionPair ours = PrecisionPair.load(directory);
        OnnxRuntimeCalls one = new OnnxRuntimeCalls(directory, ours.signature(), 1);
        OnnxRuntimeCalls two = new OnnxRuntimeCalls(directory, ours.signature(), 2)) {
      Map<Variant, Trial> trials = new EnumMap<>(Variant.class);
      trials.put(Variant.FLOAT32, Trial.of(ours.createSingleRowCall(Precision.FLOAT32, 1)));
      trials.put(Variant.INT16, Trial.of(ours.createSingleRowCall(Precision.INT16, 1)));
      trials.put(Variant.FLOAT32_TWO, Trial.of(ours.createSingleRowCall(Precision.FLOAT32, 2)));
      trials.put(Variant.INT16_TWO, Trial.of(ours.createSingleRowCall(Precision.INT16, 2)));
      trials.put(Variant.PEER_TWO, Trial.of(two.createSyntheticCall(1, PrecisionPair.STEPS)));
      trials.put(Variant.PEER, Trial.of(one.createSyntheticCall(1, PrecisionPair.STEPS)));
      models.put(ours.name(), budget.interleave(trials));
    }
  }

  private void addTable(
      String heading, Variant float32, Variant int16, Variant peer, SectionResults results) {
    results.addTable(heading, "ONNX Runtime", "float32", "Lead", "int16", "Lead");
    models.forEach((name, seconds) -> {
      double peerSeconds = seconds.get(peer);
      List<Object> cells = new ArrayList<>(List.of("`" + name + "`", formatDuration(peerSeconds)));
      for (Variant run : List.of(float32, int16)) {
        double ours = seconds.get(run);
        cells.addAll(List.of(formatDuration(ours), formatRatio(peerSeconds / ours)));
      }
      results.addRow(cells.toArray());
    });
  }

  private void checkTargets(SectionResults results) {
    String chunks = "One row of `chunk-*` against ONNX Runtime from Java";
    Map<String, Double> speedups =
        computeRatios(Variant.PEER, Variant.FLOAT32, name -> name.startsWith("chunk-"));
    results.checkMeanRatio(chunks, 2.5, speedups);
    results.checkMinRatio(chunks, 2, speedups);
    var int16Speedups = new Measurements<>(computeRatios(Variant.PEER, Variant.INT16, _ -> true));
    results.checkRatio(
        "One row of `chunk-unet` in int16, against the same",
        4.5,
        int16Speedups.get("chunk-unet"),
        "");
    computeRatios(Variant.FLOAT32, Variant.FLOAT32_TWO, List.of("dit-s", "cifar-unet")::contains)
        .forEach((name, speedup) ->
            results.checkRatio(
                "One row of `" + name + "`, two threads against one", 1.7, speedup, ""));
    results.checkMinRatio(
        "One row on two threads against ONNX Runtime on two",
        1,
        computeRatios(Variant.PEER_TWO, Variant.FLOAT32_TWO, _ -> true));
  }

  private Map<String, Double> computeRatios(
      Variant slower, Variant faster, Predicate<String> filter) {
    Map<String, Double> ratios = new LinkedHashMap<>();
    models.forEach((name, seconds) -> {
      if (filter.test(name)) {
        ratios.put(name, seconds.getRatio(slower, faster));
      }
    });
    return ratios;
  }
}
