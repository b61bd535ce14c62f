package dev.backdrift.sampler;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Small models and settings that the tests share. */
final class Models {
  static final List<Double> B4 = List.of(0.1, 0.2, 0.3, 0.4);
  static final String COSINE = "squaredcos_cap_v2";

  static final List<String> RULES =
      List.of(
          "ddpm",
          "ddpm-large",
          "simple",
          "mixed:0.5",
          "exponential",
          "exact:1",
          "custom:1,0.5",
          "ddim",
          "ddim:1",
          "euler",
          "euler-ancestral",
          "heun",
          "midpoint",
          "renoise",
          "dpm++:1",
          "dpm++:2",
          "dpm++:3",
          "sde-dpm++:2",
          "sde-dpm++:3",
          "unipc:1",
          "unipc:2",
          "unipc:3");

  interface Pointwise {
    double at(ScoreModel.Time time, double x);
  }

  private Models() {}

  /** A config that does not clip, with these keys and values on top. */
  static SchedulerConfig config(Object... pairs) {
    Map<String, Object> json = new HashMap<>(Map.of("clip_sample", false));
    for (int i = 0; i < pairs.length; i += 2) {
      json.put((String) pairs[i], pairs[i + 1]);
    }
    return SchedulerConfig.of(json);
  }

  static ScoreModel pointwise(Signature signature, Pointwise function) {
    int width = signature.width();
    return ScoreModel.of(
        signature,
        (time, buffers, rows) -> {
          for (long i = 0; i < (long) rows * width; i++) {
            float x = buffers.state().getAtIndex(JAVA_FLOAT, i);
            buffers.output().setAtIndex(JAVA_FLOAT, i, (float) function.at(time, x));
          }
        });
  }

  static Denoiser constant(double output, SchedulerConfig config) {
    return Denoiser.of(pointwise(Signature.of(1), (_, _) -> output), config);
  }

  /** The exact noise estimate for a standard normal. */
  static ScoreModel unitGaussian(int width) {
    return pointwise(Signature.of(width), (time, x) -> Math.sqrt(1 - time.alphaBar()) * x);
  }

  /** Predicts the clean sample as its label, 0 to 10. */
  static ScoreModel labelled() {
    Signature signature =
        new Signature(
            List.of(1),
            false,
            true,
            List.of(new Signature.Condition("label", List.of(), true, 11)));
    return ScoreModel.of(
        signature,
        (_, buffers, rows) ->
            MemorySegment.copy(buffers.conditions().getFirst(), 0, buffers.output(), 0, 4L * rows));
  }

  static NoiseSource noise(float value) {
    return (_, _, _, into) -> {
      for (long i = 0; i < into.byteSize() / Float.BYTES; i++) {
        into.setAtIndex(JAVA_FLOAT, i, value);
      }
    };
  }

  static double mean(float[] values, int column, int width) {
    return IntStream.range(0, values.length / width)
        .mapToDouble(row -> values[row * width + column])
        .average()
        .orElseThrow();
  }

  static double variance(float[] values, int column, int width) {
    double mean = mean(values, column, width);
    return IntStream.range(0, values.length / width)
        .mapToDouble(row -> Math.pow(values[row * width + column] - mean, 2))
        .average()
        .orElseThrow();
  }
}
