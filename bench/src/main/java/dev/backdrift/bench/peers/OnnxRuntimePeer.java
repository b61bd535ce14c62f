package dev.backdrift.bench.peers;

import dev.backdrift.analysis.timing.SyntheticConditions;
import dev.backdrift.analysis.timing.Trial;
import dev.backdrift.sampler.Prediction;
import dev.backdrift.sampler.model.Signature;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.commons.rng.sampling.distribution.NormalizedGaussianSampler;
import org.apache.commons.rng.sampling.distribution.ZigguratSampler;
import org.apache.commons.rng.simple.RandomSource;
import org.jspecify.annotations.Nullable;

/** A tight sampling loop around {@link OnnxRuntimeCalls}, with ziggurat noise. */
final class OnnxRuntimePeer implements SamplerImplementation, AutoCloseable {
  static final String NAME = "ONNX Runtime, Java";

  /** {@code x = a x + b clip(p x + q output) + c z}. */
  private record Step(double time, float p, float q, float a, float b, float c) {}

  private final Signature signature;
  private final OnnxRuntimeCalls network;
  private final List<Step> steps;
  private final float clip;

  OnnxRuntimePeer(SamplingTask task) {
    signature = task.signature;
    clip = task.clip();
    steps = IntStream.range(0, SamplingTask.STEPS).mapToObj(i -> step(task, i)).toList();
    network = new OnnxRuntimeCalls(task.directory, signature, 1);
  }

  private static Step step(SamplingTask task, int index) {
    double now = task.levels().get(index).alphaBar();
    double then = task.levels().get(index + 1).alphaBar();
    double beta = 1 - now / then;
    boolean epsilon = task.sampler.denoiser().config().prediction() == Prediction.EPSILON;
    return new Step(
        task.times()[index],
        (float) Math.sqrt(epsilon ? 1 / now : now),
        (float) -Math.sqrt(epsilon ? 1 / now - 1 : 1 - now),
        (float) (Math.sqrt(1 - beta) * (1 - then) / (1 - now)),
        (float) (Math.sqrt(then) * beta / (1 - now)),
        (float) Math.sqrt(beta * (1 - then) / (1 - now)));
  }

  @Override
  public String name() {
    return NAME;
  }

  @Override
  public Trial createTrial(int rows) {
    return Trial.of(call(rows));
  }

  /** Returns a call with new conditions and buffers of its own; calls may run side by side. */
  Runnable call(int rows) {
    Loop loop = new Loop(rows);
    SyntheticConditions conditions = new SyntheticConditions(signature, rows);
    return () -> loop.run(conditions.next(), null);
  }

  @Override
  public float[] sample(int rows, float[][] conditions, float[][] draws) {
    return new Loop(rows).run(conditions, draws);
  }

  @Override
  public void close() {
    network.close();
  }

  private final class Loop {
    private final NormalizedGaussianSampler normal =
        ZigguratSampler.NormalizedGaussian.of(RandomSource.XO_RO_SHI_RO_128_PP.create(1L));
    private final OnnxRuntimeCalls.Call call;
    private final float[] x;
    private final float[] predicted;
    private final float[] noise;

    Loop(int rows) {
      call = network.call(rows);
      x = new float[rows * signature.width()];
      predicted = new float[x.length];
      noise = new float[x.length];
    }

    float[] run(float[][] values, float @Nullable [][] draws) {
      call.bind(values);
      System.arraycopy(draws == null ? draw() : draws[0], 0, x, 0, x.length);
      for (int i = 0; i < steps.size(); i++) {
        call.state.put(0, x);
        call.evaluate(steps.get(i).time());
        call.output.get(0, predicted);
        update(steps.get(i), draws == null ? draw() : draws[i + 1]);
      }
      return x;
    }

    private void update(Step step, float[] z) {
      for (int i = 0; i < x.length; i++) {
        float clean = Math.min(Math.max(step.p() * x[i] + step.q() * predicted[i], -clip), clip);
        x[i] = step.a() * x[i] + step.b() * clean + step.c() * z[i];
      }
    }

    private float[] draw() {
      for (int i = 0; i < noise.length; i++) {
        noise[i] = (float) normal.sample();
      }
      return noise;
    }
  }
}
