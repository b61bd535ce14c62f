package dev.backdrift.nativescore.runtime;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.weights.WeightStore;
import dev.backdrift.sampler.model.NetworkScoreModel;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Set;

/** Runs models on arrays. */
final class Runs {
  static final List<ScoreModel.Time> TIMES =
      List.of(new ScoreModel.Time(2, 0.1), new ScoreModel.Time(-0.5, 0.9));

  static final List<List<Double>> STEPS =
      TIMES.stream().map(time -> List.of(time.input(), time.alphaBar())).toList();

  private Runs() {}

  static NetworkScoreModel compile(
      Value network, Signature signature, Set<Value> int16Layers, Tier tier) {
    return new NetworkScoreModel(
        NativeExecutable.compile(
            network,
            NetworkScoreModel.toNetworkSignature(signature),
            int16Layers,
            new WeightStore(tier)));
  }

  static NativeExecutable getExecutable(NetworkScoreModel model) {
    return (NativeExecutable) model.executable();
  }

  static ScoreModel.Buffers buffers(Signature signature, int rows, Arena arena) {
    return new ScoreModel.Buffers(
        rows,
        NativeMemory.floats((long) rows * signature.width(), arena),
        signature.conditions().stream()
            .map(condition -> NativeMemory.floats((long) rows * condition.width(), arena))
            .toList(),
        NativeMemory.floats((long) rows * signature.outputWidth(), arena));
  }

  /** Evaluates all rows at the last time, a batch at a time, in one session. */
  static float[] run(
      ScoreModel.Prepared prepared,
      Signature signature,
      int batch,
      float[] state,
      List<float[]> conditions) {
    int rows = state.length / signature.width();
    int width = signature.outputWidth();
    float[] output = new float[rows * width];
    try (Arena arena = Arena.ofConfined()) {
      ScoreModel.Buffers buffers = buffers(signature, batch, arena);
      try (ScoreModel.Session session = prepared.open(buffers, arena)) {
        for (int first = 0; first < rows; first += batch) {
          int count = Math.min(batch, rows - first);
          fill(buffers.state(), state, signature.width(), first, count);
          for (int i = 0; i < conditions.size(); i++) {
            int columns = signature.conditions().get(i).width();
            fill(buffers.conditions().get(i), conditions.get(i), columns, first, count);
          }
          session.bind(count);
          for (int time = 0; time < TIMES.size(); time++) {
            session.evaluate(time, count);
          }
          MemorySegment.copy(buffers.output(), JAVA_FLOAT, 0, output, first * width, count * width);
        }
      }
    }
    return output;
  }

  /** Evaluates a network without conditions. */
  static float[] run(Value network, Tier tier, int batch, float[] state) {
    Signature signature = Signature.of(network.width());
    try (ScoreModel model = compile(network, signature, Set.of(), tier)) {
      return run(model.prepare(TIMES), signature, batch, state, List.of());
    }
  }

  static float[] row(float[] matrix, int width, int row) {
    return Arrays.copyOfRange(matrix, row * width, (row + 1) * width);
  }

  static boolean hasFma(Tier tier) {
    return !tier.name().equals("baseline");
  }

  private static void fill(MemorySegment to, float[] from, int width, int first, int count) {
    MemorySegment.copy(from, first * width, to, JAVA_FLOAT, 0, count * width);
  }
}
