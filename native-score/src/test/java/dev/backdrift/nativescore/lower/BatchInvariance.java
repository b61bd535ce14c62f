package dev.backdrift.nativescore.lower;

import static org.assertj.core.api.Assertions.assertThat;

import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.network.LinearLayer;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.rewrite.Graphs;
import dev.backdrift.nativescore.runtime.NativeExecutable;
import dev.backdrift.nativescore.weights.Int16Panels;
import dev.backdrift.nativescore.weights.WeightStore;
import dev.backdrift.sampler.model.NetworkScoreModel;
import dev.backdrift.sampler.model.NetworkSignature;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/** The promise that a row's bits do not depend on how the work is split. */
final class BatchInvariance {
  /** For untrained graphs with every layer rounded, whether or not a trial would allow it. */
  private static final double INT16_TOLERANCE = 5e-3;

  private BatchInvariance() {}

  /** Runs rows together, alone, in pairs and with helpers, on every tier and in both precisions. */
  static void assertSameBits(Path onnx, int rows) {
    ModelInputs.withNetwork(
        onnx,
        network -> {
          ModelInputs feed = createFeed(network, rows);
          float[] floats = onEveryTier(network, false, feed);
          assertThat(ModelInputs.error(onEveryTier(network, true, feed), floats))
              .isLessThan(INT16_TOLERANCE);
          return network;
        });
  }

  private static ModelInputs createFeed(Lowering.Result network, int rows) {
    NetworkSignature inputs = network.signature();
    return ModelInputs.random(
        new Signature(inputs.perEvaluation().getFirst().shape(), false, false, inputs.perBind()),
        rows,
        3,
        2);
  }

  static ScoreModel compile(Lowering.Result network, boolean int16, Tier tier) {
    Set<Value> layers =
        Graphs.sortTopologically(network.output()).stream()
            .filter(value -> int16 && value.dependence().state())
            .filter(value ->
                value.operation() instanceof LinearLayer layer
                    && layer.input().channels() <= Int16Panels.MAX_DEPTH)
            .collect(Collectors.toSet());
    return new NetworkScoreModel(
        NativeExecutable.compile(
            network.output(), network.signature(), layers, new WeightStore(tier)));
  }

  private static float[] onEveryTier(Lowering.Result network, boolean int16, ModelInputs feed) {
    List<Tier> tiers = new ArrayList<>(Tier.available().reversed());
    Tier.available().stream()
        .filter(tier -> int16 && tier.features() != 0)
        .map(Tier::plain)
        .forEach(tiers::add);
    float[] first = null;
    for (Tier tier : tiers) {
      try (ScoreModel model = compile(network, int16, tier)) {
        float[] all = feed.run(model);
        int width = all.length / feed.rows();
        for (int count = 1; count <= 2; count++) {
          assertThat(feed.part(count, count).run(model, first == null ? count : 0))
              .as("%d rows on %s, int16: %s", count, tier, int16)
              .isEqualTo(Arrays.copyOfRange(all, count * width, 2 * count * width));
        }
        assertThat(feed.run(model, 1)).as("with a helper on %s", tier).isEqualTo(all);
        first = first == null ? all : first;
        if (tier.name().equals("baseline")) {
          assertThat(ModelInputs.error(all, first))
              .isLessThan(int16 ? INT16_TOLERANCE : OnnxRuntimeReference.TOLERANCE);
        } else {
          assertThat(all).as("%s, int16: %s", tier, int16).isEqualTo(first);
        }
      }
    }
    return first;
  }
}
