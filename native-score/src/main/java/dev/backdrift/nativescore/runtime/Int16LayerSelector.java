package dev.backdrift.nativescore.runtime;

import dev.backdrift.nativescore.compile.LayerAlgorithms;
import dev.backdrift.nativescore.network.LinearLayer;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.report.Int16Report;
import dev.backdrift.nativescore.rewrite.Graphs;
import dev.backdrift.nativescore.weights.WeightStore;
import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.NetworkSignature;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;

/**
 * Chooses the layers that run in 16-bit integers: those that would be faster, less those that a
 * trial shows to need float32. The choice does not depend on the CPU. Used once.
 */
final class Int16LayerSelector {
  /** A third of what we promise, as a trial is short and has few rows. */
  private static final double TOLERANCE = 1e-3;

  /**
   * Wider, so that the scatter between two trials changes no selection; still within the promise.
   */
  private static final double BASELINE_TOLERANCE = 2 * TOLERANCE;

  private final Value output;
  private final NetworkSignature signature;
  private final WeightStore store;
  private final Function<Network.Executable, float[]> trial;
  private final List<Value> candidates = new ArrayList<>();
  private final float[] reference;

  /** Some of the candidates, and the error that they cause together. */
  private record LayerRange(int from, int to, double error) {}

  /**
   * Runs the trial in float32.
   *
   * @param trial runs a model on fixed inputs, without closing it, and returns rows of samples
   */
  Int16LayerSelector(
      Value output,
      NetworkSignature signature,
      WeightStore store,
      Function<Network.Executable, float[]> trial) {
    this.output = output;
    this.signature = signature;
    this.store = store;
    this.trial = trial;
    List<Value> values = Graphs.sortTopologically(output);
    LayerAlgorithms methods = new LayerAlgorithms(values, Set.copyOf(values));
    for (Value value : values) {
      if (value.dependence().state()
          && value.operation() instanceof LinearLayer
          && methods.isFasterInInt16(value)) {
        candidates.add(value);
      }
    }
    try (Network.Executable floats = NativeExecutable.compile(output, signature, Set.of(), store)) {
      reference = trial.apply(floats);
    }
  }

  /**
   * Keeps the layers that {@code baselineTrial} selects, and so the bits, if the trial confirms
   * their accuracy. Otherwise, or if {@code baselineTrial} rejects the model, the trial selects.
   */
  NativeExecutable compile(Function<Network.Executable, float[]> baselineTrial) {
    NativeExecutable baseline;
    try {
      baseline = new Int16LayerSelector(output, signature, store, baselineTrial).compile();
    } catch (IllegalArgumentException _) {
      return compile();
    }
    List<Integer> heldBack = baseline.int16Report().orElseThrow().heldBackIndices();
    if (attachReport(baseline, heldBack) <= BASELINE_TOLERANCE) {
      return baseline;
    }
    baseline.close();
    return compile();
  }

  /** Compiles the network with the layers that the trial selects. */
  NativeExecutable compile() {
    NativeExecutable all =
        NativeExecutable.compile(output, signature, Set.copyOf(candidates), store);
    double error = attachReport(all, List.of());
    if (error <= TOLERANCE) {
      return all;
    }
    all.close();
    BitSet selected = findAccurateLayers(error);
    Set<Value> layers = selected.stream().mapToObj(candidates::get).collect(Collectors.toSet());
    NativeExecutable model = NativeExecutable.compile(output, signature, layers, store);
    selected.flip(0, candidates.size());
    attachReport(model, selected.stream().boxed().toList());
    return model;
  }

  /** Returns the model's error, which its report then has. Closes the model if the trial throws. */
  private double attachReport(NativeExecutable model, List<Integer> heldBack) {
    try {
      double error = measureError(model);
      model.setInt16Report(new Int16Report(candidates.size() - heldBack.size(), heldBack, error));
      return error;
    } catch (RuntimeException | Error e) {
      model.close();
      throw e;
    }
  }

  /** Bisects the range with the largest error, and drops single layers until within tolerance. */
  private BitSet findAccurateLayers(double errorOfAll) {
    try (MixedPrecisionModel model =
        new MixedPrecisionModel(output, signature, candidates, store)) {
      BitSet selected = new BitSet();
      selected.set(0, candidates.size());
      List<LayerRange> groups =
          new ArrayList<>(List.of(new LayerRange(0, candidates.size(), errorOfAll)));
      for (boolean accurate = false; !accurate && !groups.isEmpty(); ) {
        LayerRange worst = Collections.max(groups, Comparator.comparingDouble(LayerRange::error));
        groups.remove(worst);
        if (worst.to - worst.from <= 1) {
          selected.clear(worst.from);
          // Errors add as squares, roughly, which spares most trials.
          double expected =
              groups.stream().mapToDouble(LayerRange::error).reduce(0, StrictMath::hypot);
          accurate =
              expected <= TOLERANCE && measureError(model.selectInt16Layers(selected)) <= TOLERANCE;
          continue;
        }
        int middle = (worst.from + worst.to) / 2;
        double first = measureError(model, worst.from, middle);
        double second =
            first < 0.8 * worst.error && Double.isFinite(worst.error)
                ? Math.sqrt(worst.error * worst.error - first * first)
                : measureError(model, middle, worst.to);
        groups.add(new LayerRange(worst.from, middle, first));
        groups.add(new LayerRange(middle, worst.to, second));
      }
      return selected;
    }
  }

  private double measureError(MixedPrecisionModel model, int from, int to) {
    BitSet range = new BitSet();
    range.set(from, to);
    return measureError(model.selectInt16Layers(range));
  }

  private double measureError(Network.Executable model) {
    return Int16Report.drift(reference, trial.apply(model), signature.evaluationWidth());
  }
}
