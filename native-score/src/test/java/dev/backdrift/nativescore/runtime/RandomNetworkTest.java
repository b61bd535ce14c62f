package dev.backdrift.nativescore.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.NetworkScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class RandomNetworkTest {
  private static final int NETWORKS = Integer.getInteger("backdrift.test.networks", 300);

  @Test
  void agreesWithTheDefinitionsAndKeepsItsBitsHoweverItIsRun() {
    IntStream.range(0, NETWORKS).forEach(RandomNetworkTest::check);
  }

  private static void check(int seed) {
    RandomNetwork network = new RandomNetwork(seed);
    Signature signature = network.signature;
    SplittableRandom random = new SplittableRandom(seed);
    int rows = seed % 10 == 0 ? 211 : 19;
    float[] state = RandomNetwork.normals(random, rows * signature.width(), 1);
    List<float[]> conditions =
        signature.conditions().stream().map(input -> repeating(input, rows, random)).toList();
    float[] withFma = null;
    for (Tier tier : Tier.available()) {
      try (NetworkScoreModel model = Runs.compile(network.output, signature, Set.of(), tier)) {
        var tabled = model.prepare(Runs.TIMES);
        float[] whole = Runs.run(tabled, signature, rows, state, conditions);
        assertThat(worstError(network, whole, state, conditions))
            .as("seed %d on %s", seed, tier)
            .isLessThan(2e-5);
        for (int batch : new int[] {1, random.nextInt(2, 14)}) {
          assertThat(Runs.run(tabled, signature, batch, state, conditions))
              .as("seed %d on %s in batches of %d", seed, tier, batch)
              .isEqualTo(whole);
        }
        assertThat(
                Runs.run(
                    (buffers, arena) ->
                        Runs.getExecutable(model)
                            .openWithoutTables(
                                Runs.STEPS,
                                new Network.Buffers(
                                    rows,
                                    buffers.conditions(),
                                    List.of(buffers.state()),
                                    List.of(buffers.output())),
                                arena),
                    signature,
                    rows,
                    state,
                    conditions))
            .as("seed %d on %s without tables", seed, tier)
            .isEqualTo(whole);
        if (Runs.hasFma(tier)) {
          withFma = withFma == null ? whole : withFma;
          assertThat(whole).as("seed %d on %s", seed, tier).isEqualTo(withFma);
        }
      }
    }
  }

  /** Returns rows of which about half repeat an earlier one. */
  private static float[] repeating(Signature.Condition input, int rows, SplittableRandom random) {
    int width = input.width();
    float[] values = RandomNetwork.normals(random, rows * width, 1);
    for (int row = 0; row < rows; row++) {
      if (input.whole()) {
        values[row] = random.nextInt(input.categories());
      } else if (row > 0 && random.nextBoolean()) {
        System.arraycopy(values, random.nextInt(row) * width, values, row * width, width);
      }
    }
    return values;
  }

  private static double worstError(
      RandomNetwork network, float[] output, float[] state, List<float[]> conditions) {
    int width = network.signature.width();
    double worst = 0;
    double scale = 1;
    for (int row = 0; row < state.length / width; row += 9) {
      List<float[]> own = new ArrayList<>();
      for (int i = 0; i < conditions.size(); i++) {
        own.add(Runs.row(conditions.get(i), network.signature.conditions().get(i).width(), row));
      }
      double[] expected =
          new Reference(Runs.TIMES.getLast(), Runs.row(state, width, row), own).of(network.output);
      for (int column = 0; column < width; column++) {
        worst = Math.max(worst, Math.abs(output[row * width + column] - expected[column]));
        scale = Math.max(scale, Math.abs(expected[column]));
      }
    }
    return worst / scale;
  }
}
