package dev.backdrift.bench.peers;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatDuration;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatRatio;

import dev.backdrift.analysis.timing.Latency;
import dev.backdrift.pipeline.Precision;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Latency as a control loop meets it: 50 calls a second, with the caches evicted in between. */
final class ControlLoopSection {
  private static final List<String> MODELS =
      List.of("policy", "digits", "chunk-unet-small", "chunk-transformer");
  private static final long PERIOD_NANOS = 20_000_000;
  private static final long EVICTED_BYTES = 64 << 20;
  private static final int LINE_BYTES = 64;

  private ControlLoopSection() {}

  static void run(BenchmarkContext context, SectionResults results) {
    List<Path> directories = context.findModels(MODELS, results);
    results.addTable(
        "Model",
        "float32: median",
        "p99",
        "int16: median",
        "p99",
        "ONNX Runtime: median",
        "p99",
        "Lead in float32",
        "The machine's p99 over its median");
    List<Double> tails = new ArrayList<>();
    for (Path directory : directories) {
      try (Arena arena = Arena.ofConfined();
          PrecisionPair ours = PrecisionPair.load(directory);
          OnnxRuntimeCalls peer = new OnnxRuntimeCalls(directory, ours.signature(), 1)) {
        Runnable float32 = ours.createSingleRowCall(Precision.FLOAT32, 1);
        List<Runnable> calls =
            List.of(
                float32,
                ours.createSingleRowCall(Precision.INT16, 1),
                peer.createSyntheticCall(1, PrecisionPair.STEPS),
                BaselineWorkload.asLongAs(float32));
        List<Latency> all =
            measureAtFixedRate(
                calls, context.budget().quick() ? 5 : 300, arena.allocate(EVICTED_BYTES));
        List<String> cells = new ArrayList<>();
        for (Latency latency : all.subList(0, 3)) {
          cells.add(formatDuration(latency.medianSeconds()));
          cells.add(formatDuration(latency.p99Seconds()));
        }
        double machine = BaselineWorkload.tail(all.getLast());
        double speedup = all.get(2).medianSeconds() / all.getFirst().medianSeconds();
        results.addRow("`" + ours.name() + "`", cells, formatRatio(speedup), formatRatio(machine));
        tails.add(BaselineWorkload.tail(all.getFirst()) / machine);
      }
    }
    BaselineWorkload.checkTails("One row at 50 Hz", tails, results);
  }

  /** The calls take the ticks in turns. One that overruns its tick delays the next. */
  private static List<Latency> measureAtFixedRate(
      List<Runnable> calls, int count, MemorySegment other) {
    long[][] nanos = new long[calls.size()][count];
    for (int i = 0; i < count; i++) {
      for (int kind = 0; kind < calls.size(); kind++) {
        long start = System.nanoTime();
        calls.get(kind).run();
        nanos[kind][i] = System.nanoTime() - start;
        // Plain stores, since a fill may bypass the caches.
        for (long at = 0; at < EVICTED_BYTES; at += LINE_BYTES) {
          other.set(ValueLayout.JAVA_LONG, at, start);
        }
        LockSupport.parkNanos(start + PERIOD_NANOS - System.nanoTime());
      }
    }
    return Arrays.stream(nanos).map(one -> Latency.of(one, 0)).toList();
  }
}
