package dev.backdrift.cli.bench;

import dev.backdrift.nativescore.NativeModels;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.Prediction;
import dev.backdrift.sampler.Schedule;
import dev.backdrift.sampler.SchedulerConfig;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.util.List;
import java.util.SplittableRandom;

/** An untrained network of a common size, to time when the user names no model. */
public final class SyntheticNetwork {
  private static final int WIDTH = 32;
  private static final int HIDDEN_WIDTH = 256;
  private static final int HIDDEN_LAYERS = 3;

  private SyntheticNetwork() {}

  /** Returns the model, which the caller closes, with its work for each row and step. */
  public static BenchmarkModel create() {
    SplittableRandom random = new SplittableRandom(0);
    Value time = Value.ofTime(1, at -> new float[] {(float) at.alphaBar()});
    Value layer = Value.concat(List.of(Value.state(WIDTH), time));
    for (int i = 0; i < HIDDEN_LAYERS; i++) {
      layer = dense(layer, HIDDEN_WIDTH, random).apply(UnaryFunction.SILU);
    }
    ScoreModel model = NativeModels.compile(dense(layer, WIDTH, random), Signature.of(WIDTH));
    Denoiser denoiser =
        Denoiser.of(model, SchedulerConfig.of(Schedule.cosine(1000), Prediction.CLEAN));
    String name = "an untrained network of " + HIDDEN_LAYERS + " layers of " + HIDDEN_WIDTH;
    return new BenchmarkModel(
        Pipeline.of(denoiser, name), "native", NativeModels.multiplyAdds(model));
  }

  private static Value dense(Value input, int width, SplittableRandom random) {
    float[] weights = new float[input.width() * width];
    for (int i = 0; i < weights.length; i++) {
      weights[i] = (float) (random.nextGaussian() / Math.sqrt(input.width()));
    }
    return input.dense(Matrix.of(input.width(), width, weights), new float[width]);
  }
}
