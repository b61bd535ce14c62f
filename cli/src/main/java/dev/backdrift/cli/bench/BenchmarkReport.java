package dev.backdrift.cli.bench;

import dev.backdrift.analysis.timing.Latency;
import dev.backdrift.analysis.timing.MachineInfo;
import dev.backdrift.analysis.timing.Trial;
import dev.backdrift.analysis.timing.Workloads;
import dev.backdrift.nativescore.NativeModels;
import dev.backdrift.sampler.DeadlineException;
import dev.backdrift.sampler.Sampler;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * What the {@code bench} command reports. The names of its parts are the keys of its JSON.
 *
 * @param kernelSecondsPerValue of the stochastic step, in cache
 * @param loadSeconds to load the model and plan, in a cold JVM
 * @param firstCallSeconds for one row, before any warm-up
 * @param latency by the number of rows in a call
 * @param operations where a step's time goes in a batch of {@code operationRows}, on the native
 *     engine
 */
public record BenchmarkReport(
    MachineInfo machine,
    double kernelSecondsPerValue,
    String model,
    String engine,
    String precision,
    String rule,
    int steps,
    double loadSeconds,
    double firstCallSeconds,
    List<Throughput> throughput,
    Map<Integer, Latency> latency,
    int operationRows,
    List<OperationTime> operations) {

  /** Slower calls could not be repeated within a minute. */
  private static final Duration CALL_TIMEOUT = Duration.ofSeconds(3);

  /**
   * The throughput of one way to split the work.
   *
   * @param shareOfPeak of as many cores as there are threads; null if the work is not counted
   */
  public record Throughput(
      int batch, int threads, double rowsPerSecond, @Nullable Double shareOfPeak) {}

  private record Partition(int batch, int threads) {}

  /** Loads a model, times it and closes it. Each measurement gets a few slices of this length. */
  public static BenchmarkReport measure(
      Supplier<BenchmarkModel> load, Function<BenchmarkModel, Sampler> plan, double slice) {
    long start = System.nanoTime();
    BenchmarkModel benchmarkModel = load.get();
    try (var model = benchmarkModel.model()) {
      Sampler sampler = plan.apply(benchmarkModel);
      double loadSeconds = 1e-9 * (System.nanoTime() - start);
      double firstCallSeconds = measureFirstCall(sampler);
      MachineInfo machine =
          MachineInfo.measure(NativeModels.tier(), NativeModels::measurePeakMultiplyAdds);
      sampler.warmUp();
      SamplerBenchmark timings = new SamplerBenchmark(sampler, slice);
      return new BenchmarkReport(
          machine,
          measureKernel(slice),
          model.name(),
          benchmarkModel.engine(),
          model.precision().toString(),
          sampler.plan().rule().toString(),
          sampler.plan().steps(),
          loadSeconds,
          firstCallSeconds,
          timings.measureThroughput(machine, benchmarkModel.multiplyAdds()),
          timings.measureLatency(),
          timings.getPreferredRows(),
          OperationTime.of(model, timings.getPreferredRows()));
    }
  }

  private static double measureFirstCall(Sampler sampler) {
    try {
      return Workloads.stream(Workloads.request(sampler, 1).timeout(CALL_TIMEOUT), 1)
          .bestSeconds(0);
    } catch (DeadlineException e) {
      throw new IllegalArgumentException(
          "one row takes over %d s in %d steps, which is too long to repeat; lower --steps"
              .formatted(CALL_TIMEOUT.toSeconds(), sampler.plan().steps()),
          e);
    }
  }

  private static double measureKernel(double slice) {
    try (Arena arena = Arena.ofConfined()) {
      return Workloads.stochasticStep(arena).bestSeconds(4 * slice);
    }
  }

  /** Picks sizes and repeats that fit the time, from what one row costs. */
  private static final class SamplerBenchmark {
    private static final int ROUNDS = 5;
    private static final int MAX_VALUES = 1 << 22;

    private final Sampler sampler;
    private final double slice;
    private final double rowSeconds;
    private final int rounds;
    private final int maxRows;

    SamplerBenchmark(Sampler sampler, double slice) {
      this.sampler = sampler;
      this.slice = slice;
      rowSeconds = Trial.of(Workloads.call(sampler, 1)).bestSeconds(slice);
      rounds = Math.clamp((long) (2 * ROUNDS * slice / rowSeconds), 1, ROUNDS);
      int fitting = Math.max(1, MAX_VALUES / sampler.denoiser().signature().width());
      maxRows = Math.clamp((long) (2 * slice / rowSeconds), 1, fitting);
    }

    int getPreferredRows() {
      return Math.min(sampler.denoiser().preferredRows(), maxRows);
    }

    List<Throughput> measureThroughput(MachineInfo machine, OptionalLong multiplyAdds) {
      int preferred = getPreferredRows();
      Map<Partition, Trial> trials = new LinkedHashMap<>();
      IntStream.of(1, 8, 64, 512, preferred)
          .filter(batch -> batch <= maxRows)
          .sorted()
          .forEach(batch -> trials.computeIfAbsent(new Partition(batch, 1), this::createTrial));
      IntStream.of(2, machine.cores() / 2, machine.cores())
          .filter(threads -> threads > 1 && threads <= machine.cores())
          .sorted()
          .forEach(threads ->
              trials.computeIfAbsent(new Partition(preferred, threads), this::createTrial));
      List<Throughput> rates = new ArrayList<>();
      Trial.interleave(trials, rounds, slice)
          .forEach((split, seconds) -> {
            long work = multiplyAdds.orElse(0) * sampler.plan().evaluations();
            Double share = work == 0 ? null : machine.shareOfPeak(work, seconds * split.threads());
            rates.add(new Throughput(split.batch(), split.threads(), 1 / seconds, share));
          });
      return rates;
    }

    private Trial createTrial(Partition split) {
      int rows = Math.max(1, maxRows / split.batch()) * split.batch() * split.threads();
      return Workloads.stream(
          Workloads.request(sampler, rows).batch(split.batch()).threads(split.threads()), rows);
    }

    Map<Integer, Latency> measureLatency() {
      Map<Integer, Runnable> calls = new LinkedHashMap<>();
      IntStream.of(1, 8, 50)
          .filter(rows -> rows <= maxRows)
          .forEach(rows -> calls.put(rows, Workloads.call(sampler, rows)));
      return Latency.interleave(calls, rounds, slice);
    }
  }
}
