package dev.backdrift.bench.peers;

import dev.backdrift.analysis.timing.Trial;
import dev.backdrift.nativescore.NativeModels;
import dev.backdrift.pipeline.Precision;
import dev.backdrift.pipeline.report.ForwardPassCheck;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.Stream;

/**
 * Our whole loop against peers that only call the network, each at its best settings.
 *
 * @param seconds for one row and step
 * @param errors of one call on the probe
 * @param multiplyAdds those left in our loop, for one row and step
 */
record ModelCallComparison(
    String name, Measurements<Backend> seconds, Map<Backend, Double> errors, long multiplyAdds) {

  /** The search for a peer's batch size is centred on so many multiply-adds. */
  private static final long TYPICAL_WORK = 2_000_000_000L;

  private static final int MAX_TYPICAL_ROWS = 64;

  /** Each batch size would take a compilation of its own, so one large one serves. */
  private static final int COMPILED_BATCHES = 8;

  /** Python's are the keys of {@code model_calls.variants}. */
  enum Backend {
    FLOAT32,
    INT16,
    JAVA,
    ONNXRUNTIME,
    EAGER,
    COMPILED,
    BFLOAT16,
    INT8,
    /** One multiply-add at the core's peak rate. */
    PEAK;

    static final List<Backend> FLOAT32_PEERS = List.of(JAVA, ONNXRUNTIME, EAGER, COMPILED);
  }

  private record TunedVariant(Trial trial, double seconds, double error) {}

  static ModelCallComparison run(PrecisionPair models, BenchmarkContext context) {
    long multiplyAdds = models.float32().multiplyAdds().orElseThrow();
    int typical = Math.clamp(Long.highestOneBit(TYPICAL_WORK / multiplyAdds), 1, MAX_TYPICAL_ROWS);
    Map<Backend, Trial> trials = new EnumMap<>(Backend.class);
    Map<Backend, Double> errors = new EnumMap<>(Backend.class);
    trials.put(Backend.FLOAT32, models.createBatchTrial(Precision.FLOAT32));
    trials.put(Backend.INT16, models.createBatchTrial(Precision.INT16));
    trials.put(Backend.PEAK, _ -> 1 / NativeModels.measurePeakMultiplyAdds());
    errors.put(Backend.FLOAT32, models.getRelativeError(Precision.FLOAT32));
    errors.put(Backend.INT16, models.getRelativeError(Precision.INT16));
    String directory = models.directory().toString();
    Map<?, ?> variants = context.python().call(Map.class, "variants", Map.of("folder", directory));
    variants.forEach((peer, variantNames) -> {
      Backend backend = Backend.valueOf(peer.toString().toUpperCase(Locale.ROOT));
      List<TunedVariant> choices = new ArrayList<>();
      for (Object variant : (List<?>) variantNames) {
        choices.add(tuneBatchSize(directory, variant.toString(), typical, context));
      }
      TunedVariant best = Collections.min(choices, (a, b) -> Double.compare(a.seconds, b.seconds));
      trials.put(backend, best.trial);
      errors.put(backend, best.error);
    });
    requireAgreement(models.name(), errors);
    try (OnnxRuntimeCalls java = new OnnxRuntimeCalls(models.directory(), models.signature(), 1)) {
      int rows = context.budget().findBestBatchSize(java::createTrial, typical);
      trials.put(Backend.JAVA, java.createTrial(rows).per(rows));
      return new ModelCallComparison(
          models.name(), context.budget().interleave(trials), errors, multiplyAdds);
    } finally {
      context.python().call(Object.class, "forget", Map.of());
    }
  }

  private static TunedVariant tuneBatchSize(
      String directory, String variant, int typical, BenchmarkContext context) {
    PythonWorker python = context.python();
    IntFunction<Map<String, ?>> call =
        rows -> Map.of("folder", directory, "variant", variant, "rows", rows);
    IntFunction<Trial> trials = rows -> python.createTrial("call_seconds", call.apply(rows));
    int rows =
        variant.contains("compiled")
            ? COMPILED_BATCHES * typical
            : context.budget().findBestBatchSize(trials, typical);
    double error = python.call(Number.class, "call_error", call.apply(rows)).doubleValue();
    Trial trial = trials.apply(rows).per(rows);
    return new TunedVariant(trial, context.budget().measureSeconds(trial), error);
  }

  static void requireAgreement(String model, Map<Backend, Double> errors) {
    Stream.concat(Stream.of(Backend.FLOAT32), Backend.FLOAT32_PEERS.stream())
        .filter(backend -> !(errors.getOrDefault(backend, 0.0) <= ForwardPassCheck.TOLERANCE))
        .forEach(backend -> {
          throw new IllegalStateException(
              backend + " misses the probe of " + model + " by " + errors.get(backend));
        });
  }

  boolean isMeasured(Backend backend) {
    return seconds.values().containsKey(backend);
  }

  /** Returns how many times faster a backend is than the fastest float32 peer. */
  double getSpeedup(Backend backend) {
    Stream<Backend> peers = Backend.FLOAT32_PEERS.stream().filter(this::isMeasured);
    return peers.mapToDouble(peer -> seconds.getRatio(peer, backend)).min().orElseThrow();
  }

  double getFractionOfPeak() {
    return multiplyAdds * seconds.getRatio(Backend.PEAK, Backend.FLOAT32);
  }
}
