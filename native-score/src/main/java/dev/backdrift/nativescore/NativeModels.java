package dev.backdrift.nativescore;

import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.report.Int16Report;
import dev.backdrift.nativescore.report.StepCost;
import dev.backdrift.nativescore.runtime.NativeExecutable;
import dev.backdrift.nativescore.runtime.Profiler;
import dev.backdrift.nativescore.weights.WeightStore;
import dev.backdrift.sampler.model.NetworkScoreModel;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.model.UnsupportedModelException;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;

/**
 * Compiles networks for the C engine. Safe to call from any thread.
 *
 * <p>The first call loads the engine's library. It throws {@link UnsupportedModelException} if the
 * jar has none for this platform, and {@link IllegalStateException} if loading fails.
 */
public final class NativeModels {
  private NativeModels() {}

  /**
   * Compiles a network. The caller owns the result, and frees its weights by closing it.
   *
   * @throws UnsupportedModelException if the network is too large
   * @throws IllegalArgumentException if its sources or its output do not fit the signature
   */
  public static ScoreModel compile(Value output, Signature signature) {
    return new NetworkScoreModel(
        NativeExecutable.compile(
            output,
            NetworkScoreModel.toNetworkSignature(signature),
            Set.of(),
            new WeightStore(Tier.chosen())));
  }

  /** Returns what the trial at load found, for a model that was loaded in 16-bit integers. */
  public static Optional<Int16Report> int16(ScoreModel model) {
    return findExecutable(model).flatMap(NativeExecutable::int16Report);
  }

  /**
   * Times each operation of a step on {@code rows} synthetic rows, on this thread, for about a
   * third of a second. Empty for a model of another engine.
   */
  public static List<StepCost> profile(ScoreModel model, int rows) {
    return findExecutable(model)
        .map(executable -> Profiler.profile(executable, rows))
        .orElse(List.of());
  }

  /** Returns the instruction set in use: avx512, avx2, baseline or neon. */
  public static String tier() {
    return Tier.chosen().name();
  }

  /** Measures the most float32 multiply-adds a second on this thread's core, in about 0.1 s. */
  public static double measurePeakMultiplyAdds() {
    return Tier.chosen().measurePeak();
  }

  /**
   * Returns the multiply-adds in layers and products that one row needs at each step, which leaves
   * out those that do not depend on the state. Empty for a model of another engine.
   */
  public static OptionalLong multiplyAdds(ScoreModel model) {
    return findExecutable(model).stream().mapToLong(NativeExecutable::multiplyAdds).findFirst();
  }

  private static Optional<NativeExecutable> findExecutable(ScoreModel model) {
    return model instanceof NetworkScoreModel adapter
            && adapter.executable() instanceof NativeExecutable executable
        ? Optional.of(executable)
        : Optional.empty();
  }
}
