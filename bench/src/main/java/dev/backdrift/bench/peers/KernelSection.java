package dev.backdrift.bench.peers;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatDuration;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatNumber;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatPercent;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatRatio;
import static dev.backdrift.bench.kernel.KernelComparison.BACKDRIFT;
import static dev.backdrift.bench.kernel.KernelComparison.COMMONS_RNG;
import static dev.backdrift.bench.kernel.KernelComparison.JDK;
import static dev.backdrift.bench.kernel.KernelComparison.LARGE_WIDTH;
import static dev.backdrift.bench.kernel.KernelComparison.ONE_MKL;
import static dev.backdrift.bench.kernel.KernelComparison.PLAIN_C;

import dev.backdrift.bench.kernel.KernelComparison;
import dev.backdrift.bench.kernel.KernelComparison.Kind;
import dev.backdrift.bench.kernel.KernelComparison.TrialKey;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;

/** The fused step alone, against Gaussian generators and plain C loops. */
record KernelSection(Measurements<TrialKey> seconds, SectionResults results) {
  static void run(BenchmarkContext context, SectionResults results) throws IOException {
    Map<TrialKey, Double> seconds =
        KernelComparison.run(context.peers(), context.tempDirectory(), context.budget().quick());
    KernelSection section = new KernelSection(new Measurements<>(seconds), results);
    section.reportStochasticSteps();
    section.reportStepsWithoutNoise();
    section.reportSingleRows();
  }

  private void reportStochasticSteps() {
    results.addTable("Stochastic step", BACKDRIFT, ONE_MKL, COMMONS_RNG, JDK, "Lead over oneMKL");
    double minSpeedup = Double.POSITIVE_INFINITY;
    for (int width : KernelComparison.CACHED_WIDTHS) {
      String label = String.format(Locale.ROOT, "In cache, width %,d", width);
      minSpeedup = Math.min(minSpeedup, addStochasticRow(label, Kind.IN_CACHE, width));
    }
    addStochasticRow("64 MB arrays", Kind.STOCHASTIC, LARGE_WIDTH);
    double slowdown =
        getNanos(Kind.STOCHASTIC, LARGE_WIDTH, BACKDRIFT)
            / getNanos(Kind.IN_CACHE, LARGE_WIDTH, BACKDRIFT);
    results.checkRatio("Stochastic step against oneMKL, worst width", 3, minSpeedup, "");
    results.addTargetResult(
        "Stochastic step, time on 64 MB over time in cache",
        "1.25x at most",
        formatRatio(slowdown),
        slowdown <= 1.25);
  }

  /** Adds a row, and returns its speedup. */
  private double addStochasticRow(String label, Kind kind, int width) {
    double speedup = getNanos(kind, width, ONE_MKL) / getNanos(kind, width, BACKDRIFT);
    List<String> cells =
        Stream.of(BACKDRIFT, ONE_MKL, COMMONS_RNG, JDK)
            .map(name -> formatNumber(getNanos(kind, width, name)))
            .toList();
    results.addRow(label, cells, formatRatio(speedup));
    return speedup;
  }

  private void reportStepsWithoutNoise() {
    results.addTable("No noise, 64 MB arrays", BACKDRIFT, PLAIN_C, "Share of C's speed");
    for (Kind kind : List.of(Kind.DETERMINISTIC, Kind.MULTISTEP, Kind.GUIDED)) {
      double ours = getNanos(kind, LARGE_WIDTH, BACKDRIFT);
      double plain = getNanos(kind, LARGE_WIDTH, PLAIN_C);
      String name = kind.name().charAt(0) + kind.name().substring(1).toLowerCase(Locale.ROOT);
      results.addRow(name, formatNumber(ours), formatNumber(plain), formatPercent(plain / ours));
      results.checkMinFraction(name + " step, share of a C loop's speed", 0.9, plain / ours);
    }
  }

  private void reportSingleRows() {
    results.addTable("A single row's width", "A whole stochastic step");
    double slowest = 0;
    for (int width : KernelComparison.ONE_ROW_WIDTHS) {
      double rowSeconds = width * seconds.get(new TrialKey(Kind.ONE_ROW, width, BACKDRIFT));
      results.addRow(width, formatDuration(rowSeconds));
      slowest = Math.max(slowest, rowSeconds);
    }
    results.addTargetResult(
        "Stochastic step of one short row, worst width",
        "under 200 ns",
        formatDuration(slowest),
        slowest < 200e-9);
  }

  private double getNanos(Kind kind, int width, String implementation) {
    return 1e9 * seconds.get(new TrialKey(kind, width, implementation));
  }
}
