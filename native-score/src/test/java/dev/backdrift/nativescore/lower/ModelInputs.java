package dev.backdrift.nativescore.lower;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.nativescore.NativeEngine;
import dev.backdrift.nativescore.data.ConstantPool;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.rewrite.GraphOptimizer;
import dev.backdrift.nativescore.runtime.EagerHelpers;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.InputRoles;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.model.WorkerPool;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;

/** The inputs of one model call: a time, and rows of the state and conditions by name. */
record ModelInputs(int rows, double time, Map<String, float[]> arrays) {

  static final EngineOptions OPTIONS = EngineOptions.DEFAULT.withRoles(InputRoles.DEFAULT);

  static ScoreModel load(Path onnx) {
    return new NativeEngine().loadScoreModel(onnx, InputRoles.DEFAULT, EngineOptions.DEFAULT);
  }

  /** Gives an action the rewritten network, which lives no longer than that. */
  static <T> T withNetwork(Path onnx, Function<Lowering.Result, T> action) {
    try (Arena arena = Arena.ofConfined()) {
      Lowering.Result spelled = Lowering.of(onnx, OPTIONS, Map.of(), arena).getResult();
      Value output =
          GraphOptimizer.optimize(
              spelled.output(), spelled.signature(), List.of(), new ConstantPool(arena));
      return action.apply(new Lowering.Result(output, spelled.signature()));
    }
  }

  /** Returns some of the rows. */
  ModelInputs part(int first, int count) {
    Map<String, float[]> parts = new HashMap<>();
    arrays.forEach((name, all) ->
        parts.put(
            name,
            Arrays.copyOfRange(
                all, all.length / rows * first, all.length / rows * (first + count))));
    return new ModelInputs(count, time, parts);
  }

  static ModelInputs random(Signature signature, int rows, double time, long seed) {
    Random random = new Random(seed);
    Map<String, float[]> arrays = new HashMap<>();
    arrays.put("sample", gaussian(random, rows * signature.width()));
    for (Signature.Condition condition : signature.conditions()) {
      float[] values = gaussian(random, rows * condition.width());
      // Columns may index tables of different sizes, of which the signature has the largest.
      int count = condition.width() == 1 && condition.categories() > 0 ? condition.categories() : 2;
      for (int i = 0; condition.whole() && i < values.length; i++) {
        values[i] =
            (float)
                (random.nextInt(count)
                    + (count == condition.categories()
                        ? condition.lowest()
                        : Math.max(0, condition.lowest())));
      }
      arrays.put(condition.name(), values);
    }
    return new ModelInputs(rows, time, arrays);
  }

  static float[] gaussian(Random random, int count) {
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      values[i] = (float) random.nextGaussian();
    }
    return values;
  }

  /** Returns the largest difference as a share of the largest expected magnitude. */
  static double error(float[] actual, float[] expected) {
    double scale = Float.MIN_NORMAL;
    double error = actual.length == expected.length ? 0 : Double.POSITIVE_INFINITY;
    for (int i = 0; i < Math.min(actual.length, expected.length); i++) {
      scale = Math.max(scale, Math.abs(expected[i]));
      error = Math.max(error, Math.abs(actual[i] - expected[i]));
    }
    return error / scale;
  }

  float[] run(Path onnx) {
    try (ScoreModel model = load(onnx)) {
      return run(model);
    }
  }

  float[] run(ScoreModel model) {
    return run(model, 0);
  }

  float[] run(ScoreModel model, int helpers) {
    try (Arena arena = Arena.ofConfined()) {
      List<MemorySegment> conditions = new ArrayList<>();
      for (Signature.Condition condition : model.signature().conditions()) {
        conditions.add(copy(arrays.get(condition.name()), arena));
      }
      MemorySegment output = arena.allocate(4L * rows * model.signature().outputWidth(), 64);
      var buffers =
          new ScoreModel.Buffers(rows, copy(arrays.get("sample"), arena), conditions, output);
      try (ScoreModel.Session session =
              model.prepare(List.of(new ScoreModel.Time(time, 0.5))).open(buffers, arena);
          WorkerPool _ = EagerHelpers.add(session, helpers, arena)) {
        session.bind(rows);
        session.evaluate(0, rows);
      }
      return output.toArray(JAVA_FLOAT);
    }
  }

  private static MemorySegment copy(float[] values, Arena arena) {
    return arena.allocate(4L * values.length, 64).copyFrom(MemorySegment.ofArray(values));
  }
}
